"""The differences between two models as tables, as an overlay on either graph, and as plain data for JSON."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from explorer.analysis.compare.fusion import Fusion
from explorer.analysis.diff.changes import Changes
from explorer.analysis.op_census import count_op_types, qualified_op_type
from explorer.graph import Network, Node
from explorer.graph.traversal import reachable
from explorer.phrases import count, listed
from explorer.views import palette
from explorer.views.display import Display, Section
from explorer.views.overlay import Colouring, Overlay, Row, Swatch

_COLUMNS = ("node", "op", "change", "")
_MAX_KINDS = 8
_SAME = Swatch(palette.GREY, "the same")
_FUSED = Swatch(palette.BLUE, "fused")
_BESIDE_ADDED = Swatch(palette.SKY, "next to an added node")
_ADDED = Swatch(palette.GREEN, "added")
_REMOVED = Swatch(palette.RED, "removed")
_CHANGED = Swatch(palette.ORANGE, "changed")


def headline(changes: Changes) -> str:
    fused = sum(len(each.nodes) for each in changes.fused)
    parts = [f"{count(fused, 'node')} fused into {len(changes.fused):,}"] if fused else []
    for nodes, verb in ((changes.added, "added"), (changes.removed, "removed"), (changes.changed, "changed")):
        parts += [f"{count(len(nodes), 'node')} {verb}"] if nodes else []
    parts += [f"{count(len(changes.weights), 'weight')} changed"] if changes.weights else []
    parts += ["inputs or outputs changed"] if changes.interface else []
    parts += [f"opset of {domain} changed from {old} to {new}" for domain, (old, new) in changes.opsets.items()]
    return f"{', '.join(parts)}." if parts else "No difference was found in nodes, weights, inputs or outputs."


def _other_title(changes: Changes) -> str:
    return "the other model" if changes.theirs.name == changes.ours.name else changes.theirs.name


def _caveats(changes: Changes) -> list[str]:
    if changes.ours.format == changes.theirs.format:
        return []
    return ["The formats differ, so attributes are not compared. Use compare to see whether the numbers agree."]


def display(changes: Changes, limit: int | None = 10) -> Display:
    ours, theirs = changes.ours, changes.theirs
    edits = [(node, sentence) for node, sentences in changes.changed.items() for sentence in sentences]
    sections = [
        Section("Inputs and outputs", [(sentence,) for sentence in changes.interface]),
        Section("Fused", list(_fusions_by_op(changes) if limit else _every_fusion(changes))),
        Section.of("Changed", edits, lambda edit: (edit[0].title, edit[1]), limit),
        _nodes("Added", changes.added, limit),
        _nodes("Removed", changes.removed, limit),
        Section.of("Weights that differ", changes.weights, lambda each: (each.name, each.how), limit),
        Section("File", [(key, f"{here}, against {there}") for key, here, there in _file_changes(ours, theirs)]),
        Section("Notes", [(caveat,) for caveat in _caveats(changes)]),
    ]
    return Display(f"{ours.name} against {_other_title(changes)}", headline(changes), sections)


def _file_changes(ours: Network, theirs: Network) -> Iterator[tuple[str, str, str]]:
    for key in dict.fromkeys([*ours.about, *theirs.about]):
        here, there = (network.about.get(key) or "none" for network in (ours, theirs))
        if here != there:
            yield key, here, there


def _nodes(heading: str, nodes: Sequence[Node], limit: int | None) -> Section:
    """Constants come last, since tools fold and merge most of them."""
    kinds = [f"{number:,} {op_type}" for op_type, number in count_op_types(nodes).items()]
    heading += f" ({listed(kinds, _MAX_KINDS, 'more op types', ', ')})" if len(nodes) > 1 else ""
    return Section.of(heading, sorted(nodes, key=lambda node: not node.inputs), lambda node: (node.title,), limit)


def fused_ops(network: Network, fusion: Fusion) -> str:
    """The op types that a fusion stands for, as in "2 MatMul, Div and Softmax"."""
    kinds = Counter(network.node(name).op_type for name in fusion.nodes)
    return listed([kind if number == 1 else f"{number} {kind}" for kind, number in kinds.items()], _MAX_KINDS)


def _fusions_by_op(changes: Changes) -> Iterator[tuple[str, ...]]:
    groups = defaultdict(list)
    for fusion in changes.fused:
        groups[qualified_op_type(changes.theirs.node(fusion.into)), fused_ops(changes.ours, fusion)].append(fusion)
    for (op_type, parts), fusions in groups.items():
        place = f"{'the first at' if len(fusions) > 1 else 'at'} '{fusions[0].nodes[-1]}'"
        yield f"{len(fusions):,} × {op_type}", f"from {parts}; {place}"


def _every_fusion(changes: Changes) -> Iterator[tuple[str, ...]]:
    for fusion in changes.fused:
        yield changes.theirs.node(fusion.into).title, "\n".join(["from", *fusion.nodes]).replace("\n", " ", 1)


def overlay(changes: Changes) -> Overlay:
    """The differences on the model's graph. An added node is not in it, so its nearest neighbour is marked."""
    into = {name: changes.theirs.node(each.into) for each in changes.fused for name in each.nodes}
    marks = [
        *((node, _CHANGED, " ".join(sentences)) for node, sentences in changes.changed.items()),
        *((changes.ours.node(name), _FUSED, f"into {node.title}") for name, node in into.items()),
        *((node, _BESIDE_ADDED, added.title) for node, added in _beside_added(changes)),
        *((node, _REMOVED, "") for node in changes.removed),
    ]
    return _overlay(changes, changes.ours, (_SAME, _BESIDE_ADDED, _REMOVED, _FUSED, _CHANGED), marks)


def other_overlay(changes: Changes) -> Overlay:
    """The same differences on the other model's graph."""
    marks = [
        *((changes.partners[node], _CHANGED, " ".join(sentences)) for node, sentences in changes.changed.items()),
        *((node, _ADDED, "") for node in changes.added),
        *((changes.theirs.node(each.into), _FUSED, f"from {fused_ops(changes.ours, each)}") for each in changes.fused),
    ]
    found = _overlay(changes, changes.theirs, (_SAME, _FUSED, _ADDED, _CHANGED), marks)
    return found._replace(reference=changes.ours.name)


def _beside_added(changes: Changes) -> Iterator[tuple[Node, Node]]:
    """For each added node, the model's node that comes next after it, or else last before it."""
    theirs, added = changes.theirs, set(changes.added)
    originals = {other: node for node, other in changes.partners.items()}
    originals |= {theirs.node(each.into): changes.ours.node(each.nodes[0]) for each in changes.fused}
    nearest: dict[Node, Node] = {}

    def neighbours(node: Node) -> list[Node]:
        readers = [reader for name in node.outputs if name for reader in theirs.consumers[name]]
        return [*readers, *filter(None, map(theirs.producer, node.reads)), *theirs.enclosing(node)[-1:]]

    for node in reachable(originals, lambda each: [other for other in neighbours(each) if other in added]):
        if original := originals.get(node) or next((nearest[n] for n in neighbours(node) if n in nearest), None):
            nearest[node] = original
    return ((nearest[node], node) for node in changes.added if node in nearest)


def _overlay(
    changes: Changes, network: Network, legend: Sequence[Swatch], marks: Sequence[tuple[Node, Swatch, str]]
) -> Overlay:
    places = dict.fromkeys((node.name for node in network.file_nodes), 0)
    for node, swatch, _ in marks:
        places[node.name] = max(places[node.name], legend.index(swatch))
    rows = [Row(node.name, (node.name, node.op_type, swatch.label, detail)) for node, swatch, detail in marks]
    remarks = [*changes.interface, *(" ".join(row) + "." for row in _fusions_by_op(changes)), *_caveats(changes)]
    colouring = Colouring("Diff", legend, places)
    return Overlay(colouring, headline(changes), _COLUMNS, rows, remarks, _other_title(changes))


def record(changes: Changes) -> dict[str, Any]:
    def named(node: Node) -> dict[str, str]:
        return {"node": node.name, "op_type": qualified_op_type(node)}

    return {
        "model": changes.ours.name,
        "other": changes.theirs.name,
        "same": changes.are_same,
        "summary": headline(changes),
        "added": list(map(named, changes.added)),
        "removed": list(map(named, changes.removed)),
        "changed": [
            named(node) | {"other_node": changes.partners[node].name, "changes": sentences}
            for node, sentences in changes.changed.items()
        ],
        "fused": [each._asdict() for each in changes.fused],
        "weights": [each._asdict() for each in changes.weights],
        "interface": changes.interface,
        "opsets": changes.opsets,
        "notes": _caveats(changes),
    }

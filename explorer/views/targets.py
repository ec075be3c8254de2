"""A census of op types and a check against a target, as tables and as an overlay on the graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from explorer.analysis.target.checking import Violation
from explorer.graph import Network
from explorer.phrases import count, quoted
from explorer.views import palette
from explorer.views.display import Display, Section
from explorer.views.overlay import Colouring, Overlay, Row, Swatch

_LEGEND = (
    Swatch(palette.GREY, "supported"),
    Swatch(palette.YELLOW, "dtype or shape unknown"),
    Swatch(palette.VIOLET, "shape not static"),
    Swatch(palette.ORANGE, "dtype not listed"),
    Swatch(palette.RED, "op not listed"),
)
_SUPPORTED, _UNKNOWN = 0, 1
_PLACES = {"shape": 2, "dtype": 3, "op": 4}
_HEADINGS = {4: "Ops that are not listed", 3: "Dtypes that are not listed", 2: "Shapes that are not static"}


def census_display(name: str, counts: Mapping[str, int]) -> Display:
    summary = f"{count(sum(counts.values()), 'node')} of {count(len(counts), 'op type')}"
    return Display(name, summary, [Section("", [(op_type, f"{number:,}") for op_type, number in counts.items()])])


def _place(violation: Violation) -> int:
    return _PLACES[violation.kind] if violation.is_certain else _UNKNOWN


def headline(network: Network, target: str, violations: Sequence[Violation]) -> str:
    outside = {each.node for each in violations if each.is_certain}
    doubtful = {each.node for each in violations} - outside
    nodes = count(len(network.file_nodes), "node")
    if not violations:
        return f"Every node is within {target}."
    found = f"{len(outside):,} of {nodes} {'is' if len(outside) == 1 else 'are'} outside {target}"
    return found + (f"; for {len(doubtful):,} more, a dtype or shape is not known." if doubtful else ".")


def sections(violations: Sequence[Violation], limit: int | None) -> list[Section]:
    """One row for each op type, dtype and shape at fault, with its nodes."""
    groups: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for each in violations:
        groups[_place(each)][each.subject].append(each.node)

    def row(group: tuple[str, list[str]]) -> tuple[str, ...]:
        subject, nodes = group
        return subject, count(len(nodes), "node"), quoted(nodes, len(nodes) if limit is None else 4)

    headings = _HEADINGS | {_UNKNOWN: "Dtypes and shapes that are not known"}
    return [Section.of(heading, list(groups[place].items()), row, limit) for place, heading in headings.items()]


def overlay(network: Network, target: str, violations: Sequence[Violation]) -> Overlay:
    ranked = sorted(violations, key=_place, reverse=True)
    places = dict.fromkeys((node.name for node in network.file_nodes), _SUPPORTED)
    places |= {each.node: _place(each) for each in reversed(ranked)}
    rows = [
        Row(each.node, (each.node, _LEGEND[_place(each)].label, each.subject, each.value or ""), each.value)
        for each in ranked
    ]
    columns = "node", "finding", "", "value"
    return Overlay(Colouring("Target", _LEGEND, places), headline(network, target, violations), columns, rows)

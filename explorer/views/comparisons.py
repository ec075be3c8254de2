"""A comparison as tables, as an overlay on the graph, and as plain data for JSON."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from explorer.analysis.compare.node_diff import WeightComparison
from explorer.analysis.compare.result import ComparisonResult, ValueComparison, ValueStats
from explorer.evaluator.machine import in_iteration
from explorer.graph import Network, Origin
from explorer.graph.traversal import ancestors
from explorer.inputs.files.writing import to_json
from explorer.phrases import count, quoted
from explorer.views import palette
from explorer.views.display import Display, Section
from explorer.views.overlay import Colouring, Overlay, Row, Swatch

_COLUMNS = ("value", "op", "absolute", "relative", "own", "cosine", "")
_MAX_KINDS = 6
_MAX_WEIGHTS = 3
_LEGEND = (
    Swatch(palette.GREY, "no match"),
    Swatch(palette.SKY, "agrees"),
    Swatch(palette.YELLOW, "diverges"),
    Swatch(palette.RED, "adds an error of its own"),
    Swatch(palette.VIOLET, "first divergence"),
)
_UNMATCHED, _AGREES, _DIVERGES, _ADDS, _FIRST = range(len(_LEGEND))


def headline(result: ComparisonResult) -> str:
    first, compared = result.outcome.first, len(result.outcome.stats)
    if first is not None:
        return f"They part at {result.network.node(first.node).title}{in_iteration(first.iterations)}."
    if result.doubt:
        return f"Inconclusive: {result.doubt}."
    unchecked = f"; {count(len(result.unmatched), 'value')} had no match" if result.unmatched else ""
    return f"They agree in the {count(compared, 'value')} compared{unchecked}."


def _cells(found: ValueComparison, network: Network) -> tuple[str, ...]:
    remark = "; ".join(filter(None, ("agrees" if found.agrees else "", found.remark)))
    errors = map(error, (found.absolute, found.relative, found.own))
    place = f"{found.name or found.node}{in_iteration(found.iterations)}"
    return (place, network.node(found.node).op_type, *errors, cosine(found.cosine), remark)


def error(number: float | None) -> str:
    return "?" if number is None else f"{number:.2g}" if number < 10 else f"{number:.3g}"


def cosine(number: float | None) -> str:
    return "?" if number is None else f"{number:.6f}"


def display(result: ComparisonResult, limit: int | None = 8) -> Display:
    network, stats = result.network, result.outcome.stats
    outputs = [stats[name].worst for name in dict.fromkeys(network.graph.outputs) if name in stats]
    outputs.sort(key=lambda each: each.agrees)
    sources = sorted(filter(None, (each.worst_own for each in result.diverging)), key=lambda each: -(each.own or 0))
    sections = [
        Section("First divergence", [(line,) for line in _first(result)], alarming=True),
        _table("Outputs", outputs, network, limit),
        Section.of("Outputs with no match", result.unchecked_outputs, lambda name: (name,), limit),
        _table("Nodes that add an error of their own, the largest first", sources, network, limit),
        Section("The same, by op", _by_op(sources, result) if len(sources) > 3 else []),
        Section.of("Weights that differ", _differing_weights(result), _weight_row, limit),
        Section("In all", list(_totals(result))),
        _unmatched("the model", result.unmatched, network, result.constants, limit),
        _other_unmatched(result, limit),
        Section("Notes", [(note,) for note in result.notes]),
    ]
    return Display(f"{network.name} against {result.other_title}", headline(result), sections)


def _first(result: ComparisonResult) -> Iterator[str]:
    first = result.outcome.first
    if first is None:
        return
    if first.name is None:
        ending = ", and all that was compared agrees." if result.outcome.stats else "."
        yield first.remark[0].upper() + first.remark[1:] + ending
    else:
        value = f"'{first.name}'"
        if first.other_name != first.name:
            value += f" (the other's '{first.other_name}', by {first.matched_by})"
        if first.beyond:
            at = f"; the worst is at {list(first.index)}" if first.index else ""
            yield f"{value} differs in {first.beyond:,} of {count(first.size, 'element')}{at}."
            errors = f"Absolute error {error(first.absolute)}, relative {error(first.relative)}"
            yield f"{errors}, cosine {cosine(first.cosine)}{'; ' if first.remark else ''}{first.remark}."
        else:
            yield f"{value} is not of the same {'kind' if first.size else 'form'}: {first.remark}."
        yield from _blame(result, first)
    yield from result.outcome.causes


def _blame(result: ComparisonResult, first: ValueComparison) -> Iterator[str]:
    network, source = result.network, result.outcome.source
    if first.is_own:
        unchecked = set(result.unmatched) - result.constants
        read = [name for name in network.node(first.node).reads if name in unchecked]
        before = ancestors(network, read, network.values.keys() - unchecked)
        if suspects := list(dict.fromkeys(network.maker(name) for name in result.unmatched if name in before)):
            assert suspects[0] is not None
            yield (
                f"The error arises in this node or in the {count(len(suspects), 'node')} before it with no match, "
                f"back to {suspects[0].title}."
            )
        else:
            yield "The error is the node's own: it remains when the node is given the other's operands."
    elif first.is_own is not None:
        yield "The error is inherited: given the other's operands, the node agrees."
        if source is not None:
            node = network.node(source.node).title
            yield f"It goes back to {node}, whose own error of {error(source.own)} is within the tolerance."


def _table(heading: str, entries: Sequence[ValueComparison], network: Network, limit: int | None) -> Section:
    section = Section.of(heading, entries, lambda each: _cells(each, network), limit)
    return dataclasses.replace(section, rows=[_COLUMNS, *section.rows] if entries else [])


def _by_op(sources: Sequence[ValueComparison], result: ComparisonResult) -> list[tuple[str, ...]]:
    groups = defaultdict(list)
    for each in sources:
        groups[result.op_chains(each.name or "")].append(each.own or 0)
    return [
        (count(len(own), "value"), f"up to {error(max(own))}", f"{here}, against {there}" if there else here)
        for (here, there), own in groups.items()
    ]


def _weight_row(weight: WeightComparison) -> tuple[str, ...]:
    gap = weight.gap
    errors = f"absolute {error(gap.absolute)}, relative {error(gap.relative)}, in {gap.beyond:,} of {gap.size:,}"
    return weight.name, gap.mismatch or errors


def _totals(result: ComparisonResult) -> Iterator[tuple[str, ...]]:
    stats, diverging = result.outcome.stats, result.diverging
    bases = Counter(entry.worst.matched_by for entry in stats.values())
    yield "values compared", f"{len(stats):,}", ", ".join(f"{n:,} by {basis}" for basis, n in bases.items())
    if stats:
        own = f"{sum(bool(entry.worst_own) for entry in diverging):,} by an error of their own; " if diverging else ""
        yield "values that diverge", f"{len(diverging):,}", own + "rtol {:g}, atol {:g}".format(*result.tolerance)
    if result.weights:
        changed = [each for each in result.weights if each.gap.absolute]
        total = sum(value.origin is Origin.WEIGHT for value in result.network.values.values())
        skipped = total - len(result.weights)
        found = "no difference in those" if skipped else "all identical"
        if changed:
            found = f"{len(changed):,} not identical, by up to {error(max(each.gap.relative for each in changed))}"
        for dtype, number in Counter(each.stored_as for each in changed if each.stored_as).items():
            found += f"; the other stores {number:,} as {dtype}"
        if skipped:
            found += f"; {skipped:,} not compared"
        yield "weights compared", f"{len(result.weights):,} of {total:,}", found


def _other_unmatched(result: ComparisonResult, limit: int | None) -> Section:
    section = _unmatched(result.other_title, result.other_unmatched, result.other_network, (), limit)
    rows = [(name, f"equals '{twin}'" if (twin := result.original_of(name)) else op) for name, op in section.rows]
    return dataclasses.replace(section, rows=rows)


def _unmatched(
    side: str, names: Sequence[str], network: Network | None, constants: Collection[str], limit: int | None
) -> Section:
    """The values with no match. Constants come last, since converters fold and merge most of them."""
    ops = {name: node.op_type for name in names if network and (node := network.maker(name))}
    kinds = Counter("constant" if name in constants else op for name, op in ops.items()).most_common()
    shown = [f"{number:,} {kind}" for kind, number in kinds[:_MAX_KINDS]] + (["…"] if len(kinds) > _MAX_KINDS else [])
    heading = f"No match for {count(len(names), 'value')} of {side}" + (f" ({', '.join(shown)})" if shown else "")
    ordered = sorted(names, key=constants.__contains__)
    return Section.of(heading, ordered, lambda name: (name, ops.get(name, "")), limit)


def overlay(result: ComparisonResult, other_path: str | None) -> Overlay:
    network, stats, first = result.network, result.outcome.stats, result.outcome.first
    unmatched = {name: node for name in result.unmatched if (node := network.producer(name))}
    places = {node.name: _UNMATCHED for node in unmatched.values()}
    for entry in stats.values():
        places[entry.worst.node] = max(places.get(entry.worst.node, _AGREES), _place(entry))
    ranked = sorted(stats.values(), key=lambda each: (_place(each), _ranking_error(each)), reverse=True)
    entries = [entry.worst_own or entry.worst for entry in ranked]
    if first is not None:
        places[first.node] = _FIRST
        entries = [first, *(each for each in entries if each.name != first.name)]
    rows = [Row(each.node, _cells(each, network), each.name, each.iterations) for each in entries]
    rows += [Row(node.name, (name, node.op_type, "", "", "", "", "no match"), name) for name, node in unmatched.items()]
    ports = {name: _place(stats[name]) for name in network.graph.outputs if name in stats}
    colouring = Colouring("Comparison", _LEGEND, places, ports)
    return Overlay(
        colouring, headline(result), _COLUMNS, rows, list(_remarks(result)), other_path or result.other_title
    )


def _remarks(result: ComparisonResult) -> Iterator[str]:
    yield from _first(result)
    weights = _differing_weights(result)
    yield from ("The weight '{}' differs: {}.".format(*_weight_row(each)) for each in weights[:_MAX_WEIGHTS])
    if more := weights[_MAX_WEIGHTS:]:
        yield f"The same goes for {count(len(more), 'more weight')}."
    if result.unchecked_outputs:
        yield f"Outputs with no match: {quoted(result.unchecked_outputs)}."
    yield from result.notes


def _differing_weights(result: ComparisonResult) -> list[WeightComparison]:
    return sorted((each for each in result.weights if not each.gap.agrees), key=lambda each: -each.gap.relative)


def _place(entry: ValueStats) -> int:
    return _ADDS if entry.worst_own else _DIVERGES if entry.first_diverging else _AGREES


def _ranking_error(entry: ValueStats) -> float:
    return (entry.worst_own.own if entry.worst_own else entry.worst.relative) or 0


def record(result: ComparisonResult) -> dict[str, Any]:
    outcome = result.outcome
    return {
        "model": result.network.name,
        "other": result.other_title,
        "verdict": result.verdict,
        "summary": headline(result),
        "rtol": result.tolerance.rtol,
        "atol": result.tolerance.atol,
        "first": outcome.first and _of_value(outcome.first),
        "causes": outcome.causes,
        "values": [_of_value(entry.worst) for entry in outcome.stats.values()],
        "weights": [
            to_json({"name": name, "other_name": other, "absolute": gap.absolute, "relative": gap.relative})
            for name, other, gap, _ in result.weights
            if not gap.agrees
        ],
        "unmatched": result.unmatched,
        "other_unmatched": result.other_unmatched,
        "notes": result.notes,
    }


def _of_value(found: ValueComparison) -> dict[str, Any]:
    return to_json({key: item for key, item in dataclasses.asdict(found).items() if key != "is_own"})

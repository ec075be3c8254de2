"""A comparison as a report, and as an overlay on the graph."""

from __future__ import annotations

import dataclasses
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from explorer.analysis.compare.culprits import Culprit
from explorer.analysis.compare.matching.node_diff import WeightComparison
from explorer.analysis.compare.result import ComparisonResult
from explorer.analysis.compare.value_comparison import ValueComparison, ValueStats
from explorer.evaluator.machine import in_iteration
from explorer.graph import Network, Node, Origin
from explorer.graph.traversal import ancestors
from explorer.phrases import count, quoted
from explorer.views import palette
from explorer.views.comparison_tables import (
    CULPRIT_COLUMNS,
    OUTPUT_COLUMNS,
    WIDGET_COLUMNS,
    Cells,
    cosine,
    culprit_cells,
    error,
    tabulate,
    value_cells,
)
from explorer.views.display import Display, Section
from explorer.views.overlay import Colouring, Overlay, Row, Swatch

_MINOR = 0.05  # a short report leaves out the culprits with less than this share of the greatest harm
_MAJOR, _MOST_MAJOR = 1 / 3, 10  # the graph marks those with at least this share, and at most this many
_MAX_KINDS = 6
_MAX_WEIGHTS = 3
_LEGEND = (
    Swatch(palette.GREY, "no match"),
    Swatch(palette.SKY, "agrees"),
    Swatch(palette.YELLOW, "diverges"),
    Swatch(palette.ORANGE, "adds an error of its own"),
    Swatch(palette.VIOLET, "first divergence"),
    Swatch(palette.PINK, "does the most harm"),
)
_UNMATCHED, _AGREES, _DIVERGES, _ADDS, _FIRST, _HARMS = range(len(_LEGEND))


def headline(result: ComparisonResult) -> str:
    first, compared = result.outcome.first, len(result.outcome.stats)
    if first is not None and not _first_is_worst(result):
        worst = result.culprits[0]
        place = f"{result.network.node(worst).title}{in_iteration(worst.value.iterations)}"
        return f"They diverge, and the most harm comes from {place}{_source(result.network.node(worst))}."
    if result.outcome.is_amplified_rounding:
        reason = "They diverge because the model amplifies rounding errors"
        if result.outcome.fusions:
            return f"{reason}, and onnxruntime's fusions change those."
        return f"{reason}." if result.outcome.beyond_rounding else f"{reason}. No node is at fault."
    if first is not None:
        node = result.network.node(first.node)
        fusions, place = result.outcome.fusions, f"{node.title}{in_iteration(first.iterations)}{_source(node)}"
        if fusions and all(node.name not in each.nodes for each in fusions):
            fused = result.network.node(fusions[0].nodes[-1])
            return f"They diverge at {place}, and onnxruntime's fusion of {fused.title} changes the numbers."
        return f"They diverge at {place}."
    if result.doubt:
        return f"Inconclusive: {result.doubt}."
    unchecked = f"; {count(len(result.unmatched), 'value')} had no match" if result.unmatched else ""
    return f"They agree in the {count(compared, 'value')} compared{unchecked}."


def _source(node: Node) -> str:
    location = node.location_worth_telling
    return f" ({location.with_module})" if location else ""


def _first_is_worst(result: ComparisonResult) -> bool:
    """Whether the first divergence, or its source, is also the most harmful error."""
    if not result.culprits:
        return True
    worst, cause = result.culprits[0], result.outcome.source or result.outcome.first
    if result.outcome.is_amplified_rounding:
        return False
    return cause is not None and worst.value.name == cause.name and worst in (cause.node, worst.value.node)


def _leading(culprits: Sequence[Culprit], share: float) -> list[Culprit]:
    return [each for each in culprits if each.harm >= share * culprits[0].harm]


def display(result: ComparisonResult, limit: int | None = 8) -> Display:
    network, culprits = result.network, result.culprits
    outputs = sorted(result.outputs, key=lambda each: each.agrees)
    sources = sorted(filter(None, (each.worst_own for each in result.diverging)), key=lambda each: -(each.own or 0))
    shown = culprits if limit is None else _leading(culprits, _MINOR)[:limit]
    culprit_rows, output_rows = [culprit_cells(each, network) for each in shown], outputs[:limit]
    first = Section("First divergence", [(line,) for line in _first(result)], alarming=_first_is_worst(result))
    at_outputs = [
        _table("Outputs", OUTPUT_COLUMNS, [value_cells(each, network) for each in output_rows], len(outputs)),
        Section.of("Outputs with no match", result.unchecked_outputs, lambda name: (name,), limit),
        Section("Data set", [(line,) for line in _dataset(result)]),
    ]
    sections = [
        _table("Culprits, the most harmful first", CULPRIT_COLUMNS, culprit_rows, len(culprits)),
        *([first, *at_outputs] if _first_is_worst(result) else [*at_outputs, first]),
        Section("Own errors, by op", _by_op(sources, result) if len(sources) > 3 else []),
        Section.of("Weights that differ", _differing_weights(result), _weight_row, limit),
        Section("In all", list(_totals(result))),
        _unmatched("the model", result.unmatched, network, result.constants, limit),
        _other_unmatched(result, limit),
        Section("Notes", [(note,) for note in result.notes]),
    ]
    return Display(f"{network.name} against {result.other_title}", headline(result), sections)


def _dataset(result: ComparisonResult) -> Iterator[str]:
    if result.worst:
        sample, alone = result.worst
        errors = [each.relative or 0 for each in alone.outputs]
        detail = f", with a relative error of {error(max(errors))} at the outputs" if errors else ""
        yield f"The figures are of {count(result.samples, 'sample')}. The worst is {sample.title}{detail}."


def _first(result: ComparisonResult) -> Iterator[str]:
    first = result.outcome.first
    if first is None:
        return
    if not _first_is_worst(result) or first.sample is not None:
        sample = "" if first.sample is None else f", in sample {first.sample:,}"
        yield f"They first diverge at {result.network.node(first.node).title}{in_iteration(first.iterations)}{sample}."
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
    culprit = result.network.node((result.outcome.source or first).node)
    if culprit.location and culprit.location.file and not result.outcome.is_amplified_rounding:
        yield culprit.location_sentence
    yield from result.outcome.causes


def _blame(result: ComparisonResult, first: ValueComparison) -> Iterator[str]:
    network, source = result.network, result.outcome.source
    if result.outcome.is_amplified_rounding:
        yield "The error is amplified rounding: given the other's operands, each node so far only rounds differently."
    elif first.is_own:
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
            node = network.node(source.node)
            place = f"{node.title}{_source(node)}"
            yield f"It goes back to {place}, whose own error of {error(source.own)} is within the tolerance."


def _table(heading: str, columns: Sequence[str], rows: Sequence[Cells], total: int) -> Section:
    return Section(heading, tabulate(columns, rows) if rows else [], omitted=total - len(rows))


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
        stored = {name for name, value in result.network.values.items() if value.origin is Origin.WEIGHT}
        total = len(stored.union(each.name for each in result.weights))
        skipped = total - len(result.weights)
        is_recoded = any(each.stored_as for each in result.weights)
        found = "no difference in those" if skipped else "all equal in value" if is_recoded else "all identical"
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
    """The table starts with the culprits and the first divergence. The other values follow, the worst first."""
    network, stats, first = result.network, result.outcome.stats, result.outcome.first
    unmatched = {name: node for name in result.unmatched if (node := network.producer(name))}
    entries = {each.value.name: (each.name, each.value, culprit_cells(each, network)) for each in result.culprits}
    if first is not None and first.name in entries and _first_is_worst(result) and not result.worst:
        entries[first.name] = first.node, first, entries[first.name][2] | value_cells(first, network)
    ranked = sorted(stats.values(), key=lambda each: (_place(each), each.worst.balanced or 0), reverse=True)
    for found in filter(None, (first, *(entry.worst_own or entry.worst for entry in ranked))):
        if found.name not in entries:
            entries[found.name] = found.node, found, value_cells(found, network)
    links = [(node, found.name, found.iterations) for node, found, _ in entries.values()]
    links += [(node.name, name, ()) for name, node in unmatched.items()]
    cells = [cells for _, _, cells in entries.values()]
    cells += [{"value": name, "op": node.op_type, "": "no match"} for name, node in unmatched.items()]
    columns, *table = tabulate(WIDGET_COLUMNS, cells)
    rows = [Row(node, row, name, iterations) for (node, name, iterations), row in zip(links, table, strict=True)]
    colouring = _colouring(result, (node.name for node in unmatched.values()))
    return Overlay(colouring, headline(result), columns, rows, list(_remarks(result)), other_path or result.other_title)


def _colouring(result: ComparisonResult, unmatched: Iterable[str]) -> Colouring:
    stats, first, culprits = result.outcome.stats, result.outcome.first, result.culprits
    places = dict.fromkeys(unmatched, _UNMATCHED)
    for entry in stats.values():
        places[entry.worst.node] = max(places.get(entry.worst.node, _AGREES), _place(entry))
    places |= {each.name: _ADDS for each in culprits if each.value.is_own}
    if first is not None and not result.outcome.is_amplified_rounding:
        places[first.node] = _FIRST
    if len(culprits) > _MOST_MAJOR or not _first_is_worst(result):
        places |= {each.name: _HARMS for each in _leading(culprits, _MAJOR)[:_MOST_MAJOR]}
    ports = {name: _place(stats[name]) for name in result.network.graph.outputs if name in stats}
    return Colouring("Comparison", _LEGEND, places, ports)


def _remarks(result: ComparisonResult) -> Iterator[str]:
    yield from _dataset(result)
    if scores := next((each for each in result.outputs if each.top1 is not None and not each.agrees), None):
        figures = "an SQNR of {SQNR}, a top-1 agreement of {top-1} and a KL divergence of {KL}"
        yield f"The output '{scores.name}' has {figures.format_map(value_cells(scores, result.network))}."
    # The details of a minor first divergence would push the culprits out of sight.
    yield from itertools.islice(_first(result), None if _first_is_worst(result) else 1)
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

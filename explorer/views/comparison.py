"""A comparison in words, as an overlay on the graph, and as plain data."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from explorer.analysis.comparing.account import Account
from explorer.analysis.comparing.outcome import Tally, ValueComparison
from explorer.evaluator.machine import in_iteration
from explorer.graph import Network
from explorer.views import overlay as overlays
from explorer.views import palette
from explorer.views.overlay import Colouring, Overlay, Swatch
from explorer.views.report import Report, Row, Section
from explorer.views.words import count

_Entry = TypeVar("_Entry")

_COLUMNS = ("value", "op", "absolute", "relative", "own", "cosine", "")
_LEGEND = (
    Swatch(palette.GREY, "no match"),
    Swatch(palette.SKY, "agrees"),
    Swatch(palette.YELLOW, "inherits an error"),
    Swatch(palette.RED, "adds an error"),
    Swatch(palette.NAN, "first divergence"),
)
_UNMATCHED, _AGREES, _INHERITS, _ADDS, _FIRST = range(len(_LEGEND))


def headline(account: Account) -> str:
    first, compared = account.outcome.first, len(account.outcome.tallies)
    if first is not None:
        return f"They part at {account.network.node(first.node).title}{in_iteration(first.iterations)}."
    if account.doubt:
        return f"Inconclusive: {account.doubt}."
    unchecked = f"; {count(len(account.unmatched), 'value')} had no match" if account.unmatched else ""
    return f"They agree in the {count(compared, 'value')} compared{unchecked}."


def report(account: Account, limit: int | None = 8) -> Report:
    network, tallies = account.network, account.outcome.tallies
    outputs = [tallies[name].worst for name in dict.fromkeys(network.graph.outputs) if name in tallies]
    sources = sorted((tally.worst for tally in account.diverging if tally.is_own), key=lambda each: -(each.own or 0))
    table = _table("Outputs", outputs, network, limit)
    sections = [
        Section("First divergence", [(line,) for line in _first(account)], alarming=True),
        table,
        Section.of("Outputs with no match", account.unchecked_outputs, lambda name: (name,), limit),
        _table("Nodes that add an error of their own, the largest first", sources, network, limit),
        Section("Errors added, by op", _by_op(sources, network) if len(sources) > 8 else []),
        Section.of("Weights that differ", account.weights, lambda each: _weight_row(*each), limit),
        Section("Values", list(_counts(account))),
        _unmatched("No match in the model", account.unmatched, network, account.constants, limit),
        _unmatched(
            f"No match in {account.other_title}",
            account.other_unmatched,
            getattr(account.other, "network", None),
            set(),
            limit,
        ),
        Section("Notes", [(note,) for note in account.notes]),
    ]
    return Report(f"{network.name} against {account.other_title}", headline(account), sections)


def _first(account: Account) -> Iterator[str]:
    first = account.outcome.first
    if first is None:
        return
    if first.name is None:
        yield str(account.outcome.failure or account.outcome.other_failure)
        yield f"{first.remark.capitalize()}, and every value compared before it agrees."
    else:
        partner = "" if first.other_name == first.name else f" ('{first.other_name}' there, by {first.matched_by})"
        if first.beyond:
            at = f"; the worst is at {list(first.index)}" if first.index else ""
            yield f"'{first.name}'{partner} differs in {first.beyond:,} of {count(first.size, 'element')}{at}."
            errors = f"Absolute error {_number(first.absolute)}, relative {_number(first.relative)}"
            yield f"{errors}, cosine {_cosine(first.cosine)}."
        else:
            yield f"'{first.name}'{partner} cannot be laid over the other's."
        if first.remark:
            yield f"It is {first.remark}." if not first.beyond else f"Also: {first.remark}."
        yield from _blame(account, first)
    yield from account.outcome.causes


def _blame(account: Account, first: ValueComparison) -> Iterator[str]:
    network = account.network
    unchecked = set(account.unmatched) - account.constants
    suspects = [name for name in network.node(first.node).reads if name in unchecked]
    if first._is_own is False:
        yield (
            f"The error is inherited: on the other's operands the node is within {_number(first.own)}. "
            "It magnifies smaller differences, or they have added up."
        )
    elif first._is_own and suspects:
        yield f"The error arises here or in the nodes just before it, as '{suspects[0]}' has no match."
    elif first._is_own:
        yield "The error is the node's own: it remains when the node is given the other's operands."


def _table(heading: str, entries: Sequence[ValueComparison], network: Network, limit: int | None) -> Section:
    section = Section.of(heading, entries, lambda each: _cells(each, network), limit)
    return dataclasses.replace(section, rows=[_COLUMNS, *section.rows] if entries else [])


def _cells(found: ValueComparison, network: Network) -> Row:
    remark = "; ".join(filter(None, ("agrees" if found.agrees else "", found.remark)))
    errors = map(_number, (found.absolute, found.relative, found.own))
    place = f"{found.name or found.node}{in_iteration(found.iterations)}"
    return (place, network.node(found.node).op_type, *errors, _cosine(found.cosine), remark)


def _by_op(sources: Sequence[ValueComparison], network: Network) -> list[Row]:
    groups: dict[str, list[float]] = {}
    for each in sources:
        groups.setdefault(network.node(each.node).op_type, []).append(each.own or 0)
    return [(op, count(len(own), "value"), f"own error up to {_number(max(own))}") for op, own in groups.items()]


def _weight_row(name: str, other: str, found: Any) -> Row:
    errors = f"absolute {_number(found.absolute)}, relative {_number(found.relative)}"
    return name, found.mismatch or f"{errors}, in {found.beyond:,} of {found.size:,}"


def _counts(account: Account) -> Iterator[Row]:
    tallies, diverging = account.outcome.tallies, account.diverging
    bases = Counter(tally.worst.matched_by for tally in tallies.values())
    rtol, atol = account.tolerance
    yield "compared", f"{len(tallies):,}", ", ".join(f"{number:,} by {basis}" for basis, number in bases.items())
    if tallies:
        own = f"{sum(tally.is_own for tally in diverging):,} with an error of their own; " if diverging else ""
        yield "diverge", f"{len(diverging):,}", f"{own}rtol {rtol:g}, atol {atol:g}"


def _unmatched(
    heading: str, names: Sequence[str], network: Network | None, constants: set[str], limit: int | None
) -> Section:
    """Constants come last, since converters fold and merge most of them."""
    ordered = sorted(names, key=constants.__contains__)
    fixed = sum(map(constants.__contains__, names))
    heading += f" ({len(names):,}" + (f", of which {fixed:,} constant)" if fixed else ")")

    def row(name: str) -> Row:
        node = None if network is None else network.producer(name)
        return name, "" if node is None else node.op_type

    return Section.of(heading, ordered, row, limit and 5)


def _number(number: float | None) -> str:
    return "?" if number is None else f"{number:.2g}" if number < 10 else f"{number:.3g}"


def _cosine(cosine: float | None) -> str:
    return "–" if cosine is None else f"{cosine:.6f}"


def overlay(account: Account) -> Overlay:
    network, outcome = account.network, account.outcome
    places = {name: _UNMATCHED for each in account.unmatched if (name := network.values[each].producer)}
    for tally in outcome.tallies.values():
        places[tally.worst.node] = max(places.get(tally.worst.node, _AGREES), _place(tally))
    first = outcome.first
    ranked = sorted(outcome.tallies.values(), key=lambda each: (-_place(each), -_weight(each)))
    entries = [tally.first_diverging or tally.worst for tally in ranked]
    if first is not None:
        places[first.node] = _FIRST
        entries = [first, *(each for each in entries if each.name != first.name)]
    rows = [overlays.Row(each.node, _cells(each, network), each.name, each.iterations) for each in entries]
    for name in account.unmatched:
        if (node := network.producer(name)) is not None:
            rows.append(overlays.Row(node.name, (name, node.op_type, "", "", "", "", "no match"), name))
    ports = {name: _place(outcome.tallies[name]) for name in network.graph.outputs if name in outcome.tallies}
    return Overlay(Colouring("comparison", _LEGEND, places, ports), headline(account), _COLUMNS, rows)


def _place(tally: Tally) -> int:
    if tally.first_diverging is None:
        return _AGREES
    return _ADDS if tally.is_own or tally.first_diverging.own is None else _INHERITS


def _weight(tally: Tally) -> float:
    found = tally.first_diverging or tally.worst
    return (found.own if tally.is_own else found.relative) or 0


def record(account: Account) -> dict[str, Any]:
    outcome = account.outcome
    return {
        "model": account.network.name,
        "other": account.other_title,
        "verdict": account.verdict,
        "summary": headline(account),
        "rtol": account.tolerance.rtol,
        "atol": account.tolerance.atol,
        "first": outcome.first and {**_of_value(outcome.first), "causes": outcome.causes},
        "values": [_of_value(tally.worst) for tally in outcome.tallies.values()],
        "weights": [
            {"name": name, "other_name": other, "absolute": _plain(gap.absolute), "relative": _plain(gap.relative)}
            for name, other, gap in account.weights
        ],
        "unmatched": account.unmatched,
        "other_unmatched": account.other_unmatched,
        "notes": account.notes,
    }


def _of_value(found: ValueComparison) -> dict[str, Any]:
    return {key: _plain(item) for key, item in dataclasses.asdict(found).items() if not key.startswith("_")}


def _plain(item: Any) -> Any:
    return str(item) if isinstance(item, float) and not math.isfinite(item) else item

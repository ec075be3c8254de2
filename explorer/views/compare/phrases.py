"""The words and cells that the views of a comparison share."""

from __future__ import annotations

from explorer.analysis.compare.outcome import ValueComparison
from explorer.analysis.compare.result import ComparisonResult
from explorer.evaluator.machine import in_iteration
from explorer.graph import Network
from explorer.phrases import count

COLUMNS = ("value", "op", "absolute", "relative", "own", "cosine", "")


def headline(result: ComparisonResult) -> str:
    first, compared = result.outcome.first, len(result.outcome.stats)
    if first is not None:
        return f"They part at {result.network.node(first.node).title}{in_iteration(first.iterations)}."
    if result.doubt:
        return f"Inconclusive: {result.doubt}."
    unchecked = f"; {count(len(result.unmatched), 'value')} had no match" if result.unmatched else ""
    return f"They agree in the {count(compared, 'value')} compared{unchecked}."


def cells(found: ValueComparison, network: Network) -> tuple[str, ...]:
    remark = "; ".join(filter(None, ("agrees" if found.agrees else "", found.remark)))
    errors = map(error, (found.absolute, found.relative, found.own))
    place = f"{found.name or found.node}{in_iteration(found.iterations)}"
    return (place, network.node(found.node).op_type, *errors, cosine(found.cosine), remark)


def error(number: float | None) -> str:
    return "?" if number is None else f"{number:.2g}" if number < 10 else f"{number:.3g}"


def cosine(number: float | None) -> str:
    return "?" if number is None else f"{number:.6f}"

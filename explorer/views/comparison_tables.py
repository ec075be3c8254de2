"""The tables of a comparison's values. A column that would be empty in every row is left out."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from explorer.analysis.compare.culprits import Culprit
from explorer.analysis.compare.value_comparison import ValueComparison
from explorer.evaluator.machine import in_iteration
from explorer.graph import Network, Node

Cells: TypeAlias = dict[str, str]

OUTPUT_COLUMNS = ("value", "op", "SQNR", "worst slice", "top-1", "KL", "absolute", "relative", "own", "cosine", "")
CULPRIT_COLUMNS = (
    "node",
    "op",
    "harm",
    "own",
    "weights",
    "activations",
    "own worst slice",
    "clipped",
    "range used",
    "source",
    "",
)
WIDGET_COLUMNS = (
    *("value", "harm", "SQNR", "op", "worst slice", "own", "weights", "activations", "clipped", "range used"),
    *("top-1", "KL", "absolute", "relative", "cosine", "source", ""),
)


def error(number: float | None) -> str:
    return "?" if number is None else f"{number:.2g}" if number < 10 else f"{number:.3g}"


def cosine(number: float | None) -> str:
    return "?" if number is None else f"{number:.6f}"


def _decibels(number: float) -> str:
    return "exact" if number == math.inf else f"{number:.1f} dB"


def _share(number: float | None) -> str:
    return "" if number is None else f"{100 * number:.3g}%"


def _source(node: Node) -> str:
    return node.location.with_module if node.location and node.location.file else ""


def value_cells(found: ValueComparison, network: Network) -> Cells:
    optional = {"weights": found.weight_error, "activations": found.activation_error, "KL": found.kl}
    slices = {"worst slice": found.worst_slice, "own worst slice": found.own_slices.worst}
    return {
        "value": f"{found.name or found.node}{in_iteration(found.iterations)}",
        "op": network.node(found.node).op_type,
        "SQNR": "" if found.sqnr is None else _decibels(found.sqnr),
        "absolute": error(found.absolute),
        "relative": error(found.relative),
        "own": error(found.own),
        "cosine": cosine(found.cosine),
        "clipped": _share(found.clipped),
        "range used": _share(found.range_used),
        "source": _source(network.node(found.node)),
        "top-1": _share(found.top1),
        "": "; ".join(filter(None, ("agrees" if found.agrees else "", found.remark))),
        **{column: error(number) for column, number in optional.items() if number is not None},
        **{
            column: f"{_decibels(worst.sqnr)} at [{':, ' * worst.axis}{worst.position}]"
            for column, worst in slices.items()
            if worst and worst.relative
        },
    }


def culprit_cells(culprit: Culprit, network: Network) -> Cells:
    found = culprit.value
    ops = " + ".join(network.node(name).op_type for name in dict.fromkeys((culprit.name, found.node)))
    node = f"{culprit}{in_iteration(found.iterations)}"
    return value_cells(found, network) | {
        "node": node,
        "op": ops,
        "harm": error(culprit.harm),
        "source": _source(network.node(culprit)),
    }


def tabulate(columns: Sequence[str], rows: Sequence[Mapping[str, str]]) -> list[tuple[str, ...]]:
    """The heading, and then the rows."""
    used = [column for column in columns if any(row.get(column) for row in rows)]
    return [tuple(used), *(tuple(row.get(column, "") for column in used) for row in rows)]

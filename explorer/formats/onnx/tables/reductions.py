"""Reductions."""

from __future__ import annotations

from collections.abc import Callable

from explorer.formats.onnx.nodes import Entry, Table
from explorer.formats.onnx.tables.shapes import with_attributes
from explorer.ops.base.op import int64s
from explorer.ops.base.wrappers import BoundOperands
from explorer.ops.math import cumulative, reductions


def _reduce(make: Callable[..., reductions.Reduce], axes_input_since: int = 18) -> Entry:
    return lambda node: with_attributes(
        make(keep=bool(node["keepdims"]), empty_means_all=not node.get("noop_with_empty_axes")),
        node,
        axes_input_since,
        "axes",
    )


def _arg(largest: bool) -> Entry:
    return lambda node: reductions.ArgExtreme(
        largest, node["axis"], bool(node["keepdims"]), bool(node.get("select_last_index"))
    )


def _cumulative(make: Callable[..., cumulative.Cumulative]) -> Entry:
    return lambda node: make(exclusive=bool(node["exclusive"]), reverse=bool(node["reverse"]))


TABLES: dict[str, Table] = {
    "": {
        "ArgMax": _arg(largest=True),
        "ArgMin": _arg(largest=False),
        "CumProd": _cumulative(cumulative.cumulative_product),
        "CumSum": _cumulative(cumulative.cumulative_sum),
        "LogCumSumExp": lambda node: BoundOperands(cumulative.cumulative_log_sum_exp(), (int64s(node["axis"]),)),
        "ReduceL1": _reduce(reductions.reduce_l1),
        "ReduceL2": _reduce(reductions.reduce_l2),
        "ReduceLogSum": _reduce(reductions.reduce_log_sum),
        "ReduceLogSumExp": _reduce(reductions.reduce_log_sum_exp),
        "ReduceMax": _reduce(reductions.reduce_max),
        "ReduceMean": _reduce(reductions.reduce_mean),
        "ReduceMin": _reduce(reductions.reduce_min),
        "ReduceProd": _reduce(reductions.reduce_product),
        "ReduceSum": _reduce(reductions.reduce_sum, axes_input_since=13),
        "ReduceSumSquare": _reduce(reductions.reduce_sum_square),
    }
}

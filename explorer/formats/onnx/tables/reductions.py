"""Reductions."""

from __future__ import annotations

from collections.abc import Callable

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.onnx.tables.shapes import with_attributes
from explorer.formats.op_schema import Entries, OpFactory, OpSchema
from explorer.ops.base.op import Op, int64s
from explorer.ops.base.wrappers import BoundOperands
from explorer.ops.math import cumulative, reductions


def _reduce(family: Callable[..., reductions.Reduce], axes_input_since: int = 18) -> OpSchema:
    def make(node: OnnxNode) -> Op:
        op = family(keep=bool(node["keepdims"]), empty_means_all=not node.get("noop_with_empty_axes"))
        return with_attributes(op, node, axes_input_since, "axes")

    return OpSchema("axes:(1)", make)


def _arg(largest: bool) -> OpFactory:
    return lambda node: reductions.ArgExtreme(
        largest, node["axis"], bool(node["keepdims"]), bool(node.get("select_last_index"))
    )


def _cumulative(make: Callable[..., cumulative.Cumulative]) -> OpFactory:
    return lambda node: make(exclusive=bool(node["exclusive"]), reverse=bool(node["reverse"]))


TABLE: Entries = {
    "ArgMax": _arg(largest=True),
    "ArgMin": _arg(largest=False),
    "CumProd": OpSchema("x:(1+) axis:(0-1!)", _cumulative(cumulative.cumulative_product)),
    "CumSum": OpSchema("x:(1+) axis:(0-1!)", _cumulative(cumulative.cumulative_sum)),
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

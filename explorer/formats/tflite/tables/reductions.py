"""Reductions and running totals."""

from __future__ import annotations

from collections.abc import Callable

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tflite.integer import reductions as integer
from explorer.formats.tflite.nodes import LiteNode, dtype_of, per_tensor
from explorer.ops.base.composites import Fused
from explorer.ops.base.wrappers import with_axis
from explorer.ops.math import reductions
from explorer.ops.math.casting import Cast
from explorer.ops.op import Op

_ON_CODES = {"MEAN": integer.mean, "SUM": integer.total}


def _reduction(family: Callable[..., reductions.Reduce], types: str = "real") -> OpSchema:
    def make(node: LiteNode) -> Op:
        options = {"keep": node.flag("keep_dims", False), "empty_means_all": False}
        if not node.holds_codes() or node.op_type not in (*_ON_CODES, "REDUCE_PROD"):
            return family(**options)
        scales = per_tensor(node.operand(0)), per_tensor(node.result)
        if node.op_type == "REDUCE_PROD":
            return integer.product(family(**options), *scales)
        return _ON_CODES[node.op_type](family(**options), reductions.reduce_sum(**options), *scales)

    return OpSchema(f"T axes:I -> T where T:{types}", make)


def _arg_extreme(node: LiteNode) -> Op:
    cast = Cast(dtype_of(node.result))

    def along(axis: int) -> Op:
        find = reductions.ArgExtreme(node.op_type == "ARG_MAX", axis, keep=False)
        return Fused.around(find, lambda do, x: do(cast, do(find, x)))

    return with_axis(along, 1)


TABLE: Entries = {
    "ARG_MAX ARG_MIN": OpSchema("real|bool axis:I(0+!) -> J", _arg_extreme),
    "CUMSUM": OpSchema(
        "T int32(0+!) -> T where T:float|int32|int64",
        lambda node: reductions.cumulative_sum(node.flag("exclusive", False), node.flag("reverse", False)),
    ),
    "MEAN": _reduction(reductions.reduce_mean),
    "REDUCE_ALL": _reduction(reductions.reduce_min, "bool"),
    "REDUCE_ANY": _reduction(reductions.reduce_max, "bool"),
    "REDUCE_MAX": _reduction(reductions.reduce_max),
    "REDUCE_MIN": _reduction(reductions.reduce_min),
    "REDUCE_PROD": _reduction(reductions.reduce_product),
    "SUM": _reduction(reductions.reduce_sum),
}

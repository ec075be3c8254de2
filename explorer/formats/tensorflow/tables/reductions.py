"""Reductions, running totals and searches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from explorer.formats.tensorflow.nodes import Form, Table, TfNode
from explorer.graph import Category, Misfit
from explorer.graph.dtypes import INT32, INT64
from explorer.ops import cumulative, reductions
from explorer.ops.adapters import Configured
from explorer.ops.casting import Cast
from explorer.ops.layout import Transpose
from explorer.ops.op import Op
from explorer.ops.searching import NonZero, TopK, Unique
from explorer.ops.special import Fused


def only(numbers: list[int]) -> int:
    """The axis that an operand holds."""
    if len(numbers) != 1:
        raise Misfit(f"it needs one axis, but is given {numbers}")
    return numbers[0]


def _reduction(family: Callable[..., Op], kind: str = "T") -> Form:
    return Form(f"{kind} Tidx -> {kind}", lambda node: family(keep=node.get("keep_dims", False), empty_means_all=False))


def _running(family: Callable[..., Op]) -> Form:
    return Form("T Tidx -> T", lambda node: family(node.get("exclusive", False), node.get("reverse", False)))


def _arg_extreme(node: TfNode) -> Op:
    cast = Cast(node.dtype("output_type", INT64))

    def along(axes: list[int]) -> Op:
        find = reductions.ArgExtreme(node.op_type == "ArgMax", only(axes), keep=False)
        return Fused(lambda do, x: do(cast, do(find, x)), find.summary, find.category)

    return Configured(along)


def _top_k(node: TfNode) -> Op:
    cast, top = Cast(node.dtype("index_type", INT32)), TopK()

    def body(do: Any, x: Any, k: Any) -> Any:
        values, indices = do(top, x, k, outputs=2)
        return values, do(cast, indices)

    return Fused(body, "The k largest elements along the last axis, in order, and their indices.", top.category)


def _unique(node: TfNode) -> Op:
    cast = Cast(node.dtype("out_idx", INT32))

    def body(do: Any, x: Any) -> Any:
        distinct, _, inverse = do(Unique(0, ascending=False), x, outputs=3)
        return distinct, do(cast, inverse)

    return Fused(body, "The distinct elements of a vector, and which of them each of its own is.", Category.INDEX)


_WHERE = Fused(
    lambda do, x: do(Transpose(), do(NonZero(), x)),
    "The coordinates of the elements that are true, with one row for each.",
    Category.INDEX,
)

TABLE: Table = {
    "All": _reduction(reductions.reduce_min, "bool"),
    "Any": _reduction(reductions.reduce_max, "bool"),
    "ArgMax ArgMin": Form("T Tidx -> output_type", _arg_extreme),
    "Cumprod": _running(cumulative.cumulative_product),
    "Cumsum": _running(cumulative.cumulative_sum),
    "Max": _reduction(reductions.reduce_max),
    "Mean": _reduction(reductions.reduce_mean),
    "Min": _reduction(reductions.reduce_min),
    "Prod": _reduction(reductions.reduce_product),
    "Sum": _reduction(reductions.reduce_sum),
    "TopKV2": Form("T Tk -> values:T indices:index_type", _top_k),
    "Unique": Form("T -> y:T idx:out_idx", _unique),
    "Where": Form("T -> int64", _WHERE),
}

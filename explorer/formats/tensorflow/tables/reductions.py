"""Reductions, running totals and searches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tensorflow.tensors import TfNode
from explorer.formats.tf_family.indexing import COORDINATES, bucketize, distinct_elements
from explorer.graph.dtypes import INT32, INT64, is_float
from explorer.ops.array.reshaping import Identity, Reshape
from explorer.ops.array.searching import Bincount, SearchSorted, TopK
from explorer.ops.base.composites import Fused
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.wrappers import with_axis
from explorer.ops.math import reductions
from explorer.ops.math.casting import Cast
from explorer.ops.op import Op


def _reductions(axes_ranks: str) -> Entries:
    def entry(family: Callable[..., Op], types: str) -> OpSchema:
        operands = f"T Tidx({axes_ranks}/0+) -> T where T:{types}"
        return OpSchema(
            operands if types != "bool" else f"bool Tidx({axes_ranks}/0+) -> bool",
            lambda node: family(keep=node.flag("keep_dims", False), empty_means_all=False),
        )

    return {
        "All": entry(reductions.reduce_min, "bool"),
        "Any": entry(reductions.reduce_max, "bool"),
        "Max": entry(reductions.reduce_max, "real"),
        "Mean": entry(reductions.reduce_mean, "number"),
        "Min": entry(reductions.reduce_min, "real"),
        "Prod": entry(reductions.reduce_product, "number"),
        "Sum": entry(reductions.reduce_sum, "number"),
    }


def _running(family: Callable[..., Op]) -> OpSchema:
    return OpSchema(
        "T Tidx(0) -> T where T:number", lambda node: family(node.flag("exclusive", False), node.flag("reverse", False))
    )


def _arg_extreme(node: TfNode) -> Op:
    cast = Cast(node.dtype("output_type", INT64))
    largest, dtype = node.op_type == "ArgMax", node.get("T")
    # Unlike NumPy, TensorFlow never picks a NaN.
    worst = -np.inf if largest else np.inf
    drop_nans = Elementwise(lambda x: np.where(x != x, np.array(worst, x.dtype), x), "Puts an infinity for each NaN.")
    clean = drop_nans if isinstance(dtype, np.dtype) and is_float(dtype) else Identity()

    def along(axis: int) -> Op:
        find = reductions.ArgExtreme(largest, axis, keep=False)
        return Fused.around(find, lambda do, x: do(cast, do(find, do(clean, x))))

    return with_axis(along, 1)


def _search(node: TfNode) -> Op:
    return SearchSorted("left" if node.op_type == "LowerBound" else "right", node.dtype("out_type", INT32))


def _flat(do: Any, x: Any) -> Any:
    return do(Reshape(), x, np.array([-1]))


TABLE: Entries = {
    **_reductions("0-1"),
    "ArgMax ArgMin": OpSchema("T Tidx(0) -> output_type where T:real|bool", _arg_extreme),
    "Bincount": OpSchema(
        "int32 int32(0) T -> T where T:float|signed",
        Fused.around(Bincount(), lambda do, x, size, weights: do(Bincount(), _flat(do, x), size, _flat(do, weights))),
    ),
    "Bucketize": OpSchema("T -> int32 where T:float|signed", bucketize),
    "Cumprod": _running(reductions.cumulative_product),
    "Cumsum": _running(reductions.cumulative_sum),
    "DenseBincount": OpSchema(
        "Tidx(0-2) Tidx(0) T -> T where T:float|signed", lambda node: Bincount(node.flag("binary_output", False))
    ),
    "LowerBound UpperBound": OpSchema("T T -> out_type", _search),
    "TopKV2": OpSchema(
        "T Tk(0) -> values:T indices:index_type where T:real",
        lambda node: TopK(index_dtype=node.dtype("index_type", INT32)),
    ),
    "Unique": OpSchema("T(1) -> y:T idx:out_idx", lambda node: distinct_elements(node.dtype("out_idx", INT32))),
    "Where": OpSchema("T -> int64 where T:number|bool", COORDINATES),
}
OLD_REDUCTIONS = _reductions("0-2")
"""Before GraphDef version 21, the axes could be a matrix."""

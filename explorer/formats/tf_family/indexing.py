"""Slicing, gathering, scattering and searching. Indices never count from the end."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.formats.attributes import Attributes
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32, INT32, INT64, DType
from explorer.ops.array.creation import Fill, OneHot, ShapeOf, SizeOf
from explorer.ops.array.indexing import Gather, GatherND
from explorer.ops.array.layout import Concat, Transpose
from explorer.ops.array.padding import zero_value
from explorer.ops.array.reshaping import Reshape
from explorer.ops.array.scattering import Combination, ScatterND, ScatterSlices
from explorer.ops.array.searching import NonZero, Unique
from explorer.ops.array.slicing import Slice, StridedSlice
from explorer.ops.base.composites import Fused
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.wrappers import Checked, Reordered
from explorer.ops.math import arithmetic
from explorer.ops.math.casting import Cast
from explorer.ops.math.reductions import reduce_max
from explorer.ops.op import Op

_LAST, _END = np.array([-1]), np.array([2**63 - 1])


def _unsigned(op: Op, at: int = 1) -> Op:
    def check(*operands: Array) -> None:
        if operands[at].size and operands[at].min() < 0:
            raise OperandError(f"index {operands[at].min()} is negative")

    return Checked(op, check)


def gathering(axis: int, batch_axes: int = 0) -> Op:
    return _unsigned(Gather(axis, batch_axes))


def scattering(combine: Combination) -> Op:
    return _unsigned(ScatterND(combine))


def scattering_rows(combine: Combination) -> Op:
    return _unsigned(ScatterSlices(combine, allows_scalar=True))


def scatter_into_zeros(dtype: DType) -> Op:
    zero, add = zero_value(dtype), scattering("add")
    return Fused(
        lambda do, indices, updates, shape: do(add, do(Fill(), shape, zero), indices, updates),
        "Zeros of the given shape, with elements or slices added at the given coordinates.",
        Category.INDEX,
    )


def segment_reduction(combine: Combination, empty: Array) -> Op:
    """`empty` is the result for a segment that has no slice."""
    scatter, one = scattering_rows(combine), np.array([1])

    def body(do: Any, x: Any, segments: Any, count: Any) -> Any:
        # Negative segments are dropped: they go to a row in front, which is then cut off.
        rows = do(arithmetic.MAXIMUM, do(arithmetic.ADD, do(Cast(INT64), segments), one[0, ...]), np.array(0))
        rank = do(Reshape(), do(SizeOf(), do(ShapeOf(), segments)), one)
        shape = do(
            Concat(0), do(arithmetic.ADD, do(Cast(INT64), count), one), do(Slice(), do(ShapeOf(), x), rank, _END)
        )
        return do(Slice(), do(scatter, do(Fill(), shape, empty), rows, x), one, _END)

    noun = {"add": "sum", "mul": "product", "max": "maximum", "min": "minimum"}[combine]
    return Fused(
        body,
        f"The {noun} of the slices that belong to each segment.",
        Category.REDUCTION,
        computes=(segment_reduction, combine),
    )


def sorted_segment_sum(dtype: DType) -> Op:
    add = segment_reduction("add", zero_value(dtype))

    def body(do: Any, x: Any, segments: Any) -> Any:
        last = do(reduce_max(keep=False), do(Concat(0), _LAST, do(Cast(INT64), segments)))
        return do(add, x, segments, do(arithmetic.ADD, last, np.array(1)))

    def check(x: Array, segments: Array) -> None:
        if segments.ndim != 1 or (np.diff(segments, prepend=0) < 0).any():
            raise OperandError("its segments must be a sorted vector, with none negative")

    return Checked(Fused.around(add, body), check)


def one_hot(node: Attributes) -> Op:
    return Reordered(OneHot(node.integer("axis", -1), wraps=False), (0, 1, 3, 2))


def strided_slice(node: Attributes) -> StridedSlice:
    masks = (node.integer(f"{mask}_mask", 0) for mask in ("begin", "end", "ellipsis", "new_axis", "shrink_axis"))
    return StridedSlice(*masks, clamps_start=False)


def distinct_elements(index_dtype: DType) -> Op:
    unique = Unique(0, ascending=False, index_dtype=index_dtype)

    def body(do: Any, x: Any) -> Any:
        distinct, _, inverse = do(unique, x, outputs=3)
        return distinct, inverse

    return Fused(body, "The distinct elements of a vector, and which of them each of its own is.", Category.INDEX)


def bucketize(node: Attributes) -> Op:
    edges = np.array(node.get("boundaries", []), FLOAT32)
    if (np.diff(edges) < 0).any():
        raise OperandError("its boundaries must be sorted")
    description = "For each element, how many of the boundaries it has reached."
    return Elementwise(lambda x: edges.searchsorted(x, "right").astype(INT32), description, Category.INDEX, INT32)


COORDINATES = Fused(
    lambda do, x: do(Transpose(), do(NonZero(), x)),
    "The coordinates of the elements that are true, with one row for each.",
    Category.INDEX,
)


GATHER_AT = _unsigned(GatherND())

"""Slicing, gathering and scattering. TensorFlow's indices never count from the end."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.tensorflow.gradients import StridedSliceGrad
from explorer.formats.tensorflow.ops import DynamicStitch
from explorer.formats.tensorflow.tensors import TfNode
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT64
from explorer.ops.array.creation import Fill, OneHot, Range, ShapeOf, SizeOf
from explorer.ops.array.diagonals import Diagonal, FromDiagonal, SetDiagonal
from explorer.ops.array.indexing import Gather, GatherND
from explorer.ops.array.layout import Concat
from explorer.ops.array.padding import Trilu, zero_value
from explorer.ops.array.reshaping import Reshape
from explorer.ops.array.scattering import Combination, ScatterND, ScatterSlices
from explorer.ops.array.shuffling import Roll
from explorer.ops.array.slicing import Crop, Slice, StridedSlice
from explorer.ops.base.composites import Fused
from explorer.ops.base.wrappers import Checked, Reordered, with_axis
from explorer.ops.math import arithmetic, logic
from explorer.ops.math.casting import Cast
from explorer.ops.math.reductions import reduce_max
from explorer.ops.op import Op

COMBINATIONS: dict[str, Combination] = {"Update": "none", "Add": "add", "Sub": "sub", "Max": "max", "Min": "min"}
_LAST, _END = np.array([-1]), np.array([2**63 - 1])


def _unsigned(op: Op, at: int = 1) -> Op:
    def check(*operands: Array) -> None:
        if operands[at].size and operands[at].min() < 0:
            raise OperandError(f"index {operands[at].min()} is negative")

    return Checked(op, check)


def strictly(node: TfNode, op: Op) -> Op:
    if node.text("bad_indices_policy", "") not in ("", "DEFAULT", "ERROR"):
        raise Unsupported("ignoring indices that are out of range")
    return op


def gathering(axis: int, batch_axes: int = 0) -> Op:
    return _unsigned(Gather(axis, batch_axes))


def gathering_at(node: TfNode) -> Op:
    return strictly(node, _unsigned(GatherND()))


def scattering(combine: Combination) -> Op:
    return _unsigned(ScatterND(combine))


def scattering_rows(combine: Combination) -> Op:
    return _unsigned(ScatterSlices(combine, allows_scalar=True))


def _scatter_into_zeros(node: TfNode) -> Op:
    zero, add = zero_value(node.dtype("T")), scattering("add")
    return Fused(
        lambda do, indices, updates, shape: do(add, do(Fill(), shape, zero), indices, updates),
        "Zeros of the given shape, with elements or slices added at the given coordinates.",
        Category.INDEX,
    )


def _segment_sum(node: TfNode) -> Op:
    zero, add, one = zero_value(node.dtype("T")), scattering_rows("add"), np.array([1])

    def body(do: Any, x: Any, segments: Any, count: Any) -> Any:
        # Negative segments are dropped: they go to a row in front, which is then cut off.
        rows = do(arithmetic.MAXIMUM, do(arithmetic.ADD, do(Cast(INT64), segments), one[0, ...]), np.array(0))
        rank = do(Reshape(), do(SizeOf(), do(ShapeOf(), segments)), one)
        shape = do(
            Concat(0), do(arithmetic.ADD, do(Cast(INT64), count), one), do(Slice(), do(ShapeOf(), x), rank, _END)
        )
        return do(Slice(), do(add, do(Fill(), shape, zero), rows, x), one, _END)

    return Fused(body, "Sums the slices that belong to each segment.", Category.REDUCTION)


def _sorted_segment_sum(node: TfNode) -> Op:
    add = _segment_sum(node)

    def body(do: Any, x: Any, segments: Any) -> Any:
        last = do(reduce_max(keep=False), do(Concat(0), _LAST, do(Cast(INT64), segments)))
        return do(add, x, segments, do(arithmetic.ADD, last, np.array(1)))

    def check(x: Array, segments: Array) -> None:
        if segments.ndim != 1 or (np.diff(segments, prepend=0) < 0).any():
            raise OperandError("its segments must be a sorted vector, with none negative")

    return Checked(Fused.around(add, body), check)


def _one_hot(node: TfNode) -> Op:
    return Reordered(OneHot(node.integer("axis", -1), wraps=False), (0, 1, 3, 2))


def _band(do: Any, x: Any, below: Any, above: Any) -> Any:
    def reach(count: Any) -> Any:
        count = do(Cast(INT64), count)
        return do(logic.WHERE, do(logic.LESS, count, np.array(0)), _END[0, ...], count)

    return do(Trilu(False), do(Trilu(True), x, do(arithmetic.NEGATE, reach(below))), reach(above))


def _inverse_permutation(do: Any, order: Any) -> Any:
    places = do(Range(), np.array(0), do(SizeOf(), order), np.array(1))
    return do(scattering_rows("none"), order, order, do(Cast(None), places, order))


def _check_permutation(order: Array) -> None:
    if order.ndim != 1 or sorted(order.tolist()) != list(range(order.size)):
        raise OperandError("its input must hold each of its own positions once")


def _strided_slice(node: TfNode) -> StridedSlice:
    masks = (node.integer(f"{mask}_mask", 0) for mask in ("begin", "end", "ellipsis", "new_axis", "shrink_axis"))
    return StridedSlice(*masks, clamps_start=False)


def _tensor_scatter(node: TfNode) -> Op:
    return strictly(node, scattering(COMBINATIONS[node.op_type.removeprefix("TensorScatter")]))


TABLE: Entries = {
    "DynamicStitch ParallelDynamicStitch": OpSchema("int32*N T*N -> T", DynamicStitch()),
    "Gather": OpSchema("Tparams Tindices -> Tparams", gathering(0)),
    "GatherNd": OpSchema("Tparams Tindices -> Tparams", gathering_at),
    "GatherV2": OpSchema(
        "Tparams Tindices Taxis(0) -> Tparams",
        lambda node: with_axis(lambda axis: gathering(axis, node.integer("batch_dims", 0)), 2),
    ),
    "InvertPermutation": OpSchema(
        "T(1) -> T where T:signed",
        Checked(Fused(_inverse_permutation, "The order that undoes an order.", Category.INDEX), _check_permutation),
    ),
    "MatrixBandPart": OpSchema(
        "T(2+) Tindex(0) Tindex(0) -> T",
        Fused(_band, "Keeps a band about each matrix's diagonal, and zeroes the rest.", Category.INDEX),
    ),
    "MatrixDiagPartV2 MatrixDiagPartV3": OpSchema("T int32(0-1) T(0/0+) -> T", Diagonal()),
    "MatrixDiagV2 MatrixDiagV3": OpSchema("T int32(0-1) int32(0) int32(0) T(0) -> T", FromDiagonal()),
    "MatrixSetDiagV2 MatrixSetDiagV3": OpSchema("T T int32(0-1) -> T", SetDiagonal()),
    "OneHot": OpSchema("TI int32(0) T T -> T", _one_hot),
    "Roll": OpSchema("T Tshift(0-1) Taxis(0-1) -> T", Roll()),
    "ScatterNd": OpSchema("Tindices T Tindices(1) -> T", lambda node: strictly(node, _scatter_into_zeros(node))),
    "SegmentSum": OpSchema("T Tindices(1) -> T where T:number", _sorted_segment_sum),
    "Slice": OpSchema("T Index(1) Index(1) -> T", Crop()),
    "StridedSlice": OpSchema("T Index(1) Index(1) Index(1) -> T", _strided_slice),
    "StridedSliceGrad": OpSchema(
        "Index(1) Index(1) Index(1) Index(1) T -> T", lambda node: StridedSliceGrad(_strided_slice(node))
    ),
    "UnsortedSegmentSum": OpSchema("T Tindices Tnumsegments(0) -> T where T:number", _segment_sum),
    " ".join(f"TensorScatter{name}" for name in COMBINATIONS): OpSchema("T Tindices T -> T", _tensor_scatter),
}

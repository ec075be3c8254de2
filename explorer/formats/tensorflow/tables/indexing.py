"""Slicing, gathering and scattering. TensorFlow's indices never count from the end."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.tensorflow.gradients import StridedSliceGrad
from explorer.formats.tensorflow.ops import DynamicPartition, DynamicStitch
from explorer.formats.tensorflow.tensors import TfNode
from explorer.formats.tf_family.indexing import (
    GATHER_AT,
    gathering,
    one_hot,
    scatter_into_zeros,
    scattering,
    scattering_rows,
    segment_reduction,
    sorted_segment_sum,
    strided_slice,
)
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT64
from explorer.ops.array.creation import Range, SizeOf
from explorer.ops.array.diagonals import Diagonal, FromDiagonal, SetDiagonal
from explorer.ops.array.padding import Trilu, zero_value
from explorer.ops.array.scattering import Combination
from explorer.ops.array.shuffling import Roll
from explorer.ops.array.slicing import Crop
from explorer.ops.base.composites import Fused
from explorer.ops.base.wrappers import Checked, with_axis
from explorer.ops.math import arithmetic, logic
from explorer.ops.math.casting import Cast
from explorer.ops.op import Op

COMBINATIONS: dict[str, Combination] = {"Update": "none", "Add": "add", "Sub": "sub", "Max": "max", "Min": "min"}
_FARTHEST = np.array(2**63 - 1)


def strictly(node: TfNode, op: Op) -> Op:
    if node.text("bad_indices_policy", "") not in ("", "DEFAULT", "ERROR"):
        raise Unsupported("ignoring indices that are out of range")
    return op


def gathering_at(node: TfNode) -> Op:
    return strictly(node, GATHER_AT)


def _band(do: Any, x: Any, below: Any, above: Any) -> Any:
    def reach(count: Any) -> Any:
        count = do(Cast(INT64), count)
        return do(logic.WHERE, do(logic.LESS, count, np.array(0)), _FARTHEST, count)

    return do(Trilu(False), do(Trilu(True), x, do(arithmetic.NEGATE, reach(below))), reach(above))


def _inverse_permutation(do: Any, order: Any) -> Any:
    places = do(Range(), np.array(0), do(SizeOf(), order), np.array(1))
    return do(scattering_rows("none"), order, order, do(Cast(None), places, order))


def _check_permutation(order: Array) -> None:
    if order.ndim != 1 or sorted(order.tolist()) != list(range(order.size)):
        raise OperandError("its input must hold each of its own positions once")


def _tensor_scatter(node: TfNode) -> Op:
    return strictly(node, scattering(COMBINATIONS[node.op_type.removeprefix("TensorScatter")]))


TABLE: Entries = {
    "DynamicPartition": OpSchema("T int32 -> T*num_partitions", lambda node: DynamicPartition(node["num_partitions"])),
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
    "OneHot": OpSchema("TI int32(0) T T -> T", one_hot),
    "Roll": OpSchema("T Tshift(0-1) Taxis(0-1) -> T", Roll()),
    "ScatterNd": OpSchema(
        "Tindices T Tindices(1) -> T", lambda node: strictly(node, scatter_into_zeros(node.dtype("T")))
    ),
    "SegmentSum": OpSchema("T Tindices(1) -> T where T:number", lambda node: sorted_segment_sum(node.dtype("T"))),
    "Slice": OpSchema("T Index(1) Index(1) -> T", Crop()),
    "StridedSlice": OpSchema("T Index(1) Index(1) Index(1) -> T", strided_slice),
    "StridedSliceGrad": OpSchema(
        "Index(1) Index(1) Index(1) Index(1) T -> T", lambda node: StridedSliceGrad(strided_slice(node))
    ),
    "UnsortedSegmentSum": OpSchema(
        "T Tindices Tnumsegments(0) -> T where T:number",
        lambda node: segment_reduction("add", zero_value(node.dtype("T"))),
    ),
    " ".join(f"TensorScatter{name}" for name in COMBINATIONS): OpSchema("T Tindices T -> T", _tensor_scatter),
}

"""Slicing, gathering, scattering and searching."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tf_family import indexing
from explorer.formats.tflite.detection import DetectionPostProcess, PaddedSuppression
from explorer.formats.tflite.nodes import LiteNode, dtype_of
from explorer.formats.tflite.ops import UpdateSlice
from explorer.formats.tflite.tables.quantisation import DECODE, dequantisation, zero_and_scale
from explorer.graph import Category
from explorer.graph.dtypes import INT32, finite_range, is_float
from explorer.ops.array.broadcasting import BroadcastTo
from explorer.ops.array.creation import Fill, ShapeOf
from explorer.ops.array.diagonals import FromDiagonal, SetDiagonal
from explorer.ops.array.reshaping import Reshape
from explorer.ops.array.scattering import Combination
from explorer.ops.array.searching import TopK
from explorer.ops.array.slicing import Crop
from explorer.ops.base.composites import Fused, Rearranged
from explorer.ops.base.wrappers import BoundOperands
from explorer.ops.math import arithmetic
from explorer.ops.op import Op

_SCALAR = np.array([], np.int64)


def _strided_slice(node: LiteNode) -> Op:
    """With `offset`, the ends count from the starts."""
    cut = indexing.strided_slice(node)
    if not node.flag("offset", False):
        return cut
    return Rearranged.around(
        cut, lambda do, x, starts, ends, steps: do(cut, x, starts, do(arithmetic.ADD, starts, ends), steps)
    )


def _embedding(node: LiteNode) -> Op:
    """A float result from a quantised table is dequantised, each row with its own scale if it has one."""
    gather, table = indexing.gathering(0), node.operand(1)
    if table.quantisation is None or not is_float(dtype_of(node.result)):
        return Rearranged.around(gather, lambda do, rows, table: do(gather, table, rows), copied=(1,))
    scale, zero = zero_and_scale(table)[1], np.array(0)
    by_row = table.quantisation.axis == 0

    def body(do: Any, rows: Any, codes: Any) -> Any:
        return do(DECODE, do(gather, codes, rows), zero, do(gather, scale, rows) if by_row else scale)

    return Fused.around(gather, body)


def _segments(combine: Combination) -> OpSchema:
    """The file gives the number of segments as a scalar or as a vector of one element."""

    def make(node: LiteNode) -> Op:
        dtype = dtype_of(node.result)
        low, high = finite_range(dtype)
        op = indexing.segment_reduction(
            combine, np.array({"add": 0, "mul": 1, "max": low, "min": high}[combine], dtype)
        )
        return Fused.around(op, lambda do, x, ids, count: do(op, x, ids, do(Reshape(), count, _SCALAR)))

    return OpSchema("T int32 int32(0+!) -> T where T:float32|int32", make)


def _sparse_to_dense(node: LiteNode) -> Op:
    rank = len(node.operand(0).declared.shape or ())
    scatter = indexing.scattering("none") if rank == 2 else indexing.scattering_rows("none")

    def body(do: Any, indices: Any, shape: Any, values: Any, default: Any) -> Any:
        if rank == 2:
            values = do(BroadcastTo(), values, do(ShapeOf(end=1), indices))
        return do(scatter, do(Fill(), shape, default), indices, values)

    return Fused(body, "A tensor of one value, with other values at the given coordinates.", Category.INDEX)


def _diagonal_matrix(node: LiteNode) -> Op:
    square = np.array(-1)
    return BoundOperands(FromDiagonal(), (np.array(0), square, square, np.zeros((), dtype_of(node.result))))


def _detection(node: LiteNode) -> Op:
    op = DetectionPostProcess(
        node.integer("num_classes"),
        node.integer("max_detections"),
        node.integer("max_classes_per_detection"),
        node.integer("detections_per_class", 100) if node.flag("use_regular_nms", False) else None,
        node.real("nms_score_threshold", 0.0),
        node.real("nms_iou_threshold"),
        tuple(node.real(f"{axis}_scale") for axis in "yxhw"),
    )
    decoders = [dequantisation(node.operand(at)) for at in range(3)]
    return Fused.around(op, lambda do, *operands: do(op, *map(do, decoders, operands), outputs=4))


_BOXES = "boxes:float32(2) scores:float32(1) int32(0) float32(0) float32(0)"

TABLE: Entries = {
    "BUCKETIZE": OpSchema("real -> int32", indexing.bucketize),
    "DYNAMIC_UPDATE_SLICE": OpSchema("T T I(1) -> T", UpdateSlice()),
    "EMBEDDING_LOOKUP": OpSchema("int32(1) real(2+) -> real", _embedding),
    "GATHER": OpSchema(
        "T signed -> T", lambda node: indexing.gathering(node.integer("axis", 0), node.integer("batch_dims", 0))
    ),
    "GATHER_ND": OpSchema("T signed -> T", indexing.GATHER_AT),
    "MATRIX_DIAG": OpSchema("T(1+) -> T", _diagonal_matrix),
    "MATRIX_SET_DIAG": OpSchema("T(2+) T -> T", BoundOperands(SetDiagonal(), (np.array(0),))),
    "NON_MAX_SUPPRESSION_V4": OpSchema(f"{_BOXES} -> int32 int32", PaddedSuppression()),
    "NON_MAX_SUPPRESSION_V5": OpSchema(f"{_BOXES} float32(0) -> int32 float32 int32", PaddedSuppression()),
    "ONE_HOT": OpSchema("I int32(0+!) T(0+!) T(0+!) -> T", indexing.one_hot),
    "SCATTER_ND": OpSchema("I T I(1) -> T", lambda node: indexing.scatter_into_zeros(dtype_of(node.result))),
    "SEGMENT_SUM": OpSchema(
        "T int32(1) -> T where T:real", lambda node: indexing.sorted_segment_sum(dtype_of(node.result))
    ),
    "SLICE": OpSchema("T I(1) J(1) -> T", Crop()),
    "SPARSE_TO_DENSE": OpSchema("I(0-2) J(1) T(0-1) T(0+!) -> T", _sparse_to_dense),
    "STRIDED_SLICE": OpSchema("T I(1) I(1) I(1) -> T", _strided_slice),
    "TFLite_Detection_PostProcess": OpSchema(
        "boxes:real(3) scores:real(3) anchors:real(2) -> float32 float32 float32 float32", _detection
    ),
    "TOPK_V2": OpSchema(
        "T(1+) signed(0+!) -> T signed where T:real",
        lambda node: TopK(index_dtype=node.result_dtype(1)),
    ),
    "UNIQUE": OpSchema("T(1) -> T I", lambda node: indexing.distinct_elements(node.dtype("idx_out_type", INT32))),
    "UNSORTED_SEGMENT_MAX": _segments("max"),
    "UNSORTED_SEGMENT_MIN": _segments("min"),
    "UNSORTED_SEGMENT_PROD": _segments("mul"),
    "UNSORTED_SEGMENT_SUM": _segments("add"),
    "WHERE": OpSchema("real|bool -> int64", indexing.COORDINATES),
}

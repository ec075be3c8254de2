"""The ops on sparse and ragged tensors with which text and feature columns are prepared."""

from __future__ import annotations

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.tensorflow import sparse
from explorer.formats.tensorflow.tensors import TfNode
from explorer.ops.op import Op


def _ragged_to_dense(node: TfNode) -> Op:
    first, *others = kinds = node["row_partition_types"]
    if first not in ("ROW_SPLITS", "FIRST_DIM_SIZE") or not set(others) <= {"ROW_SPLITS", "VALUE_ROWIDS"}:
        raise Unsupported(f"a ragged tensor with the partitions {kinds}")
    return sparse.RaggedToDense(kinds)


_SEGMENTS = "T(1+) Tidx(1) Tsegmentids(1) -> T where Tsegmentids:int"

TABLE: Entries = {
    "RaggedTensorToTensor": OpSchema(
        "Tshape(0-1) T(1+) T Tindex(0-1)*num_row_partition_tensors -> T", _ragged_to_dense
    ),
    "SparseFillEmptyRows": OpSchema(
        "int64(2) T(1) int64(1) T(0) -> "
        "output_indices:int64 output_values:T empty_row_indicator:bool reverse_index_map:int64",
        sparse.FillEmptyRows(),
    ),
    "SparseReshape": OpSchema(
        "int64(2) int64(1) int64(1) -> output_indices:int64 output_shape:int64", sparse.SparseReshape()
    ),
    "SparseSegmentMean": OpSchema(f"{_SEGMENTS} T:float", sparse.SparseSegmentReduce(1)),
    "SparseSegmentSqrtN": OpSchema(f"{_SEGMENTS} T:float", sparse.SparseSegmentReduce(0.5)),
    "SparseSegmentSum": OpSchema(f"{_SEGMENTS} T:real", sparse.SparseSegmentReduce(0)),
    "SparseToDense": OpSchema(
        "Tindices(0-2) Tindices(1) T(0-1) T(0) -> T",
        lambda node: sparse.SparseToDense(node.flag("validate_indices", True)),
    ),
}

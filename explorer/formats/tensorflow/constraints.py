"""The ranks and types that TensorFlow allows for operands. Ranks that an op's own rule checks are left out."""

from __future__ import annotations

from explorer.graph.dtypes import BOOL, STRING, DType, parse_dtype
from explorer.graph.ranks import rank_table

RANKS = rank_table(
    {
        "All Any Max Mean Min Prod Sum": "1:0-1",
        "ArgMax ArgMin Cumprod Cumsum OneHot TopKV2": "1:0",
        "Assert LoopCond StackV2 TensorArrayV3": "0:0",
        "BatchMatMul BatchMatMulV2 BatchMatMulV3": "0:2+ 1:2+",
        "BatchToSpaceND SpaceToBatchND": "1:1 2:2",
        "BroadcastArgs BroadcastGradientArgs": "0:1 1:1",
        "BroadcastTo Reshape ReverseV2 RFFT Tile Transpose": "1:1",
        "Concat Split": "0:0",
        "ConcatOffset": "0:0 1:1",
        "ConcatV2 RefSwitch Switch TensorArrayReadV3 TensorArrayWriteV3": "1:0",
        "Conv2DBackpropInput Conv3DBackpropInputV2 InvertPermutation Unique": "0:1",
        "DenseBincount": "0:0-2 1:0",
        "DepthwiseConv2dNative": "0:4 1:4",
        "Fill": "0:1 1:0",
        "GatherV2 UnsortedSegmentSum": "2:0",
        "MatrixBandPart": "0:2+ 1:0 2:0",
        "MatrixDiagPartV2 MatrixDiagPartV3": "1:0-1 2:0",
        "MatrixDiagV2 MatrixDiagV3": "1:0-1 2:0 3:0 4:0",
        "MatrixSetDiagV2 MatrixSetDiagV3": "2:0-1",
        "MirrorPad Pad PadV2": "1:2 2:0",
        "Multinomial": "0:2 1:0",
        "NonMaxSuppressionV2 NonMaxSuppressionV3": "2:0 3:0 4:0",
        "RandomStandardNormal RandomUniform TruncatedNormal": "0:1",
        "Range": "0:0 1:0 2:0",
        "ResizeBicubic ResizeBilinear ResizeNearestNeighbor": "0:4 1:1",
        "Roll": "1:0-1 2:0-1",
        "ScatterNd": "2:1",
        "SegmentSum TensorArrayGatherV3 TensorArrayScatterV3": "1:1",
        "Slice": "1:1 2:1",
        "SoftmaxCrossEntropyWithLogits": "0:0-2 1:0-2",
        "SplitV": "1:1 2:0",
        "StridedSlice": "1:1 2:1 3:1",
        "StridedSliceGrad": "0:1 1:1 2:1 3:1",
    }
)
"""By op type and the position of the argument, which may stand for several tensors."""


def _dtypes(names: str) -> frozenset[DType]:
    return frozenset(map(parse_dtype, names.split()))


_FLOAT = _dtypes("bfloat16 float16 float32 float64")
_COMPLEX = _dtypes("complex64 complex128")
_SIGNED = _dtypes("int8 int16 int32 int64")
_INTEGER = _SIGNED | _dtypes("uint8 uint16 uint32 uint64")
_REAL = _FLOAT | _INTEGER
_NUMBER = _REAL | _COMPLEX

_INDEX_ATTRIBUTES = [
    "Index",
    "Taxis",
    "Tblock_shape",
    "Tcrops",
    "Tdim",
    "TI",
    "Tidx",
    "Tindex",
    "Tindices",
    "Tk",
    "Tlabels",
    "Tlen",
    "Tmultiples",
    "Tnumsegments",
    "Tpaddings",
    "Tperm",
    "Tshape",
    "Tshift",
    "index_type",
    "out_idx",
    "out_type",
    "output_type",
    "shape_type",
]
_TYPES_OF_T = {
    op_type: dtypes
    for dtypes, op_types in {
        _COMPLEX: "ComplexAbs Imag Real",
        _FLOAT: """Atan2 AvgPool AvgPool3D Ceil CheckNumerics CheckNumericsV2 Conv3D Conv3DBackpropInputV2
            DepthwiseConv2dNative Elu Erf Erfc Floor FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 IsFinite IsInf
            IsNan LRN LeakyRelu LogSoftmax MaxPool3D NonMaxSuppressionV2 NonMaxSuppressionV3 Rint Selu Softmax
            SoftmaxCrossEntropyWithLogits Softplus Softsign SparseSoftmaxCrossEntropyWithLogits""",
        _FLOAT | _COMPLEX: """Acos Acosh Asin Asinh Atan Atanh Cos Cosh DivNoNan Exp Expm1 Log Log1p MulNoNan
            ReciprocalGrad Rsqrt RsqrtGrad Sigmoid SigmoidGrad Sin Sinh Sqrt SqrtGrad Tan Tanh TanhGrad""",
        _FLOAT | _COMPLEX | _SIGNED: "BatchMatMul Inv Neg Pow Reciprocal Round Sign SquaredDifference",
        _FLOAT
        | _SIGNED: "Abs Bucketize Conv2D Conv2DBackpropInput DenseBincount Mod ScatterMax ScatterMin TruncateMod",
        _INTEGER: "BitwiseAnd BitwiseOr BitwiseXor Invert",
        _NUMBER: """AddN AddV2 ApplyGradientDescent AssignAdd AssignSub BatchMatMulV2 BiasAdd BiasAddGrad BiasAddV1
            ClipByValue Cumprod Cumsum Div FloorDiv MatMul Mean Mul Prod RealDiv ResourceApplyGradientDescent
            ScatterAdd ScatterNdAdd ScatterNdMax ScatterNdMin ScatterNdSub ScatterSub SegmentSum Square Sub Sum
            TruncateDiv UnsortedSegmentSum""",
        _NUMBER | {BOOL}: "ExtractImagePatches OnesLike Where",
        _NUMBER | {STRING}: "Add",
        _REAL: """FloorMod Greater GreaterEqual Less LessEqual Max MaxPool Maximum Min Minimum Multinomial Relu Relu6
            Relu6Grad ReluGrad ResizeBicubic ResizeBilinear ResizeNearestNeighbor TopKV2""",
        _REAL | {BOOL}: "ArgMax ArgMin",
        _SIGNED: """BroadcastArgs BroadcastGradientArgs InvertPermutation RandomStandardNormal RandomUniform
            TruncatedNormal""",
    }.items()
    for op_type in op_types.split()
}


def allowed_dtypes(op_type: str, attribute: str) -> frozenset[DType] | None:
    """The dtypes that a type attribute may name; None for any. All widths pass, since releases keep adding some."""
    if attribute in _INDEX_ATTRIBUTES:
        return _REAL if op_type == "Range" else _INTEGER
    return _TYPES_OF_T.get(op_type) if attribute == "T" else None

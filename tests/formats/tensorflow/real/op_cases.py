"""One-op graphs. `python -m tests.formats.tensorflow.real.op_cases` records TensorFlow's results for the default tests."""

import inspect
import io
import itertools
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from PIL import Image

from tests.formats.tensorflow.real.graphs import fetch, name_outputs, new_graph, session, v1
from tests.formats.tensorflow.verdicts import as_fed, from_record, to_record

rng = np.random.default_rng(0)
CASES = []


class Fed(NamedTuple):
    """An operand that is an input of the graph. All others are constants."""

    array: np.ndarray


def f(*shape, low=-2, high=2, dtype=np.float32):
    return Fed(rng.uniform(low, high, shape).astype(dtype))


def fed(values, dtype=None):
    return Fed(np.array(values, dtype))


def ints(values):
    return fed(values, np.int32)


def add(op_types, *operands, **attributes):
    CASES.extend((op_type, operands, attributes) for op_type in op_types.split())


def build(case):
    """The graph with its default attributes stripped and its inputs' sizes open, its inputs, and its results."""
    op_type, operands, attributes = case
    inputs = {}

    def tensor(operand, hidden):
        if isinstance(operand, tuple) and not isinstance(operand, Fed):
            return [tensor(each, hidden) for each in operand]
        if not isinstance(operand, Fed):
            return tf.constant(np.array(operand, np.int32) if type(operand) is list and not operand else operand)
        placeholder = v1.placeholder(operand.array.dtype, None if hidden else [None] * operand.array.ndim)
        inputs[placeholder.name] = operand.array
        return placeholder

    names = list(inspect.signature(getattr(tf.raw_ops, op_type)).parameters)[: len(operands)]
    for hidden in (False, True):  # TensorFlow refuses to build some of the graphs that are meant to fail
        with new_graph() as graph:
            inputs.clear()
            arguments = {name: tensor(operand, hidden) for name, operand in zip(names, operands, strict=True)}
            try:
                results = tf.nest.flatten(getattr(tf.raw_ops, op_type)(**arguments, **attributes))
                break
            except ValueError:
                if hidden:
                    raise
    with graph.as_default():
        outputs = name_outputs(results[:3] if "BatchNorm" in op_type else results)  # the rest are private buffers
        meta = v1.train.export_meta_graph(strip_default_attrs=True)
    return (
        meta.graph_def.SerializeToString(),
        inputs,
        fetch(session(graph), outputs, {name: as_fed(x) for name, x in inputs.items()}),
    )


def definition(op_type):
    return tf.Graph().op_def_for_type(op_type)


# Element by element

SPECIAL = fed([-np.inf, -7.5, -2.5, -1, -0.5, -0.0, 0, 0.3, 0.5, 1, 1.5, 2.5, 7, np.inf], np.float32)
add("Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Inv Log Log1p Neg", SPECIAL)
add("Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Sqrt Square Tan Tanh", SPECIAL)
add("IsFinite IsInf IsNan", fed([np.nan, np.inf, -np.inf, 1], np.float32))
add("Softmax LogSoftmax Softsign LeakyRelu StopGradient Snapshot ZerosLike OnesLike Rank Size Shape", f(2, 3, 4))
add("Erfc Rsqrt Square Sigmoid Tanh", f(4, low=0.1, dtype=np.float16))
add("Erfc Square", f(dtype=np.float64))
add("LeakyRelu", f(5), alpha=1.5)
add("Abs Neg Sign Square Relu Relu6 Round Invert", ints([-9, -1, 0, 4, 9]))
add("Add AddV2 Atan2 Div RealDiv FloorDiv FloorMod Maximum Minimum Mod Mul Sub SquaredDifference", f(2, 1, 3), f(4, 1))
add("TruncateDiv TruncateMod Pow Less LessEqual Greater GreaterEqual Equal NotEqual", f(2, 3), f(3))
add(
    "Div FloorDiv FloorMod Mod TruncateDiv TruncateMod BitwiseAnd BitwiseOr BitwiseXor",
    ints([[7], [-7]]),
    ints([2, -3]),
)
add("Div FloorDiv FloorMod", ints([1]), ints([0]))
add("FloorDiv", fed([1], np.float32), fed([0.1], np.float32))
add("Pow", ints([2, -3]), ints([3, 2]))
add("Pow", ints([2]), ints([-1]))
add("DivNoNan MulNoNan", fed([1, np.inf, 3], np.float32), fed([0, 0, 2], np.float32))
add("ReciprocalGrad ReluGrad Relu6Grad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad", f(6), f(6, low=-4, high=9))
add("AddN", (f(2, 3), f(2, 3), f(2, 3)))
add("AddN", (f(2, 3), f(1, 3)))
add("Equal NotEqual", ints([1, 2]), ints([1, 2, 3]), incompatible_shape_error=False)
add("Equal NotEqual", ints([1, 2]), 2, incompatible_shape_error=False)
add("ClipByValue", f(2, 3), -0.5, 0.5)
add("ClipByValue", f(3), f(3, high=0), f(3, low=0))
add("LogicalAnd LogicalOr", fed([[True], [False]]), fed([True, False]))
add("LogicalNot Where", fed([[True, False], [False, True]]))
for to in (tf.int32, tf.bool, tf.float16, tf.float64, tf.int64):
    add("Cast", fed([-2.7, 0, 0.4, 99.9], np.float32), DstT=to)
add("Cast", ints([-1, 300]), DstT=tf.uint8)
for condition in (fed(True), fed([True, False]), fed([[True, False], [False, True]]), fed([True])):
    add("Select SelectV2", condition, f(2, 2), f(2, 2))
add("CheckNumerics", SPECIAL, message="here")
add("CheckNumerics", f(2), message="here")
add("EnsureShape", f(2, 3), shape=[None, 3])
add("EnsureShape", f(2, 3), shape=[None, 4])

# Reductions

for axes, keep in itertools.product(([], 1, [0, -1]), (False, True)):
    add("Sum Mean Prod Max Min", f(2, 3, 4), axes, keep_dims=keep)
    add("All Any", Fed(rng.random((2, 3, 2)) < 0.6), axes, keep_dims=keep)
add("Sum Mean Prod Max Min", f(0, 2), 0)
add("Sum Mean Prod", ints([[-7, 2], [5, 2]]), 1)
add("ArgMax ArgMin", f(2, 3, 4), -2)
add("ArgMax ArgMin", ints([1, 3, 3, 1]), 0, output_type=tf.int32)
for exclusive, reverse in itertools.product((False, True), repeat=2):
    add("Cumsum Cumprod", f(2, 4), -1, exclusive=exclusive, reverse=reverse)
add("TopKV2", ints([[1, 5, 5, 2], [4, 4, 4, 4]]), 3)
add("TopKV2", f(5), ints(2), index_type=tf.int64)
add("TopKV2", f(2), 3)
add("Unique", ints([4, 1, 4, 0, 1]))

# Shapes

add("Shape Size", f(2, 0, 3), out_type=tf.int64)
add("ShapeN IdentityN", (f(2, 3), f()))
for shape in ([-1, 4], [24], [5, -1]):
    add("Reshape", f(2, 3, 4), shape)
add("Reshape", f(0, 3), [3, 0])
add("Squeeze", f(1, 2, 1))
add("Squeeze", f(1, 2, 1), axis=[-1])
for axis in (0, 1, -1):
    add("ExpandDims", f(2, 3), axis)
    add("Pack", (f(2, 3), f(2, 3)), axis=axis)
    add("Unpack", f(2, 2, 2), num=2, axis=axis)
    add("ConcatV2", (f(2, 3), f(2, 3)), axis)
    add("Split", axis, f(2, 4), num_split=2)
    add("SplitV", f(5, 5), [1, -1, 2], axis, num_split=3)
    add("OneHot", ints([[0, -1], [2, 3]]), 3, 5.0, 1.0, axis=axis)
add("Unpack", f(1, 2), num=1)
add("Unpack", f(4, 2), num=2)
add("Split", 0, f(5), num_split=2)
add("ConcatOffset", -1, (ints([2, 1]), ints([2, 3]), ints([2, 2])))
add("Concat", 1, (f(2, 1), f(2, 3)))
add("Transpose", f(2, 3, 4), [2, 0, 1])
add("Transpose", f(2, 3), ints([1, 0]))
add("Tile", f(2, 1), [2, 3])
add("Fill", ints([2, 0, 3]), 1.5)
add("Range", ints(7), ints(-1), ints(-3))
add("Range", ints(3), ints(1), 1)
add("Range", 0.5, f(low=2, high=3), 0.25)
add("BroadcastTo", f(3, 1), [2, 3, 4])
add("BroadcastTo", f(3, 2), [3, 1])
for one, other in (([2, 1, 3], [4, 1]), ([1, 3], [1, 3]), ([1, 3], [3]), ([], [1, 2]), ([1, 1], [1]), ([2], [3])):
    add("BroadcastGradientArgs", ints(one), ints(other))
add("Pad", f(2, 3), [[1, 0], [2, 3]])
add("PadV2", f(2, 3), ints([[0, 1], [1, 0]]), 7.0)
for mode, most in itertools.product(("REFLECT", "SYMMETRIC"), (2, 3)):
    add("MirrorPad", f(2, 3), [[1, 1], [most, 0]], mode=mode)
for axes in ([], [-1], [0, 2]):
    add("ReverseV2", f(2, 0 if axes == [] else 3, 4), axes)
add("ReverseSequence", f(4, 2), ints([3, 0]), seq_dim=0, batch_dim=1)
add("SpaceToBatchND", f(2, 3, 5, 2), [2, 3], [[1, 0], [0, 1]])
add("BatchToSpaceND", f(12, 2, 2, 2), [2, 3], [[1, 0], [0, 2]])
add("DepthToSpace", f(1, 2, 3, 8), block_size=2)
add("SpaceToDepth", f(1, 2, 4, 3), block_size=2)

# Indexing

for starts, sizes in (([1, 0], [-1, 2]), ([3, 0], [0, -1]), ([2, 0], [2, 1])):
    add("Slice", f(3, 4), starts, sizes)
add("Slice", f(3, 4), ints([1, 1]), ints([-1, 2]))
for _ in range(150):
    count = rng.integers(1, 5)
    masks = {f"{name}_mask": int(rng.integers(16) & rng.integers(16)) for name in ("begin", "end")}
    masks |= {
        f"{name}_mask": int(np.bitwise_and.reduce(rng.integers(16, size=3))) for name in ("new_axis", "shrink_axis")
    }
    masks["ellipsis_mask"] = int(rng.choice([0, 0, 0, 1, 2, 4]))
    limits = [rng.integers(-5, 6, count).tolist() for _ in "be"]
    add("StridedSlice", f(*rng.integers(0, 5, 4)), *limits, rng.choice([1, 1, 2, -1, -2], count).tolist(), **masks)
add("StridedSlice", f(5), ints([-9]), ints([-9]), ints([-1]), end_mask=1)
add("StridedSliceGrad", [3, 4], [1, -1], [2, 0], [1, -2], f(2), shrink_axis_mask=1)
add("Gather", f(4, 2), ints([[3], [0]]))
add("Gather", f(4, 2), ints([-1]))
for axis, batch in ((0, 0), (-1, 0), (1, 1), (2, 1), (2, -1), (2, 2)):
    add("GatherV2", f(2, 3, 4), Fed(rng.integers(0, 2, (2, 3))), axis, batch_dims=batch)
add("GatherNd", f(3, 4, 2), ints([[[2, 3]], [[0, 1]]]))
add("GatherNd", f(3, 4), ints([[-1, 0]]))
add("ScatterNd", ints([[1], [3], [1]]), f(3, 2), [4, 2])
add("TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin", f(3, 2), ints([[2, 0], [2, 0]]), f(2))
add("TensorScatterUpdate", f(3, 2), ints([[2], [0]]), f(2, 2))
add("TensorScatterUpdate", f(3, 2), ints([[3]]), f(1, 2))
add("UnsortedSegmentSum", f(4, 2), ints([2, -1, 0, 2]), 4)
add("UnsortedSegmentSum", f(2, 2), ints([[0, 1], [1, 1]]), ints(2))
add("InvertPermutation", ints([2, 0, 1]))
add("InvertPermutation", ints([0, 0]))
add("DynamicStitch", ([0, 1, 2], ints([1])), (f(3, 2), f(1, 2)))
for below, above in ((-1, 0), (1, -1), (0, 0), (-1, -1)):
    add("MatrixBandPart", f(2, 3, 4), below, above)

# Layers

for one, other in itertools.product((False, True), repeat=2):
    add("MatMul", f(3, 3), f(3, 3), transpose_a=one, transpose_b=other)
    add("BatchMatMulV2", f(2, 1, 3, 3), f(4, 3, 3), adj_x=one, adj_y=other)
add("BatchMatMul", f(2, 3, 4), f(2, 4, 1))
add("BatchMatMul", f(2, 3, 4), f(1, 4, 1))
add("BatchMatMulV3", fed([[100, 2]], np.int8), fed([[100], [3]], np.int8), Tout=tf.int32)
add("Einsum", (f(2, 3, 4), f(4, 5)), equation="...ij,jk->...ki")
add("ExtractImagePatches", f(2, 5, 6, 2), ksizes=[1, 2, 3, 1], strides=[1, 2, 1, 1], rates=[1, 1, 2, 1], padding="SAME")
add("LRN", f(1, 2, 2, 7), depth_radius=2, alpha=0.3)
for layout in ("NHWC", "NCHW"):

    def laid(batch, *rest, layout=layout):
        return [batch, *rest] if layout == "NHWC" else [batch, rest[-1], *rest[:-1]]

    add("BiasAdd", f(*laid(2, 3, 4, 5)), f(5), data_format=layout)
    add("BiasAddGrad", f(*laid(2, 3, 4, 5)), data_format=layout)
    for padding, strides in itertools.product(("SAME", "VALID", "EXPLICIT"), ((1, 1), (2, 3))):
        window = {"data_format": layout, "padding": padding, "strides": laid(1, *strides, 1)}
        if padding == "EXPLICIT":
            window["explicit_paddings"] = np.ravel(laid((0, 0), (1, 0), (1, 1), (0, 0))).tolist()
        add("Conv2D", f(*laid(2, 6, 7, 3)), f(3, 2, 3, 4), **window)
        if layout == "NCHW" and padding == "EXPLICIT":
            continue  # TensorFlow has no kernel for the rest on a CPU
        add("MaxPool" + " AvgPool" * (padding != "EXPLICIT"), f(*laid(1, 6, 7, 2)), ksize=laid(1, 3, 2, 1), **window)
        sizes = {"SAME": (6, 7), "VALID": (4, 6), "EXPLICIT": (5, 8)}[padding]
        counts = [-(-size // stride) for size, stride in zip(sizes, strides, strict=True)]
        add("Conv2DBackpropInput", laid(2, 6, 7, 3), f(3, 2, 3, 4), f(*laid(2, *counts, 4)), **window)
    same = {"data_format": layout, "padding": "SAME"}
    add("Conv2D", f(*laid(1, 6, 7, 2)), f(3, 2, 2, 2), strides=[1] * 4, dilations=laid(1, 2, 3, 1), **same)
    add("Conv2D", f(*laid(1, 4, 4, 6)), f(2, 2, 2, 6), strides=[1] * 4, **same)
    add("DepthwiseConv2dNative", f(*laid(2, 5, 6, 3)), f(3, 2, 3, 2), strides=laid(1, 2, 2, 1), **same)
    for trains, factor in ((False, 1.0), (True, 1.0), (True, 0.25)):
        operands = f(*laid(2, 3, 4, 2)), f(2), f(2), f(2), f(2, low=0.5)
        options = {"is_training": trains, "exponential_avg_factor": factor, "data_format": layout}
        add("FusedBatchNorm FusedBatchNormV3", *operands, **options)
add("FusedBatchNormV3", f(2, 3, 4, 2), f(2), f(2), f(0), f(0))
add("FusedBatchNormV3", f(1, 2, 2, 2, 3), f(3), f(3), f(3), f(3, low=1), is_training=False, data_format="NDHWC")
add("BiasAdd", f(2, 3), f(1))
add("Conv2DBackpropInput", [5, 5], f(3, 3, 2, 4), f(1, 3, 3, 4), strides=[1, 2, 2, 1], padding="SAME")
add("Conv3D", f(1, 3, 4, 5, 2), f(2, 2, 3, 2, 3), strides=[1, 1, 2, 2, 1], padding="SAME")
add(
    "Conv3DBackpropInputV2",
    [1, 3, 4, 4, 2],
    f(2, 2, 2, 2, 3),
    f(1, 3, 2, 2, 3),
    strides=[1, 1, 2, 2, 1],
    padding="SAME",
)
add("MaxPool3D AvgPool3D", f(1, 3, 4, 5, 2), ksize=[1, 2, 2, 3, 1], strides=[1, 2, 1, 2, 1], padding="SAME")
for size, option in itertools.product(([7, 3], [1, 15], [6, 10]), ("", "align_corners", "half_pixel_centers")):
    add("ResizeBilinear ResizeNearestNeighbor ResizeBicubic", f(1, 3, 5, 2), size, **{option: True} if option else {})
add("ResizeBilinear ResizeNearestNeighbor", Fed(rng.integers(0, 255, (1, 2, 2, 1), np.uint8)), ints([3, 5]))
add("SoftmaxCrossEntropyWithLogits", f(2, 3), f(2, 3, low=0))
for labels in ([2, 0], [3, 0], [-1, 0], [1]):
    add("SparseSoftmaxCrossEntropyWithLogits", f(2, 3), ints(labels))
for length in (8, 5, 9):
    add("RFFT", f(2, 8), [length])
add("ComplexAbs Real Imag", fed([3 + 4j, -1j], np.complex64))

# Diagonals, bins and segments
for k in (0, 1, -2):
    for rows, columns in ((-1, -1), (6, -1), (-1, 6), (9, 9)):
        add("MatrixDiagV3", f(2, 3), k, rows, columns, 0.5)
    add("MatrixDiagPartV2 MatrixDiagPartV3", f(2, 3, 4), k, 0.0)
    add("MatrixSetDiagV2 MatrixSetDiagV3", f(2, 3, 4), f(2, 3 + min(k, 0)), k)
add("MatrixDiagV2", f(0), 0, -1, -1, 0.0)
add("MatrixDiagPartV3", f(2, 2), 2, 0.0)
add("Roll", f(2, 5), 2, -1)
add("Roll", f(2, 5), [1, -7], [0, 1])
add("Bucketize", fed([[0, 1], [2.5, 9]], np.float32), boundaries=[1.0, 2.5])
add("LowerBound UpperBound", ints([[1, 2, 2], [0, 5, 6]]), ints([[2, 9], [-1, 5]]))
for binary in (False, True):
    add("DenseBincount", ints([[1, 1, 7], [0, 2, 1]]), 3, f(0), binary_output=binary)
add("DenseBincount", ints([1, 1, 0]), ints(4), f(3))
for segments in ([0, 0, 2], [1, 0, 2], []):
    add("SegmentSum", f(len(segments), 2), ints(segments))
add("ArgMax ArgMin", fed([[np.nan, 1, 2], [1, np.nan, 0], [np.nan] * 3], np.float32), 1)
for other in ([3, 1, 0], [], [5, 1]):
    add("BroadcastArgs", ints([2, 1]), ints(other))
for count in (12, 0):
    add("NonMaxSuppressionV2", f(count, 4), f(count), 5, 0.1)
    add("NonMaxSuppressionV3", f(count, 4), f(count), ints(9), 0.1, -0.5)

# Fake quantisation
add("FakeQuantWithMinMaxArgs", f(40, low=-8, high=8))
add("FakeQuantWithMinMaxArgs", fed(np.arange(-9, 9) / 2, np.float32), min=-3.0, max=4.0, num_bits=3)
for low, high in ((-1.3, 0.9), (0.5, 1.5), (-1.5, -0.5), (0.0, 0.0)):
    add("FakeQuantWithMinMaxVars", f(3, 20), low, high, narrow_range=high > 0)
for channels in (3, 4):
    add("FakeQuantWithMinMaxVarsPerChannel", f(20, channels), [-1.0, 0.0, -0.2], [0.7, 0.0, 1.9], num_bits=4)
for given, signed, narrow in itertools.product((False, True), repeat=3):
    options = {"range_given": given, "signed_input": signed, "narrow_range": narrow}
    add("QuantizeAndDequantizeV2", f(12), -1.5, 0.7, num_bits=4, round_mode="HALF_UP", **options)
    add("QuantizeAndDequantizeV4", f(12), -1.0, 0.0, **options)
    add("QuantizeAndDequantizeV3", f(2, 6), [-1.0, 0.0], [1.5, 0.3], 3, axis=0, **options)

# Fourier transforms


def complexes(*shape):
    return Fed((rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64))


add("FFT IFFT FFT2D IFFT2D FFT3D IFFT3D Conj Angle", complexes(2, 3, 4))
add("Complex", f(2, 1), f(3))
for lengths in ([2, 3, 4], [2, 2, 5], [1, 3, 12]):
    for rank, axes in enumerate(("", "2D", "3D"), 1):
        add(f"RFFT{axes}", f(2, 3, 5), lengths[-rank:])
        add(f"IRFFT{axes}", complexes(2, 3, 4), lengths[-rank:])
add("RFFT", f(0, 4), [4])
add("RFFT", f(2, 0), [0])

# Detection and resampling

BOXES = fed([[0, 0, 1, 1], [0, 0, 1, 0.5], [1, 1.1, 0, 0.1], [2, 2, 3, 3], [2, 2, 2, 2]], np.float32)
for boxes, scores in ((f(12, 4), f(12, low=0)), (BOXES, fed([0.9, 0.8, 0.8, 0.1, 0.5], np.float32))):
    add("NonMaxSuppression", boxes, scores, 9)
    add("NonMaxSuppressionV2", boxes, scores, 9, 1.5)
    for pads in (False, True):
        add("NonMaxSuppressionV4", boxes, scores, 9, 0.5, 0.1, pad_to_max_output_size=pads)
        for sigma in (0.0, 0.5):
            add("NonMaxSuppressionV5", boxes, scores, ints(9), 0.2, 0.1, sigma, pad_to_max_output_size=pads)
add("NonMaxSuppressionWithOverlaps", f(8, 8, low=0, high=1), f(8), 5, 0.6, -1.5)
for boxes, option in itertools.product((1, 3), (False, True)):
    operands = f(2, 7, boxes, 4), f(2, 7, 3), 2 if option else 4, 8, 0.1, -0.5
    add("CombinedNonMaxSuppression", *operands, pad_per_class=option, clip_boxes=option)
for method, size in itertools.product(("bilinear", "nearest"), ([3, 4], [1, 1])):
    add(
        "CropAndResize",
        f(2, 5, 6, 2),
        f(4, 4, low=-0.2, high=1.2),
        ints([1, 0, 0, 1]),
        size,
        method=method,
        extrapolation_value=9.0,
    )
add("CropAndResize", f(1, 2, 2, 1), f(1, 4), ints([1]), [2, 2])
add("CropAndResize", f(1, 2, 2, 1), f(0, 4), ints([]), [2, 2])
for size, corners in itertools.product(([3, 11], [1, 2]), (False, True)):
    add("ResizeArea", f(1, 7, 5, 2), size, align_corners=corners)
for kernel in ("lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"):
    for antialias in (False, True):
        add(
            "ScaleAndTranslate", f(1, 9, 4, 1), [5, 7], [0.4, 1.5], [0.7, -0.3], kernel_type=kernel, antialias=antialias
        )
for padding, counts_batch in itertools.product(("SAME", "VALID"), (False, True)):
    window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": padding}
    add(
        "MaxPoolWithArgmax",
        Fed(rng.integers(0, 4, (2, 4, 3, 2)).astype(np.float32)),
        include_batch_in_index=counts_batch,
        **window,
    )
for parts in ([2, 0, 2], [[1, 0], [0, 0], [2, 1]], 1, [0, 3, 0]):
    add("DynamicPartition", f(3, 2), ints(parts), num_partitions=3)

# Strings


def texts(values):
    return Fed(from_record(to_record(np.array(values, object))))


WORDS = texts([["", " Ünï cöde\t", "a,b;;c"], [b"\xff\0raw", "The quick  brown fox, 42 times " * 3, "12345678"]])
TEXT = texts(["", " Ünï  cöde ß\n", ",a,b;;c,", "baaac"])
add("StringLower StringUpper StringStrip StringLength EncodeBase64", WORDS)
add("StringLower StringUpper", TEXT, encoding="utf-8")
add("StringLength", TEXT, unit="UTF8_CHAR")
add("EncodeBase64", WORDS, pad=True)
for encoded in (["", "YQ", "YQ==", "_-8"], ["a+b/"], ["Y"]):
    add("DecodeBase64", texts(encoded))
add("StringToHashBucket StringToHashBucketFast", WORDS, num_buckets=1_000_003)
add("StringToHashBucketStrong", WORDS, num_buckets=1_000_003, key=[7, 2**40])
add("StringJoin", (WORDS, "-", WORDS), separator="é")
add("StringJoin", (WORDS, TEXT))
for axes in ([], 1, [0, 1], [-1, 0]):
    add("ReduceJoin", WORDS, axes, separator="|", keep_dims=axes == 1)
for unit, (start, length) in itertools.product(
    ("BYTE", "UTF8_CHAR"), ((1, 2), (-2, 9), (2, -1), (4, 1), (5, 1), (-5, 1))
):
    add("Substr", texts(["äbcd", "wxyz"]), start, length, unit=unit)
add("Substr", texts(["abc", "def"]), [[0], [1]], [[1], [2]])
for separator in ("", " ", ";;", ",;"):
    for option in (False, True):
        add("StringSplit", TEXT, separator, skip_empty=option)
        add("StringSplitV2", TEXT, separator, maxsplit=1 if option else -1)
for pattern, rewrite in (
    ("a*", "-"),
    ("[[:punct:]]", ""),
    (r"(\pL)(\pL)", r"\2\\\1"),
    ("", "."),
    ("a", r"\1"),
    ("(?=a)", ""),
):
    add("RegexReplace", TEXT, pattern, rewrite)
add("StaticRegexReplace", TEXT, pattern="a", rewrite=r"<\0>", replace_global=False)
add("RegexFullMatch", TEXT, "b?a*c?")
add("StaticRegexFullMatch", TEXT, pattern=".*b.*")
for numbers in ([" 12 ", "-7", "+3"], ["1.5e3", ".5", "-inf", "0x1f"], ["3000000000"], ["1_0"], [""]):
    for dtype in (tf.float32, tf.int32):
        add("StringToNumber", texts(numbers), out_type=dtype)
for options in ({}, {"precision": 2, "width": 9, "fill": "0"}, {"scientific": True}, {"shortest": True}):
    add("AsString", fed([-1.5, 1e7, 1 / 3, np.inf], np.float32), **options)
add("AsString", ints([-4, 120]), width=4, fill="0")
add("AsString", fed([True, False]))
for little in (False, True):
    add("DecodeRaw", texts([b"\1\2\3\xff", b"abcd"]), out_type=tf.int16, little_endian=little)
add("DecodeRaw", texts(["abc"]), out_type=tf.int16)
for pad_width, keeps_short in ((0, False), (0, True), (1, True), (-1, False)):
    options = {"left_pad": "<", "right_pad": ">", "pad_width": pad_width, "preserve_short_sequences": keeps_short}
    add("StringNGrams", texts(list("abcde")), fed([0, 4, 4, 5]), separator=" ", ngram_widths=[2, 3], **options)

# Sparse and ragged tensors

SPARSE = fed([[0, 1], [2, 0], [2, 2]])
add("SparseToDense", SPARSE, fed([4, 3]), texts(["a", "b", "c"]), "")
for checks in (False, True):
    add("SparseToDense", ints([2, 0]), [3], 1.0, -1.0, validate_indices=checks)
add("SparseToDense", ints([3]), [3], 1.0, -1.0)
for shape in ([-1, 2, 2], [5, -1]):
    add("SparseReshape", SPARSE, fed([4, 3]), fed(shape))
add("SparseFillEmptyRows", fed([[2, 2], [0, 1], [2, 0]]), f(3), fed([4, 3]), 9.0)
for segments in ([0, 0, 2], [1, 0, 2]):
    add("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", f(4, 2), ints([3, 0, 3]), ints(segments))
for shape in (-1, [-1, 2, 2], [4, 4, -1]):
    add("RaggedTensorToTensor", fed(shape), f(4, 2), 9.0, (fed([0, 3, 3, 4]),), row_partition_types=["ROW_SPLITS"])
    kinds = ["FIRST_DIM_SIZE", "VALUE_ROWIDS", "VALUE_ROWIDS"]
    add(
        "RaggedTensorToTensor",
        np.int64(shape),
        f(3),
        9.0,
        (fed(3), fed([0, 0, 2]), fed([1, 1, 2])),
        row_partition_types=kinds,
    )
add("Bincount", ints([[1, 1, 7], [0, 2, 1]]), 3, f(0))

# Examples


def example(**features):
    message = tf.train.Example()
    for key, values in features.items():
        kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
        getattr(message.features.feature[key], kind).value.extend(values)
    return message.SerializeToString()


FULL, SHORT = example(x=[1.5, 2.0], n=[1, -2, 3], w=[b"a", b"\xff"]), example(n=[7])
for examples, shape, default in (
    ([FULL, SHORT], [2], [8.0, 9.0]),
    ([FULL, SHORT], [2], np.zeros(0, np.float32)),
    ([FULL, SHORT], [None, 1], 9.0),
    ([FULL], [], 0.0),
    ([example(x=[1])], [1], [0.0]),
    ([b"no example"], [1], [0.0]),
    ([], [2], [8.0, 9.0]),
):
    kinds = {"sparse_types": [tf.string], "dense_shapes": [shape]}
    ragged = {"ragged_value_types": [tf.int64], "ragged_split_types": [tf.int32], "num_sparse": 1}
    add("ParseExample", texts(examples), texts([]), ("w",), ("x",), (default,), **kinds)
    for serialised in (examples, *examples[:1]):
        add("ParseExampleV2", texts(serialised), texts([]), ["w"], ["x"], ["n"], (default,), **kinds, **ragged)
    for serialised in examples[-1:]:
        add(
            "ParseSingleExample",
            texts(serialised),
            (default,),
            num_sparse=1,
            sparse_keys=["w"],
            dense_keys=["x"],
            **kinds,
        )

# Image files


def image_file(kind, mode, **options):
    image, file = Image.fromarray(rng.integers(0, 256, (10, 9, 4), np.uint8)), io.BytesIO()
    image = Image.fromarray(rng.integers(0, 2**16, (3, 4), np.uint16)) if mode == "I;16" else image.convert(mode)
    image.save(file, kind, **options)
    return texts(file.getvalue())


JPEG = image_file("JPEG", "RGB")
for options in (
    {"channels": 1},
    {"ratio": 2},
    {"ratio": 8},
    {"fancy_upscaling": False},
    {"dct_method": "INTEGER_ACCURATE"},
):
    add("DecodeJpeg", JPEG, **options)
add("DecodeJpeg", image_file("JPEG", "L"), channels=3)
for window in ([1, 2, 5, 4], [8, 0, 5, 4]):
    add("DecodeAndCropJpeg", JPEG, window, fancy_upscaling=False)
for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
    for channels in (0, 1, 3, 4):
        add("DecodePng", image_file("PNG", mode), channels=channels, dtype=tf.uint16 if channels == 3 else tf.uint8)
add("DecodePng", image_file("PNG", "P", bits=4), channels=4)
for own in (2, 3, 4):
    deep = texts(tf.io.encode_png(rng.integers(0, 2**16, (2, 3, own), np.uint16)).numpy())
    for channels in (0, 1, 4):
        add("DecodePng", deep, channels=channels, dtype=tf.uint8 if channels == 4 else tf.uint16)
ANIMATION = image_file("GIF", "L", save_all=True, append_images=[Image.new("L", (9, 10), 99)])
for file in (JPEG, image_file("PNG", "RGB"), image_file("BMP", "RGB"), image_file("GIF", "L"), ANIMATION):
    add("DecodeJpeg DecodeGif DecodeBmp DecodeImage", file)
    add("DecodeImage", file, channels=3, dtype=tf.float32, expand_animations=False)
add("DecodeImage", texts("no image"))


if __name__ == "__main__":
    arrays, index = {}, []
    for number, case in enumerate(CASES):
        graph, inputs, expected = build(case)
        index.append([case[0], list(inputs), expected and list(expected)])
        entries = {"graph": np.frombuffer(graph, np.uint8), **inputs, **(expected or {})}
        arrays |= {f"{number}/{name}": to_record(array) for name, array in entries.items()}
    np.savez_compressed(Path(__file__).parent.parent / "recorded_ops.npz", index=json.dumps(index), **arrays)

"""One-op graphs. `python -m tests.formats.tensorflow.real.op_cases` records TensorFlow's results for the default tests."""

import inspect
import itertools
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tests.formats.tensorflow.real.graphs import fetch, name_outputs, new_graph, session, v1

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
            return tf.constant(np.array(operand, np.int32) if operand == [] else operand)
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
        outputs = name_outputs(results[:3])  # beyond these are only FusedBatchNorm's private buffers
        meta = v1.train.export_meta_graph(strip_default_attrs=True)
    return meta.graph_def.SerializeToString(), inputs, fetch(session(graph), outputs, inputs)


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


if __name__ == "__main__":
    arrays, index = {}, []
    for number, case in enumerate(CASES):
        graph, inputs, expected = build(case)
        index.append([case[0], list(inputs), expected and list(expected)])
        entries = {"graph": np.frombuffer(graph, np.uint8), **inputs, **(expected or {})}
        arrays |= {f"{number}/{name}": array for name, array in entries.items()}
    np.savez_compressed(Path(__file__).parent.parent / "recorded_ops.npz", index=json.dumps(index), **arrays)

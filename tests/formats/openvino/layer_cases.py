"""Single layers over the range of their attributes. An array is an input of the model, and a list a constant."""

import itertools
import math

import numpy as np

from tests.formats.openvino import detection_cases
from tests.formats.openvino.cases import CASES, Case, Fixed, case, each, weights
from tests.formats.openvino.nets import numbers

__all__ = ["CASES", "Case", "detection_cases"]


def whole(*shape, phase=0.0):
    return np.rint(numbers(*shape, phase=phase) * 4).astype(np.int32)


BOTH = (False, True)
X, IMAGE = numbers(2, 3, 4), numbers(1, 2, 5, 7)

# Element by element

for kind in (
    *("Abs-1", "Asinh-4", "Atan-1", "Ceiling-1", "Cos-1", "Cosh-1", "Erf-1", "Exp-1", "Floor-1", "Gelu-2"),
    *("HSigmoid-5", "HSwish-4", "Identity-16", "Mish-4", "Negative-1", "ReLU-1", "Sigmoid-1", "Sign-1", "Sin-1"),
    *("Sinh-1", "SoftPlus-4", "SoftSign-9", "Swish-4", "Tan-1", "Tanh-1"),
):
    case(kind, numbers(7) * 2)
for kind in ("Acos-1", "Asin-1", "Atanh-4"):
    case(kind, numbers(5) / 3)
for kind in ("Acosh-4", "Log-1", "Sqrt-1"):
    case(kind, numbers(5) + 3)
for kind in ("Abs-1", "BitwiseNot-13", "Ceiling-1", "Floor-1", "Negative-1", "ReLU-1", "Sign-1"):
    case(kind, whole(5))
SPECIAL = np.float32([np.nan, np.inf, -np.inf, 1])
case("IsNaN-10", SPECIAL)
case("IsFinite-10", SPECIAL)
for attributes in each(detect_negative=BOTH, detect_positive=BOTH):
    case("IsInf-10", SPECIAL, **attributes)
for mode in ("half_to_even", "half_away_from_zero"):
    case("Round-5", np.float32([-2.5, -1.5, -0.4, 0.5, 1.5, 2.5, 2.6]), mode=mode)
for mode in ("ERF", "TANH"):
    case("Gelu-7", X, approximation_mode=mode)
case("Clamp-1", X, min=-0.5, max=1)
case("Clamp-1", whole(9), min=-1.5, max=2.5)
case("Elu-1", X, alpha=0.3)
case("HardSigmoid-1", X, 0.3, 0.4)
case("Selu-1", X, Fixed(np.float32([1.6])), Fixed(np.float32([1.1])))
case("Swish-4", X, 1.7)
case("LogicalNot-1", X > 0)
for shape in ((1,), (3,), (4,), (3, 1), (1, 3, 4)):
    case("PReLU-1", X, weights(*shape))
case("PReLU-1", numbers(2, 3, 3), weights(3))
for name in ("boolean", "i32", "i64", "f16", "i8"):
    case("Convert-1", np.float32([-2.75, 0, 0.5, 3.5]), destination_type=name)
case("ConvertLike-1", X, whole(1))

for kind in (
    *("Add-1", "Divide-1", "Equal-1", "Greater-1", "GreaterEqual-1", "Less-1", "LessEqual-1", "Maximum-1"),
    *("Minimum-1", "Multiply-1", "NotEqual-1", "SquaredDifference-1", "Subtract-1"),
):
    case(kind, numbers(2, 1, 4), numbers(3, 1), auto_broadcast="numpy")
    case(kind, numbers(2, 3), numbers(2, 3, phase=1), auto_broadcast="none")
for shape, axis in (((3, 4), 1), ((4,), 2), ((), 0), ((2, 1, 4), 0), ((3, 4), -1)):
    case("Subtract-1", X, numbers(*shape), auto_broadcast="pdpd", **{"auto_broadcast.auto_broadcast_axis": axis})
SIGNED = np.int32([7, -7, 7, -7, 6]), np.int32([2, 2, -2, -2, 3])
for floors in BOTH:
    case("Divide-1", *SIGNED, m_pythondiv=floors)
for kind in ("FloorMod-1", "Mod-1"):
    case(kind, *SIGNED)
    case(kind, SIGNED[0].astype(np.float32) / 2, SIGNED[1].astype(np.float32))
case("Power-1", X + 3, numbers(4))
for kind in ("BitwiseAnd-13", "BitwiseOr-13", "BitwiseXor-13"):
    case(kind, *SIGNED)
    case(kind, X > 0, numbers(4) > 0)
for kind in ("BitwiseLeftShift-15", "BitwiseRightShift-15"):
    case(kind, SIGNED[0], np.int32([1]))
for kind in ("LogicalAnd-1", "LogicalOr-1", "LogicalXor-2", "Xor-1"):
    case(kind, X > 0, numbers(4) > 0)
case("Select-1", numbers(3, 1) > 0, X, numbers(4))
case("Select-1", X > 0, X, -X, auto_broadcast="none")
case("Select-1", numbers(4) > 0, X, numbers(3, 4), auto_broadcast="pdpd", **{"auto_broadcast.auto_broadcast_axis": -1})
for levels in (2, 16, 255):
    case("FakeQuantize-1", X, -1.01, 1.5, 0.0, 4.0, levels=levels)
    case("FakeQuantize-1", X, Fixed(np.float32([[-1], [-2], [0]])), 1.3, -1.0, 1.0, levels=levels)

# Shapes

case("ShapeOf-1", X)
for name in ("i32", "i64"):
    case("ShapeOf-3", X, output_type=name)
    case("NonZero-3", whole(2, 3) // 4, output_type=name)
case("NonZero-3", np.array(2, np.float32), output_type="i64")
for shape in ([0, -1], [0, 0, 2, 2], [-1], [4, -1, 3], [-1, 0]):
    case("Reshape-1", X, shape, special_zero=True)
case("Reshape-1", numbers(0, 2, 3), [0, -1], special_zero=True)
case("Reshape-1", numbers(2, 0), [0, 5], special_zero=False)
for order in ([2, 0, 1], []):
    case("Transpose-1", X, order)
for kind in ("Squeeze-1", "Squeeze-15"):
    for axes in ([0], [-1, 0], 2):
        case(kind, numbers(1, 3, 1), axes)
    case(kind, numbers(1, 3, 1))
case("Squeeze-15", numbers(1, 3, 1), [0, 1], allow_axis_skip=True)
for axes in ([0, -1], 1):
    case("Unsqueeze-1", X, axes)
for axis in (0, -1):
    case("Concat-1", X, -X, X, axis=axis)
    case("Split-1", X, axis, num_splits=2, outputs=2)
for lengths in ([1, 2, 1], [1, -1, 1], [0, 4, -1]):
    case("VariadicSplit-1", X, -1, lengths, outputs=3)
for repeats in ([2], [1, 2], [2, 1, 2], [0, 1]):
    case("Tile-1", numbers(2, 3), repeats)
case("Broadcast-1", numbers(3, 1), [2, 3, 4], 0, mode="numpy")
case("Broadcast-1", numbers(3), [2, 3, 4], [1], mode="explicit")
case("Broadcast-3", numbers(3, 1), [2, 3, 4], mode="numpy")
case("Broadcast-3", numbers(2, 1, 4), [3, 1], mode="bidirectional")
case("Broadcast-3", numbers(2, 4), [2, 3, 4], [0, 2], mode="explicit")
case("Range-1", 2, 11, 3)
for name in ("i32", "i64", "f32"):
    case("Range-4", 7.5, -1, -2.5, output_type=name)
    case("Range-4", 0, 2.5, 1, output_type=name)
    case("Range-4", 3, 1, 1, output_type=name)
    case("Range-4", np.array(-3, np.int32), 4, 2, output_type=name)
for mode in ("constant", "edge", "reflect", "symmetric"):
    case("Pad-1", X, [0, 2, 1], [1, 0, 3], pad_mode=mode)
    case("Pad-12", numbers(3, 6), [-1, 2], [0, -2], 0.5, pad_mode=mode)
for mode in ("edge", "reflect", "symmetric"):
    case("Pad-12", numbers(1, 5), [0, -3], [0, 3], pad_mode=mode)
for mode in ("blocks_first", "depth_first"):
    case("DepthToSpace-1", numbers(1, 8, 2, 1), block_size=2, mode=mode)
    case("SpaceToDepth-1", numbers(1, 2, 4, 2), block_size=2, mode=mode)
for axis in (1, -1):
    case("ShuffleChannels-1", numbers(1, 6, 1, 6), axis=axis, group=2)

# Indexing

for kind in ("Gather-1", "Gather-7", "Gather-8"):
    case(kind, X, np.int32([[2, 0], [1, 1]]), 1)
    case(kind, X, 1, [-1])
case("Gather-8", X, np.int32([-1, 4, -5, 2]), 2)
for attributes in each(batch_dims=(1, -1)):
    case("Gather-7", X, np.int32([[2, 0], [1, 1]]), 2, **attributes)
    case("Gather-8", X, np.int32([[-1, 0], [7, 1]]), 1, **attributes)
case("GatherElements-6", X, np.abs(whole(2, 3, 2)) % 4, axis=-1)
for kind, batch_axes in (("GatherND-5", 0), ("GatherND-5", 1), ("GatherND-8", 1), ("GatherND-8", 2)):
    case(kind, X, np.abs(whole(2, 3, 1)) % 2, batch_dims=batch_axes)
for start, stop, step in ((1, 3, 1), (-1, -9, -1), (-9, -20, -1), (0, 2**63 - 1, 3), (3, 1, 1)):
    case("Slice-8", X, [start], [stop], [step], [-1])
    case("StridedSlice-1", numbers(4, 2), [start], [stop], [step], begin_mask=[0], end_mask=[0])
case("Slice-8", X, [1, 0], [2, 3], [1, 2])
NONE = [0, 0, 0]
for masks in (
    {"begin_mask": [1, 0, 1]},
    {"end_mask": [0, 1, 1]},
    {"new_axis_mask": [0, 1, 0]},
    {"shrink_axis_mask": [1, 0, 0]},
    {"shrink_axis_mask": [1, 0, 0], "begin_mask": [1, 0, 0]},
    {"ellipsis_mask": [0, 1, 0], "new_axis_mask": [1, 0, 0]},
    {"ellipsis_mask": [1, 0, 0], "shrink_axis_mask": [0, 1, 0]},
):
    case("StridedSlice-1", X, [1, 0, 2], [2, 2, 0], [1, 1, -1], **{"begin_mask": NONE, "end_mask": NONE, **masks})
case("StridedSlice-1", X, [0, 1], [1, 3], begin_mask=[0], end_mask=[0])
for attributes in each(axis=(1, -1), mode=("max", "min"), sort=("value", "index")):
    case("TopK-11", X, 2, outputs=2, index_element_type="i64", stable=True, **attributes)
for kind in ("TopK-1", "TopK-3"):
    case(kind, X, 3, outputs=2, axis=2, mode="max", sort="value")
for axis in (0, -1):
    case("OneHot-1", np.int32([[0, 2], [3, 1]]), 3, 5.0, -1.0, axis=axis)
for mode in ("ignore_negative", "normalize"):
    case("OneHot-16", np.int32([-1, 1]), 3, 1.0, 0.0, axis=1, negative_indices_mode=mode)
case("ReverseSequence-1", X, np.int32([2, 4]), batch_axis=0, seq_axis=2)
case("Roll-7", X, [1, -2], [0, -1])
case("Roll-7", X, [1, 1], [2, 2])
case("SpaceToBatch-2", numbers(2, 3, 5), [1, 1, 2], [0, 0, 2], [0, 0, 1])
case("SpaceToBatch-2", numbers(2, 3, 5, 4), [1, 2, 3, 2], [0, 1, 0, 2], [0, 0, 1, 0])
case("BatchToSpace-2", numbers(12, 2, 3, 2), [1, 2, 3, 1], [0, 1, 0, 0], [0, 0, 2, 1])
for ascending in (True, False):
    case("Unique-10", np.int32([[3, 1], [3, 0]]), outputs=4, sorted=ascending, index_element_type="i32")
case("Unique-10", np.float32([[3, 1], [0, 2], [3, 1]]), 0, outputs=4, sorted=True, count_element_type="i32")
case("ScatterUpdate-3", X, [[2], [0]], numbers(2, 2, 1, 4, phase=1), 1)
case("ScatterNDUpdate-4", X, [[1, 2], [0, 0]], numbers(2, 4, phase=1))
case("ScatterElementsUpdate-3", numbers(2, 4), [[3, 0], [1, 2]], numbers(2, 2, phase=1), 1)
for reduction in ("sum", "sub", "prod", "min", "max"):
    case("ScatterNDUpdate-15", X, [[1, 2], [1, -1]], numbers(2, 4, phase=1), reduction=reduction)
for reduction in ("sum", "mean", "prod", "min", "max"):
    case("ScatterElementsUpdate-12", numbers(2, 4), [[3, -1], [1, 2]], numbers(2, 2, phase=1), 1, reduction=reduction)

# Reductions and normalisations

for keeps, axes in ((False, [0, -1]), (True, 1), (False, [])):
    for kind in ("ReduceMax-1", "ReduceMean-1", "ReduceMin-1", "ReduceProd-1", "ReduceSum-1"):
        case(kind, X, axes, keep_dims=keeps)
    for kind in ("ReduceL1-4", "ReduceL2-4"):
        case(kind, np.abs(X) if axes == [] else X, axes, keep_dims=keeps)
    for kind in ("ReduceLogicalAnd-1", "ReduceLogicalOr-1"):
        case(kind, X > -1, axes, keep_dims=keeps)
case("ReduceMean-1", whole(3, 4), [0], keep_dims=False)
for attributes in each(exclusive=BOTH, reverse=BOTH):
    case("CumSum-3", X, -1, **attributes)
for kind, axis in (("SoftMax-1", 1), ("SoftMax-8", -1), ("SoftMax-8", 0), ("LogSoftmax-5", -2)):
    case(kind, X, axis=axis)
STATISTICS = weights(3), weights(3, phase=2), weights(3, phase=3), Fixed(np.float32([0.5, 1, 2]))
case("BatchNormInference-5", X, *STATISTICS, epsilon=0.01)
case("BatchNormInference-1", *STATISTICS[:2], X, *STATISTICS[2:], epsilon=0.01)
case("GroupNormalization-12", numbers(2, 4, 3), weights(4), weights(4, phase=2), num_groups=2, epsilon=0.01)
for attributes in each(normalize_variance=BOTH, eps_mode=("INSIDE_SQRT", "OUTSIDE_SQRT")):
    for axes in ([-1], [0, 2]):
        case("MVN-6", X, axes, eps=0.1, **attributes)
for attributes in each(normalize_variance=BOTH, across_channels=BOTH):
    case("MVN-2", IMAGE, eps=0.1, **attributes)
for mode in ("add", "max"):
    for axes in ([1], [1, 2]):
        case("NormalizeL2-1", X, axes, eps=3.0, eps_mode=mode)
for size in (3, 5):
    case("LRN-1", numbers(1, 5, 2, 2), [1], alpha=0.3, beta=0.75, bias=2, size=size)

# Products

for swaps in each(transpose_a=BOTH, transpose_b=BOTH):
    for left, right in (((2, 1, 3, 3), (2, 3, 3)), ((3,), (2, 3, 3)), ((3, 3), (3,)), ((3,), (3,))):
        case("MatMul-1", numbers(*left), numbers(*right, phase=1), **swaps)
case("MatMul-1", numbers(4, 2), numbers(3, 4), transpose_a=True, transpose_b=True)
case("Einsum-7", X, numbers(4, 2), equation="abc,cd->dab")
QKV = numbers(2, 2, 3, 4), numbers(2, 2, 5, 4, phase=1), numbers(2, 2, 5, 4, phase=2)
for extras in (
    (),
    (numbers(2, 1, 3, 5),),
    (numbers(3, 5) > -1,),
    (0.0, 0.3),
    (numbers(3, 5), 0.3, weights(1, 2, 1, 1)),
):
    case("ScaledDotProductAttention-13", *QKV, *extras, causal=False)
case("ScaledDotProductAttention-13", QKV[1], QKV[1], QKV[2], causal=True)
case("ScaledDotProductAttention-13", numbers(2, 3, 4), numbers(1, 5, 4), numbers(1, 5, 2), causal=False)

# Windows

PADS = {"pads_begin": [1, 0], "pads_end": [1, 2]}
for attributes in each(auto_pad=("explicit", "same_upper", "same_lower", "valid"), strides=([1, 1], [2, 3])):
    for dilations in ([1, 1], [2, 1]):
        window = {**PADS, **attributes, "dilations": dilations}
        case("Convolution-1", IMAGE, weights(3, 2, 2, 4), **window)
        case("MaxPool-8", IMAGE, outputs=2, kernel=[2, 4], axis=dilations[0], **window)
    case("GroupConvolution-1", IMAGE, weights(2, 2, 1, 2, 3), **window)
    case("ConvolutionBackpropData-1", numbers(1, 2, 2, 3), weights(2, 1, 2, 3), **window)
    case("GroupConvolutionBackpropData-1", numbers(1, 2, 2, 3), weights(2, 1, 2, 2, 3), **window)
    for rounding in ("floor", "ceil"):
        pooling = {**PADS, **attributes, "kernel": [3, 4], "rounding_type": rounding}
        case("MaxPool-1", numbers(1, 1, 6, 8), **pooling)
        for excludes in BOTH:
            case("AvgPool-1", numbers(1, 1, 6, 8), **pooling, **{"exclude-pad": excludes})
for pad, rounding in itertools.product((0, 1), ("floor", "ceil_torch")):
    pooling = {"kernel": [2], "strides": [2], "pads_begin": [pad], "pads_end": [pad], "rounding_type": rounding}
    case("MaxPool-14", numbers(2, 2, 5), outputs=2, dilations=[1], index_element_type="i32", axis=2, **pooling)
    case("AvgPool-14", numbers(2, 2, 5), **pooling, **{"exclude-pad": False})
    case("AvgPool-16", numbers(2, 2, 8), dilations=[2], **pooling, **{"exclude-pad": True})
for rank in (1, 3):
    window = {"strides": [2] * rank, "dilations": [1] * rank, "pads_begin": [1] * rank, "pads_end": [0] * rank}
    case("Convolution-1", numbers(1, 2, *[3] * rank), weights(2, 2, *[2] * rank), **window)
LINE = {"strides": [2], "dilations": [1], "pads_begin": [0], "pads_end": [0]}
case("ConvolutionBackpropData-1", numbers(1, 2, 3), weights(2, 2, 3), output_padding=[1], **LINE)
for mode, length in itertools.product(("same_upper", "same_lower"), (4, 5, 6, 7)):
    case("ConvolutionBackpropData-1", numbers(1, 2, 3), weights(2, 2, 3), [length], auto_pad=mode, **LINE)
for mode, length in (("explicit", 7), ("valid", 9), ("same_upper", 4), ("same_upper", 10), ("same_lower", 9)):
    case("GroupConvolutionBackpropData-1", numbers(1, 2, 3), weights(2, 1, 1, 3), [length], auto_pad=mode, **LINE)
for sizes in ([1, 1], [3, 4], [6, 7]):
    case("AdaptiveAvgPool-8", IMAGE, sizes)
    case("AdaptiveMaxPool-8", IMAGE, sizes, outputs=2, index_element_type="i32")

# Interpolation

SMALL = numbers(1, 1, 4, 5)
COORDINATES = ("half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners")
SAMPLERS = [
    *each(mode=["nearest"], nearest_mode=("round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple")),
    *each(mode=("linear", "linear_onnx", "cubic")),
]
for sampler, coordinates in itertools.product(SAMPLERS, COORDINATES):
    how = {**sampler, "coordinate_transformation_mode": coordinates}
    case("Interpolate-11", SMALL, [8, 3], [2, 3], shape_calculation_mode="sizes", **how)
    case("Interpolate-11", SMALL, Fixed(np.float32([0.25, 1.5])), [2, 3], shape_calculation_mode="scales", **how)
for how in (
    {"mode": "cubic", "cube_coeff": -0.5},
    {"mode": "bilinear_pillow"},
    {"mode": "bicubic_pillow", "cube_coeff": -0.5},
    {"mode": "linear_onnx", "pads_begin": [0, 0, 1, 0], "pads_end": [0, 0, 0, 2]},
):
    for sizes in ([2, 3], [6, 9]):
        case("Interpolate-11", SMALL, sizes, [2, 3], shape_calculation_mode="sizes", **how)
for antialias, sizes in ((True, [2, 2, 3]), (False, [2, 6, 3])):  # the runtime antialiases only at rank 5
    how = {"mode": "linear", "antialias": antialias, "shape_calculation_mode": "sizes"}
    case("Interpolate-11", numbers(1, 1, 3, 4, 5), sizes, [2, 3, 4], **how)
for mode in ("sizes", "scales"):
    case(
        "Interpolate-4",
        SMALL,
        [1, 1, 8, 5],
        Fixed(np.float32([1, 1, 2, 1])),
        mode="nearest",
        shape_calculation_mode=mode,
    )
    case(
        "Interpolate-4", SMALL, [10, 2], Fixed(np.float32([2, 0.5])), [3, 2], mode="cubic", shape_calculation_mode=mode
    )
case("Interpolate-1", SMALL, [7, 3], axes=[2, 3], mode="linear", pads_begin=[0, 0, 1, 0], pads_end=[0, 0, 0, 1])
for attributes in each(mode=("nearest", "linear", "cubic"), align_corners=BOTH):
    case("Interpolate-1", SMALL, [7, 3], axes=[2, 3], **attributes)

# Recurrence

USUAL = {"RNN": "tanh", "GRU": "sigmoid,tanh", "LSTM": "sigmoid,tanh,tanh"}
for name, gates, versions, variants in (
    ("RNN", 1, (1,), [{}, {"activations": "relu"}, {"clip": 0.4}]),
    ("GRU", 3, (3,), [{}, {"linear_before_reset": True}, {"clip": 0.4}, {"activations": "tanh,relu"}]),
    ("LSTM", 4, (4,), [{}, {"clip": 0.4}, {"activations": "tanh,relu,sigmoid"}]),
):
    for variant in ({"activations": USUAL[name], **changes} for changes in variants):
        rows, states = gates * 2, range(math.ceil(gates / 3))
        biases = rows + 2 * ("linear_before_reset" in variant)
        for version in versions:
            operands = numbers(3, 5), *(numbers(3, 2, phase=at) for at in states), weights(rows, 5), weights(rows, 2)
            case(f"{name}Cell-{version}", *operands, weights(biases), outputs=len(states), hidden_size=2, **variant)
        for direction, ways in (("forward", 1), ("reverse", 1), ("bidirectional", 2)):
            operands = numbers(3, 4, 5), *(numbers(3, ways, 2, phase=at) for at in states), np.int32([4, 1, 3])
            operands += weights(ways, rows, 5), weights(ways, rows, 2), weights(ways, biases)
            case(f"{name}Sequence-5", *operands, outputs=1 + len(states), hidden_size=2, direction=direction, **variant)
for how in ({}, {"weights_format": "ifco"}):
    operands = numbers(3, 5), numbers(3, 2), numbers(3, 2, phase=1), weights(8, 5), weights(8, 2), weights(8)
    case(
        "LSTMCell-1",
        *operands,
        Fixed(np.zeros(6, np.float32)),
        outputs=2,
        hidden_size=2,
        activations=USUAL["LSTM"],
        **how,
    )

"""Arithmetic, logic, activations and casts."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.tensorflow import gradients
from explorer.formats.tensorflow.ops import CompareAnyShapes, SelectRows
from explorer.formats.tensorflow.tensors import TfNode
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import FLOAT32, STRING, is_float, is_integer
from explorer.ops.array.broadcasting import SameShapes
from explorer.ops.base.composites import Fused
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.wrappers import Checked
from explorer.ops.math import arithmetic, logic, special
from explorer.ops.math.casting import Cast
from explorer.ops.nn import activations
from explorer.ops.nn.interpolation import round_half_up
from explorer.ops.nn.softmax import LogSoftmax, Softmax
from explorer.ops.op import Op
from explorer.ops.quantised.fake import NudgedFakeQuantize
from explorer.ops.quantised.symmetric import SymmetricFakeQuantize


def _cast(node: TfNode) -> Op:
    source, target = node.get("SrcT"), node.dtype("DstT")
    if node.flag("Truncate", False) and not is_integer(target) and source != target:
        raise Unsupported("a Cast to floats that truncates rather than rounds")
    return Cast(target, saturate=False)


def _equality(op: Elementwise, otherwise: bool) -> Callable[[TfNode], Op]:
    return lambda node: op if node.flag("incompatible_shape_error", True) else CompareAnyShapes(op, otherwise)


def _check_exponent(base: Array, exponent: Array) -> None:
    if is_integer(exponent.dtype) and (exponent < 0).any():
        raise OperandError("an integer cannot be raised to a negative power")


def _check_limits(x: Array, *limits: Array) -> None:
    if any(limit.shape not in ((), x.shape) for limit in limits):
        raise OperandError("each limit must be a scalar, or have the shape of its input")


def _unless_nan(limit: Array, instead: float) -> Array:
    is_nan = limit != limit
    return np.where(is_nan, np.array(instead, limit.dtype), limit) if is_nan.any() else limit


# Unlike Minimum and Maximum, these ignore a limit that is NaN.
_AT_MOST = dataclasses.replace(arithmetic.MINIMUM, function=lambda x, high: np.minimum(x, _unless_nan(high, np.inf)))
_AT_LEAST = dataclasses.replace(arithmetic.MAXIMUM, function=lambda x, low: np.maximum(x, _unless_nan(low, -np.inf)))
_CLIP = Fused.around(arithmetic.CLIP, lambda do, x, low, high: do(_AT_LEAST, do(_AT_MOST, x, high), low))


def _truncating_division(node: TfNode) -> Op:
    return special.TRUNCATED_QUOTIENT if is_float(node.dtype("T")) else arithmetic.DIVIDE


def _fake_quant(node: TfNode) -> Op:
    ends = (node.real("min", -6.0), node.real("max", 6.0)) if len(node.inputs) == 1 else None
    return NudgedFakeQuantize(node.integer("num_bits", 8), node.flag("narrow_range", False), ends)


def _quantize_and_dequantize(node: TfNode) -> Op:
    axis = node.integer("axis", -1)
    return SymmetricFakeQuantize(
        node.integer("num_bits", 8),
        node.flag("signed_input", True),
        node.flag("narrow_range", False),
        node.flag("range_given", node.op_type.endswith("V3")),
        None if axis == -1 else axis,
        round_half_up if node.one_of("round_mode", "HALF_TO_EVEN", "HALF_UP") == "HALF_UP" else np.rint,
    )


def _of_complex(function: Callable[[Array], Array], noun: str) -> OpSchema:
    description = f"The {noun} of each complex number."
    return OpSchema(
        "T -> Tout where T:complex",
        lambda node: Elementwise(function, description, result_dtype=node.dtype("Tout", FLOAT32)),
    )


# Grouped by the dtypes that they take.
_UNARY: dict[str, dict[str, Op]] = {
    "float": {
        "Ceil": arithmetic.CEIL,
        "Elu": activations.elu(1.0),
        "Erf": activations.ERF,
        "Erfc": special.ERFC,
        "Floor": arithmetic.FLOOR,
        "LogSoftmax": LogSoftmax(),
        "Rint": special.ROUND,
        "Selu": activations.selu(1.6732632423543772, 1.0507009873554805),
        "Softmax": Softmax(),
        "Softplus": activations.SOFTPLUS,
        "Softsign": activations.SOFTSIGN,
    },
    "float|signed": {"Abs": arithmetic.ABSOLUTE},
    "inexact": {
        **arithmetic.TRIGONOMETRIC,
        "Exp": arithmetic.EXP,
        "Expm1": arithmetic.EXPM1,
        "Log": arithmetic.LOG,
        "Log1p": arithmetic.LOG1P,
        "Rsqrt": special.RECIPROCAL_SQRT,
        "Sigmoid": activations.SIGMOID,
        "Sqrt": arithmetic.SQRT,
        "Tanh": activations.TANH,
    },
    "inexact|signed": {
        "Neg": arithmetic.NEGATE,
        "Reciprocal Inv": arithmetic.RECIPROCAL,
        "Round": special.ROUND,
        "Sign": arithmetic.SIGN,
    },
    "int": {"Invert": logic.BITWISE_NOT},
    "number": {"Square": special.SQUARE},
    "real": {"Relu": activations.RELU, "Relu6": activations.clipped(0, 6)},
}
_BINARY: dict[str, dict[str, Op]] = {
    "float": {"Atan2": special.ATAN2},
    "float|signed": {"Mod TruncateMod": arithmetic.TRUNCATED_MODULO},
    "inexact": {
        "DivNoNan": special.DIVIDE_OR_ZERO,
        "MulNoNan": special.MULTIPLY_OR_ZERO,
        "ReciprocalGrad": gradients.RECIPROCAL,
        "RsqrtGrad": gradients.RECIPROCAL_SQRT,
        "SigmoidGrad": gradients.SIGMOID,
        "SqrtGrad": gradients.SQRT,
        "TanhGrad": gradients.TANH,
    },
    "inexact|signed": {
        "Pow": Checked(arithmetic.POWER, _check_exponent),
        "SquaredDifference": special.SQUARED_DIFFERENCE,
    },
    "int": {"BitwiseAnd": logic.BITWISE_AND, "BitwiseOr": logic.BITWISE_OR, "BitwiseXor": logic.BITWISE_XOR},
    "number": {
        "AddV2": arithmetic.ADD,
        "Div RealDiv": arithmetic.DIVIDE,
        "FloorDiv": special.FLOOR_DIVIDE,
        "Mul": arithmetic.MULTIPLY,
        "Sub": arithmetic.SUBTRACT,
    },
    "real": {
        "FloorMod": arithmetic.MODULO,
        "Maximum": arithmetic.MAXIMUM,
        "Minimum": arithmetic.MINIMUM,
        "Relu6Grad": gradients.RELU6,
        "ReluGrad": gradients.RELU,
    },
}

TABLE: Entries = {
    **{key: OpSchema(f"T -> T where T:{types}", op) for types, ops in _UNARY.items() for key, op in ops.items()},
    **{key: OpSchema(f"T T -> T where T:{types}", op) for types, ops in _BINARY.items() for key, op in ops.items()},
    "Add": OpSchema(
        "T T -> T where T:number|string",
        lambda node: special.JOIN_STRINGS if node.get("T") is STRING else arithmetic.ADD,
    ),
    "AddN": OpSchema("T*N -> T where T:number", SameShapes(arithmetic.SUM)),
    "Angle": _of_complex(np.angle, "angle"),
    "Cast": OpSchema("SrcT -> DstT", _cast),
    "ClipByValue": OpSchema("T T T -> T where T:number", Checked(_CLIP, _check_limits)),
    "ComplexAbs": _of_complex(np.abs, "magnitude"),
    "Equal": OpSchema("T T -> bool", _equality(logic.EQUAL, otherwise=False)),
    "FakeQuantWithMinMaxArgs": OpSchema("float32 -> float32", _fake_quant),
    "FakeQuantWithMinMaxVars": OpSchema("float32 min:float32(0) max:float32(0) -> float32", _fake_quant),
    "FakeQuantWithMinMaxVarsPerChannel": OpSchema("float32(1+) min:float32(1) max:float32(1) -> float32", _fake_quant),
    "Greater": OpSchema("T T -> bool where T:real", logic.GREATER),
    "GreaterEqual": OpSchema("T T -> bool where T:real", logic.GREATER_EQUAL),
    "Imag": _of_complex(np.imag, "imaginary part"),
    "IsFinite": OpSchema("T -> bool where T:float", special.IS_FINITE),
    "IsInf": OpSchema("T -> bool where T:float", logic.is_infinite(True, True)),
    "IsNan": OpSchema("T -> bool where T:float", logic.IS_NAN),
    "LeakyRelu": OpSchema("T -> T where T:float", lambda node: activations.leaky_relu(node.real("alpha", 0.2))),
    "Less": OpSchema("T T -> bool where T:real", logic.LESS),
    "LessEqual": OpSchema("T T -> bool where T:real", logic.LESS_EQUAL),
    "LogicalAnd": OpSchema("bool bool -> bool", logic.AND),
    "LogicalNot": OpSchema("bool -> bool", logic.NOT),
    "LogicalOr": OpSchema("bool bool -> bool", logic.OR),
    "NotEqual": OpSchema("T T -> bool", _equality(logic.NOT_EQUAL, otherwise=True)),
    "QuantizeAndDequantizeV2 QuantizeAndDequantizeV4": OpSchema("T T T -> T where T:float", _quantize_and_dequantize),
    "QuantizeAndDequantizeV3": OpSchema("T T T int32(0) -> T where T:float", _quantize_and_dequantize),
    "Real": _of_complex(np.real, "real part"),
    "Select": OpSchema("bool T T -> T", SelectRows()),
    "SelectV2": OpSchema("bool T T -> T", logic.WHERE),
    "TruncateDiv": OpSchema("T T -> T where T:number", _truncating_division),
}

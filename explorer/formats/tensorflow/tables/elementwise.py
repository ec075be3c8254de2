"""Arithmetic, logic, activations and casts."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np

from explorer.formats.tensorflow.nodes import Form, Table, TfNode, Unsupported
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import FLOAT32, STRING, is_float, is_integer
from explorer.ops.array import strings
from explorer.ops.base.composites import Fused
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.op import Op
from explorer.ops.base.wrappers import Checked
from explorer.ops.math import arithmetic, bitwise, logic, special
from explorer.ops.math.alignment import SameShapes, SelectRows, Tolerant
from explorer.ops.math.casting import Cast
from explorer.ops.nn import activations
from explorer.ops.nn.softmax import LogSoftmax, Softmax


def _cast(node: TfNode) -> Op:
    source, target = node.attributes.get("SrcT"), node.dtype("DstT")
    if node.get("Truncate", False) and not is_integer(target) and source != target:
        raise Unsupported("a Cast to floats that truncates rather than rounds")
    return Cast(target, saturate=False)


def _equality(op: Elementwise, otherwise: bool) -> Callable[[TfNode], Op]:
    return lambda node: op if node.get("incompatible_shape_error", True) else Tolerant(op, otherwise)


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


def _of_complex(function: Callable[[Array], Array], noun: str) -> Form:
    description = f"The {noun} of each complex number."
    return Form("T -> Tout", lambda node: Elementwise(function, description, result_dtype=node.dtype("Tout", FLOAT32)))


_UNARY: dict[str, Op] = {
    "Abs": arithmetic.ABSOLUTE,
    "Acos": arithmetic.ACOS,
    "Acosh": arithmetic.ACOSH,
    "Asin": arithmetic.ASIN,
    "Asinh": arithmetic.ASINH,
    "Atan": arithmetic.ATAN,
    "Atanh": arithmetic.ATANH,
    "Ceil": arithmetic.CEIL,
    "Cos": arithmetic.COS,
    "Cosh": arithmetic.COSH,
    "Elu": activations.elu(1.0),
    "Erf": activations.ERF,
    "Erfc": special.ERFC,
    "Exp": arithmetic.EXP,
    "Expm1": arithmetic.EXPM1,
    "Floor": arithmetic.FLOOR,
    "Invert": bitwise.NOT,
    "Log": arithmetic.LOG,
    "Log1p": arithmetic.LOG1P,
    "LogSoftmax": LogSoftmax(),
    "Neg": arithmetic.NEGATE,
    "Reciprocal Inv": arithmetic.RECIPROCAL,
    "Relu": activations.RELU,
    "Relu6": activations.clipped(0, 6),
    "Round Rint": special.ROUND,
    "Rsqrt": special.RECIPROCAL_SQRT,
    "Selu": activations.selu(1.6732632423543772, 1.0507009873554805),
    "Sigmoid": activations.SIGMOID,
    "Sign": arithmetic.SIGN,
    "Sin": arithmetic.SIN,
    "Sinh": arithmetic.SINH,
    "Softmax": Softmax(),
    "Softplus": activations.SOFTPLUS,
    "Softsign": activations.SOFTSIGN,
    "Sqrt": arithmetic.SQRT,
    "Square": special.SQUARE,
    "Tan": arithmetic.TAN,
    "Tanh": activations.TANH,
}
_BINARY: dict[str, Op] = {
    "AddV2": arithmetic.ADD,
    "Atan2": special.ATAN2,
    "BitwiseAnd": bitwise.AND,
    "BitwiseOr": bitwise.OR,
    "BitwiseXor": bitwise.XOR,
    "Div RealDiv": arithmetic.DIVIDE,
    "DivNoNan": special.DIVIDE_OR_ZERO,
    "FloorDiv": special.FLOOR_DIVIDE,
    "FloorMod": arithmetic.MODULO,
    "Maximum": arithmetic.MAXIMUM,
    "Minimum": arithmetic.MINIMUM,
    "Mod TruncateMod": arithmetic.TRUNCATED_MODULO,
    "Mul": arithmetic.MULTIPLY,
    "MulNoNan": special.MULTIPLY_OR_ZERO,
    "Pow": Checked(arithmetic.POWER, _check_exponent),
    "ReciprocalGrad": SameShapes(special.RECIPROCAL_GRADIENT),
    "Relu6Grad": SameShapes(special.RELU6_GRADIENT),
    "ReluGrad": SameShapes(special.RELU_GRADIENT),
    "RsqrtGrad": SameShapes(special.RECIPROCAL_SQRT_GRADIENT),
    "SigmoidGrad": SameShapes(special.SIGMOID_GRADIENT),
    "SqrtGrad": SameShapes(special.SQRT_GRADIENT),
    "SquaredDifference": special.SQUARED_DIFFERENCE,
    "Sub": arithmetic.SUBTRACT,
    "TanhGrad": SameShapes(special.TANH_GRADIENT),
}

TABLE: Table = {
    **{op_types: Form("T -> T", op) for op_types, op in _UNARY.items()},
    **{op_types: Form("T T -> T", op) for op_types, op in _BINARY.items()},
    "Add": Form("T T -> T", lambda node: strings.JOIN if node.attributes.get("T") is STRING else arithmetic.ADD),
    "AddN": Form("T*N -> T", SameShapes(arithmetic.SUM)),
    "Cast": Form("SrcT -> DstT", _cast),
    "ClipByValue": Form("T T T -> T", Checked(_CLIP, _check_limits)),
    "ComplexAbs": _of_complex(np.abs, "magnitude"),
    "Equal": Form("T T -> bool", _equality(logic.EQUAL, otherwise=False)),
    "Greater": Form("T T -> bool", logic.GREATER),
    "GreaterEqual": Form("T T -> bool", logic.GREATER_EQUAL),
    "Imag": _of_complex(np.imag, "imaginary part"),
    "IsFinite": Form("T -> bool", special.IS_FINITE),
    "IsInf": Form("T -> bool", logic.is_infinite(True, True)),
    "IsNan": Form("T -> bool", logic.IS_NAN),
    "LeakyRelu": Form("T -> T", lambda node: activations.leaky_relu(node.get("alpha", 0.2))),
    "Less": Form("T T -> bool", logic.LESS),
    "LessEqual": Form("T T -> bool", logic.LESS_EQUAL),
    "LogicalAnd": Form("bool bool -> bool", logic.AND),
    "LogicalNot": Form("bool -> bool", logic.NOT),
    "LogicalOr": Form("bool bool -> bool", logic.OR),
    "NotEqual": Form("T T -> bool", _equality(logic.NOT_EQUAL, otherwise=True)),
    "Real": _of_complex(np.real, "real part"),
    "Select": Form("bool T T -> T", SelectRows()),
    "SelectV2": Form("bool T T -> T", logic.WHERE),
    "TruncateDiv": Form("T T -> T", _truncating_division),
}

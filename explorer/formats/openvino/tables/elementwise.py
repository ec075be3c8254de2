"""Arithmetic, logic, activations and conversion."""

from __future__ import annotations

import dataclasses
import math
import operator
from typing import Any, TypeVar

import numpy as np

from explorer.formats.op_schema import Entries, OpFactory, OpSchema, Unsupported
from explorer.formats.openvino.layers import Layer
from explorer.formats.openvino.tensors import WIDENED, type_name
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT64, integer_range, is_float, is_integer
from explorer.graph.operation import CannotRun
from explorer.ops.array.broadcasting import SameShapes, Unidirectional
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import in_float32, widened
from explorer.ops.base.wrappers import Parametrised
from explorer.ops.math import arithmetic, logic, special
from explorer.ops.math.casting import Cast
from explorer.ops.math.reductions import Reduce
from explorer.ops.nn import activations
from explorer.ops.nn.softmax import LogSoftmax, Softmax
from explorer.ops.op import Op
from explorer.ops.quantised.fake import fake_quantize

_Op = TypeVar("_Op", Elementwise, Reduce)
_SATURATING = (np.int8, np.uint8)


def saturating(layer: Layer, op: _Op) -> _Op:
    """The op for a layer that may compute in `i8` or `u8`: results beyond that range become its nearest end.

    The specification leaves overflow open, and OpenVINO's CPU kernels saturate. A layer that reads only constants
    wraps around instead, as it does when OpenVINO folds it.
    """
    dtype = layer.outputs[0].declared.dtype
    if (dtype is not None and dtype not in _SATURATING) or all(map(layer.is_constant, range(len(layer.inputs)))):
        return op

    def function(x: Array, *others: Any) -> Any:
        if x.dtype not in _SATURATING:
            return op.function(x, *others)
        return op.function(x.astype(FLOAT64), *others).clip(*integer_range(x.dtype)).astype(x.dtype)

    return dataclasses.replace(op, function=function, on_sizes=op.on_sizes if dtype is None else None)


def floats_only(op: Elementwise) -> Elementwise:
    """The op, refusing integers. The specification allows them, but leaves their rounding to each device."""

    def function(x: Array) -> Array:
        if not is_float(x.dtype):
            raise CannotRun("it is not implemented for integers. Convert its input to a float type")
        return op.function(x)

    return dataclasses.replace(op, function=function)


def _rounds_only_floats(op: Elementwise) -> Elementwise:
    return dataclasses.replace(op, function=lambda x: op.function(x) if is_float(x.dtype) else x)


def _broadcast(layer: Layer, op: Elementwise, target: int = 0) -> Op:
    axis = layer.integer("auto_broadcast.auto_broadcast_axis", -1)
    if axis < -1:
        raise OperandError(f"it cannot broadcast from axis {axis}")
    aligned = Unidirectional(op, target, None if axis == -1 else axis)
    modes: dict[str, Op] = {"numpy": op, "none": SameShapes(op), "explicit": SameShapes(op), "pdpd": aligned}
    return layer.choice("auto_broadcast", modes, "numpy")


def _binary(op: Elementwise, operands: str = "a:N b:N") -> OpSchema:
    return OpSchema(operands, lambda layer: _broadcast(layer, op))


def _saturating_binary(op: Elementwise) -> OpSchema:
    return dataclasses.replace(_binary(op), op=lambda layer: _broadcast(layer, saturating(layer, op)))


def _flooring_divide(a: Array, b: Array) -> Array:
    return special.FLOOR_DIVIDE.function(a, b) if is_integer(a.dtype) else np.divide(a, b)


def _square_root(x: Array) -> Array:
    return np.rint(np.sqrt(x.astype(np.float64))).astype(x.dtype) if is_integer(x.dtype) else np.sqrt(x)


def _round_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _clamp(layer: Layer) -> Elementwise:
    low, high = layer.real("min"), layer.real("max")
    if not low <= high:
        raise OperandError(f"its min, {low:g}, is above its max, {high:g}")

    def clamp_floats(x: Array, out: Array | None = None) -> Array:
        y = x.clip(low, high, out)
        return np.fmax(y, low) if np.isnan(y.max(initial=0)) else y  # OpenVINO turns NaN into the lower limit

    def clamp(x: Array) -> Array:
        if not is_integer(x.dtype):
            return clamp_floats(widened(x)).astype(x.dtype, copy=False)
        least, most = integer_range(x.dtype)
        first, last = (min(max(limit, least), most) for limit in (low, high))
        return np.clip(x, math.ceil(first), math.floor(last)).astype(x.dtype, copy=False)

    description = f"Limits each element to between {low:g} and {high:g}."
    return Elementwise(
        clamp, description, Category.ACTIVATION, in_place=clamp_floats, computes=activations.clipped(low, high).identity
    )


def _convert(layer: Layer) -> Op:
    name = type_name(layer.text("destination_type"))
    if name in (*WIDENED, "f8e8m0", "string"):
        raise Unsupported(f"converting to {name}")
    return Cast(layer.dtype("destination_type"), saturate=False)


def _fake_quantize(layer: Layer) -> Op:
    op = fake_quantize(layer.integer("levels"))
    restricted = _broadcast(layer, op)
    return Unidirectional(op) if restricted is op else restricted  # the ranges never enlarge the data


_FLOOR_DIVIDE = dataclasses.replace(
    arithmetic.DIVIDE,
    function=_flooring_divide,
    description="Divides one tensor by another; integers round down.",
    on_sizes=operator.floordiv,
)
_SQUARED_DIFFERENCE = dataclasses.replace(
    special.SQUARED_DIFFERENCE, function=in_float32(special.SQUARED_DIFFERENCE.function)
)
_ROUNDINGS = {
    "half_to_even": arithmetic.ROUND,
    "half_away_from_zero": Elementwise(_round_away, "Rounds to the nearest whole number, and halves away from zero."),
}
_SINCE = {"Acosh": 4, "Asinh": 4, "Atanh": 4}
_UNARY: dict[str, OpFactory] = {
    **{f"{name}-{_SINCE.get(name, 1)}": floats_only(op) for name, op in arithmetic.TRIGONOMETRIC.items()},
    "Abs-1": lambda layer: saturating(layer, arithmetic.ABSOLUTE),
    "Ceiling-1": _rounds_only_floats(arithmetic.CEIL),
    "Clamp-1": _clamp,
    "Exp-1": floats_only(arithmetic.EXP),
    "Floor-1": _rounds_only_floats(arithmetic.FLOOR),
    "Log-1": floats_only(arithmetic.LOG),
    "Negative-1": lambda layer: saturating(layer, arithmetic.NEGATE),
    "Sign-1": arithmetic.SIGN,
    "Sqrt-1": dataclasses.replace(arithmetic.SQRT, function=_square_root),
}


_GELUS = {"erf": activations.GELU, "tanh": activations.TANH_GELU}
_HARD_SIGMOID = Parametrised(activations.hard_sigmoid, "A cheap sigmoid: clip(alpha * x + beta, 0, 1).")
_SELU = Parametrised(activations.selu, "Replaces negative elements with alpha * (exp(x) - 1), then scales all.")
_SWISH = Parametrised(lambda beta=1.0: activations.swish(beta), "A smooth ReLU: x * sigmoid(beta * x).")


TABLE: Entries = {
    **{name: OpSchema("data:N", op) for name, op in _UNARY.items()},
    "Add-1": _saturating_binary(arithmetic.ADD),
    "BitwiseAnd-13": _binary(logic.BITWISE_AND, "a:W b:W"),
    "BitwiseLeftShift-15": _binary(logic.SHIFT_LEFT, "a:W b:W"),
    "BitwiseNot-13": OpSchema("data:W", logic.BITWISE_NOT),
    "BitwiseOr-13": _binary(logic.BITWISE_OR, "a:W b:W"),
    "BitwiseRightShift-15": _binary(logic.SHIFT_RIGHT, "a:W b:W"),
    "BitwiseXor-13": _binary(logic.BITWISE_XOR, "a:W b:W"),
    "Convert-1": OpSchema("data:any", _convert),
    "ConvertLike-1": OpSchema("data:any like:any", Cast(None, saturate=False)),
    "Divide-1": OpSchema(
        "a:N b:N",
        lambda layer: _broadcast(layer, _FLOOR_DIVIDE if layer.flag("m_pythondiv", True) else arithmetic.DIVIDE),
    ),
    "Elu-1": OpSchema("data:F", lambda layer: activations.elu(layer.real("alpha"))),
    "Equal-1": _binary(logic.EQUAL, "a:T b:T"),
    "Erf-1": OpSchema("data:N", floats_only(activations.ERF)),
    "FakeQuantize-1": OpSchema("data:F input_low:any input_high:any output_low:any output_high:any", _fake_quantize),
    "FloorMod-1": _binary(arithmetic.MODULO),
    "Gelu-2": OpSchema("data:F", activations.GELU),
    "Gelu-7": OpSchema("data:F", lambda layer: layer.choice("approximation_mode", _GELUS, "erf")),
    "Greater-1": _binary(logic.GREATER, "a:T b:T"),
    "GreaterEqual-1": _binary(logic.GREATER_EQUAL, "a:T b:T"),
    "HardSigmoid-1": OpSchema("data:F alpha:F(0) beta:F(0)", _HARD_SIGMOID),
    "HSigmoid-5": OpSchema("data:F", activations.hard_sigmoid(1 / 6, 0.5)),
    "HSwish-4": OpSchema("data:F", activations.HARD_SWISH),
    "IsFinite-10": OpSchema("data:F", special.IS_FINITE),
    "IsInf-10": OpSchema(
        "data:F",
        lambda layer: logic.is_infinite(*(layer.flag(f"detect_{end}", True) for end in ("negative", "positive"))),
    ),
    "IsNaN-10": OpSchema("data:F", logic.IS_NAN),
    "Less-1": _binary(logic.LESS, "a:T b:T"),
    "LessEqual-1": _binary(logic.LESS_EQUAL, "a:T b:T"),
    "LogicalAnd-1": _binary(logic.AND, "a:bool b:bool"),
    "LogicalNot-1": OpSchema("data:bool", logic.NOT),
    "LogicalOr-1": _binary(logic.OR, "a:bool b:bool"),
    "LogicalXor-1": _binary(logic.XOR, "a:bool b:bool"),
    "LogSoftmax-5": OpSchema("data:F", lambda layer: LogSoftmax(layer.integer("axis", 1))),
    "Maximum-1": _binary(arithmetic.MAXIMUM),
    "Minimum-1": _binary(arithmetic.MINIMUM),
    "Mish-4": OpSchema("data:F", activations.MISH),
    "Mod-1": _binary(arithmetic.TRUNCATED_MODULO),
    "Multiply-1": _saturating_binary(arithmetic.MULTIPLY),
    "NotEqual-1": _binary(logic.NOT_EQUAL, "a:T b:T"),
    "Power-1": _saturating_binary(arithmetic.POWER),
    "PReLU-1": OpSchema("data:T slope:T", activations.PRelu(channel_slopes=True)),
    "ReLU-1": OpSchema("data:N", activations.RELU_HIDING_NAN),
    "Round-5": OpSchema(
        "data:any", lambda layer: _rounds_only_floats(layer.choice("mode", _ROUNDINGS, "half_to_even"))
    ),
    "Select-1": OpSchema("condition:bool then:T else:T", lambda layer: _broadcast(layer, logic.WHERE, target=1)),
    "Selu-1": OpSchema("data:F alpha:F lambda:F", _SELU),
    "Sigmoid-1": OpSchema("data:N", floats_only(activations.SIGMOID)),
    "SoftMax-1 SoftMax-8": OpSchema("data:F", lambda layer: Softmax(layer.integer("axis", 1))),
    "SoftPlus-4": OpSchema("data:F", activations.SOFTPLUS),
    "SoftSign-9": OpSchema("data:F", activations.SOFTSIGN),
    "SquaredDifference-1": _binary(_SQUARED_DIFFERENCE),
    "Subtract-1": _saturating_binary(arithmetic.SUBTRACT),
    "Swish-4": OpSchema("data:F beta:F(0)?", _SWISH),
    "Tanh-1": OpSchema("data:N", floats_only(activations.TANH)),
    "Xor-1": _binary(logic.XOR, "a:bool b:bool"),
}

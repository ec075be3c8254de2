"""Arithmetic, logic, activations and casts."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries, OpFactory, OpSchema
from explorer.graph import OperandError
from explorer.graph.dtypes import DType, is_float
from explorer.ops.array.broadcasting import Unidirectional
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import in_float32
from explorer.ops.base.wrappers import BoundOperands
from explorer.ops.math import arithmetic, logic
from explorer.ops.math.casting import BitCast, Cast
from explorer.ops.nn import activations
from explorer.ops.nn.softmax import Hardmax, LogSoftmax, Softmax
from explorer.ops.op import Op
from explorer.solver import Rules


def _binary(op: Elementwise) -> OpFactory:
    """Before opset 7, a node could name the axis of its first operand at which its second one starts."""

    def read(node: OnnxNode) -> Op:
        if node.get("broadcast") and node.get("axis") is not None:
            return Unidirectional(op, axis=node["axis"])
        return op

    return read


def _rounded_once(op: Elementwise) -> Elementwise:
    return dataclasses.replace(op, function=in_float32(op.function))


def _clip(node: OnnxNode) -> Op:
    if node.version >= 11:
        return arithmetic.CLIP
    return BoundOperands(
        arithmetic.CLIP,
        tuple(None if node.get(end) is None else np.array(node[end], np.float32) for end in ("min", "max")),
    )


def _cast(node: OnnxNode, to: DType | None = None) -> Op:
    rounding = node.one_of("round_mode", "up", "down", "nearest")
    return Cast(to, bool(node.get("saturate", 1)), rounding, infinity_overflows=node.version < 24)


_BINARY = {
    "Add": arithmetic.ADD,
    "And": logic.AND,
    "Div": arithmetic.DIVIDE,
    "Equal": logic.EQUAL,
    "Greater": logic.GREATER,
    "Less": logic.LESS,
    "Mul": arithmetic.MULTIPLY,
    "Or": logic.OR,
    "Pow": arithmetic.POWER,
    "Sub": arithmetic.SUBTRACT,
    "Xor": logic.XOR,
}


def _gelu(node: OnnxNode) -> Elementwise:
    return node.choice("approximate", {"none": activations.GELU, "tanh": activations.TANH_GELU})


def _softmax(kind: type[Softmax]) -> OpFactory:
    return lambda node: kind(node["axis"], flatten=node.version < 13)


class _IntegerModulo(arithmetic.Division):
    """The remainder with the divisor's sign, which older opsets define only for integers."""

    async def infer(self, s: Rules, *operands: Any) -> None:
        await super().infer(s, *operands)
        if is_float(await operands[0].dtype):
            raise OperandError("before opset 28, Mod of floats needs the attribute fmod = 1")


def _modulo(node: OnnxNode) -> Op:
    if node["fmod"]:
        return arithmetic.TRUNCATED_MODULO
    return arithmetic.MODULO if node.version >= 28 else _IntegerModulo(**vars(arithmetic.MODULO))


TABLE: Entries = {
    **{op_type: _binary(op) for op_type, op in _BINARY.items()},
    **arithmetic.TRIGONOMETRIC,
    "Abs": arithmetic.ABSOLUTE,
    "BitCast": lambda node: BitCast(node.dtype("to")),
    "BitShift": lambda node: node.choice("direction", {"LEFT": logic.SHIFT_LEFT, "RIGHT": logic.SHIFT_RIGHT}),
    "BitwiseAnd": logic.BITWISE_AND,
    "BitwiseNot": logic.BITWISE_NOT,
    "BitwiseOr": logic.BITWISE_OR,
    "BitwiseXor": logic.BITWISE_XOR,
    "Cast": lambda node: _cast(node, node.dtype("to")),
    "CastLike": _cast,
    "Ceil": arithmetic.CEIL,
    "Celu": lambda node: activations.celu(node["alpha"]),
    "Clip": OpSchema("min:(0-1!) max:(0-1!)", _clip),
    "Elu": lambda node: activations.elu(node["alpha"]),
    "Erf": activations.ERF,
    "Exp": arithmetic.EXP,
    "Expm1": arithmetic.EXPM1,
    "Floor": arithmetic.FLOOR,
    "GeGLU": lambda node: activations.GatedActivation(_gelu(node)),
    "Gelu": _gelu,
    "GreaterOrEqual": logic.GREATER_EQUAL,
    "Hardmax": _softmax(Hardmax),
    "HardSigmoid": lambda node: activations.hard_sigmoid(node["alpha"], node["beta"]),
    "HardSwish": activations.HARD_SWISH,
    "IsInf": lambda node: logic.is_infinite(bool(node["detect_negative"]), bool(node["detect_positive"])),
    "IsNaN": logic.IS_NAN,
    "LeakyRelu": lambda node: activations.leaky_relu(node["alpha"]),
    "LessOrEqual": logic.LESS_EQUAL,
    "Log": arithmetic.LOG,
    "Log1p": arithmetic.LOG1P,
    "LogSoftmax": _softmax(LogSoftmax),
    "Max": arithmetic.MAXIMUM,
    "Mean": _rounded_once(arithmetic.MEAN),
    "Min": arithmetic.MINIMUM,
    "Mish": activations.MISH,
    "Mod": _modulo,
    "Neg": arithmetic.NEGATE,
    "Not": logic.NOT,
    "PRelu-1": activations.PRelu(channel_slopes=True),
    "PRelu-7": activations.PRelu(),
    "Reciprocal": arithmetic.RECIPROCAL,
    "Relu": activations.RELU,
    "Round": arithmetic.ROUND,
    "Selu": lambda node: activations.selu(node["alpha"], node["gamma"]),
    "Shrink": lambda node: activations.shrink(node["lambd"], node["bias"]),
    "Sigmoid": activations.SIGMOID,
    "Sign": arithmetic.SIGN,
    "Softmax": _softmax(Softmax),
    "Softplus": activations.SOFTPLUS,
    "Softsign": activations.SOFTSIGN,
    "Sqrt": arithmetic.SQRT,
    "Sum": _rounded_once(arithmetic.SUM),
    "SwiGLU": lambda node: activations.GatedActivation(activations.swish(node["alpha"])),
    "Swish": lambda node: activations.swish(node["alpha"]),
    "Tanh": activations.TANH,
    "ThresholdedRelu-10": lambda node: activations.thresholded_relu(node["alpha"]),
    "Where": logic.WHERE,
}

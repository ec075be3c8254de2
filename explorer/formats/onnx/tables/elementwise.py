"""Arithmetic, logic and casts."""

from __future__ import annotations

import dataclasses

import numpy as np

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries, OpFactory, OpSchema
from explorer.graph import OperandError
from explorer.graph.dtypes import DType
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.op import Op
from explorer.ops.base.precision import in_float32
from explorer.ops.base.wrappers import BoundOperands
from explorer.ops.math import arithmetic, bitwise, logic
from explorer.ops.math.casting import BitCast, Cast


def _binary(op: Op) -> OpFactory:
    def read(node: OnnxNode) -> Op:
        if node.get("broadcast") and node.get("axis") is not None:
            raise OperandError(
                "broadcasting along `axis`, from before opset 7, is not supported; "
                "convert the model with onnx.version_converter"
            )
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

TABLE: Entries = {
    **{op_type: _binary(op) for op_type, op in _BINARY.items()},
    "Abs": arithmetic.ABSOLUTE,
    "Acos": arithmetic.ACOS,
    "Acosh": arithmetic.ACOSH,
    "Asin": arithmetic.ASIN,
    "Asinh": arithmetic.ASINH,
    "Atan": arithmetic.ATAN,
    "Atanh": arithmetic.ATANH,
    "BitCast": lambda node: BitCast(node.dtype("to")),
    "BitShift": lambda node: node.choice("direction", {"LEFT": bitwise.SHIFT_LEFT, "RIGHT": bitwise.SHIFT_RIGHT}),
    "BitwiseAnd": bitwise.AND,
    "BitwiseNot": bitwise.NOT,
    "BitwiseOr": bitwise.OR,
    "BitwiseXor": bitwise.XOR,
    "Cast": lambda node: _cast(node, node.dtype("to")),
    "CastLike": _cast,
    "Ceil": arithmetic.CEIL,
    "Clip": OpSchema("min:(0-1!) max:(0-1!)", _clip),
    "Cos": arithmetic.COS,
    "Cosh": arithmetic.COSH,
    "Exp": arithmetic.EXP,
    "Expm1": arithmetic.EXPM1,
    "Floor": arithmetic.FLOOR,
    "GreaterOrEqual": logic.GREATER_EQUAL,
    "IsInf": lambda node: logic.is_infinite(bool(node["detect_negative"]), bool(node["detect_positive"])),
    "IsNaN": logic.IS_NAN,
    "LessOrEqual": logic.LESS_EQUAL,
    "Log": arithmetic.LOG,
    "Log1p": arithmetic.LOG1P,
    "Max": arithmetic.MAXIMUM,
    "Mean": _rounded_once(arithmetic.MEAN),
    "Min": arithmetic.MINIMUM,
    "Mod": lambda node: arithmetic.TRUNCATED_MODULO if node["fmod"] else arithmetic.MODULO,
    "Neg": arithmetic.NEGATE,
    "Not": logic.NOT,
    "Reciprocal": arithmetic.RECIPROCAL,
    "Round": arithmetic.ROUND,
    "Sign": arithmetic.SIGN,
    "Sin": arithmetic.SIN,
    "Sinh": arithmetic.SINH,
    "Sqrt": arithmetic.SQRT,
    "Sum": _rounded_once(arithmetic.SUM),
    "Tan": arithmetic.TAN,
    "Where": logic.WHERE,
}

"""Arithmetic, logic, activations and casts."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.tflite.fused_activations import LIMITS, activated, clipping, code_limits
from explorer.formats.tflite.integer import elementwise as integer
from explorer.formats.tflite.integer import lookup_tables
from explorer.formats.tflite.nodes import LiteNode, dtype_of, per_tensor
from explorer.graph import Array, Category
from explorer.ops.array.broadcasting import SameShapes
from explorer.ops.array.reshaping import Identity, Unsqueeze
from explorer.ops.base.composites import Rearranged
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.math import arithmetic, logic, special
from explorer.ops.math.casting import BitCast, Cast
from explorer.ops.nn import activations
from explorer.ops.op import Op
from explorer.ops.quantised.fake import NudgedFakeQuantize

KernelMaker = Callable[..., integer.Kernel]


def _on_codes(node: LiteNode, op: Op, make: KernelMaker | None) -> Op:
    """The op itself for plain numbers. For codes, the kernel that `make` builds from the tensors' quantisation."""
    if not node.holds_codes():
        return op
    if make is None:
        node.refuse_codes()
    operands = [per_tensor(node.operand(at)) for at in range(len(node.inputs))]
    written = op.notation(len(operands)).replace("{}", "real({})")
    dtype = dtype_of(node.result)
    if op.category is Category.LOGIC:
        kernel = make(*operands)
    else:
        kernel, written = make(*operands, per_tensor(node.result)), f"quantise({written})"
    return Elementwise(kernel, op.summary, op.category, dtype, typed=(0, 1), written=written, computes=op.identity)


def _entry(operands: str, op: Op, make: KernelMaker | None = None) -> OpSchema:
    return OpSchema(operands, lambda node: activated(_on_codes(node, op, make), node))


def _additive(op: Op, combine: np.ufunc) -> OpSchema:
    def make(node: LiteNode) -> Op:
        by_shifts = dtype_of(node.result) == np.int16 and node.flag("pot_scale_int16", False)
        kernel = functools.partial(integer.additive_by_shifts if by_shifts else integer.additive, combine)
        return activated(_on_codes(node, op, kernel), node)

    return OpSchema("T T -> T where T:number", make)


def _comparison(op: Elementwise, types: str) -> OpSchema:
    return _entry(f"T T -> bool where T:{types}", op, functools.partial(integer.comparison, op.function))


def _clip(node: LiteNode) -> Op:
    return _on_codes(node, clipping(node.op_type), lambda x, y: integer.clipped(code_limits(node.op_type, y), x, y))


def _leaky_relu(node: LiteNode) -> Op:
    alpha = node.real("alpha", 0.0)
    return _on_codes(node, activations.leaky_relu(alpha), functools.partial(integer.leaky_relu, alpha))


def _gelu(node: LiteNode) -> Op:
    if node.flag("approximate", False):
        return _on_codes(node, activations.TANH_GELU, lookup_tables.tanh_gelu)
    return _on_codes(node, activations.GELU, lookup_tables.gelu)


def _select(node: LiteNode) -> Op:
    """A vector as the condition chooses whole rows."""
    ranks = [len(node.operand(at).declared.shape or ()) for at in (0, 1)]
    if ranks[0] != 1 or ranks[1] < 2:
        return logic.WHERE
    axes = np.arange(1, ranks[1])
    return Rearranged.around(
        logic.WHERE, lambda do, rows, a, b: do(logic.WHERE, do(Unsqueeze(), rows, axes), a, b), copied=(1, 2)
    )


def _bitcast(node: LiteNode) -> Op:
    if dtype_of(node.result).itemsize != dtype_of(node.operand(0)).itemsize:
        raise Unsupported("BITCAST between types of different widths")
    return BitCast(dtype_of(node.result))


def _fake_quant(node: LiteNode) -> Op:
    ends = node.real("min", 0.0), node.real("max", 0.0)
    return NudgedFakeQuantize(node.integer("num_bits", 0), node.flag("narrow_range", False), ends)


def _of_complex(function: Callable[[Array], Array], noun: str) -> OpSchema:
    description = f"The {noun} of each complex number."
    return OpSchema(
        "complex -> float", lambda node: Elementwise(function, description, result_dtype=dtype_of(node.result))
    )


_UNARY, _BINARY = "T -> T where T:real", "T T -> T where T:number"

TABLE: Entries = {
    "ABS": _entry(_UNARY, arithmetic.ABSOLUTE, integer.absolute),
    "ADD": _additive(arithmetic.ADD, np.add),
    "ADD_N": _entry("T* -> T where T:real", SameShapes(arithmetic.SUM)),
    "ATAN2": _entry("T T -> T where T:float", special.ATAN2),
    "BITCAST": OpSchema("real -> real", _bitcast),
    "BITWISE_XOR": OpSchema("T T -> T where T:int", logic.BITWISE_XOR),
    "CAST": OpSchema("any -> any", lambda node: Cast(dtype_of(node.result), saturate=False)),
    "CEIL": _entry(_UNARY, arithmetic.CEIL),
    "COMPLEX_ABS": _of_complex(np.abs, "magnitude"),
    "COS": _entry(_UNARY, arithmetic.TRIGONOMETRIC["Cos"]),
    "DENSIFY": OpSchema("T -> T", Identity()),  # sparse weights are unfolded as they are read
    "DIV": _entry(_BINARY, arithmetic.DIVIDE, integer.quotient),
    "ELU": _entry(_UNARY, activations.elu(1.0), lookup_tables.elu),
    "EQUAL": _comparison(logic.EQUAL, "real|bool|string"),
    "EXP": _entry(_UNARY, arithmetic.EXP, lookup_tables.exp),
    "FAKE_QUANT": OpSchema("float32 -> float32", _fake_quant),
    "FLOOR": _entry(_UNARY, arithmetic.FLOOR),
    "FLOOR_DIV": OpSchema(_BINARY, special.FLOOR_DIVIDE),
    "FLOOR_MOD": OpSchema(_BINARY, arithmetic.MODULO),
    "GELU": OpSchema(_UNARY, _gelu),
    "GREATER": _comparison(logic.GREATER, "real"),
    "GREATER_EQUAL": _comparison(logic.GREATER_EQUAL, "real"),
    "HARD_SWISH": _entry(_UNARY, activations.HARD_SWISH, integer.hard_swish),
    "IMAG": _of_complex(np.imag, "imaginary part"),
    "LEAKY_RELU": OpSchema(_UNARY, _leaky_relu),
    "LESS": _comparison(logic.LESS, "real"),
    "LESS_EQUAL": _comparison(logic.LESS_EQUAL, "real"),
    "LOG": _entry(_UNARY, arithmetic.LOG, lookup_tables.log),
    "LOGICAL_AND": OpSchema("bool bool -> bool", logic.AND),
    "LOGICAL_NOT": OpSchema("bool -> bool", logic.NOT),
    "LOGICAL_OR": OpSchema("bool bool -> bool", logic.OR),
    "LOGISTIC": _entry(_UNARY, activations.SIGMOID, lookup_tables.logistic),
    "MAXIMUM": OpSchema(_BINARY, arithmetic.MAXIMUM),
    "MINIMUM": OpSchema(_BINARY, arithmetic.MINIMUM),
    "MUL": _entry("T T -> number where T:number", arithmetic.MULTIPLY, integer.product),
    "NEG": _entry(_UNARY, arithmetic.NEGATE),
    "NOT_EQUAL": _comparison(logic.NOT_EQUAL, "real|bool|string"),
    "POW": _entry(_BINARY, arithmetic.POWER),
    "PRELU": _entry("T slope:real -> T where T:real", activations.PRelu(), integer.prelu),
    "REAL": _of_complex(np.real, "real part"),
    " ".join(LIMITS): OpSchema(_UNARY, _clip),
    "RIGHT_SHIFT": OpSchema("T T -> T where T:int", logic.SHIFT_RIGHT),
    "ROUND": _entry(_UNARY, special.ROUND),
    "RSQRT": _entry(_UNARY, special.RECIPROCAL_SQRT, integer.reciprocal_sqrt),
    "SELECT": OpSchema("bool T T -> T", _select),
    "SELECT_V2": OpSchema("bool T T -> T", logic.WHERE),
    "SIGN": _entry(_UNARY, arithmetic.SIGN),
    "SIN": _entry(_UNARY, arithmetic.TRIGONOMETRIC["Sin"]),
    "SQRT": _entry(_UNARY, arithmetic.SQRT, integer.sqrt),
    "SQUARE": _entry(_UNARY, special.SQUARE),
    "SQUARED_DIFFERENCE": _entry(_BINARY, special.SQUARED_DIFFERENCE, integer.squared_difference),
    "SUB": _additive(arithmetic.SUBTRACT, np.subtract),
    "TANH": _entry(_UNARY, activations.TANH, lookup_tables.tanh),
}

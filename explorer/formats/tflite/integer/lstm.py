"""One step of an LSTM with int8 inputs and weights, and with int16 gates and memory."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from explorer.formats.op_schema import Unsupported
from explorer.formats.tflite import lstm_operands as at
from explorer.formats.tflite.integer.fixed_point import WORD16, rescale, shift_right
from explorer.formats.tflite.integer.layers import accumulator, integer_layer
from explorer.formats.tflite.integer.lookup_tables import INT16
from explorer.formats.tflite.integer.steps import saturated, step
from explorer.formats.tflite.nodes import LiteNode, per_tensor
from explorer.formats.tflite.recurrent import Step
from explorer.graph import Array, OperandError, Quantisation
from explorer.graph.dtypes import FLOAT64, INT32, INT64
from explorer.ops.math.matrices import Gemm
from explorer.ops.op import Op

_INT8 = np.dtype(np.int8)
_GATE_SCALE = np.float32(2**-12)
_PRODUCT = Gemm(transpose_b=True)


@functools.cache
def _table(name: str, integer_bits: int) -> Array:
    """A function of `WORD16` for every int16, in the order of their bit patterns."""
    return getattr(WORD16, name)(np.arange(2**16).astype(INT16).astype(INT64), integer_bits).astype(INT16)


def _activation(name: str, integer_bits: int) -> Op:
    return step(lambda x: _table(name, integer_bits)[x.astype(np.uint16)], f"fixed_{name}({{}})", INT16)


def _product(node: LiteNode, source: Quantisation, weights: int, target: Quantisation) -> Op:
    w = node.operand(weights)
    factor = np.asarray(per_tensor(w).scale * source.scale / target.scale, FLOAT64)  # unlike other ops, in float32
    return integer_layer(_PRODUCT, source, per_tensor(w), target, accumulator(w, 0), factor, rescale)


def integer_step(node: LiteNode) -> Step:
    inner = node.operator.intermediates
    if len(inner) != 5 or inner[4] is None or node.operand(0).declared.dtype != _INT8:
        raise Unsupported("an integer LSTM without int8 inputs and int16 gates")
    if any(map(node.has_input, (at.FORGET.peephole, at.FORGET.norm, at.PROJECTION))):
        raise Unsupported("an integer LSTM with peepholes, layer normalisation or a projection")
    x, h, memory = (per_tensor(node.operand(each)) for each in (0, *at.STATES))
    hidden, power = per_tensor(inner[4]), round(math.log2(memory.scale))
    if not -15 <= power <= -9:
        raise OperandError("the scale of its cell state must be a power of two from 2**-15 to 2**-9")
    first, second = (Quantisation(_GATE_SCALE, dtype=dtype) for dtype in (INT16, INT32))
    gates = {
        gate: (_product(node, x, gate.weights, first), _product(node, h, gate.recurrence, second))
        for gate in at.GATES
        if node.has_input(gate.weights)
    }
    add = step(lambda a, b: saturated(a.astype(INT64) + b, INT16), "saturate({} + {})", INT16)
    complement = step(lambda kept: WORD16.one - kept, "32767 - {}", INT16)
    limit = int(min(np.float32(node.real("cell_clip", 0.0)) / memory.scale, WORD16.one))

    def updated(kept: Array, old: Array, written: Array, new: Array) -> Array:
        parts = shift_right(kept.astype(INT64) * old, 15), shift_right(written.astype(INT64) * new, 30 + power)
        total = saturated(sum(part.astype(INT16).astype(INT64) for part in parts), INT16)
        return total.clip(-limit, limit) if limit > 0 else total

    update = step(updated, "rescale({}·{}) + rescale({}·{})", INT16)
    factor, zero = np.float32(2**-30 / float(hidden.scale)), int(hidden.zero_point)
    read = step(lambda a, b: saturated(rescale(a.astype(INT64) * b, factor) + zero, _INT8), "requantise({}·{})", _INT8)

    def body(do: Any, x: Any, operands: Any, h: Any, memory: Any) -> Any:
        def gate(which: at.Gate, name: str = "logistic") -> Any:
            from_input, from_state = gates[which]
            parts = (
                do(from_input, x, operands[which.weights], operands[which.bias]),
                do(from_state, h, operands[which.recurrence]),
            )
            return do(_activation(name, 3), do(add, *parts))

        kept = gate(at.FORGET)
        written = gate(at.INPUT) if at.INPUT in gates else do(complement, kept)
        memory = do(update, kept, memory, written, gate(at.CELL, "tanh"))
        return do(read, gate(at.OUTPUT), do(_activation("tanh", 15 + power), memory)), memory

    return body

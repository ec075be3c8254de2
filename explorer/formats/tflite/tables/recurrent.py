"""The fused RNN and LSTM layers, for a single step and for a whole sequence in one or both directions."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.tflite import lstm_operands as at
from explorer.formats.tflite.fused_activations import state_activation
from explorer.formats.tflite.integer.lstm import integer_step
from explorer.formats.tflite.nodes import LiteNode
from explorer.formats.tflite.products import Layer, float_layer
from explorer.formats.tflite.recurrent import FusedWithState, Step, Unrolled
from explorer.formats.tflite.tables.quantisation import dequantisation
from explorer.graph import OperandError
from explorer.graph.dtypes import FLOAT32
from explorer.ops.array.layout import Concat
from explorer.ops.array.reshaping import Identity
from explorer.ops.base.checks import padded_to
from explorer.ops.math.arithmetic import ADD, MULTIPLY, SUBTRACT
from explorer.ops.math.matrices import Gemm
from explorer.ops.nn import activations
from explorer.ops.nn.normalisation import LayerNorm
from explorer.ops.op import Op

_ONE = np.ones((), FLOAT32)


def _products(node: LiteNode, matrices: tuple[int, ...]) -> dict[int, Op]:
    layer = Layer(Gemm(transpose_b=True), 0, (-1,), node.flag("asymmetric_quantize_inputs", False))
    return {position: float_layer(node, layer, position) for position in matrices}


def _clip(limit: float) -> Op:
    return activations.clipped(-limit, limit) if limit > 0 else Identity()


def _float_lstm_step(node: LiteNode, matrices: tuple[int, ...]) -> Step:
    products, activation = _products(node, matrices), state_activation(node)
    clip_memory, clip_output = _clip(node.real("cell_clip", 0.0)), _clip(node.real("proj_clip", 0.0))
    peepholes = {
        gate: dequantisation(node.operand(gate.peephole)) for gate in at.GATES if node.has_input(gate.peephole)
    }

    def step(do: Any, x: Any, operands: Any, h: Any, memory: Any) -> Any:
        operands = padded_to(operands, len(at.NAMES))

        def gate(which: at.Gate, memory: Any, squash: Op = activations.SIGMOID) -> Any:
            bias, norm = operands[which.bias], operands[which.norm]
            sums = do(products[which.weights], x, operands[which.weights], bias if norm is None else None)
            sums = do(ADD, sums, do(products[which.recurrence], h, operands[which.recurrence]))
            if which in peepholes:
                sums = do(ADD, sums, do(MULTIPLY, memory, do(peepholes[which], operands[which.peephole])))
            return do(squash, sums if norm is None else do(LayerNorm(1e-8), sums, norm, bias))

        kept = gate(at.FORGET, memory)
        written = gate(at.INPUT, memory) if at.INPUT.weights in products else do(SUBTRACT, _ONE, kept)
        new = do(MULTIPLY, written, gate(at.CELL, memory, activation))
        memory = do(clip_memory, do(ADD, do(MULTIPLY, kept, memory), new))
        y = do(MULTIPLY, gate(at.OUTPUT, memory), do(activation, memory))
        if at.PROJECTION in products:
            y = do(clip_output, do(products[at.PROJECTION], y, operands[at.PROJECTION], operands[at.PROJECTION_BIAS]))
        return y, memory

    return step


def _unrolled(
    node: LiteNode, step: Step, description: str, states: tuple[int, ...], matrices: tuple[int, ...]
) -> Unrolled:
    if not all(node.operand(position).is_variable for position in states):
        raise OperandError("its states must be variable tensors")
    time_axis = int(not node.flag("time_major", False)) if "SEQUENCE" in node.op_type else None
    return Unrolled(step, description, states, matrices, time_axis, computes=(Unrolled, len(states)))


def _lstm(node: LiteNode) -> Unrolled:
    if node.text("kernel_type", "FULL") != "FULL":
        raise Unsupported("the BASIC kernel of LSTM")
    if node.flag("diagonal_recurrent_tensors", False):
        raise Unsupported("an LSTM with diagonal recurrent weights")
    gates = at.GATES if node.has_input(at.INPUT.weights) else at.GATES[1:]
    matrices = tuple(position for gate in gates for position in (gate.weights, gate.recurrence))
    if not all(map(node.has_input, (*matrices, *(gate.bias for gate in gates)))):
        raise OperandError("each of its gates needs weights, recurrent weights and a bias")
    matrices += (at.PROJECTION,) if node.has_input(at.PROJECTION) else ()
    step = integer_step(node) if node.holds_codes() else _float_lstm_step(node, matrices)
    description = "An LSTM: a recurrent layer with a memory cell, and gates that choose what to write, forget and read."
    return _unrolled(node, step, description, at.STATES, matrices)


def _rnn(node: LiteNode) -> Unrolled:
    products, activation = _products(node, (1, 2)), state_activation(node)

    def step(do: Any, x: Any, operands: Any, h: Any) -> Any:
        return [do(activation, do(ADD, do(products[1], x, operands[1], operands[3]), do(products[2], h, operands[2])))]

    return _unrolled(
        node, step, "A recurrent layer: each output is a function of the input and the last output.", (4,), (1, 2)
    )


def _with_operands(node: LiteNode, positions: Sequence[int]) -> LiteNode:
    operator = dataclasses.replace(node.operator, inputs=[node.operator.inputs[each] for each in positions])
    return dataclasses.replace(node, inputs=[node.inputs[each] for each in positions], operator=operator)


def _bidirectional(
    signature: str, make: Callable[[LiteNode], Unrolled], forward: Sequence[int], backward: Sequence[int]
) -> OpSchema:
    """Two layers in one node. `forward` and `backward` are the positions of each one's operands, after the input."""
    places = (0, *forward), (0, *backward)

    def both(node: LiteNode) -> Op:
        if any(node.inputs[max(backward) + 1 :]):
            raise Unsupported("a bidirectional layer with an auxiliary input")
        merges = node.flag("merge_outputs", False)
        if len(node.outputs) != 2 - merges:
            raise OperandError("it must have one output if it merges them, and else two")
        first, second = (make(_with_operands(node, each)) for each in places)
        layers = list(zip((first, dataclasses.replace(second, backwards=True)), places, strict=True))

        def function(do: Any, *operands: Any) -> Any:
            (one, *finals), (other, *other_finals) = (
                do(layer, *(operands[each] for each in positions), outputs=1 + len(layer.states))
                for layer, positions in layers
            )
            return *([do(Concat(2), one, other)] if merges else [one, other]), *finals, *other_finals

        states = tuple(positions[each] for layer, positions in layers for each in layer.states)
        return FusedWithState(function, f"{first.summary} It reads the sequence in both directions.", states=states)

    return OpSchema(f"input:float32(3) {signature} -> float32 float32?", both)


TABLE: Entries = {
    "BIDIRECTIONAL_SEQUENCE_LSTM": _bidirectional(
        "real? " * 34 + "float32(2) " * 4 + "real? " * 9, _lstm, (*range(1, 18), 35, 36), (*range(18, 35), 37, 38)
    ),
    "BIDIRECTIONAL_SEQUENCE_RNN": _bidirectional(
        "real(2) real(2) float32(1) float32(2) " * 2 + "real? " * 3, _rnn, range(1, 5), range(5, 9)
    ),
    "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM": OpSchema(
        f"input:real {' '.join(f'{name}:real?' for name in at.NAMES[1:])} -> real", _lstm
    ),
    "RNN UNIDIRECTIONAL_SEQUENCE_RNN": OpSchema("float32 real(2) real(2) float32(1) float32(2) -> float32", _rnn),
}

"""The recurrent cells and sequences. A cell is a sequence of one step in one direction."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.openvino.layers import Layer, split_list
from explorer.graph import Array, OperandError
from explorer.graph.operation import CannotRun
from explorer.ops.array.layout import Concat, Split, Transpose
from explorer.ops.array.padding import Pad
from explorer.ops.array.reshaping import Squeeze, Unsqueeze
from explorer.ops.base.composites import Fused
from explorer.ops.base.wrappers import Checked
from explorer.ops.nn import activations
from explorer.ops.nn.recurrent import BACKWARDS, Direction, Gru, Lstm, Recurrent, Rnn
from explorer.ops.op import Op, int64s

_ACTIVATIONS = {"relu": activations.RELU, "sigmoid": activations.SIGMOID, "tanh": activations.TANH}
_USUAL_ACTIVATIONS = {Rnn: ["tanh"], Gru: ["sigmoid", "tanh"], Lstm: ["sigmoid", "tanh", "tanh"]}


def _recurrent(layer: Layer, kind: type[Recurrent], backwards: list[bool]) -> Recurrent:
    usual = _USUAL_ACTIVATIONS[kind]
    names = split_list(layer.text("activations", ",".join(usual)).lower())[: len(usual)]
    if len(names) < len(usual) or not _ACTIVATIONS.keys() >= set(names):
        raise OperandError(f"it needs {len(usual)} activations from {', '.join(_ACTIVATIONS)}, but has {names}")
    directions = [Direction(way, [_ACTIVATIONS[name] for name in names]) for way in backwards]
    op = kind(directions, layer.integer("hidden_size"), batch_first=True, clip=layer.real("clip", 0.0) or None)
    if isinstance(op, Gru):
        return dataclasses.replace(op, resets_last=layer.flag("linear_before_reset", False))
    return op


def _scan(op: Recurrent) -> Callable[..., Any]:
    """Runs the op on operands that are laid out as those of a sequence layer."""
    hidden = op.hidden or 0

    def gates(do: Any, weights: Any) -> Any:
        if not isinstance(op, Lstm):
            return weights
        # The specification and the runtime use this gate order, whatever `weights_format` LSTMCell-1 states.
        forget, write, candidate, read = do(Split(1, 4), weights, outputs=4)
        return do(Concat(1), write, read, forget, candidate)

    def biases(do: Any, summed: Any) -> Any:
        """The input bias and the recurrence bias. The file stores their sum where the formula allows it."""
        if not (isinstance(op, Gru) and op.resets_last):
            return do(Pad(), gates(do, summed), int64s([0, 0, 0, op.gates * hidden]))
        given, recalled = do(Split(1, 2), summed, int64s([3 * hidden, hidden]), outputs=2)
        return do(Concat(1), given, do(Pad(), recalled, int64s([0, 2 * hidden, 0, 0])))

    def scan(do: Any, x: Any, states: Any, lengths: Any, w: Any, r: Any, bias: Any = None) -> Any:
        both = None if bias is None else biases(do, bias)
        return do(op, x, gates(do, w), gates(do, r), both, lengths, *states, outputs=1 + op.states)

    return scan


def _sequence(kind: type[Recurrent], states: str) -> OpSchema:
    def make(layer: Layer) -> Op:
        op = _recurrent(layer, kind, layer.choice("direction", BACKWARDS))
        scan = _scan(op)

        def body(do: Any, x: Any, *operands: Any) -> Any:
            y, *last = scan(do, x, operands[: op.states], *operands[op.states :])
            return do(Transpose((0, 2, 1, 3)), y), *last

        return Fused.around(op, body)

    return OpSchema(f"X:F {states} sequence_lengths:int W:F R:F B:F -> Y:F {states}", make)


def _cell(kind: type[Recurrent], states: str, extras: str = "") -> OpSchema:
    def make(layer: Layer) -> Op:
        op = _recurrent(layer, kind, [False])
        if layer.flag("input_forget", False):
            raise Unsupported("input_forget, which is not in the specification,")
        scan, first, second = _scan(op), int64s([0]), int64s([1])

        def body(do: Any, *operands: Any) -> Any:
            x, *states = (do(Unsqueeze(), operand, second) for operand in operands[: 1 + op.states])
            weights = (do(Unsqueeze(), operand, first) for operand in operands[1 + op.states : 4 + op.states])
            _, *last = scan(do, x, states, None, *weights)
            return tuple(do(Squeeze(), state, second) for state in last)

        step = Fused(body, f"One step of {op.summary[0].lower()}{op.summary[1:]}")
        return Checked(step, _check_no_peepholes) if len(layer.inputs) > 4 + op.states else step

    return OpSchema(f"X:F {states} W:F R:F B:F? {extras} -> {states}", make)


def _check_no_peepholes(*operands: Array) -> None:
    if operands[-1].any():
        raise CannotRun("peepholes, which are not in the specification, are not implemented")


_HIDDEN, _BOTH = "hidden_state:F", "hidden_state:F cell_state:F"

TABLE: Entries = {
    "GRUCell-3": _cell(Gru, _HIDDEN),
    "GRUSequence-5": _sequence(Gru, _HIDDEN),
    "LSTMCell-1": _cell(Lstm, _BOTH, "P:F(1-2)?"),
    "LSTMCell-4": _cell(Lstm, _BOTH),
    "LSTMSequence-5": _sequence(Lstm, _BOTH),
    "RNNCell-1": _cell(Rnn, _HIDDEN),
    "RNNSequence-5": _sequence(Rnn, _HIDDEN),
}

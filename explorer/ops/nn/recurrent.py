"""Recurrent layers: one cell applied along a sequence, forwards, backwards or in both directions."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.axis_roles import AxisRole
from explorer.graph.dependence.parts import Intermediate, Part
from explorer.graph.elements import (
    Do,
    Expression,
    Index,
    Link,
    Named,
    Noted,
    Number,
    Stack,
    Tensor,
)
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_shape, has_shape, padded_to, share_dtype
from explorer.ops.base.elements import Move
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import widened
from explorer.ops.math.matrices import matmul
from explorer.ops.nn.recurrent_elements import GatesRead, Operands, Step, recurrent_links
from explorer.ops.op import Op
from explorer.solver import Rules, Variable

Activation: TypeAlias = Callable[[Array], Array]
State: TypeAlias = tuple[Array, ...]
BACKWARDS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
"""For each value of a `direction` attribute: whether each of its passes runs backwards."""


class Direction(NamedTuple):
    backwards: bool
    activations: Sequence[Elementwise]


class _Cell(NamedTuple):
    """What one direction needs at every step. The gates lie side by side along the last axis."""

    recurrence: Array
    bias: Array
    peepholes: Array | None
    activations: Sequence[Activation]


class Recurrent(Op):
    """The base of the recurrent layers.

    The operands are the sequence, the input weights, the recurrent weights and, optionally, the biases, the length
    of each sample, the initial states and the peephole weights. It gives every hidden state, then the last states.
    """

    category = Category.LAYER
    lost_axis = "contracted"
    gates: ClassVar[int]
    states: ClassVar[int] = 1

    directions: Sequence[Direction]
    hidden: int | None = None
    batch_first: bool = False
    clip: float | None = None
    """The largest magnitude of the input to each gate's activation."""
    listed_state: int = dataclasses.field(default=0, kw_only=True)
    """The state that the first result holds for every step. Formulas use 1, to go back through an LSTM's cell."""

    def _step(self, cell: _Cell, projected: Array, state: State) -> State:
        """The next state. `projected` is this step's input times the input weights, plus their bias."""
        raise NotImplementedError

    def _clipped(self, x: Array) -> Array:
        return x if self.clip is None else np.clip(x, -self.clip, self.clip)

    def _expected(self, batch: Any, width: Any, hidden: Any) -> list[tuple[str, list[Any]]]:
        """The name and shape of each operand after the sequence."""
        count, rows = len(self.directions), hidden * self.gates
        state = [batch, count, hidden] if self.batch_first else [count, batch, hidden]
        return [
            ("input weights", [count, rows, width]),
            ("recurrent weights", [count, rows, hidden]),
            ("biases", [count, 2 * rows]),
            ("sequence lengths", [batch]),
            ("initial hidden state", state),
            ("initial cell state", state),
            ("peephole weights", [count, 3 * hidden]),
        ]

    def run(self, x: Array, *operands: Any) -> tuple[Array, ...]:
        w, r, bias, lengths, *initial, peepholes = padded_to(operands, 7)
        if x.ndim != 3 or r.ndim != 3:
            raise OperandError(f"its sequence and recurrent weights must have rank 3, not {x.ndim} and {r.ndim}")
        sequence = widened(x.swapaxes(0, 1) if self.batch_first else x)
        (steps, batch, width), hidden = sequence.shape, self.hidden or r.shape[2]
        for operand, (noun, shape) in zip(operands, self._expected(batch, width, hidden), strict=False):
            check_shape(noun, operand, shape)
        if lengths is not None and ((lengths < 0) | (lengths > steps)).any():
            raise OperandError(f"its sequence lengths must be between 0 and {steps}, but they are {lengths.tolist()}")
        count = len(self.directions)
        biases = np.zeros((count, 2 * r.shape[1]), sequence.dtype) if bias is None else widened(bias)
        states = np.zeros((self.states, count, batch, hidden), sequence.dtype)
        for state, start in zip(states, initial, strict=False):
            if start is not None:
                state[...] = start.swapaxes(0, 1) if self.batch_first else start
        check_allocation((steps, count, batch, hidden), sequence.itemsize)
        y = np.zeros((steps, count, batch, hidden), sequence.dtype)
        for at, (backwards, activations) in enumerate(self.directions):
            input_bias, own_bias = biases[at].reshape(2, r.shape[1])
            functions = [activation.function for activation in activations]
            cell = _Cell(widened(r[at]).T, own_bias, None if peepholes is None else widened(peepholes[at]), functions)
            projected = matmul(sequence, widened(w[at]).T) + input_bias
            states[:, at] = self._scan(cell, projected, tuple(states[:, at]), lengths, backwards, y[:, at])
        if self.batch_first:
            y, states = y.transpose(2, 0, 1, 3), states.swapaxes(1, 2)
        return y.astype(x.dtype, copy=False), *states.astype(x.dtype, copy=False)

    def _scan(
        self, cell: _Cell, projected: Array, state: State, lengths: Array | None, backwards: bool, y: Array
    ) -> State:
        """Fills `y`, and gives the last state. Steps beyond a sample's length are skipped."""
        shortest = len(projected) if lengths is None else lengths.min(initial=len(projected))
        for step in range(len(projected))[:: -1 if backwards else 1]:
            following = self._step(cell, projected[step], state)
            if lengths is None or step < shortest:
                state, y[step] = following, following[self.listed_state]
            else:
                active = (step < lengths)[:, None]
                state = tuple(np.where(active, new, old) for new, old in zip(following, state, strict=True))
                y[step] = np.where(active, state[self.listed_state], 0)
        # A sample of length 0 has no last state. It gives zeros, as skipped steps do.
        return state if lengths is None else tuple(np.where(lengths[:, None] > 0, each, 0) for each in state)

    async def infer(self, s: Rules, x: Variable, *operands: Any) -> None:
        share_dtype(s, x, *operands[:3], *operands[4:], *s.outputs)
        first, second, width = s.ranked(x, 3)
        steps, batch = (second, first) if self.batch_first else (first, second)
        count, hidden = len(self.directions), self.hidden or s.ranked(operands[1], 3)[2]
        expected = self._expected(batch, width, hidden)
        for operand, (noun, shape) in zip(operands, expected, strict=False):
            has_shape(s, operand, shape, f"its {noun} must fit the sequence and the hidden size")
        s.shaped(s.output, [batch, steps, count, hidden] if self.batch_first else [steps, count, batch, hidden])
        s.count_macs(steps, batch, count, self.gates, hidden, width + hidden)
        for last in s.outputs[1:]:
            s.shaped(last, dict(expected)["initial hidden state"])
        self._state_roles(s, x, [*operands[4:6], *s.outputs[1:]])

    def _state_roles(self, s: Rules, x: Variable, states: Sequence[Variable | None]) -> None:
        batch, time = AxisRole.BATCH, AxisRole.TIME
        s.roles(x, *((batch, time, None) if self.batch_first else (time, batch, None)))
        s.roles(s.output, *((batch, time, None, None) if self.batch_first else (time, None, batch, None)))
        for state in states:
            s.roles(state, *((batch, None, None) if self.batch_first else (None, batch, None)))

    def parts(self, do: Do, *operands: Any) -> Any:
        """With the batch first, the same layer between transposes."""
        if not self.batch_first:
            return None
        swap, given = Move(lambda x: x.swapaxes(0, 1)), Operands(*operands)
        given = given._replace(x=do(swap, given.x), h=given.h and do(swap, given.h), c=given.c and do(swap, given.c))
        y, *lasts = do(dataclasses.replace(self, batch_first=False), *given, outputs=1 + self.states, name="state")
        return do(Move(lambda x: x.transpose(2, 0, 1, 3)), y), *(do(swap, last) for last in lasts)

    def _state_in(self, y: Tensor) -> int:
        """Whether a result holds the hidden state (0) or the cell state (1)."""
        return y.output - 1 if y.output else self.listed_state

    def _gates_read(self, state: int) -> GatesRead:
        return GatesRead(range(self.gates), (), range(self.gates))

    def dependence(self, y: Tensor, *operands: Any) -> list[Link] | None:
        if self.batch_first:
            return None
        backwards = [direction.backwards for direction in self.directions]
        return list(recurrent_links(y, Operands(*operands), backwards, self._gates_read(self._state_in(y))))

    def _step_formula(self, step: Step, unit: int) -> tuple[Expression, ...]:
        """One unit of each state that `_step` gives."""
        raise NotImplementedError

    def formula(self, y: Tensor, index: Index, *operands: Any) -> Expression | None:
        if self.batch_first:
            return None
        given, (direction, sample, unit) = Operands(*operands), index[-3:]
        (backwards, activations), end = self.directions[direction], int(given.ends[sample])
        time = index[0] if y.output == 0 else 0 if backwards else end - 1
        if not 0 <= time < end:
            return Noted(Number(y.data[index]), f"The sample has a length of {end}, so this place is padding.")
        previous, before = self._previous(given, time, direction, sample), time + 1 if backwards else time - 1
        step = Step(given, time, direction, sample, activations, self.clip, previous, self._histories(given), before)
        chosen = self._step_formula(step, unit)[self._state_in(y)]
        return Noted(chosen, f"The previous state is the one after step {before}.") if 0 <= before < end else chosen

    def _histories(self, given: Operands) -> list[Tensor]:
        """Each state after every step. They are computed only if the user follows a previous state."""
        return [
            Intermediate(Part(dataclasses.replace(self, listed_state=state), given, ()), 0, name)
            for state, name in enumerate(("hidden_states", "cell_states")[: self.states])
        ]

    def _previous(self, given: Operands, time: int, direction: int, sample: int) -> list[Array] | None:
        """The states that a step of one sample starts from. None if they are the initial ones."""
        if time == (given.ends[sample] - 1 if self.directions[direction].backwards else 0):
            return None
        return [state[0] for state in self._states_before(given, time, direction, slice(sample, sample + 1))]

    def _states_before(self, given: Operands, time: int, direction: int, samples: slice) -> list[Array]:
        """Runs some samples up to a step, and gives their states as `[sample, unit]`."""
        x = widened(given.x.data)
        _, w, r, bias, _, h, c, peepholes = (operand.data if operand else None for operand in given)
        start, stop = (time + 1, len(x)) if self.directions[direction].backwards else (0, time)
        lengths = (given.ends[samples] - start).clip(0, stop - start)
        initial = [None if state is None else state[:, samples] for state in (h, c)]
        _, *lasts = self.run(x[start:stop, samples], w, r, bias, lengths, *initial, peepholes)
        return [
            np.where(lengths[:, None] > 0, last[direction], 0 if first is None else first[direction])
            for last, first in zip(lasts, initial, strict=False)
        ]


class Rnn(Recurrent):
    """A simple recurrent layer: each hidden state is an activation of the input and the previous state."""

    gates = 1

    def _step(self, cell: _Cell, projected: Array, state: State) -> State:
        return (cell.activations[0](self._clipped(projected + state[0] @ cell.recurrence + cell.bias)),)

    def _step_formula(self, step: Step, unit: int) -> tuple[Expression, ...]:
        return (step.gate_value("h", 0, step.both(0, unit, step.each_state())).expression,)


class Gru(Recurrent):
    """A GRU: a recurrent layer whose gates choose how much of the previous state to use and how much to keep."""

    gates = 3  # update, reset, candidate

    resets_last: bool = False
    """The reset gate applies after the recurrent weights, rather than before."""

    def _step(self, cell: _Cell, projected: Array, state: State) -> State:
        (h,), (gate, activation) = state, cell.activations
        split = 2 * h.shape[1]
        opened = gate(self._clipped(projected[:, :split] + h @ cell.recurrence[:, :split] + cell.bias[:split]))
        update, reset = opened[:, : split // 2], opened[:, split // 2 :]
        weights, bias = cell.recurrence[:, split:], cell.bias[split:]
        recurrent = reset * (h @ weights + bias) if self.resets_last else (reset * h) @ weights + bias
        candidate = activation(self._clipped(projected[:, split:] + recurrent))
        return ((1 - update) * candidate + update * h,)

    def _gates_read(self, state: int) -> GatesRead:
        return super()._gates_read(state)._replace(shared=() if self.resets_last else [1])

    def _step_formula(self, step: Step, unit: int) -> tuple[Expression, ...]:
        h = step.each_state()

        def reset(at: int) -> Expression:
            return step.gate_value(f"reset_gate[{at}]", 0, step.both(1, at, h))

        if self.resets_last:
            recurrent: Expression = reset(unit) * step.from_state(2, unit, h)
        else:
            recurrent = step.from_state(2, unit, Stack(tuple(map(reset, range(step.hidden)))) * h)
        update = step.gate_value("update_gate", 0, step.both(0, unit, h))
        candidate = step.gate_value("candidate", 1, step.from_input(2, unit) + recurrent)
        return ((1 - update) * candidate + update * step.state(0, unit),)


class Lstm(Recurrent):
    """An LSTM: a recurrent layer with a memory cell, and gates that choose what to write, forget and read."""

    gates = 4  # input (write), output (read), forget, candidate
    states = 2

    coupled: bool = False
    """The forget gate is 1 minus the input gate."""

    def _step(self, cell: _Cell, projected: Array, state: State) -> State:
        (h, memory), (gate, input_activation, output_activation) = state, cell.activations
        sums = projected + h @ cell.recurrence + cell.bias
        write, read, forget, candidate = sums.reshape(len(h), 4, h.shape[1]).swapaxes(0, 1)
        peepholes = None if cell.peepholes is None else cell.peepholes.reshape(3, h.shape[1])
        if peepholes is not None:
            write, forget = write + peepholes[0] * memory, forget + peepholes[2] * memory
        write = gate(self._clipped(write))
        kept = 1 - write if self.coupled else gate(self._clipped(forget))
        memory = kept * memory + write * input_activation(self._clipped(candidate))
        if peepholes is not None:
            read = read + peepholes[1] * memory
        return gate(self._clipped(read)) * output_activation(memory), memory

    def _gates_read(self, state: int) -> GatesRead:
        used = {0, 1, 3} if self.coupled else {0, 1, 2, 3}
        return GatesRead(used - {1} if state == 1 else used, (), used)

    def _step_formula(self, step: Step, unit: int) -> tuple[Expression, ...]:
        h, previous, peepholes = step.each_state(), step.state(1, unit), step.operands.peepholes

        def gate(name: str, at: int, memory: Expression) -> Expression:
            total = step.both(at, unit, h)
            if peepholes:
                total += peepholes[step.direction, at * step.hidden + unit] * memory
            return step.gate_value(name, 0, total)

        write = gate("input_gate", 0, previous)
        kept = 1 - write if self.coupled else gate("forget_gate", 2, previous)
        memory = Named("cell", kept * previous + write * step.gate_value("candidate", 1, step.both(3, unit, h)))
        return gate("output_gate", 1, memory) * step.activated(2, memory), memory.expression

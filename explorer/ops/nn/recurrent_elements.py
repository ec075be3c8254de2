"""The dependence and the formulas of the recurrent layers, with time as their first axis."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from explorer.graph import Array
from explorer.graph.elements import (
    Earlier,
    Expression,
    Fold,
    Link,
    Named,
    Number,
    Prefix,
    Stack,
    Table,
    Tensor,
    along,
    apply,
)
from explorer.ops.base.elements import only
from explorer.ops.base.elementwise import Elementwise


class Operands(NamedTuple):
    x: Tensor
    w: Tensor
    r: Tensor
    bias: Tensor | None = None
    lengths: Tensor | None = None
    h: Tensor | None = None
    c: Tensor | None = None
    peepholes: Tensor | None = None

    @property
    def ends(self) -> Array:
        """The number of steps of each sample."""
        return self.lengths.data if self.lengths else np.full(self.x.shape[1], self.x.shape[0])


class GatesRead(NamedTuple):
    """The gates whose weights one unit's result depends on."""

    own: Collection[int]
    """Those of the unit itself, within its step."""
    shared: Collection[int]
    """Those of every unit, within its step."""
    earlier: Collection[int]
    """Those of every unit, through an earlier step."""


def recurrent_links(y: Tensor, operands: Operands, backwards: Sequence[bool], gates: GatesRead) -> Iterator[Link]:
    """The links of all hidden states `[time, direction, batch, unit]`, or of a last state, which has no time."""
    x, w, r, bias, lengths, h, c, peepholes = operands
    direction, batch, unit = range(y.ndim - 3, y.ndim)
    is_backwards, ends = np.reshape(backwards, (-1, 1, 1)), operands.ends.reshape(1, -1, 1)
    times = np.arange(x.shape[0]).reshape(-1, 1, 1)
    if y.output:
        is_active, is_later = ends > 0, ends > 1
        sequence = [along(x, y, [None, batch, None])]
    else:
        time = times[..., None]
        is_active = time < ends
        is_later = is_active & (time != np.where(is_backwards, ends - 1, 0))
        sequence = [
            along(x, y, [Prefix(0, way), batch, None]).where(is_active & (is_backwards == way))
            for way in set(backwards)
        ]
    yield from (only(link, times < ends) for link in sequence)

    hidden = y.shape[unit]
    for weights in filter(None, (w, r, bias, peepholes)):
        rest, rows = [None] * (weights.ndim - 2), weights.shape[1]
        gate = (np.arange(rows) % r.shape[1] // hidden).reshape(1, -1, *[1] * len(rest))  # the biases come twice
        own = along(weights, y, [direction, Table(unit, np.arange(rows).reshape(-1, hidden).T), *rest])
        every = along(weights, y, [direction, None, *rest])
        # With no initial state, the first step multiplies the recurrent weights by 0.
        is_used = is_later if weights is r and not h and np.isfinite(r.data).all() else is_active
        yield only(own.where(is_used), np.isin(gate, list(gates.own)))
        yield only(every.where(is_used), np.isin(gate, list(gates.shared)))
        yield only(every.where(is_later), np.isin(gate, list(gates.earlier)))
    if lengths:
        yield along(lengths, y, [batch])
    if h:
        yield along(h, y, [direction, batch, None]).where(is_active)
    if c:
        yield along(c, y, [direction, batch, unit]).where(is_active)
        yield along(c, y, [direction, batch, None]).where(is_later)


@dataclass(frozen=True)
class Step:
    """The terms of one step of one sample in one direction, from which a cell builds its formula."""

    operands: Operands
    time: int
    direction: int
    sample: int
    activations: Sequence[Elementwise]
    clip: float | None
    previous: Sequence[Array] | None
    """The states after the step before, or None at the first step."""
    histories: Sequence[Tensor]
    """Each state after every step. It is empty if a step does not start from exactly what the one before gave."""
    previous_time: int

    @property
    def hidden(self) -> int:
        return self.operands.r.shape[2]

    def state(self, which: int, unit: int) -> Expression:
        """One unit of the hidden state (0) or the cell state (1), as this step finds it."""
        letter, initial = (("h", self.operands.h), ("c", self.operands.c))[which]
        if self.previous is not None:
            number, label = self.previous[which][unit], f"{letter}_previous[{unit}]"
            if not self.histories:
                return Number(number, label)
            index = (self.previous_time, self.direction, self.sample, unit)
            return Earlier(number, label, tensor=self.histories[which], index=index)
        return initial[self.direction, self.sample, unit] if initial else Number(0.0, f"{letter}_initial[{unit}]")

    def each_state(self) -> Stack:
        return Stack(tuple(self.state(0, unit) for unit in range(self.hidden)))

    def from_input(self, gate: int, unit: int) -> Expression:
        (x, w, _, bias, *_), row = self.operands, gate * self.hidden + unit
        total = Fold("sum", x[self.time, self.sample] * w[self.direction, row])
        return total + bias[self.direction, row] if bias else total

    def from_state(self, gate: int, unit: int, states: Expression) -> Expression:
        (_, _, r, bias, _, h, *_), row = self.operands, gate * self.hidden + unit
        starts_from_zero = not h and not 0 <= self.previous_time < self.operands.ends[self.sample]
        total = Fold("sum", states * r[self.direction, row].unless(starts_from_zero))
        return total + bias[self.direction, r.shape[1] + row] if bias else total

    def both(self, gate: int, unit: int, states: Expression) -> Expression:
        return self.from_input(gate, unit) + self.from_state(gate, unit, states)

    def activated(self, which: int, number: Expression) -> Expression:
        activation = self.activations[which]
        return apply(activation.notation(1), activation.function, number)

    def gate_value(self, name: str, which: int, total: Expression) -> Named:
        """A gate, from the position of its activation and the sum that goes into it."""
        if self.clip is not None:
            total = apply("clip({}, {}, {})", np.clip, total, -self.clip, self.clip)
        return Named(name, self.activated(which, total))

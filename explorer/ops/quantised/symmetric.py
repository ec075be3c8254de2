"""Fake quantisation with a zero point of 0, and a scale that is fitted to a range."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from explorer.graph import Array, Category, Encoding, OperandError, Quantisation
from explorer.graph.elements import (
    Expression,
    Index,
    Link,
    Named,
    Noted,
    Number,
    Tensor,
    along,
    apply,
    broadcast,
    everywhere,
    unread,
)
from explorer.graph.operation import axis_index
from explorer.ops.base.checks import check_shape
from explorer.ops.base.elements import rounded_to
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


class SymmetricFakeQuantize(Op):
    """Rounds to multiples of the smallest step with which the codes cover a range."""

    category = Category.QUANTISATION

    bits: int
    """A fourth operand, if there is one, gives this instead."""
    signed: bool
    narrow: bool
    """Whether the lowest signed code is left out."""
    is_range_given: bool
    """If not, the range is that of the input, and the operands for its ends are ignored."""
    axis: int | None
    """Each index of this axis has a range of its own."""
    rounding: Callable[[Array], Array] = np.rint

    def _code_range(self, bits: Array | None) -> tuple[int, int]:
        count = self.bits if bits is None else bits.item()
        if not 0 < count < 63 - self.signed:
            raise OperandError(f"its codes cannot have {count} bits")
        return (self.narrow - 2 ** (count - 1), 2 ** (count - 1) - 1) if self.signed else (0, 2**count - 1)

    def _grid(self, low: Array, high: Array, bits: Array | None) -> tuple[Array, ...]:
        """The step, its reciprocal, and the range after widening one end to fit them."""
        (first, last), most = map(low.dtype.type, self._code_range(bits)), np.finfo(low.dtype).max
        with np.errstate(all="ignore"):
            from_low = np.where(first * low > 0, first / low, most)
            from_high = np.where(last * high > 0, last / high, most)
            fits_low = from_low < from_high
            step = np.where(fits_low, low / first, high / last)
        ends = np.where(fits_low, low, first * step), np.where(fits_low, last * step, high)
        return step, np.minimum(from_low, from_high), *ends

    def _fitted(self, x: Array, low: Array, high: Array, bits: Array | None) -> tuple[Array, ...]:
        """The `_grid` for this input, in arrays that broadcast to it."""
        axis = None if self.axis is None else axis_index(self.axis, x.ndim)
        others = tuple(other for other in range(x.ndim) if other != axis)
        if not self.is_range_given:
            low, high = x.min(others, initial=np.inf), x.max(others, initial=-np.inf)
        for end in (low, high):
            check_shape("min and its max", end, [] if axis is None else [x.shape[axis]])
        if self.is_range_given and (low > high).any():
            raise OperandError("its min cannot be above its max")
        return self._grid(np.expand_dims(low, others), np.expand_dims(high, others), bits)

    def run(self, x: Array, low: Array, high: Array, bits: Array | None = None) -> Array:
        step, scale, low, high = self._fitted(x, low, high, bits)
        return np.asarray(self.rounding((x.clip(low, high) if self.is_range_given else x) * scale) * step)

    def dependence(self, y: Tensor, x: Tensor, low: Tensor, high: Tensor, bits: Tensor | None = None) -> list[Link]:
        own = [] if self.axis is None else [axis_index(self.axis, x.ndim)]
        if self.is_range_given:
            links = [broadcast(x, y), along(low, y, own), along(high, y, own)]
        else:
            links = [along(x, y, [at if at in own else None for at in range(x.ndim)]), unread(low, y), unread(high, y)]
        return [*links, everywhere(bits, y)] if bits else links

    def formula(
        self, y: Tensor, index: Index, x: Tensor, low: Tensor, high: Tensor, bits: Tensor | None = None
    ) -> Expression:
        grid = self._fitted(x.data, low.data, high.data, bits.data if bits else None)
        numbers = (np.broadcast_to(each, y.shape)[index] for each in grid)
        step, scale, first, last = map(Number, numbers, ("step", "steps_per_unit", "low", "high"))
        clipped = apply("clip({}, {}, {})", np.clip, x[index], first, last) if self.is_range_given else x[index]
        level = Named("level", apply("round({})", self.rounding, rounded_to(x.data.dtype, clipped * scale)))
        if not self.is_range_given:
            return Noted(level * step, "The step is fitted to the range of the input.")
        is_clipped = x.data[index] < first.value or x.data[index] > last.value
        return (
            Noted(level * step, "The input lies outside its range, so it is clipped.") if is_clipped else level * step
        )

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        def build(low: Array, high: Array, bits: Array | None = None) -> Quantisation:
            step, codes = self._grid(low, high, bits)[0], self._code_range(bits)
            return Quantisation(step, np.zeros_like(step), self.axis, code_range=codes, holds_codes=False)

        if self.is_range_given:
            yield Encoding(outputs[0], tuple(inputs[1:]), build, inputs[0], rounds=True)

    async def infer(self, s: Rules, x: Variable, *settings: Variable) -> None:
        s.like(s.output, x)

"""Fake quantisation: ops that round real numbers as quantisation would, and give real numbers again."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from explorer.graph import Array, Category, Encoding, OperandError, Quantisation
from explorer.graph.elements import (
    Expression,
    Index,
    Named,
    Noted,
    Number,
    Tensor,
    apply,
)
from explorer.ops.base.elements import (
    rounded_to,
)
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import widened
from explorer.ops.op import Op
from explorer.ops.quantised.encodings import between, broadcast_quantisation
from explorer.ops.quantised.quantise import rounding_of
from explorer.solver import Rules, Variable


class FakeQuantize(Elementwise):
    """Rounds to even levels of one range, and maps that range onto another. The four ends are operands."""

    levels: int = 256

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        yield Encoding(outputs[0], tuple(inputs[1:]), self._quantisation, inputs[0], rounds=True)

    def _quantisation(self, low: Array, high: Array, new_low: Array, new_high: Array) -> Quantisation | None:
        low, high, new_low, new_high = map(widened, (low, high, new_low, new_high))
        if np.allclose(low, new_low, 1e-5, 0) and np.allclose(high, new_high, 1e-5, 0):
            return between(new_low, new_high, self.levels, holds_codes=False)
        first = new_low.flat[0]
        if first % 1 == 0 and np.all(new_low == first) and np.all(new_high == first + self.levels - 1):
            return between(low, high, self.levels, int(first))  # the second range is that of the codes
        return None

    def formula(self, y: Tensor, index: Index, *operands: Tensor) -> Expression:
        x, low, high, new_low, new_high = (operand.broadcast_at(index) for operand in operands)
        if x.value <= min(low.value, high.value):
            return Noted(new_low, "The input is not above its range's low end, so it is clipped.", (x, low, high))
        if x.value > max(low.value, high.value):
            return Noted(new_high, "The input is above its range, so it is clipped.", (x, low, high))
        held, steps = functools.partial(rounded_to, widened(np.asarray(x.value)).dtype), self.levels - 1
        level = Named("level", rounding_of(held(held(held(x - low) / held(high - low)) * steps)))
        return level / steps * (new_high - new_low) + new_low


def fake_quantize(levels: int) -> FakeQuantize:
    steps = levels - 1
    if steps < 1:
        raise OperandError(f"it needs at least 2 levels, not {levels}")

    def quantize(*operands: Array) -> Array:
        x, low, high, new_low, new_high = map(widened, operands)
        inside = np.rint((x - low) / (high - low) * steps) / steps * (new_high - new_low) + new_low
        y = np.where(x <= np.minimum(low, high), new_low, np.where(x > np.maximum(low, high), new_high, inside))
        return y.astype(operands[0].dtype, copy=False)

    description = f"Rounds to one of {levels} even levels of one range, and maps that range onto another."
    return FakeQuantize(
        quantize, description, Category.QUANTISATION, typed=(0, 1), levels=levels, computes=FakeQuantize
    )


class NudgedFakeQuantize(Op):
    """Rounds to even levels of a range, which is first shifted so that 0 is one of the levels."""

    category = Category.QUANTISATION
    elementwise = True

    bits: int = 8
    narrow: bool = False
    """Whether the lowest code is left out, so that the range can be symmetric."""
    ends: tuple[float, float] | None = None
    """The range. If it is None, two operands give it: scalars, or vectors along the last axis."""

    def __post_init__(self) -> None:
        if not 2 <= self.bits <= 16:
            raise OperandError(f"its codes must have from 2 to 16 bits, not {self.bits}")
        if self.ends is not None and not self.ends[0] < self.ends[1]:
            raise OperandError("its min must be less than its max, but they are {:g} and {:g}".format(*self.ends))

    @property
    def _code_range(self) -> tuple[int, int]:
        return int(self.narrow), 2**self.bits - 1

    def _parameters(self, *ends: Array) -> tuple[Array, Array]:
        """The scale and the zero point."""
        low, high = ends or np.array(self.ends, np.float32)
        first, last = self._code_range
        scale = (high - low) / np.float32(last - first)
        with np.errstate(all="ignore"):
            zero = np.floor(np.clip(first - low / scale, first, last) + np.float32(0.5))
        return scale, np.where(scale == 0, np.float32(first), zero)

    def run(self, x: Array, *ends: Array) -> Array:
        if any(end.ndim and end.shape != x.shape[-1:] for end in ends):
            raise OperandError("its min and its max need one number for each index of the last axis")
        scale, zero = self._parameters(*ends)
        low, high = ((code - zero) * scale for code in self._code_range)
        with np.errstate(all="ignore"):
            steps = (np.maximum(np.minimum(x, high), low) - low) * (1 / scale) - (zero - self._code_range[0])
        return np.where(scale == 0, np.float32(0), np.floor(steps + np.float32(0.5)) * scale)

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Encoding]:
        def build(*ends: Array) -> Quantisation:
            return broadcast_quantisation(*self._parameters(*ends), code_range=self._code_range, holds_codes=False)

        yield Encoding(outputs[0], tuple(inputs[1:]), build, inputs[0], rounds=True)

    async def infer(self, s: Rules, x: Variable, *ends: Variable) -> None:
        s.like(s.output, x)
        for end in ends:
            if await end.rank and (dims := await x.shape):
                s.shaped(end, dims[-1:], why="there must be one min and one max for each channel")

    def formula(self, y: Tensor, index: Index, x: Tensor, *ends: Tensor) -> Expression:
        reads = tuple(end.broadcast_at(index) for end in ends)
        scale, zero = self._parameters(*(read.value for read in reads))
        if scale == 0:
            return Noted(Number(0), "Its range is empty.", reads)
        held, step = functools.partial(rounded_to, x.data.dtype), Number(scale, "scale")
        low, high = (
            Number((code - zero) * scale, end) for code, end in zip(self._code_range, ("low", "high"), strict=True)
        )
        clipped = apply("clip({}, {}, {})", np.clip, x[index], low, high)
        steps = held(held(held(clipped - low) * held(1 / step)) - Number(zero - self._code_range[0], "steps_below_0"))
        level = Named("level", apply("floor({})", np.floor, held(steps + 0.5)))
        is_clipped = x.data[index] < low.value or x.data[index] > high.value
        outcome = "The input lies outside it, and is clipped." if is_clipped else "The input is rounded to a level."
        return Noted(level * step, f"The range from low to high is shifted so that 0 is a level. {outcome}", reads)

"""Random numbers. A draw depends only on the seed, the node and how often the node has run."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import BOOL, DType
from explorer.graph.elements import Expression, Index, Noted, Number, Tensor
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import Context
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable


class _Random(Op):
    category = Category.RANDOM
    stateful = True

    seed: int | None
    """None uses the seed of the run."""


class _Distribution(_Random):
    """Samples a distribution. The operand lists the sizes of the result or, if `like`, has the result's shape."""

    dtype: DType | None
    """None for the operand's dtype."""
    like: bool

    def draw(self, random: np.random.Generator, shape: Any, dtype: DType) -> Array:
        raise NotImplementedError

    def run(self, context: Context, x: Array) -> Array:
        dtype = x.dtype if self.dtype is None else self.dtype
        shape = x.shape if self.like else ints(x)
        check_allocation(shape, dtype.itemsize)
        return self.draw(context.random(self.seed), shape, dtype)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, x.dtype if self.dtype is None else self.dtype)
        if self.like:
            s.same_shape(s.output, x)
        else:
            s.shaped(s.output, await x.elements)


class RandomNormal(_Distribution):
    """Random numbers from a normal distribution."""

    mean: float = 0.0
    deviation: float = 1.0

    def draw(self, random: np.random.Generator, shape: Any, dtype: DType) -> Array:
        return (random.standard_normal(shape) * self.deviation + self.mean).astype(dtype)


class TruncatedNormal(_Distribution):
    """Random numbers from a standard normal distribution, drawn again until they lie within 2 of 0."""

    def draw(self, random: np.random.Generator, shape: Any, dtype: DType) -> Array:
        numbers = np.asarray(random.standard_normal(shape))
        while (far := np.abs(numbers) >= 2).any():
            numbers[far] = random.standard_normal(far.sum())
        return numbers.astype(dtype)


class RandomUniform(_Distribution):
    """Random numbers spread evenly from a lower limit up to, but not including, an upper one."""

    low: float = 0.0
    high: float = 1.0

    def draw(self, random: np.random.Generator, shape: Any, dtype: DType) -> Array:
        numbers = (random.random(shape) * (self.high - self.low) + self.low).astype(dtype)
        low, high = np.array(self.low, dtype), np.array(self.high, dtype)
        return np.where(numbers == high, np.nextafter(high, low), numbers)  # rounding may have reached the limit


class Bernoulli(_Distribution):
    """For each probability, 1 with that probability and otherwise 0."""

    elementwise = True

    like: bool = True

    def run(self, context: Context, x: Array) -> Array:
        hits = context.random(self.seed).random(x.shape) < x.astype(np.float64)
        return hits.astype(x.dtype if self.dtype is None else self.dtype)


class Multinomial(_Random):
    """For each row of unnormalised log-probabilities, samples class indices from that distribution."""

    lost_axis = "sampled"

    dtype: DType

    def run(self, context: Context, logits: Array, samples: Array) -> Array:
        if logits.ndim != 2 or not logits.shape[1]:
            raise OperandError(f"it needs [batch, classes] with at least one class, but got {list(logits.shape)}")
        wide = logits.astype(np.float64)
        edges = np.exp(wide - wide.max(1, keepdims=True)).cumsum(1)
        if np.isnan(edges).any():
            raise OperandError("a row of log-probabilities holds NaN or infinity, or rules out every class")
        check_allocation((len(edges), samples.item()), 8)
        points = context.random(self.seed).random((len(edges), samples.item())) * edges[:, -1:]
        classes = [row.searchsorted(drawn, "right") for row, drawn in zip(edges, points, strict=True)]
        return np.array(classes, self.dtype).reshape(points.shape)

    async def infer(self, s: Rules, logits: Variable, samples: Variable) -> None:
        s.equals(s.output.dtype, self.dtype)
        batch, classes = s.ranked(logits, 2)
        s.require(classes >= 1, "there must be a class to draw")
        s.shaped(s.output, [batch, samples.scalar])


class Choice(Multinomial):
    """For each row of unnormalised probabilities, or of their logarithms, samples class indices."""

    logarithmic: bool
    replaces: bool
    """A class may be drawn more than once."""

    def run(self, context: Context, weights: Array, samples: Array) -> Array:
        logits = weights.astype(np.float64) if self.logarithmic else np.log(weights.astype(np.float64))
        if self.replaces:
            return super().run(context, logits, samples)
        if np.isnan(logits).any() or not 0 <= samples.item() <= logits.shape[1]:
            raise OperandError(f"it needs valid probabilities for at least {samples.item()} classes in each row")
        # The order of the logits plus Gumbel noise is a sample without replacement.
        noisy = logits + context.random(self.seed).gumbel(size=logits.shape)
        return np.argsort(-noisy, stable=True)[:, : samples.item()].astype(self.dtype)


class InactiveDropout(Op):
    """Dropout outside training: it passes its input on, with a mask that keeps everything."""

    category = Category.RANDOM
    elementwise = True

    mask_dtype: DType | None = BOOL
    """None for the input's dtype."""

    def run(self, x: Array, ratio: Array | None = None) -> tuple[Array, Array]:
        return x, np.broadcast_to(np.ones((), x.dtype if self.mask_dtype is None else self.mask_dtype), x.shape)

    async def infer(self, s: Rules, x: Variable, *settings: Variable | None) -> None:
        y, mask = s.outputs_up_to(2)
        s.like(y, x)
        s.equals(mask.dtype, x.dtype if self.mask_dtype is None else self.mask_dtype)
        s.same_shape(mask, x)

    def formula(self, y: Tensor, index: Index, x: Tensor, *settings: Tensor | None) -> Expression:
        return Noted(Number(y.data[index]) if y.output else x[index], "Outside training, every element is kept.")


class Dropout(_Random):
    """In training, zeroes a random fraction of the elements and scales up the rest; otherwise changes nothing."""

    elementwise = True

    def run(self, context: Context, x: Array, ratio: Array | None, training: Array) -> tuple[Array, Array]:
        share = 0.5 if ratio is None else float(ratio.item())
        if not training.item() or share == 0:
            return InactiveDropout().run(x)
        if not 0 < share < 1:
            raise OperandError(f"its ratio is {share}, but must be at least 0 and less than 1")
        mask = np.asarray(context.random(self.seed).random(x.shape) >= share)
        return (x.astype(np.float64) * mask / (1 - share)).astype(x.dtype), mask

    async def infer(self, s: Rules, x: Variable, *settings: Variable | None) -> None:
        await InactiveDropout().infer(s, x)

    def formula(self, y: Tensor, index: Index, x: Tensor, ratio: Tensor | None, training: Tensor) -> Expression | None:
        share = ratio.flat(0) if ratio else Number(0.5, "ratio")
        if not training.data.item() or share.value == 0:
            return InactiveDropout().formula(y, index, x)
        if y.output:
            return Noted(Number(y.data[index]), "It is drawn at random.")
        if y.data[index] == 0 != x.data[index]:
            return Noted(x[index] * 0, "This run's draw drops it.")
        return x[index] / (1 - share)

"""Reductions, which reduce axes to one element, and cumulative sums and products."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from explorer.dims import maximum, minimum, product
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import BOOL, FLOAT32, INT32, INT64, DType, integer_range, is_integer
from explorer.graph.elements import (
    Expression,
    Fold,
    Index,
    Link,
    Noted,
    Number,
    Prefix,
    Read,
    Tensor,
    along,
    apply,
    as_dtype,
)
from explorer.graph.operation import axis_index
from explorer.ops.base.elements import mean_of, norm_of, square_of
from explorer.ops.base.precision import widened
from explorer.ops.op import FunctionOp, Op, ints
from explorer.solver import Rules, Variable
from explorer.solver.facts import is_symbolic

Axes = tuple[int, ...]

_LONGEST_DOT = 1 << 12  # longer rows need NumPy's pairwise summation to stay accurate
_LARGEST_EXPONENT = 80  # exp overflows float32 a little above this
_ONES = np.ones(_LONGEST_DOT, FLOAT32)


def _reduced_shape(dims: Sequence[Any], axes: Axes, keep: bool) -> list[Any]:
    return [1 if axis in axes else dim for axis, dim in enumerate(dims) if keep or axis not in axes]


def _kept_axes(rank: int, reduced: Axes, keep: bool) -> list[int | None]:
    """For each axis of the operand, the axis of the result that it becomes; None if it is reduced."""
    return [None if at in reduced else at if keep else at - sum(axis < at for axis in reduced) for at in range(rank)]


def _of_nothing(y: Tensor, index: Index) -> Expression:
    return Noted(Number(y.data[index]), "There is no element to combine.")


class Reduce(FunctionOp):
    """A reduction. `function(x, axes)` keeps the reduced axes; `on_sizes` reduces a list of ints and Dims."""

    category = Category.REDUCTION

    function: Callable[[Array, Axes], Array]
    on_sizes: Callable[[list[Any]], Any] | None = None
    keep: bool = True
    empty_means_all: bool = True
    """With no axes listed it reduces all of them, rather than none."""
    arithmetic: Callable[[Read], Expression] | None = None
    """The formula of one result, from the elements that it reduces."""

    def _axes(self, listed: Sequence[int], rank: int) -> Axes:
        if not listed and self.empty_means_all:
            return tuple(range(rank))
        return tuple(sorted({axis_index(axis, rank) for axis in listed}))

    def run(self, x: Array, axes: Array | None = None) -> Array:
        reduced = self._axes([] if axes is None else ints(axes), x.ndim)
        result = np.asarray(self.function(widened(x), reduced)).astype(x.dtype, copy=False)
        return result if self.keep else result.squeeze(reduced)

    async def infer(self, s: Rules, x: Variable, axes: Variable | None = None) -> None:
        y = s.output
        s.equals(y.dtype, x.dtype)
        if self.keep:
            s.equals(y.rank, x.rank)
        listed = [] if axes is None else await axes.ints
        if not listed and self.empty_means_all and not self.keep:
            s.ranked(y, 0)
        dims = await x.shape
        s.shaped(y, _reduced_shape(dims, self._axes(listed, len(dims)), self.keep))

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        x, axes = values[0], values[1] if len(values) > 1 else None
        if self.on_sizes is None or dtypes[0] not in (INT32, INT64) or (axes is not None and is_symbolic(axes)):
            return None
        reduced = self._axes([] if axes is None else ints(axes), x.ndim)
        rows = np.moveaxis(x, reduced, range(-len(reduced), 0)).reshape(
            -1, math.prod(x.shape[axis] for axis in reduced)
        )
        results = np.array([self.on_sizes(list(row)) for row in rows], object)
        return results.reshape(_reduced_shape(x.shape, reduced, self.keep))

    def _kept(self, x: Tensor, axes: Tensor | None) -> list[int | None]:
        return _kept_axes(x.ndim, self._axes(ints(axes.data) if axes else [], x.ndim), self.keep)

    def dependence(self, y: Tensor, x: Tensor, axes: Tensor | None = None) -> list[Link]:
        return [along(x, y, self._kept(x, axes))]

    def formula(self, y: Tensor, index: Index, x: Tensor, axes: Tensor | None = None) -> Expression | None:
        terms = x.along(index, self._kept(x, axes))
        if not terms.value.size:
            return _of_nothing(y, index)
        return as_dtype(self.arithmetic(terms), y.data.dtype) if self.arithmetic else None


def sum_over(x: Array, axes: Axes) -> Array:
    if axes == (x.ndim - 1,) and x.dtype == FLOAT32 and x.shape[-1] <= _LONGEST_DOT:
        return (x @ _ONES[: x.shape[-1]])[..., None]  # three times as fast
    return np.add.reduce(x, axes, keepdims=True)


def mean_over(x: Array, axes: Axes) -> Array:
    return sum_over(x, axes) / math.prod([x.shape[axis] for axis in axes])


def _limits(dtype: DType) -> tuple[Any, Any]:
    return (False, True) if dtype == BOOL else integer_range(dtype) if is_integer(dtype) else (-np.inf, np.inf)


def max_over(x: Array, axes: Axes) -> Array:
    return np.maximum.reduce(x, axes, keepdims=True, initial=_limits(x.dtype)[0])


def min_over(x: Array, axes: Axes) -> Array:
    return np.minimum.reduce(x, axes, keepdims=True, initial=_limits(x.dtype)[1])


def _log_sum_exp(x: Array, axes: Axes) -> Array:
    x = x.astype(np.float64) if is_integer(x.dtype) else x
    peak = np.nan_to_num(max_over(x, axes), nan=0, posinf=0, neginf=0)
    return np.log(sum_over(np.exp(x - peak), axes)) + peak


def _sum(x: Expression) -> Expression:
    return Fold("sum", x)


def _sum_of_squares(x: Expression) -> Expression:
    return _sum(square_of(x))


def _log_of_sum(x: Expression) -> Expression:
    return apply("log({})", np.log, _sum(x))


def _log_sum_exp_formula(x: Read) -> Expression:
    peak = float(x.value.max())
    if abs(peak) < _LARGEST_EXPONENT or not math.isfinite(peak):
        return _log_of_sum(apply("exp({})", np.exp, x))
    return _log_of_sum(apply("exp({})", np.exp, x - Number(peak, "max"))) + Number(peak, "max")


def _family(
    function: Callable[[Array, Axes], Array], description: str, arithmetic: Callable[[Read], Any], on_sizes: Any = None
) -> Callable[..., Reduce]:
    return functools.partial(Reduce, function, description, on_sizes, arithmetic=arithmetic)


reduce_sum = _family(sum_over, "Sums over axes.", _sum, sum)
reduce_mean = _family(mean_over, "Averages over axes.", mean_of)
reduce_product = _family(
    lambda x, axes: np.multiply.reduce(x, axes, keepdims=True),
    "Multiplies over axes.",
    lambda x: Fold("product", x),
    product,
)
reduce_max = _family(
    max_over, "The largest element over axes.", lambda x: Fold("max", x), lambda sizes: maximum(*sizes)
)
reduce_min = _family(
    min_over, "The smallest element over axes.", lambda x: Fold("min", x), lambda sizes: minimum(*sizes)
)
reduce_l1 = _family(
    lambda x, axes: sum_over(np.abs(x), axes),
    "Sums absolute values over axes.",
    lambda x: norm_of(x, 1),
)
reduce_l2 = _family(
    lambda x, axes: np.sqrt(sum_over(x * x, axes)),
    "The Euclidean length over axes.",
    lambda x: norm_of(x, 2),
)
reduce_sum_square = _family(lambda x, axes: sum_over(x * x, axes), "Sums squares over axes.", _sum_of_squares)
reduce_log_sum = _family(lambda x, axes: np.log(sum_over(x, axes)), "The logarithm of the sum over axes.", _log_of_sum)
reduce_log_sum_exp = _family(_log_sum_exp, "The logarithm of the sum of exponentials over axes.", _log_sum_exp_formula)


class ArgExtreme(Op):
    """The index of the largest, or the smallest, element along one axis."""

    category = Category.REDUCTION

    largest: bool
    axis: int
    keep: bool = True
    last: bool = False
    """A tie goes to the last element, rather than the first."""

    @property
    def identity(self) -> Hashable:
        return ArgExtreme, self.largest

    @property
    def summary(self) -> str:
        return f"The index of the {'largest' if self.largest else 'smallest'} element along one axis."

    def run(self, x: Array) -> Array:
        axis = axis_index(self.axis, x.ndim)
        if x.shape[axis] == 0:
            raise OperandError(f"axis {axis} is empty, so there is no element to choose")
        find = np.argmax if self.largest else np.argmin
        found = np.asarray(find(np.flip(x, axis) if self.last else x, axis, keepdims=self.keep), INT64)
        return x.shape[axis] - 1 - found if self.last else found

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, INT64)
        dims = await x.shape
        axis = axis_index(self.axis, len(dims))
        s.shaped(s.output, _reduced_shape(dims, (axis,), self.keep))
        s.require(dims[axis] >= 1, "there must be an element to choose")

    def _kept(self, x: Tensor) -> list[int | None]:
        return _kept_axes(x.ndim, (axis_index(self.axis, x.ndim),), self.keep)

    def dependence(self, y: Tensor, x: Tensor) -> list[Link]:
        return [along(x, y, self._kept(x))]

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        row = x.along(index, self._kept(x))
        position = ArgExtreme(self.largest, 0, False, self.last).run(row.value)
        return apply("position of {}", lambda _: position, Fold("max" if self.largest else "min", row, self.last))


class Cumulative(FunctionOp):
    """Combines each element with all before it along an axis."""

    category = Category.REDUCTION

    function: np.ufunc
    exclusive: bool = False
    """An element is left out of its own total."""
    reverse: bool = False

    def run(self, x: Array, axis: Array) -> Array:
        return self._accumulate(widened(x), axis).astype(x.dtype, copy=False)

    def _accumulate(self, x: Array, axis: Array) -> Array:
        at, step = axis_index(axis.item(), x.ndim), -1 if self.reverse else 1
        result = np.empty(x.shape, x.dtype)
        source, totals = (np.moveaxis(array, at, 0)[::step] for array in (x, result))
        if self.exclusive:
            totals[:1] = self.function.identity
            source, totals = source[:-1], totals[1:]
        self.function.accumulate(source, 0, x.dtype, totals)
        return result

    async def infer(self, s: Rules, x: Variable, axis: Variable) -> None:
        s.like(s.output, x)
        rank = await x.rank
        for at in await axis.ints:
            axis_index(at, rank)

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        x, axis = values
        return self._accumulate(x, axis) if dtypes[0] in (INT32, INT64) and not is_symbolic(axis) else None

    def dependence(self, y: Tensor, x: Tensor, axis: Tensor) -> list[Link]:
        running = Prefix(axis_index(axis.data.item(), x.ndim), self.reverse, self.exclusive)
        return [along(x, y, [running if at == running.axis else at for at in range(x.ndim)])]

    def formula(self, y: Tensor, index: Index, x: Tensor, axis: Tensor) -> Expression:
        at = axis_index(axis.data.item(), x.ndim)
        span = slice(index[at] + self.exclusive, None) if self.reverse else slice(index[at] + 1 - self.exclusive)
        terms = x[(*index[:at], span, *index[at + 1 :])]
        if not terms.value.size:
            return _of_nothing(y, index)
        if self.function is np.logaddexp:
            return _log_sum_exp_formula(terms)
        return as_dtype(Fold("sum" if self.function is np.add else "product", terms), y.data.dtype)


cumulative_sum = functools.partial(Cumulative, np.add, "The running sum along one axis.")
cumulative_product = functools.partial(Cumulative, np.multiply, "The running product along one axis.")
cumulative_log_sum_exp = functools.partial(
    Cumulative, np.logaddexp, "The logarithm of the running sum of exponentials along one axis."
)

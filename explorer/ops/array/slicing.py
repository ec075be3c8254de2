"""Taking a strided range of each axis."""

from __future__ import annotations

import functools
from typing import Any

from explorer.dims import Size, bounds, ceil_div, is_less, maximum, minimum, select, tidy
from explorer.graph import Array, Category, OperandError
from explorer.ops.base.op import Op, axis_indices, ints
from explorer.solver import Rules, Variable, given

_BEYOND_ANY_SIZE = 2**31 - 1  # exporters write this, or 2**63 - 1, for "to the end"
_BEYOND_ANY_TENSOR = 2**62


class Slice(Op):
    """Takes a range of each of some axes. Negative positions count from the end; all are clamped to the axis."""

    category = Category.INDEX
    moves = slice(1)

    def run(self, x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None) -> Array:
        index: list[Any] = [slice(None)] * x.ndim + [...]
        along = range(starts.size) if axes is None else ints(axes)
        strides = [1] * starts.size if steps is None else ints(steps)
        _check_counts(starts.size, ends.size, len(along), len(strides))
        for axis, start, end, step in zip(axis_indices(along, x.ndim), ints(starts), ints(ends), strides, strict=True):
            # Python would take nothing from before the first element; here that start is clamped to it.
            index[axis] = slice(0 if step < 0 and start < -x.shape[axis] else start, end, step)
        return x[tuple(index)]

    async def infer(
        self,
        s: Rules,
        x: Variable,
        starts: Variable,
        ends: Variable,
        axes: Variable | None = None,
        steps: Variable | None = None,
    ) -> None:
        y = s.output
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, x.rank)
        dims = await x.shape
        along = axis_indices(range(len(await starts.elements)) if axes is None else await axes.ints, len(dims))
        s.shaped(y, [None if axis in along else dim for axis, dim in enumerate(dims)])
        firsts, limits = await starts.elements, await ends.elements
        strides = [1] * len(along) if steps is None else await steps.elements
        _check_counts(len(firsts), len(limits), len(along), len(strides))
        length = slice_length if s.assumes_small_sizes else functools.partial(slice_length, beyond=_BEYOND_ANY_TENSOR)
        for axis, start, end, step in zip(along, firsts, limits, strides, strict=True):
            s.equals(y.dims[axis], given(length, dims[axis], start, end, step))


def _check_counts(*counts: int) -> None:
    if len(set(counts)) > 1:
        raise OperandError("it has {} starts, {} ends, {} axes and {} steps, but needs as many of each".format(*counts))


@functools.lru_cache(maxsize=1024)
def slice_length(size: Size, start: Size, end: Size, step: Any, beyond: int = _BEYOND_ANY_SIZE) -> Size | None:
    """A position of `beyond` or more is taken to lie past the end."""
    if step == 0:
        raise OperandError("a step cannot be 0")
    low, high = bounds(step)
    # A clamp that only matters when the range is empty anyway is left out, which keeps the expression short.
    if low >= 0:
        span = _position(end, size, beyond, high=size) - _position(start, size, beyond, low=0)
    elif high <= 0:
        span, step = _position(start, size, beyond, low=0, high=size - 1) - _position(end, size, beyond, low=-1), -step
    else:
        return None
    return tidy(ceil_div(maximum(tidy(span), 0), step))


def _position(index: Size, size: Size, beyond: int, low: Size | None = None, high: Size | None = None) -> Size:
    def clamped(position: Size) -> Size:
        position = position if low is None else maximum(position, low)
        return position if high is None else minimum(position, high)

    if isinstance(index, int) and abs(index) >= beyond and not isinstance(size, int):
        return clamped(size if index > 0 else -1)
    return select(is_less(index, 0), clamped(minimum(index, -1) + size), clamped(maximum(index, 0)))

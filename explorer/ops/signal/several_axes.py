"""The Fourier transform over several axes, as one transform after another."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.operation import axis_index
from explorer.ops.base.checks import check_shape
from explorer.ops.base.precision import in_float32
from explorer.ops.op import Op, ints
from explorer.ops.signal.fourier import Fourier
from explorer.solver import Rules, Variable
from explorer.solver.engine.terms import peek


class FourierOverAxes(Op):
    """The discrete Fourier transform over the listed axes, or its inverse.

    A complex number is a last axis of size 2. Each axis is first cut or padded to its stated length, unless that is -1.
    """

    category = Category.LAYER

    inverse: bool
    real: bool
    """The signal is real, so its spectrum has only the non-negative frequencies along the last of the listed axes."""

    @property
    def identity(self) -> Hashable:
        return Fourier

    def kernel(self) -> Callable[..., Any]:
        return in_float32(self.run)

    @property
    def _takes_real(self) -> bool:
        return self.real and not self.inverse

    def _axes(self, listed: Sequence[int], rank: int) -> list[int]:
        axes = [axis_index(axis, rank - (not self._takes_real)) for axis in listed]
        if not axes or len(set(axes)) < len(axes):
            raise OperandError(f"it needs one or more different axes, but has {list(listed)}")
        return axes

    def run(self, x: Array, axes: Array, lengths: Array | None = None) -> Array:
        check_shape("signal sizes", lengths, axes.shape)
        along = self._axes(ints(axes), x.ndim)
        steps = list(zip(along, [-1] * len(along) if lengths is None else ints(lengths), strict=True))
        if self._takes_real:
            x, steps = x[..., None], steps[::-1]
        else:
            check_shape("input", x, (*x.shape[:-1], 2))
        for axis, length in steps:
            transform = Fourier(self.inverse, self.real and axis == along[-1], axis)
            x = transform.run(x, None if length == -1 else np.array(length))
        return x[..., 0] if self.real and self.inverse else x

    async def infer(self, s: Rules, x: Variable, axes: Variable, lengths: Variable | None = None) -> None:
        s.count_macs(None)
        s.equals(s.output.dtype, x.dtype)
        dims = await x.shape
        gives_real = self.real and self.inverse
        s.ranked(s.output, len(dims) + self._takes_real - gives_real)
        if not self._takes_real:
            s.shaped(x, [*dims[:-1], 2], why="its last axis holds the real and imaginary parts")
        sizes, along = list(dims if self._takes_real else dims[:-1]), self._axes(await axes.ints, len(dims))
        if gives_real:
            sizes[along[-1]] = 2 * (sizes[along[-1]] - 1)
        if lengths is not None:
            s.same_shape(lengths, axes)
            s.shaped(
                s.output, [None if at in along else size for at, size in enumerate(sizes)] + [2] * (not gives_real)
            )
            for axis, length in zip(along, await lengths.elements, strict=False):
                if peek(length) != -1:
                    sizes[axis] = length if s.is_certain(length >= 0) else None
        if self._takes_real and sizes[along[-1]] is not None:
            sizes[along[-1]] = sizes[along[-1]] // 2 + 1
        s.shaped(s.output, sizes if gives_real else [*sizes, 2])

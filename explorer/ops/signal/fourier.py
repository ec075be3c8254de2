"""Fourier transforms. A last axis of size 1 holds real numbers, and one of size 2 real and imaginary parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from explorer.dims import minimum
from explorer.graph import Array, Category, OperandError
from explorer.graph.axis_roles import AxisRole
from explorer.graph.dtypes import DType
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import axis_index
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.base.precision import widened
from explorer.ops.op import Op
from explorer.solver import Rules, Variable, given


def _from_parts(parts: Array) -> Array:
    if parts.shape[-1] not in (1, 2):
        raise OperandError(f"its last axis must have size 1 (real) or 2 (complex), not {parts.shape[-1]}")
    parts = widened(parts)
    return parts[..., 0] if parts.shape[-1] == 1 else parts[..., 0] + 1j * parts[..., 1]


def _require_parts(s: Rules, parts: Any, must_be_real: bool) -> None:
    if must_be_real:
        s.equals(parts, 1, why="only a real signal has a one-sided spectrum")
    s.require(parts <= 2, "its last axis must have size 1 (real) or 2 (complex)")


def _to_parts(numbers: Array, dtype: DType) -> Array:
    return np.stack([numbers.real, numbers.imag] if np.iscomplexobj(numbers) else [numbers], -1).astype(dtype)


def _forward(signal: Array, length: int, axis: int, one_sided: bool) -> Array:
    if one_sided and np.iscomplexobj(signal):
        raise OperandError("only a real signal has a one-sided spectrum")
    return (np.fft.rfft if one_sided else np.fft.fft)(signal, length, axis)


class Fourier(Op):
    """The discrete Fourier transform along one axis, or its inverse."""

    category = Category.LAYER

    inverse: bool = False
    one_sided: bool = False
    """The spectrum holds only the non-negative frequencies, which suffice for a real signal."""
    default_axis: int = -2

    @property
    def _gives_real(self) -> bool:
        return self.inverse and self.one_sided

    def _axis(self, axis: int, rank: int) -> int:
        if axis_index(axis, rank) == rank - 1:
            raise OperandError("the last axis holds the real and imaginary parts, and cannot be transformed")
        return axis_index(axis, rank)

    def _default_length(self, size: Any) -> Any:
        return 2 * (size - 1) if self._gives_real else size

    def run(self, x: Array, length: Array | None = None, axis: Array | None = None) -> Array:
        along = self._axis(self.default_axis if axis is None else axis.item(), x.ndim)
        count = self._default_length(x.shape[along]) if length is None else length.item()
        check_allocation((*x.shape[:along], count, *x.shape[along + 1 :]), x.itemsize)
        if not self.inverse:
            return _to_parts(_forward(_from_parts(x), count, along, self.one_sided), x.dtype)
        return _to_parts((np.fft.irfft if self.one_sided else np.fft.ifft)(_from_parts(x), count, along), x.dtype)

    async def infer(self, s: Rules, x: Variable, length: Variable | None = None, axis: Variable | None = None) -> None:
        s.count_macs(None)  # the count depends on the FFT algorithm
        s.equals(s.output.rank, x.rank)
        dims = await x.shape
        along = self._axis(self.default_axis if axis is None else (await axis.ints)[0], len(dims))
        _require_parts(s, dims[-1], self.one_sided and not self.inverse)
        count = self._default_length(dims[along]) if length is None else length.scalar
        size = count // 2 + 1 if self.one_sided and not self.inverse else count
        s.shaped(s.output, [*dims[:along], size, *dims[along + 1 : -1], 1 if self._gives_real else 2])
        s.follows(s.output.dims[along], dims[along])
        spectrum = x if self.inverse else s.output
        s.roles(spectrum, *(AxisRole.FREQUENCY if at == along else None for at in range(len(dims))))


class ShortTimeFourier(Op):
    """The Fourier transform of each frame of a signal, as a window slides along it."""

    category = Category.LAYER

    one_sided: bool = True

    def run(self, x: Array, step: Array, window: Array | None = None, length: Array | None = None) -> Array:
        check_rank("signal", x.ndim, 2, at_most=3)
        signal = x if x.ndim == 2 else _from_parts(x)  # exporters leave out the last axis of a real signal
        count = length.item() if length is not None else signal.shape[1] if window is None else len(window)
        if window is not None and window.shape != (count,):
            raise OperandError(f"its window has shape {window.shape}, but a frame has {count} samples")
        if not 1 <= count <= signal.shape[1] or step.item() < 1:
            raise OperandError(f"frames of {count} samples, {step.item()} apart, do not fit in {signal.shape[1]}")
        frames = sliding_window_view(widened(signal), count, axis=1)[:, :: step.item()]
        check_allocation(frames.shape, x.itemsize)
        weighted = frames if window is None else frames * widened(window)
        return _to_parts(_forward(weighted, count, -1, self.one_sided), x.dtype)

    async def infer(
        self, s: Rules, x: Variable, step: Variable, window: Variable | None = None, length: Variable | None = None
    ) -> None:
        s.count_macs(None)
        s.ranked(s.output, 4)
        dims = await x.shape
        check_rank("signal", len(dims), 2, at_most=3)
        if len(dims) == 3:
            _require_parts(s, dims[2], must_be_real=False)
        count = length.scalar if length is not None else dims[1] if window is None else s.ranked(window, 1)[0]
        s.require(count <= dims[1], "a frame must fit in the signal")
        frames = (dims[1] - count) // step.scalar + 1
        s.shaped(s.output, [dims[0], frames, count // 2 + 1 if self.one_sided else count, 2])
        s.roles(x, AxisRole.BATCH, AxisRole.TIME, *[None] * (len(dims) - 2))
        s.roles(s.output, AxisRole.BATCH, AxisRole.TIME, AxisRole.FREQUENCY, None)


class Spectrum(Op):
    """The Fourier transform over the last axes, or its inverse. The spectrum holds complex numbers."""

    category = Category.LAYER

    dtype: DType
    """That of the result."""
    rank: int = 1
    """How many axes are transformed."""
    inverse: bool = False
    one_sided: bool = False
    """The signal is real, and a second operand gives its lengths. The last axis of its spectrum is cut in half."""

    def _sizes(self, lengths: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """The sizes that the transformed axes of the operand need, and those that they have in the result."""
        bins = [*lengths[:-1], lengths[-1] // 2 + 1 if self.one_sided else lengths[-1]]
        return (bins, list(lengths)) if self.inverse else (list(lengths), bins)

    def run(self, x: Array, length: Array | None = None) -> Array:
        check_rank("input", x.ndim, self.rank)
        check_shape("lengths", length, [self.rank])
        batch, own = x.shape[: -self.rank], x.shape[-self.rank :]
        lengths = own if length is None else length.tolist()
        needed, sizes = self._sizes(lengths)
        if min(lengths) < 0 or any(0 < size < least for size, least in zip(own, needed, strict=True)):
            raise OperandError(f"a transform of the lengths {list(lengths)} does not fit the shape {list(x.shape)}")
        if not x.size or 0 in lengths:
            shape = (*batch, *(size if each else 0 for size, each in zip(sizes, lengths, strict=True)))
            check_allocation(shape, self.dtype.itemsize)
            return np.zeros(shape, self.dtype)
        forward, backward = (np.fft.rfftn, np.fft.irfftn) if self.one_sided else (np.fft.fftn, np.fft.ifftn)
        return (backward if self.inverse else forward)(x, lengths, range(-self.rank, 0)).astype(self.dtype, copy=False)

    async def infer(self, s: Rules, x: Variable, length: Variable | None = None) -> None:
        s.count_macs(None)
        s.equals(s.output.dtype, self.dtype)
        dims = await x.shape
        check_rank("input", len(dims), self.rank)
        batch, lengths = dims[: -self.rank], dims[-self.rank :]
        s.shaped(s.output, [*batch, *[None] * self.rank])
        s.roles(x if self.inverse else s.output, *[None] * len(batch), *[AxisRole.FREQUENCY] * self.rank)
        if length is not None:
            s.shaped(length, [self.rank], why="it needs one length for each axis that it transforms")
            lengths = await length.elements
        *sizes, last = self._sizes(lengths)[1]
        if self.one_sided and not self.inverse:  # a signal of no samples has no frequencies
            last = given(minimum, last, lengths[-1])
        s.shaped(s.output, [*batch, *sizes, last])

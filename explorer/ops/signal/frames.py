"""The short-time Fourier transform as PyTorch defines it, and its inverse. A short window is centred in its frame."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.axis_roles import AxisRole
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_shape
from explorer.ops.base.precision import in_float32
from explorer.ops.op import Op
from explorer.ops.signal.fourier import Fourier, ShortTimeFourier
from explorer.solver import Rules, Variable

_WINDOW_FITS = "its window must fit in a frame"


def _centred(window: Array, size: int) -> Array:
    if not 1 <= len(window) <= size:
        raise OperandError(f"{_WINDOW_FITS}, but they have {len(window)} and {size} samples")
    check_allocation((size,), window.itemsize)
    spare = size - len(window)
    return np.pad(window, (spare // 2, spare - spare // 2))


class FramedFourier(Op):
    """The one-sided Fourier transform of each frame of a real signal, as a window slides along it."""

    category = Category.LAYER

    frequencies_first: bool

    @property
    def identity(self) -> Hashable:
        return ShortTimeFourier

    def run(self, x: Array, window: Array, size: Array, step: Array) -> Array:
        spectra = ShortTimeFourier().run(x, step, _centred(window, size.item()))
        return spectra.swapaxes(1, 2) if self.frequencies_first else spectra

    async def infer(self, s: Rules, x: Variable, window: Variable, size: Variable, step: Variable) -> None:
        s.count_macs(None)
        s.equals(s.output.dtype, x.dtype)
        batch, length = s.ranked(x, 2)
        s.require(s.ranked(window, 1)[0] <= size.scalar, _WINDOW_FITS)
        s.require(size.scalar <= length, "a frame must fit in the signal")
        order = -1 if self.frequencies_first else 1
        s.shaped(s.output, [batch, *[(length - size.scalar) // step.scalar + 1, size.scalar // 2 + 1][::order], 2])
        s.roles(s.output, AxisRole.BATCH, *[AxisRole.TIME, AxisRole.FREQUENCY][::order], None)


class InverseShortTimeFourier(Op):
    """Rebuilds a real signal from the spectra of its frames, by adding the frames where they overlap."""

    category = Category.LAYER

    centred: bool
    """The signal was padded by half a frame at each end, which is removed."""
    normalised: bool
    """The spectra were divided by the square root of the frame size."""

    def kernel(self) -> Callable[..., Any]:
        return in_float32(self.run)

    def _length(self, frames: Any, size: Any, step: Any) -> Any:
        return (frames - 1) * step + (size % 2 if self.centred else size)

    def run(self, x: Array, window: Array, size: Array, step: Array, length: Array | None = None) -> Array:
        samples, hop, count = size.item(), step.item(), x.shape[2]
        check_shape("input", x, (len(x), samples // 2 + 1, count, 2))
        wanted = self._length(count, samples, hop) if length is None else length.item()
        if hop < 1 or wanted < 0:
            raise OperandError(f"it cannot make {wanted} samples from frames that are {hop} apart")
        window, start = _centred(window, samples), samples // 2 * self.centred
        frames = Fourier(inverse=True, one_sided=True).run(x.swapaxes(1, 2), size)[..., 0] * window
        extent = max((count - 1) * hop + samples, start + wanted)
        check_allocation((len(x) + 1, extent), x.itemsize)
        total, weight = np.zeros((len(x), extent), x.dtype), np.zeros(extent, x.dtype)
        for at in range(count):
            total[:, at * hop : at * hop + samples] += frames[:, at]
            weight[at * hop : at * hop + samples] += window**2
        signal = np.divide(total, weight, out=np.zeros_like(total), where=weight != 0)[:, start : start + wanted]
        return signal * samples**0.5 if self.normalised else signal

    async def infer(
        self, s: Rules, x: Variable, window: Variable, size: Variable, step: Variable, length: Variable | None = None
    ) -> None:
        s.count_macs(None)
        s.equals(s.output.dtype, x.dtype)
        s.shaped(x, [None, size.scalar // 2 + 1, None, 2], why="it needs the one-sided spectrum of each frame")
        s.require(s.ranked(window, 1)[0] <= size.scalar, _WINDOW_FITS)
        wanted = self._length(x.dims[2], size.scalar, step.scalar) if length is None else length.scalar
        s.shaped(s.output, [x.dims[0], wanted])
        s.roles(s.output, AxisRole.BATCH, AxisRole.TIME)

"""The error of each channel and row of a tensor.

One norm over a tensor is ruled by its largest numbers. It hides a detector's scores beside its boxes, and all tokens
beside one with a massive activation. Here each slice, which is one index of one axis, is measured against its own size.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.differences import sqnr
from explorer.analysis.masks import SMALLEST_FILL, without_mask
from explorer.graph import Array
from explorer.graph.dtypes import is_float

_FEWEST_ELEMENTS = 4  # a smaller slice is often near 0 by chance
_LONGEST_POOLED_AXIS = 4096
_CHUNK = 1 << 16
_SQUARABLE = 1e12  # float32 can hold the sum of the squares of such numbers
_NEGLIGIBLE = 0.05  # of the largest score


class Slice(NamedTuple):
    """One channel or row, with the norm of its error over its own norm."""

    axis: int
    position: int
    relative: float

    @property
    def sqnr(self) -> float:
        return sqnr(self.relative)


class _AxisSums(NamedTuple):
    """For each slice along one axis: the energy of its error and its own, and its least and greatest element."""

    noise: Array
    signal: Array
    low: Array
    high: Array
    elements: int

    def pooled_with(self, other: _AxisSums) -> _AxisSums:
        if len(other.noise) != len(self.noise):
            return self
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return _AxisSums(
            self.noise + other.noise, self.signal + other.signal, low, high, self.elements + other.elements
        )

    def followed_by(self, other: _AxisSums) -> _AxisSums:
        noise, signal, low, high = (np.concatenate(pair) for pair in zip(self[:4], other[:4], strict=True))
        return _AxisSums(noise, signal, low, high, self.elements)

    def judge(self, axis: int) -> Iterator[tuple[Slice, float]]:
        """Yields the worst slice and the balanced error, if any slice counts.

        Among slices that lie between 0 and 1, those that stay far below the rest do not count. They are the classes
        that do not occur and the channels that a Relu has shut, and every quantisation rounds them away.
        """
        are_scores = (self.low >= 0) & (self.high <= 1)
        negligible = are_scores & (self.high < _NEGLIGIBLE * self.high.max(initial=0, where=are_scores))
        counted = np.flatnonzero((self.signal > 0) & ~negligible)
        if counted.size and self.elements >= _FEWEST_ELEMENTS:
            ratios = self.noise[counted] / self.signal[counted]
            worst = Slice(axis, int(counted[ratios.argmax()]), math.sqrt(ratios.max()))
            yield worst, math.sqrt(np.minimum(ratios, 1).mean())


@dataclass(frozen=True)
class SliceErrors:
    """The errors of the slices of one value. Adding two pools their samples, in constant memory."""

    _worst: Slice | None = None
    _squares: float = 0.0
    _samples: int = 0
    _thin: Mapping[int, _AxisSums] = field(default_factory=dict)
    """The axes whose slices are too small to judge in one sample, such as the columns of a single row."""

    def __add__(self, other: SliceErrors) -> SliceErrors:
        shared = {axis: sums.pooled_with(other._thin[axis]) for axis, sums in self._thin.items() if axis in other._thin}
        squares, samples = self._squares + other._squares, self._samples + other._samples
        return SliceErrors(
            _worst_of(self._worst, other._worst), squares, samples, {**self._thin, **other._thin, **shared}
        )

    @cached_property
    def _pooled(self) -> list[tuple[Slice, float]]:
        return [found for axis, sums in self._thin.items() for found in sums.judge(axis)]

    @property
    def worst(self) -> Slice | None:
        """The slice with the largest relative error in any sample. None if no slice is large enough to judge."""
        return _worst_of(self._worst, *(worst for worst, _ in self._pooled))

    @property
    def balanced(self) -> float:
        """The relative error if all slices weighed the same, along the axis where that is largest. At most 1."""
        return max([math.sqrt(self._squares / max(self._samples, 1)), *(error for _, error in self._pooled)])


def _worst_of(*slices: Slice | None) -> Slice | None:
    return max(filter(None, slices), key=lambda each: each.relative, default=None)


def slice_errors(actual: Any, expected: Any) -> SliceErrors:
    """Measures two float tensors of one shape. Other values have no slices. Masks, NaNs and infinities are left out."""
    are_floats = all(isinstance(each, np.ndarray) and is_float(each.dtype) for each in (actual, expected))
    if not are_floats or actual.shape != expected.shape or expected.size < 2:
        return SliceErrors()
    axes = [axis for axis, size in enumerate(expected.shape) if size > 1]
    thick = [axis for axis in axes if expected.size >= expected.shape[axis] * _FEWEST_ELEMENTS]
    thin = [axis for axis in axes if axis not in thick and expected.shape[axis] <= _LONGEST_POOLED_AXIS]
    with np.errstate(all="ignore"):
        sums = _sums_in_chunks(*_comparable(actual, expected), [*thick, *thin], split=axes[0])
        judged = [found for axis in thick for found in sums[axis].judge(axis)]
    balanced = max((error for _, error in judged), default=0.0)
    return SliceErrors(_worst_of(*(worst for worst, _ in judged)), balanced**2, 1, {axis: sums[axis] for axis in thin})


def _comparable(actual: Array, expected: Array) -> tuple[Array, Array]:
    """Both tensors in a dtype that holds their squares, with 0 in place of masks, NaNs and infinities."""
    dtype = np.float64 if 8 in (actual.itemsize, expected.itemsize) else np.float32
    actual, expected = actual.astype(dtype, copy=False), expected.astype(dtype, copy=False)
    if _are_within(SMALLEST_FILL, actual, expected):
        return actual, expected
    actual, expected = without_mask(actual, expected) or (actual, expected)
    if _are_within(_SQUARABLE, actual, expected):
        return actual, expected
    finite = np.isfinite(actual) & np.isfinite(expected)
    return np.where(finite, actual, np.float64(0)), np.where(finite, expected, np.float64(0))


def _are_within(limit: float, *tensors: Array) -> bool:
    return all(-limit < each.min() and each.max() < limit for each in tensors)


def _sums_in_chunks(actual: Array, expected: Array, axes: Sequence[int], split: int) -> dict[int, _AxisSums]:
    """Works through the axis `split` in chunks, so that the difference of two large tensors is never held."""
    step = max(_CHUNK * expected.shape[split] // expected.size, 1)
    sums: dict[int, _AxisSums] = {}
    for start in range(0, expected.shape[split] if axes else 0, step):
        chunk = (*[slice(None)] * split, slice(start, start + step))
        gap = actual[chunk] - expected[chunk]
        for axis in axes:
            found = _axis_sums(gap, expected[chunk], axis)
            if axis in sums:
                found = sums[axis].followed_by(found) if axis == split else sums[axis].pooled_with(found)
            sums[axis] = found
    return sums


def _axis_sums(gap: Array, expected: Array, axis: int) -> _AxisSums:
    size = expected.shape[axis]
    gap, expected = (each.reshape(math.prod(each.shape[:axis]), size, -1) for each in (gap, expected))
    noise, signal = (np.einsum("ijk,ijk->j", each, each).astype(np.float64) for each in (gap, expected))
    return _AxisSums(noise, signal, expected.min(0).min(1), expected.max(0).max(1), expected.size // size)

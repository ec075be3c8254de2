"""The error of each channel and row of a tensor.

One norm over a tensor is ruled by its largest numbers. It hides a detector's scores beside its boxes, and all tokens
beside one with a massive activation. Here each slice, which is one index of one axis, is measured against its own size.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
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
    with np.errstate(all="ignore"):
        gap, expected = _gap_and_signal(actual, expected)
        judged, thin = [], {}
        for axis, size in enumerate(expected.shape):
            if size > 1 and expected.size >= size * _FEWEST_ELEMENTS:
                judged += _axis_sums(gap, expected, axis).judge(axis)
            elif 1 < size <= _LONGEST_POOLED_AXIS:
                thin[axis] = _axis_sums(gap, expected, axis)
    balanced = max((error for _, error in judged), default=0.0)
    return SliceErrors(_worst_of(*(worst for worst, _ in judged)), balanced**2, 1, thin)


def _gap_and_signal(actual: Array, expected: Array) -> tuple[Array, Array]:
    """Their difference and the expected tensor, in a dtype that holds their squares."""
    wide = np.float64 if 8 in (actual.itemsize, expected.itemsize) else np.float32
    actual, expected = actual.astype(wide, copy=False), expected.astype(wide, copy=False)
    if all(each.min() > -SMALLEST_FILL and each.max() < SMALLEST_FILL for each in (actual, expected)):
        return actual - expected, expected
    actual, expected = without_mask(actual, expected) or (actual, expected)
    finite = np.isfinite(actual) & np.isfinite(expected)
    return np.where(finite, actual.astype(np.float64) - expected, 0), np.where(finite, expected, 0).astype(np.float64)


def _axis_sums(gap: Array, expected: Array, axis: int) -> _AxisSums:
    size = expected.shape[axis]
    gap, expected = (each.reshape(math.prod(each.shape[:axis]), size, -1) for each in (gap, expected))
    noise, signal = (np.einsum("ijk,ijk->j", each, each).astype(np.float64) for each in (gap, expected))
    return _AxisSums(noise, signal, expected.min(0).min(1), expected.max(0).max(1), expected.size // size)

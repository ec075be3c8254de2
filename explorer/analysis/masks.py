"""Finds the elements that an additive mask has filled, which would swamp any norm of the tensor."""

from __future__ import annotations

import math

import numpy as np

from explorer.graph import Array
from explorer.graph.dtypes import is_float

SMALLEST_FILL = 9e3
"""No mask is smaller in magnitude. BERT's is -10,000, and the scores are added to that."""
_CERTAIN_FILL = 1e8
_FLOAT16_MAX = 65504
_MARGIN = 20  # how many times larger a fill is than every other element


def without_mask(actual: Array, expected: Array) -> tuple[Array, Array] | None:
    """Both tensors with 0 in the places that both have masked. None if they share no mask.

    The two fills may differ, as the lowest float32 and the lowest float16 do.
    """
    if not (is_float(expected.dtype) and is_float(actual.dtype)):
        return None
    wide = np.float64 if expected.itemsize == 8 else np.float32
    numbers: Array = expected.astype(wide, copy=False)
    finite = np.isfinite(numbers)
    low, high = float(numbers.min(initial=0, where=finite)), float(numbers.max(initial=0, where=finite))
    if max(-low, high) < SMALLEST_FILL:
        return None
    sign = -1 if -low >= high else 1
    filled = sign * numbers >= SMALLEST_FILL
    fill, rest = float(np.abs(numbers[filled]).min()), float(np.abs(numbers[finite & ~filled]).max(initial=0))
    if not (_is_usual_fill(fill) and 0 < rest * _MARGIN <= fill):
        return None
    # A positive number may be data, so it counts as a fill only where the two sides are equal.
    others: Array = actual.astype(wide, copy=False)
    shared = filled & (others <= -SMALLEST_FILL if sign < 0 else others == numbers)
    actual, expected = (np.where(shared, np.zeros((), each.dtype), each) for each in (actual, expected))
    return actual, expected


def _is_usual_fill(magnitude: float) -> bool:
    """Whether it is huge, or near a power of ten or the largest float16. A massive activation is none of these."""
    usual = _FLOAT16_MAX, 10 ** round(math.log10(magnitude))
    return magnitude >= _CERTAIN_FILL or any(math.isclose(magnitude, each, rel_tol=1 / _MARGIN) for each in usual)

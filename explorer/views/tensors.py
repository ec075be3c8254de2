"""Reduces a tensor of any size and dtype to what can be shown, without hiding an outlier or a NaN."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explorer.graph import Array, describe
from explorer.graph.dtypes import is_integer
from explorer.views import palette
from explorer.views.words import element, elements


def is_numeric(array: Array) -> bool:
    return array.dtype.kind not in "OUST"


def as_real(array: Array) -> Array:
    """As native floats; complex numbers by their magnitude."""
    if array.dtype.kind == "c":
        return np.asarray(np.abs(array))
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def finite_part(array: Array) -> Array:
    real = as_real(array).ravel()
    finite = np.isfinite(real)
    return real if finite.all() else real[finite]


def statistics(array: Array) -> dict[str, int | float]:
    """`min`, `max`, `mean` and `std` of the finite elements, if any; the counts `NaN` and `inf` unless they are 0."""
    if not is_numeric(array):
        return {}
    found: dict[str, int | float] = {}
    real = as_real(array)
    finite = finite_part(real)
    if finite.size:
        if array.dtype.kind in "iub":  # floats would round a large int64
            found |= {"min": int(array.min()), "max": int(array.max())}
        else:
            found |= {"min": float(finite.min()), "max": float(finite.max())}
        with np.errstate(all="ignore"):
            found |= {"mean": float(finite.mean(dtype=np.float64)), "std": float(finite.std(dtype=np.float64))}
    if finite.size < real.size:
        counts = {"NaN": int(np.isnan(real).sum()), "inf": int(np.isinf(real).sum())}
        found |= {name: number for name, number in counts.items() if number}
    return found


def glimpse(data: Any) -> str:
    """The contents of a value in a few words: its elements if they are few, otherwise its statistics."""
    if isinstance(data, list | dict):
        return f"{len(data):,} {'entries' if isinstance(data, dict) else 'elements'}"
    if not isinstance(data, np.ndarray):
        return describe(data) if data is None else element(data)
    if data.size == 0:
        return "empty"
    if data.size <= (24 if is_integer(data.dtype) else 8):
        return elements(data)
    if not is_numeric(data):
        return f"{elements(data.ravel()[:4])[:-1]}, …]"
    return ", ".join(f"{name} {element(number)}" for name, number in statistics(data).items())


class Scale(NamedTuple):
    """From numbers to colours. Signed data diverges from a neutral 0."""

    low: float
    high: float
    colours: tuple[str, ...]
    saturates: bool = False
    """A few outliers lie beyond the ends and take their colours, since they would wash out all the rest."""

    @classmethod
    def of(cls, array: Array) -> Scale:
        finite = finite_part(array)
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        is_signed, saturates = low < 0 < high, False
        if finite.size >= 400:
            sample = np.random.default_rng(0).choice(finite, 100_000) if finite.size > 100_000 else finite
            usual_low, usual_high = map(float, np.quantile(sample, (0.005, 0.995), method="nearest"))
            if saturates := 0 < 2 * (usual_high - usual_low) < high - low:
                low, high = usual_low, usual_high
        if is_signed:
            reach = max(abs(low), abs(high))
            return cls(-reach, reach, palette.DIVERGING, saturates)
        return cls(low, high, palette.SEQUENTIAL, saturates)


@dataclass(frozen=True)
class Plane:
    """Two axes of a tensor, at one index of each other axis."""

    matrix: Array
    row_axis: int | None
    column_axis: int | None
    fixed: Mapping[int, int]
    """The index on each other axis that is longer than 1."""

    @classmethod
    def of(cls, array: Array, indices: Mapping[int, int] | None = None) -> Plane:
        """Shows the last two axes that are longer than 1. The tensor must not be empty."""
        long = [axis for axis, size in enumerate(array.shape) if size > 1]
        fixed = {axis: min((indices or {}).get(axis, 0), array.shape[axis] - 1) for axis in long[:-2]}
        *_, row_axis, column_axis = None, None, *long
        if array.ndim == 2:  # a matrix keeps its orientation while it grows from one row or column
            row_axis, column_axis = 0, 1
        part = array[(*(fixed.get(axis, slice(None)) for axis in range(array.ndim)), ...)]
        width = 1 if column_axis is None else array.shape[column_axis]
        return cls(part.reshape(-1, width), row_axis, column_axis, fixed)


def shrink(matrix: Array, rows: int, columns: int) -> tuple[Array, tuple[int, int]]:
    """At most that many cells, and the size of the block that each stands for.

    A cell holds the element of its block that is furthest from the mean; NaN beats all others.
    """
    highs = lows = real = as_real(matrix)
    block = -(-real.shape[0] // rows), -(-real.shape[1] // columns)
    if block == (1, 1):
        return real, block
    with np.errstate(all="ignore"):
        for axis in (1, 0):
            starts = np.arange(0, real.shape[axis], block[axis])
            highs, lows = np.maximum.reduceat(highs, starts, axis), np.minimum.reduceat(lows, starts, axis)
        finite = finite_part(real)
        middle = finite.mean(dtype=np.float64) if finite.size else 0.0
        return np.where(highs - middle >= middle - lows, highs, lows), block


def histogram(array: Array, bins: int = 48) -> tuple[Array, Array]:
    """The counts of the finite elements, and the edges of their bins. Nearby integers get a bin each."""
    finite = finite_part(array)
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    if low == high or (array.dtype.kind in "iub" and high - low < bins):
        bins, low, high = int(high - low) + 1, low - 0.5, high + 0.5
    shares = np.linspace(0, 1, bins + 1)
    edges = np.maximum.accumulate(low * (1 - shares) + high * shares)  # high - low may overflow
    return np.histogram(finite, edges)[0], edges

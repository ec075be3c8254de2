"""Statistics of a whole tensor, of any size and dtype, computed without copying it."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from explorer.graph import Array, describe
from explorer.graph.dtypes import is_integer
from explorer.graph.persistent_list import ListValue
from explorer.views.words import element, elements, significant

Box: TypeAlias = tuple[slice, ...]

BOX_ELEMENTS = 2**18
"""The maximum number of elements in a box, so that temporary arrays stay in the processor's cache."""
Index: TypeAlias = tuple[int, ...]
Bounds: TypeAlias = tuple[float, float]

_SAMPLE = 20_000
_MIN_SIZE_FOR_OUTLIERS = 400


def boxes(array: Array, block: Sequence[int] | None = None) -> Iterator[tuple[Box, Array]]:
    """Cuts a tensor into boxes, each with a view of its elements, so that a pass over it takes little memory.

    Along each axis, a box is a run of whole blocks or lies within one.
    """
    cuts: dict[int, list[slice]] = {}
    budget = BOX_ELEMENTS
    for axis in sorted(range(array.ndim), key=lambda axis: abs(array.strides[axis])):
        cuts[axis] = _cut(array.shape[axis], budget, block[axis] if block else 1)
        budget //= max(min(array.shape[axis], budget), 1)
    for box in itertools.product(*(cuts[axis] for axis in range(array.ndim))):
        yield box, array[box] if box else array


def _cut(size: int, budget: int, block: int) -> list[slice]:
    if 0 < size <= budget:
        return [slice(0, size)]
    run = max(budget - budget % block, block)
    return [
        slice(at, min(at + budget, start + run, size))
        for start in range(0, size, run)
        for at in range(start, min(start + run, size), budget)
    ]


def is_numeric(array: Array) -> bool:
    return array.dtype.kind not in "OUST"


def is_whole(array: Array) -> bool:
    return array.dtype.kind == "b" or is_integer(array.dtype)


def as_real(array: Array) -> Array:
    """The array as float32 or float64. Complex numbers become their magnitude."""
    if array.dtype.kind == "c":
        magnitude = np.abs(array.astype(np.complex128, copy=False))
        return np.where(np.isnan(array), np.nan, magnitude)  # abs() alone would make inf of inf + NaN j
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def finite_part(array: Array) -> Array:
    real = as_real(array).ravel()
    finite = np.isfinite(real)
    return real if finite.all() else real[finite]


class Summary:
    """One tensor's statistics. The counts and the range are computed at once, and the others on first use."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.nan = self.infinite = self.finite = 0
        ends: list[Any] = []
        for _, part in boxes(array) if is_numeric(array) else ():
            numbers = _comparable(part)
            low, high = numbers.min(), numbers.max()
            if not (math.isfinite(low) and math.isfinite(high)):
                nan, numbers = int(np.count_nonzero(np.isnan(numbers))), finite_part(numbers)
                self.nan += nan
                self.infinite += part.size - numbers.size - nan
                low, high = numbers.min(initial=np.inf), numbers.max(initial=-np.inf)
            self.finite += numbers.size
            ends += (low, high) if numbers.size else ()
        number_type = int if is_whole(array) else float
        self.low, self.high = number_type(min(ends, default=0)), number_type(max(ends, default=0))
        """The minimum and maximum of the finite elements; 0 if there are none."""

    @property
    def bounds(self) -> Bounds:
        return float(self.low), float(self.high)

    @property
    def digits(self) -> int:
        return digits_between(self.low, self.high)

    def finite_parts(self) -> Iterator[Array]:
        for _, part in boxes(self.array):
            numbers = finite_part(part) if self.nan or self.infinite else as_real(part).ravel("K")
            if numbers.size:
                yield numbers

    @functools.cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation of the finite elements."""
        if self.low == self.high:
            return float(self.low), 0.0
        is_rounded = is_whole(self.array) and max(-self.low, self.high) > 2**53 > self.high - self.low
        origin = self.low if is_rounded else 0  # floats cannot tell such integers apart, but can their differences
        unit = 2.0 ** (math.frexp(max(map(abs, self.bounds)))[1] - 1)  # so that no sum or square overflows
        rows = []
        for part in ((each - origin).ravel() for _, each in boxes(self.array)) if origin else self.finite_parts():
            numbers = np.divide(part, unit, dtype=np.float64)
            numbers -= (mean := numbers.mean())
            rows.append((part.size, mean, np.einsum("i,i", numbers, numbers)))
        sizes, means, squares = np.array(rows).T
        mean = (sizes * means).sum() / self.finite
        variance = (squares + sizes * (means - mean) ** 2).sum() / self.finite
        return origin + float(mean) * unit, math.sqrt(variance) * unit

    @functools.cached_property
    def statistics(self) -> dict[str, int | float]:
        found: dict[str, int | float] = {}
        if self.finite:
            found = {"min": self.low, "max": self.high, "mean": self.moments[0], "std": self.moments[1]}
        return found | {name: number for name, number in (("NaN", self.nan), ("inf", self.infinite)) if number}

    @functools.cached_property
    def _quantiles(self) -> tuple[float, float, float]:
        """The 0.5th, 50th and 99.5th percentiles, of a sample if the tensor is large."""
        array = self.array
        if array.size > _SAMPLE:
            array = array[np.unravel_index(np.random.default_rng(0).integers(array.size, size=_SAMPLE), array.shape)]
        sample = np.sort(finite_part(array)) if self.finite else np.empty(0)
        middle = float(sample[sample.size // 2] if sample.size else self.low)
        if sample.size < _MIN_SIZE_FOR_OUTLIERS:
            return float(self.low), middle, float(self.high)
        return float(sample[sample.size // 200]), middle, float(sample[-1 - sample.size // 200])

    @property
    def middle(self) -> float:
        return self._quantiles[1]

    @property
    def usual(self) -> Bounds:
        """The range of nearly all elements, if the other few would wash out its colours; otherwise the whole range."""
        low, _, high = self._quantiles
        return (low, high) if 0 < 2 * (high - low) < self.high - self.low else self.bounds

    @property
    def fences(self) -> Bounds:
        """An element beyond these is an outlier: further from nearly all the others than twice their range."""
        low, _, high = self._quantiles
        return low - 2 * (high - low), high + 2 * (high - low)

    @functools.cached_property
    def remarkable(self) -> Index | None:
        """The index of the first NaN, or else of the first infinity, or else of the furthest outlier."""
        if self.nan or self.infinite or self.low < self.fences[0] or self.high > self.fences[1]:
            return self.furthest_from(self.middle)
        return None

    def furthest_from(self, middle: float) -> Index:
        is_high = self.high / 2 - middle / 2 >= middle / 2 - self.low / 2
        return self.find("NaN" if self.nan else "inf" if self.infinite else "max" if is_high else "min")

    def find(self, statistic: str) -> Index:
        """The first element that is the "min", the "max", a "NaN" or an "inf". There must be one."""
        tests: dict[str, Callable[[Array], Array]] = {
            "min": lambda numbers: numbers == self.low,
            "max": lambda numbers: numbers == self.high,
            "NaN": np.isnan,
            "inf": np.isinf,
        }
        found = []
        for box, part in boxes(self.array):
            if (hits := tests[statistic](_comparable(part))).any():
                within = np.unravel_index(hits.argmax(), part.shape)
                found.append(tuple(span.start + int(at) for span, at in zip(box, within, strict=True)))
        return min(found, default=(0,) * self.array.ndim)  # it may have been changed in place since


def _comparable(part: Array) -> Array:
    return part if part.dtype.kind in "iu" else as_real(part)  # floats would round a large int64


def statistics(array: Array) -> dict[str, int | float]:
    """`min`, `max`, `mean` and `std` of the finite elements, if any; the counts `NaN` and `inf` unless they are 0."""
    return Summary(array).statistics


def digits_between(low: float, high: float) -> int:
    """The significant digits needed to tell apart the numbers in a range: at least four."""
    narrowness = max(abs(low), abs(high)) / (high - low) if low < high else 0
    return min(max(2 + math.ceil(math.log10(max(narrowness, 1))), 4), 15)


def written(item: Any, digits: int) -> str:
    """An element as text, with `digits` significant digits if it is a float."""
    return f"{float(item):.{digits}g}".replace("nan", "NaN") if isinstance(item, float | np.floating) else element(item)


def statistics_in_words(found: dict[str, int | float]) -> dict[str, str]:
    digits = digits_between(found.get("min", 0), found.get("max", 0))
    texts = {name: written(number, 4 if name == "std" else digits) for name, number in found.items()}
    return texts | {end: significant(found[end], digits) for end in ("min", "max") if isinstance(found.get(end), float)}


def specials_in(data: Any) -> list[str]:
    """Which of "NaN" and "inf" a tensor or a sequence holds."""
    if isinstance(data, ListValue):
        return sorted({name for item in data for name in specials_in(item)})
    if not isinstance(data, np.ndarray) or not is_numeric(data) or is_whole(data):
        return []
    if data.size <= BOX_ELEMENTS and np.isfinite(data).all():  # a sequence may have thousands of these
        return []
    found = Summary(data)
    return [name for name, number in (("NaN", found.nan), ("inf", found.infinite)) if number]


def in_words(found: dict[str, int | float]) -> str:
    return ", ".join(f"{name} {text}" for name, text in statistics_in_words(found).items())


def glimpse(data: Any, *, exact: bool = False) -> str:
    """The contents of a value in a few words: its elements if they are few, unrounded if `exact`, or its statistics."""
    if isinstance(data, ListValue | dict):
        specials = " and ".join(specials_in(data))
        return f"{len(data):,} {'entries' if isinstance(data, dict) else 'elements'}{specials and ', with '}{specials}"
    if not isinstance(data, np.ndarray):
        return describe(data) if data is None else element(data)
    if data.size == 0:
        return "empty"
    if data.size <= (24 if is_integer(data.dtype) else 8):
        return elements(data, exact=exact)
    if not is_numeric(data):
        return f"{elements(data.flat[:4])[:-1]}, …]"
    return in_words(statistics(data))

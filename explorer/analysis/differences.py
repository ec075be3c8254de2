"""Error metrics between two values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from explorer.analysis.masks import SMALLEST_FILL, without_mask
from explorer.graph import DEAD, Array, Handle, describe
from explorer.graph.dtypes import is_float
from explorer.graph.persistent_list import ListValue

_CHUNK = 1 << 13  # elements at a time, so that the float64 copies stay in the cache whatever the tensor's size
_MOST_FIELDS = 16  # an axis up to this size may hold the fields of a record, such as a box, a score and a class
_SPARE_BITS = 8  # a field holds ids if at least this many bits of fraction are all 0, which is seldom chance
_NEAR_INTEGER = 0.25  # how far a float may be from the integer that it stands for
_TINY = 1e-3  # a larger difference passes only if the user has raised `atol` to allow it
_WHOLLY = 0.2  # a relative error from which two tensors have little in common


class Tolerance(NamedTuple):
    """Floats agree if `|actual - expected| <= atol + rtol * |expected|`. Anything else must be equal.

    Whole numbers that fill two float tensors, or the same column of both, may be ids. So they must be equal too,
    unless the tolerance is a loose one.
    """

    rtol: float = 1e-3
    atol: float = 1e-5

    @property
    def is_loose(self) -> bool:
        return self.rtol > Tolerance().rtol or self.atol >= 1


class Difference(NamedTuple):
    """NaN equals NaN, and an infinity itself. A NaN or an infinity on one side only makes both errors infinite."""

    absolute: float = 0.0
    """The largest difference of any element."""
    relative: float = 0.0
    """The norm of the difference over that of the expected value; infinite if only the latter is 0.

    It leaves out the elements that both sides have masked, and so do `cosine` and `norm`.
    """
    cosine: float | None = None
    """Over the finite elements. None if just one side is all zeros, or they are not numbers."""
    beyond: int = 0
    """How many elements are beyond the tolerance."""
    size: int = 0
    nonfinite: int = 0
    """How many elements differ by a NaN or an infinity."""
    index: tuple[int, ...] | None = None  # type: ignore[assignment]  # hides tuple.index
    """The element that is furthest beyond the tolerance. In a sequence or a map, the item's place comes first."""
    mismatch: str = ""
    """Why the values cannot be compared element by element, such as different shapes."""
    wrong_integers: int = 0
    """How many of the elements beyond the tolerance are integers or whole numbers, which rounding does not excuse."""
    norm: float = 0.0
    """The norm of the expected value. It is not computed if the two are identical."""
    noise: float = 0.0
    """The norm of the difference. It is infinite if `absolute` is."""

    @property
    def agrees(self) -> bool:
        return not self.beyond and not self.mismatch


def difference(actual: Any, expected: Any, tolerance: Tolerance = Tolerance()) -> Difference:  # noqa: B008 - a tuple
    """Compares two tensors, sequences, maps or empty optionals. Their dtypes need not be equal."""
    try:
        pairs = list(_tensor_pairs(actual, expected, ()))
    except _Mismatch as mismatch:
        return Difference(math.inf, math.inf, mismatch=str(mismatch), noise=math.inf)
    if all(_is_identical(one, other) for one, other, _ in pairs):
        has_text = any(is_text(other) for _, other, _ in pairs)
        return Difference(cosine=None if has_text else 1.0, size=sum(other.size for _, other, _ in pairs))
    found = _accumulate(pairs, tolerance)
    if found.norm >= SMALLEST_FILL and not found.nonfinite:
        unmasked = [without_mask(one, other) for one, other, _ in pairs]
        if any(unmasked):
            rest = _accumulate(
                [(*(both or pair[:2]), ()) for both, pair in zip(unmasked, pairs, strict=True)], tolerance
            )
            if rest.absolute:  # otherwise the masks are all that differs
                return found._replace(relative=rest.relative, cosine=rest.cosine, norm=rest.norm, noise=rest.noise)
    return found


def _accumulate(pairs: Iterable[tuple[Array, Array, tuple[int, ...]]], tolerance: Tolerance) -> Difference:
    sums = _Accumulator(tolerance)
    with np.errstate(all="ignore"):
        for one, other, place in pairs:
            sums.add(one, other, place)
    return sums.difference()


def sqnr(relative: float) -> float:
    """The signal-to-quantisation-noise ratio, in dB, that a relative error stands for."""
    return 0.0 - 20 * math.log10(relative) if relative else math.inf


def norm_of(data: Any) -> float:
    """The norm of the finite numbers in a value, without those of a mask."""
    return math.hypot(*(_norm(tensor) for tensor in tensors_in(data) if not is_text(tensor)))


def _norm(tensor: Array) -> float:
    if tensor.size <= _CHUNK or tensor.dtype == np.float32:  # the common case, which needs no large copy
        numbers = tensor if tensor.dtype.char in "fdFD" else tensor.astype(np.float64)
        if (norm := math.sqrt(np.vdot(numbers, numbers).real)) < SMALLEST_FILL:
            return norm
    _, numbers = without_mask(tensor, tensor) or (tensor, tensor)
    return _accumulate([(numbers, numbers, ())], Tolerance()).norm


def differs_wholly(actual: Any, expected: Any, found: Difference, tolerance: Tolerance) -> bool:
    """Whether two values pass the tolerance only because they are tiny, while their relative error is large."""
    if not found.agrees or not found.absolute:
        return False
    if isinstance(expected, ListValue):
        pairs = zip(actual, expected, strict=True)
        return any(differs_wholly(*pair, difference(*pair, tolerance), tolerance) for pair in pairs)
    return found.absolute <= _TINY and found.relative > max(_WHOLLY, tolerance.rtol)


def holds_whole_numbers(data: Any) -> bool:
    """Whether all its finite numbers are whole, and small enough that their dtype can hold every integer near them."""
    inexact = filter(is_inexact, tensors_in(data))
    return all(is_float(tensor.dtype) and _is_whole(tensor, _largest_exact_integer(tensor)) for tensor in inexact)


def tensors_in(data: Any) -> Iterator[Array]:
    """The tensors in a value, which may be a sequence or a map."""
    if isinstance(data, ListValue | dict):
        for item in data.values() if isinstance(data, dict) else data:
            yield from tensors_in(item)
    elif isinstance(data, np.ndarray) or np.isscalar(data):
        yield np.asarray(data)


def largest_finite(tensor: Array) -> float:
    """The largest magnitude among the finite elements, or 0."""
    return float(np.abs(tensor[np.isfinite(tensor)]).max(initial=0))


def _largest_exact_integer(tensor: Array) -> float:
    return float(2 ** (ml_dtypes.finfo(tensor.dtype).nmant + 1))


def _is_whole(tensor: Array, limit: float) -> bool:
    if any(0 < float(number) % 1 < 1 for number in tensor.flat[:32]):  # this settles it for most tensors
        return False
    numbers = tensor[np.isfinite(tensor)].astype(np.float64)
    return bool(np.all((numbers == np.rint(numbers)) & (np.abs(numbers) <= limit)))


def is_text(tensor: Array) -> bool:
    return tensor.dtype.kind in "OUST"


def is_inexact(tensor: Array) -> bool:
    return is_float(tensor.dtype) or tensor.dtype.kind == "c"


def _is_identical(one: Array, other: Array) -> bool:
    """Whether two tensors are equal bit for bit."""
    if one is other:
        return True
    if one.dtype != other.dtype:
        return False
    if one.size <= _CHUNK:
        return one.tobytes() == other.tobytes()
    ones, others = one.reshape(-1), other.reshape(-1)
    return all(_is_identical(ones[at : at + _CHUNK], others[at : at + _CHUNK]) for at in range(0, one.size, _CHUNK))


class _Mismatch(Exception):
    pass


def _tensor_pairs(actual: Any, expected: Any, place: tuple[int, ...]) -> Iterator[tuple[Array, Array, tuple[int, ...]]]:
    if isinstance(actual, dict) and isinstance(expected, dict):
        if actual.keys() != expected.keys():
            raise _Mismatch("maps with different keys")
        actual, expected = [actual[key] for key in expected], list(expected.values())
    actual, expected = (np.asarray(each) if np.isscalar(each) else each for each in (actual, expected))
    where = f" in item {', '.join(map(str, place))}" if place else ""
    if isinstance(actual, ListValue) and isinstance(expected, ListValue):
        if len(actual) != len(expected):
            raise _Mismatch(f"a sequence of {len(expected):,} against one of {len(actual):,}{where}")
        for at, pair in enumerate(zip(actual, expected, strict=True)):
            yield from _tensor_pairs(*pair, (*place, at))
    elif (
        isinstance(actual, np.ndarray)
        and isinstance(expected, np.ndarray)
        and (actual.shape, is_text(actual)) == (expected.shape, is_text(expected))
    ):
        yield actual, expected, place
    elif not (_holds_no_numbers(actual) and type(actual) is type(expected)):
        raise _Mismatch(f"{describe(expected)} against {describe(actual)}{where}")


def _holds_no_numbers(data: Any) -> bool:
    return data is None or data is DEAD or isinstance(data, Handle)


class _Accumulator:
    """Running sums over the chunks of one or more tensors."""

    def __init__(self, tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self._size = self._beyond = self._nonfinite = self._wrong_integers = 0
        self._absolute = self._worst = 0.0
        self._index: tuple[int, ...] | None = None
        self._has_text = False
        self._scale = 0.0
        self._sums = np.zeros(4)
        """Of the squares of the gap, the actual and the expected, and of their products; in units of the scale."""

    def add(self, actual: Array, expected: Array, place: Sequence[int]) -> None:
        self._size += expected.size
        self._has_text |= is_text(expected)
        ones, others = actual.reshape(-1), expected.reshape(-1)
        are_integers = self._are_integers(actual, expected)
        wrong_ids = None if are_integers else self._wrong_ids(actual, expected)
        for start in range(0, expected.size, _CHUNK):
            one, other = ones[start : start + _CHUNK], others[start : start + _CHUNK]
            excess = (one != other) * 1.0 if is_text(other) else self._add_numbers(one, other, are_integers)
            if excess is not None and wrong_ids is not None:
                wrong = wrong_ids.reshape(-1)[start : start + _CHUNK]
                excess = np.where(wrong, np.maximum(excess, 1), excess)
                self._wrong_integers += int(wrong.sum())
            if excess is not None and (beyond := int(np.count_nonzero(excess > 0))):
                self._beyond += beyond
                self._wrong_integers += beyond * are_integers
                if excess[at := int(excess.argmax())] > self._worst:
                    self._worst = excess[at]
                    self._index = (*place, *map(int, np.unravel_index(start + at, expected.shape)))

    def _are_integers(self, actual: Array, expected: Array) -> bool:
        """Whether the tensors must be equal: one has an integer dtype, or both hold only whole numbers."""
        if not (is_inexact(actual) and is_inexact(expected)):
            return True
        limit = self._largest_id(actual, expected)
        return limit > 0 and _is_whole(expected, limit) and _is_whole(actual, limit)

    def _largest_id(self, actual: Array, expected: Array) -> float:
        """The largest whole number that counts as an id in these tensors; 0 if none does."""
        if self._tolerance.is_loose or not (is_float(actual.dtype) and is_float(expected.dtype)):
            return 0
        return max(map(_largest_exact_integer, (actual, expected)))

    def _wrong_ids(self, actual: Array, expected: Array) -> Array | None:
        """Marks the elements that differ in a column of whole numbers, such as a detector's classes, if any do."""
        wrong, largest = None, self._largest_id(actual, expected)
        for axis, fields in enumerate(expected.shape if largest and expected.size else ()):
            limit = largest / 2 ** math.ceil(_SPARE_BITS * fields / expected.size)
            for field in range(fields) if 1 < fields <= _MOST_FIELDS else ():
                column = (*[slice(None)] * axis, slice(field, field + 1))
                one, other = actual[column], expected[column]
                if _is_whole(other, limit) and _is_whole(one, limit):
                    wrong = np.zeros(expected.shape, bool) if wrong is None else wrong
                    wrong[column] |= np.abs(one - other.astype(np.float64)) >= 1
        return wrong

    def _add_numbers(self, actual: Array, expected: Array, are_integers: bool) -> Array | None:
        """Adds a chunk, and returns how far each element exceeds the tolerance, or None if clearly none does."""
        wide = np.complex128 if "c" in (actual.dtype.kind, expected.dtype.kind) else np.float64
        one, other = actual.astype(wide), expected.astype(wide)
        gap = np.abs(one - other)
        if are_integers and 8 in (actual.itemsize, expected.itemsize):
            gap = np.maximum(gap, _unequal_large_integers(actual, expected))
        largest, unlike = float(gap.max()), None
        if not math.isfinite(largest):
            special = ~(np.isfinite(one) & np.isfinite(other))
            unlike = special & (one != other) & ~(np.isnan(one) & np.isnan(other))
            one[special] = other[special] = gap[special] = 0
            largest = float(gap.max())
        self._absolute = max(self._absolute, largest)
        self._add_sums(gap, one, other, may_overflow=8 in (actual.real.itemsize, expected.real.itemsize))
        rtol, atol = self._tolerance
        if largest <= min(atol, _NEAR_INTEGER if are_integers else atol) and unlike is None:
            return None
        allowed = atol + rtol * np.abs(other)
        excess = gap - (np.minimum(allowed, _NEAR_INTEGER) if are_integers else allowed)
        if unlike is not None:
            self._nonfinite += int(unlike.sum())
            excess[unlike] = math.inf
        return excess

    def _add_sums(self, gap: Array, one: Array, other: Array, *, may_overflow: bool) -> None:
        scale = max(self._scale, float(max(np.abs(one).max(), np.abs(other).max())) if may_overflow else 1.0)
        if not scale:
            return
        if scale != 1:
            gap, one, other = gap / scale, one / scale, other / scale
        sums = [np.vdot(left, right).real for left, right in ((gap, gap), (one, one), (other, other), (one, other))]
        self._sums, self._scale = self._sums * (self._scale / scale) ** 2 + sums, scale

    def difference(self) -> Difference:
        gap, actual, expected = map(math.sqrt, self._sums[:3])
        absolute, relative = self._absolute, gap / expected if expected else math.inf if gap else 0.0
        cosine = min(max(float(self._sums[3]) / actual / expected, -1.0), 1.0) if actual and expected else None
        if self._nonfinite or (self._has_text and self._beyond):
            absolute = relative = math.inf
        elif not absolute and not self._has_text:
            cosine = 1.0
        counts = self._beyond, self._size, self._nonfinite
        norms = expected * self._scale, math.inf if math.isinf(absolute) else gap * self._scale
        return Difference(absolute, relative, cosine, *counts, self._index, "", self._wrong_integers, *norms)


def _unequal_large_integers(one: Array, other: Array) -> Array:
    """Where integers differ that are too large for float64 to tell apart."""
    if is_inexact(one) == is_inexact(other):
        return np.asarray(one != other)
    floats, integers = (one.real, other) if is_inexact(one) else (other.real, one)
    return np.asarray((np.abs(floats) >= 2.0**53) & (floats.astype(integers.dtype) != integers))

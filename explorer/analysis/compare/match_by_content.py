"""Matches values by shape and content. Only a small sample of each value is kept, as its fingerprint."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.compare.layouts import channel_moves, squeezed
from explorer.analysis.compare.pairs import Pairs
from explorer.analysis.differences import is_inexact, is_text
from explorer.debugger.search import Iterations
from explorer.graph import Array

_SAMPLE = 256
_VARIED = 12  # with fewer distinct numbers, two samples may be alike by chance
_MASK = 1e30  # such numbers stand for minus infinity, and would drown all the rest

# Distances between samples, as a share of the spread of the numbers in one.
_SAME, _NEAR = 2e-5, 0.3
_CLEAR_LEAD = 1.5


class Fingerprint(NamedTuple):
    name: str
    shape: tuple[int, ...]
    iterations: Iterations
    numbers: Array
    is_moved: bool
    """Whether the sample was taken with the channel axis moved."""


class FingerprintSet(NamedTuple):
    fingerprints: list[Fingerprint]
    """Only of the tensors whose samples are distinctive."""
    shapes: dict[str, tuple[int, ...]]


@functools.lru_cache(maxsize=256)
def _places(size: int) -> Array:
    return np.arange(size) if size <= _SAMPLE else np.sort(np.random.default_rng(0).integers(size, size=_SAMPLE))


def take_fingerprints(
    values: Iterable[tuple[str, Iterations, Any]], skip: Collection[str], *, moved: bool
) -> FingerprintSet:
    """Samples each value. One in a loop is sampled in its second iteration, since the first often holds zeros."""
    found: dict[str, list[Fingerprint]] = {}
    settled, shapes = set(skip), {}
    for name, iterations, data in values:
        if name in settled or not isinstance(data, np.ndarray) or is_text(data) or not data.size:
            continue
        if name in found:
            settled.add(name)
        shapes[name] = data.shape
        ways = [data, *map(data.transpose, channel_moves(data.ndim) if moved else ())]
        found[name] = [
            Fingerprint(name, way.shape, iterations, numbers, way is not data)
            for way in ways
            if _is_distinctive(numbers := _sample(way), data)
        ]
    return FingerprintSet([fingerprint for group in found.values() for fingerprint in group], shapes)


def _sample(tensor: Array) -> Array:
    numbers = tensor.flat[_places(tensor.size)].real.astype(np.float64)
    return np.where(np.abs(numbers) < _MASK, numbers, 0)


def _is_distinctive(numbers: Array, tensor: Array) -> bool:
    """Whether a sample identifies its tensor. Zeros, masks and sizes recur in unrelated places."""
    if is_inexact(tensor) and np.any(numbers * 256 % 1):
        return numbers.size == 1 or np.ptp(numbers) > 0
    return len(np.unique(numbers)) >= _VARIED


def by_content(ours: Iterable[Fingerprint], theirs: Iterable[Fingerprint], pairs: Pairs) -> Iterator[tuple[str, str]]:
    """Yields the values that are each other's nearest neighbours by a clear margin.

    Values that are already paired still compete. `pairs` is read lazily, so that equal values, such as a tensor and
    its copy, are paired in order.
    """
    buckets: dict[object, tuple[list[Fingerprint], list[Fingerprint]]] = defaultdict(lambda: ([], []))
    for side, group in enumerate((ours, theirs)):
        for fingerprint in group:
            buckets[squeezed(fingerprint.shape), fingerprint.iterations][side].append(fingerprint)
    found = [each for rows, columns in buckets.values() if rows and columns for each in _nearest(rows, columns)]
    for fingerprint, equals in sorted(found, key=lambda each: each[0].is_moved):
        free = [other for other in equals if other.name not in pairs.taken]
        if free:
            yield fingerprint.name, min(free, key=lambda other: other.shape != fingerprint.shape).name


def _nearest(rows: list[Fingerprint], columns: list[Fingerprint]) -> Iterator[tuple[Fingerprint, list[Fingerprint]]]:
    ours, theirs = (np.array([fingerprint.numbers for fingerprint in side]) for side in (rows, columns))
    squares = np.square(ours).sum(1)[:, None] + np.square(theirs).sum(1) - 2 * ours @ theirs.T
    gaps = np.sqrt(np.maximum(squares, 0))
    least = gaps.min(0)
    for row, fingerprint in enumerate(rows):
        is_varied = len(np.unique(fingerprint.numbers)) >= _VARIED
        spread = float(np.linalg.norm(fingerprint.numbers - (fingerprint.numbers.mean() if is_varied else 0)))
        best = int(gaps[row].argmin())
        gap, same = gaps[row, best], _SAME * spread
        if gap > (_NEAR * spread if is_varied else same) or gap > least[best] + same:
            continue
        close = np.flatnonzero(gaps[row] <= max(_CLEAR_LEAD * gap, same))
        if np.linalg.norm(theirs[close] - theirs[best], axis=1).max() <= 2 * same:
            yield fingerprint, [columns[at] for at in close]

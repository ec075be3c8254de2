"""Pairs values by shape and content, from a small sample of each, so that no run has to be held in memory."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.compare.layouts import channel_moves, squeezed
from explorer.analysis.compare.pairs import Pairs
from explorer.analysis.differences import is_inexact, is_text
from explorer.debugger.positions import Iterations
from explorer.graph import Array

_SAMPLE = 256
_VARIED = 12  # different numbers, without which two samples may well be alike by chance
_MASK = 1e30  # such numbers stand for minus infinity, and would drown all the rest

# Distances between samples, as a share of the spread of the numbers in one.
_SAME, _NEAR = 2e-5, 0.3
_CLEAR_LEAD = 1.5


class Sketch(NamedTuple):
    name: str
    shape: tuple[int, ...]
    iterations: Iterations
    numbers: Array
    is_moved: bool
    """It is of the tensor with its channels moved."""


class Survey(NamedTuple):
    sketches: list[Sketch]
    """Of the tensors that are telling enough."""
    shapes: dict[str, tuple[int, ...]]


@functools.lru_cache(maxsize=256)
def _places(size: int) -> Array:
    return np.arange(size) if size <= _SAMPLE else np.sort(np.random.default_rng(0).integers(size, size=_SAMPLE))


def survey(sightings: Iterable[tuple[str, Iterations, Any]], skip: Collection[str], *, moved: bool) -> Survey:
    """A value in a loop is sampled when it is made for the second time: the first often starts from zeros."""
    found: dict[str, list[Sketch]] = {}
    settled, shapes = set(skip), {}
    for name, iterations, data in sightings:
        if name in settled or not isinstance(data, np.ndarray) or is_text(data) or not data.size:
            continue
        if name in found:
            settled.add(name)
        shapes[name] = data.shape
        ways = [data, *map(data.transpose, channel_moves(data.ndim) if moved else ())]
        found[name] = [
            Sketch(name, way.shape, iterations, numbers, way is not data)
            for way in ways
            if _is_telling(numbers := _sample(way), data)
        ]
    return Survey([sketch for group in found.values() for sketch in group], shapes)


def _sample(tensor: Array) -> Array:
    numbers = tensor.flat[_places(tensor.size)].real.astype(np.float64)
    return np.where(np.abs(numbers) < _MASK, numbers, 0)


def _is_telling(numbers: Array, tensor: Array) -> bool:
    """Zeros, masks and sizes are the same in many places that have nothing to do with each other."""
    if is_inexact(tensor) and np.any(numbers * 256 % 1):
        return numbers.size == 1 or np.ptp(numbers) > 0
    return len(np.unique(numbers)) >= _VARIED


def by_content(ours: Iterable[Sketch], theirs: Iterable[Sketch], pairs: Pairs) -> Iterator[tuple[str, str]]:
    """Values that are each other's nearest, by a clear lead. Values that are paired already count as rivals.

    `pairs` is read as it goes, so that equal values, such as a tensor and its copy, are paired off in order.
    """
    buckets: dict[object, tuple[list[Sketch], list[Sketch]]] = defaultdict(lambda: ([], []))
    for side, group in enumerate((ours, theirs)):
        for sketch in group:
            buckets[squeezed(sketch.shape), sketch.iterations][side].append(sketch)
    found = [each for rows, columns in buckets.values() if rows and columns for each in _nearest(rows, columns)]
    for sketch, equals in sorted(found, key=lambda each: each[0].is_moved):
        free = [other for other in equals if other.name not in pairs.taken]
        if free:
            yield sketch.name, min(free, key=lambda other: other.shape != sketch.shape).name


def _nearest(rows: list[Sketch], columns: list[Sketch]) -> Iterator[tuple[Sketch, list[Sketch]]]:
    ours, theirs = (np.array([sketch.numbers for sketch in side]) for side in (rows, columns))
    squares = np.square(ours).sum(1)[:, None] + np.square(theirs).sum(1) - 2 * ours @ theirs.T
    gaps = np.sqrt(np.maximum(squares, 0))
    least = gaps.min(0)
    for row, sketch in enumerate(rows):
        is_varied = len(np.unique(sketch.numbers)) >= _VARIED
        spread = float(np.linalg.norm(sketch.numbers - (sketch.numbers.mean() if is_varied else 0)))
        best = int(gaps[row].argmin())
        gap, same = gaps[row, best], _SAME * spread
        if gap > (_NEAR * spread if is_varied else same) or gap > least[best] + same:
            continue
        close = np.flatnonzero(gaps[row] <= max(_CLEAR_LEAD * gap, same))
        if np.linalg.norm(theirs[close] - theirs[best], axis=1).max() <= 2 * same:
            yield sketch, [columns[at] for at in close]

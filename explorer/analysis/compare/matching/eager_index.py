"""Looks up the tensors of an eager run by their contents, and its calls by the module names that a graph has."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from explorer.analysis.compare.layouts import sample_places
from explorer.analysis.compare.sides.module_side import ModuleSide
from explorer.analysis.differences import difference, is_inexact
from explorer.formats.torch.eager_run import ModuleCall
from explorer.graph import Array
from explorer.graph.dtypes import machine_epsilon

_HUGE = 1e30  # such numbers stand for infinity in masks, and say nothing about a tensor's scale
_SHARE_OF_DIGITS = 0.6
"""Two results of one op count as equal if they share this part of their digits: 4 of the 7 that float32 has."""


def form_of(array: Array) -> tuple[tuple[int, ...], bool]:
    """Only tensors of one form can stand for each other."""
    return array.shape, is_inexact(array)


def distance(one: Array, other: Array) -> float:
    return difference(one, other).relative


class EagerIndex:
    def __init__(self, side: ModuleSide) -> None:
        self._arrays = side.arrays
        self._by_form = defaultdict(list)
        for position, array in enumerate(side.arrays):
            self._by_form[form_of(array)].append(position)
        self._samples: dict[object, Array] = {}
        self._calls: dict[str, list[ModuleCall]] = defaultdict(list)
        for call in side.run.calls:
            for path in dict.fromkeys(call.paths):
                self._calls[path].append(call)
        self.calls_of = functools.cache(self._calls_of)

    def equal_to(self, array: Array) -> list[int]:
        """The positions of the nearest tensor and of its copies, if only rounding tells it from `array`."""
        if not array.size or not (positions := self._by_form.get(form := form_of(array))):
            return []
        if form not in self._samples:
            self._samples[form] = np.array([_sample(self._arrays[at]) for at in positions])
        gaps = _largest_gaps(self._samples[form], _sample(array))
        # The samples only sort out the rest. Their scale is a guess, so they get twice the allowance.
        near = [
            (gap, at) for gap, at in zip(gaps, positions, strict=True) if gap <= 2 * _allowed(array, self._arrays[at])
        ]
        for least in sorted({gap for gap, _ in near}):
            if found := [at for gap, at in near if gap == least and is_equal(array, self._arrays[at])]:
                return found
        return []

    def _calls_of(self, module: str) -> Sequence[ModuleCall]:
        """The calls of a module, by the graph's name for it. Either side may be wrapped in another module."""
        if module in self._calls:
            return self._calls[module]
        alike = [path for path in self._calls if module.endswith(f".{path}") or path.endswith(f".{module}")]
        return self._calls[min(alike, key=lambda path: abs(len(path) - len(module)))] if alike else ()


def is_equal(one: Array, other: Array) -> bool:
    if form_of(one) != form_of(other):
        return False
    return np.array_equal(one, other) or bool(_largest_gaps(one.ravel(), other.ravel()) <= _allowed(one, other))


def _allowed(one: Array, other: Array) -> float:
    if not is_inexact(one):
        return 0.0
    return max(machine_epsilon(one.dtype), machine_epsilon(other.dtype)) ** _SHARE_OF_DIGITS


def _sample(array: Array) -> Array:
    return array.flat[sample_places(array.size)].real.astype(np.float64)


def _largest_gaps(rows: Array, reference: Array) -> Array:
    """For each row, the largest difference from `reference`, relative to that element plus the mean element."""
    dtype = np.complex128 if "c" in (rows.dtype.kind, reference.dtype.kind) else np.float64
    rows, reference = rows.astype(dtype, copy=False), reference.astype(dtype, copy=False)
    with np.errstate(all="ignore"):
        sizes = np.where(np.abs(reference) < _HUGE, np.abs(reference), 0)
        gaps = np.abs(rows - reference) / (sizes + sizes.mean())
    gaps[(rows == reference) | (np.isnan(rows) & np.isnan(reference))] = 0
    return np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(-1)

"""Ensembles of decision trees. All rows descend all trees together, one level at a time."""

from __future__ import annotations

import enum
import functools
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from explorer.graph import Array, OperandError
from explorer.graph.memory_limit import check_allocation
from explorer.ops.ml.predictors import ModelSizes, Scorer

Aggregate = Literal["SUM", "AVERAGE", "MIN", "MAX"]

_UFUNCS: dict[str, tuple[np.ufunc, float]] = {
    "SUM": (np.add, 0),
    "AVERAGE": (np.add, 0),
    "MIN": (np.fmin, np.nan),
    "MAX": (np.fmax, np.nan),
}
_BATCH = 1 << 18  # rows × trees × targets at a time, so that memory does not grow with the input


class Outcome(enum.IntFlag):
    """How a feature compares with a split's threshold. A test is the set of outcomes for which it is true."""

    LESS = 1
    EQUAL = 2
    GREATER = 4
    MISSING = 8
    MEMBER = 16


class Splits(NamedTuple):
    """One entry for each inner node. A child or a root is the index of a node, or `~index` of a leaf."""

    features: Array
    thresholds: Array
    tests: Array
    if_true: Array
    if_false: Array


class Votes(NamedTuple):
    """One entry for each weight that a leaf gives to a target."""

    leaves: Array
    targets: Array
    weights: Array

    def table(self, leaves: int, targets: int, aggregate: Aggregate) -> Array:
        """`[leaves, targets]`, with the aggregate's neutral element where there is no vote."""
        if (self.targets < 0).any() or (self.targets >= targets).any():
            raise OperandError(f"a leaf votes for a target that is not among its {targets}")
        combine, neutral = _UFUNCS[aggregate]
        check_allocation((leaves, targets), 8)
        table = np.full((leaves, targets), neutral, np.float64)
        combine.at(table, (self.leaves, self.targets), self.weights)
        return table


@dataclass(frozen=True, eq=False)
class Forest(Scorer):
    noun = "an ensemble of decision trees"
    takes_more_features = True

    roots: Array
    splits: Splits
    leaves: Array
    """`[leaves, targets]`, from `Votes.table`."""
    aggregate: Aggregate = "SUM"
    base: Array | float = 0
    members: Array | None = None
    """`node + 1j * value` for each value in the set that a node tests."""

    def __post_init__(self) -> None:
        if len(set(map(len, self.splits))) > 1:
            raise OperandError("the lists that describe its nodes differ in length")
        links = np.concatenate([self.roots, self.splits.if_true, self.splits.if_false])
        if (links >= len(self.splits.tests)).any() or (~links >= len(self.leaves)).any():
            raise OperandError("a tree refers to a node or a leaf that does not exist")
        if (self.splits.features < 0).any() or np.size(self.base) not in (1, self.sizes.width):
            raise OperandError("its feature indices or its base values are out of range")

    @functools.cached_property
    def sizes(self) -> ModelSizes:
        features = int(self.splits.features.max(initial=-1)) + 1
        return ModelSizes(features, self.leaves.shape[1], self.splits.thresholds.size + self.leaves.size)

    def scores(self, rows: Array) -> Array:
        combine, neutral = _UFUNCS[self.aggregate]
        check_allocation((len(rows), self.sizes.width), 8)
        scores = np.empty((len(rows), self.sizes.width))
        step = _BATCH // max(self.roots.size * self.sizes.width, 1) + 1
        for start in range(0, len(rows), step):
            reached = self._descend(rows[start : start + step])
            combine.reduce(self.leaves[reached], 0, out=scores[start : start + step], initial=neutral)
        if self.aggregate == "AVERAGE":
            scores /= self.roots.size
        if np.isnan(neutral):
            scores[np.isnan(scores)] = 0
        return scores + self.base

    def _descend(self, rows: Array) -> Array:
        """`[trees, rows]`: the leaf that each row reaches in each tree."""
        splits, places = self.splits, self.roots.repeat(len(rows))
        moving = np.flatnonzero(places >= 0)
        for _ in range(len(splits.tests) + 1):
            if not moving.size:
                return ~places.reshape(self.roots.size, len(rows))
            nodes = places[moving]
            passed = splits.tests[nodes] & self._outcomes(nodes, rows[moving % len(rows), splits.features[nodes]])
            places[moving] = children = np.where(passed, splits.if_true[nodes], splits.if_false[nodes])
            moving = moving[children >= 0]
        raise OperandError("one of its trees has a cycle")

    def _outcomes(self, nodes: Array, values: Array) -> Array:
        thresholds = self.splits.thresholds[nodes]
        found = {
            Outcome.LESS: values < thresholds,
            Outcome.EQUAL: values == thresholds,
            Outcome.GREATER: values > thresholds,
            Outcome.MISSING: np.isnan(values),
        }
        if self.members is not None:
            found[Outcome.MEMBER] = np.isin(nodes + 1j * values, self.members)
        return np.bitwise_or.reduce([flags * np.uint8(outcome) for outcome, flags in found.items()])

"""Folds consecutive items into parts, where a scope has too many to take in at a glance."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence

from explorer.graph import Node
from explorer.views.picture.groups import Group, Item, Kind, is_kind, nodes_of
from explorer.views.picture.structure.dataflow import Dataflow
from explorer.views.picture.structure.level import Level
from explorer.views.picture.structure.patterns import QUANTISE_DEQUANTISE

MAX_ITEMS = 40
_MAX_PARTS = 8
_MAX_LANDMARKS = 10
_PART_SIZE = 25
_LANDMARK_SHARE = 0.03
_MIN_LANDMARK = 5
_MIN_RUN = 3


def in_parts(items: list[Item], flow: Dataflow, limit: int = MAX_ITEMS) -> list[Item]:
    """At most about `limit` items. The largest groups stay in sight, and the runs between them are folded."""
    if len(items) <= limit:
        return items
    sizes = {item: sum(node in flow.operands for node in nodes_of(item)) for item in items}
    return _folded(items, sizes, dict(zip(items, Level(items, flow).widths(items), strict=False)), limit)


def _folded(items: list[Item], sizes: Mapping[Item, int], widths: Mapping[Item, int], limit: int) -> list[Item]:
    """`sizes` counts the nodes in each item, and `widths` the values that cross just before it."""

    def part(run: list[Item]) -> Group:
        return Group(
            Kind.PART, _label(run), "", _folded(run, sizes, widths, MAX_ITEMS) if len(run) > MAX_ITEMS else run
        )

    least = max(_LANDMARK_SHARE * sum(map(sizes.__getitem__, items)), _MIN_LANDMARK)
    large = [item for item in items if isinstance(item, Group) and sizes[item] >= least]
    if not large:
        return items if len(items) <= _PART_SIZE else [part(run) for run in _cut_where_narrow(items, widths)]
    landmarks = set(sorted(large, key=sizes.__getitem__, reverse=True)[: max(_MAX_LANDMARKS, limit // 2)])
    folded: list[Item] = []
    for is_landmark, alike in itertools.groupby(items, landmarks.__contains__):
        run = list(alike)
        folded += run if is_landmark or len(run) < _MIN_RUN else [part(run)]
    return folded


def _cut_where_narrow(items: list[Item], widths: Mapping[Item, int]) -> list[list[Item]]:
    """Runs of about equal length, cut where the fewest values cross."""
    count = max(2, min(_MAX_PARTS, math.ceil(len(items) / _PART_SIZE)))
    slack = len(items) // count // 3

    def narrowest_near(middle: int) -> int:
        return min(range(middle - slack, middle + slack + 1), key=lambda at: (widths[items[at]], abs(at - middle)))

    cuts = [narrowest_near(at * len(items) // count) for at in range(1, count)]
    return [items[start:stop] for start, stop in itertools.pairwise([0, *cuts, len(items)])]


def _label(items: Sequence[Item]) -> str:
    def word(item: Item, end: int) -> str:
        if isinstance(item, Group) and is_kind(item, Kind.PART, Kind.REPEAT, Kind.BLOCK):
            return word(item.children[end], end)
        assert isinstance(item, Group | Node)
        return item.label if isinstance(item, Group) else item.op_type

    telling = [item for item in items if not (isinstance(item, Group) and item.label == QUANTISE_DEQUANTISE)] or items
    return f"{word(telling[0], 0)} … {word(telling[-1], -1)}"

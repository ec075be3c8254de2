"""Finds blocks that are repeated one after another.

Equal tokens only propose a repeat. Its instances must then have equal fingerprints, which compare the wiring too.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from explorer.graph import Category, Node
from explorer.views.picture.groups import Group, Item, Kind, is_kind, nodes_of, stem
from explorer.views.picture.structure.dataflow import Dataflow
from explorer.views.picture.structure.level import Level

_MIN_NODES = 4
"""The least size of a block that has no layer."""
_MIN_PARALLEL = 4
"""The least number of unnamed blocks that fold although they do not feed each other. Three may be Q, K and V."""


class _Run(NamedTuple):
    """A range of tokens in which each equals the one that is `period` later."""

    start: int
    stop: int
    period: int


def fold_repeats(items: list[Item], flow: Dataflow, arrange: Callable[[list[Item]], list[Item]]) -> list[Item]:
    """Replaces each repeat among the items, which are in canonical order, by a group. `arrange` fills a new block."""
    numbers: dict[Hashable, int] = {}
    tokens = [numbers.setdefault((_stem(item), flow.token(nodes_of(item))), len(numbers)) for item in items]
    runs = [run for run in _runs(tokens) if _is_large(items[run.start : run.start + run.period], flow)]
    runs.sort(key=lambda run: (run.start - run.stop, run.period))
    if not runs:
        return items
    level = Level(items, flow)
    widths, is_free = level.widths(items), [True] * len(items)
    repeats: dict[int, Group] = {}
    for run in runs:
        for free, span in itertools.groupby(range(run.start, run.stop), is_free.__getitem__):
            places = list(span)
            if not free or len(places) < 2 * run.period:
                continue
            starts = _block_starts(_Run(places[0], places[-1] + 1, run.period), items, widths)
            for equal in _equal_blocks({at: items[at : at + run.period] for at in starts}, level, flow):
                repeats[equal[0]] = _repeat([items[at : at + run.period] for at in equal], arrange)
                is_free[equal[0] : equal[-1] + run.period] = [False] * (len(equal) * run.period)
    return [repeats.get(at, item) for at, item in enumerate(items) if is_free[at] or at in repeats]


def _stem(item: Item) -> str:
    """A scope's label without its numbers. An encoder and a decoder are no repeat, however alike they are."""
    return stem(item.label) if isinstance(item, Group) else ""


def _runs(tokens: Sequence[int]) -> Iterator[_Run]:
    """The runs of two periods or more. Candidate periods are the distances between equal sequences of a few tokens."""
    reached: dict[int, int] = {}  # for each period, where its last run ended
    latest: dict[Hashable, int] = {}
    for at, length in itertools.product(range(len(tokens)), (1, 4, 16)):
        key = length, *tokens[at : at + length]
        period, latest[key] = at - latest.get(key, at), at
        if not period or at < reached.get(period, 0):
            continue
        start, stop = at - period, at
        while start and tokens[start - 1] == tokens[start - 1 + period]:
            start -= 1
        while stop < len(tokens) and tokens[stop] == tokens[stop - period]:
            stop += 1
        reached[period] = stop
        if stop - start >= 2 * period:
            yield _Run(start, stop, period)


def _block_starts(run: _Run, items: Sequence[Item], widths: Sequence[int]) -> range:
    """Cuts a run into blocks where the fewest values cross, and if possible just before a layer."""
    start, stop, period = run

    def cost(first: int) -> tuple[int, bool, int]:
        return widths[first + period], not _has_layer(nodes_of(items[first])), -first

    first = min(range(start, start + (stop - start) % period + 1), key=cost)
    return range(first, stop - period + 1, period)


def _equal_blocks(blocks: dict[int, list[Item]], level: Level, flow: Dataflow) -> Iterator[list[int]]:
    """The starts of each series of blocks that are wired alike and are worth folding."""
    nodes = {at: [node for item in block for node in nodes_of(item)] for at, block in blocks.items()}
    for _, alike in itertools.groupby(blocks, lambda at: flow.fingerprint(nodes[at])):
        starts = list(alike)
        block = blocks[starts[0]]
        is_named = len(block) == 1 and is_kind(block[0], Kind.SCOPE)
        is_chain = all(_feeds(blocks[one], blocks[other], level) for one, other in itertools.pairwise(starts))
        if len(starts) > 1 and (is_named or is_chain or len(starts) >= _MIN_PARALLEL):
            yield starts


def _is_large(block: Sequence[Item], flow: Dataflow) -> bool:
    nodes = [node for item in block for node in nodes_of(item) if node in flow.operands]
    return len(nodes) >= (2 if _has_layer(nodes) else _MIN_NODES)


def _has_layer(nodes: Sequence[Node]) -> bool:
    return any(node.op.category is Category.LAYER for node in nodes)


def _feeds(block: Sequence[Item], following: Sequence[Item], level: Level) -> bool:
    return not set(block).isdisjoint(producer for item in following for producer in level.producers[item])


def _repeat(blocks: list[list[Item]], arrange: Callable[[list[Item]], list[Item]]) -> Group:
    groups = [
        block[0]
        if len(block) == 1 and isinstance(block[0], Group)
        else Group(Kind.BLOCK, f"block {at}", "", arrange(block))
        for at, block in enumerate(blocks, 1)
    ]
    return Group(Kind.REPEAT, "block" if groups[0].kind is Kind.BLOCK else series_label(groups), "", list(groups))


def series_label(instances: Sequence[Group]) -> str:
    """What consecutive instances are called together, such as `layer.0 … layer.5`."""
    first, last = instances[0], instances[-1]
    return first.label if first.label == last.label else f"{first.label} … {last.label}"

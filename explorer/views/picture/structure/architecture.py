"""Groups the items of each scope: first patterns, then repeats, and then parts if there are still too many."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import TypeVar

from explorer.graph import Network, Node
from explorer.views.picture.groups import SMALL, Group, Item, Kind, is_kind, nodes_of
from explorer.views.picture.structure.dataflow import Dataflow
from explorer.views.picture.structure.level import Level
from explorer.views.picture.structure.parts import MAX_ITEMS, in_parts
from explorer.views.picture.structure.patterns import Pattern, find_patterns
from explorer.views.picture.structure.repeats import fold_repeats

_OVERVIEW_ITEMS, _OVERVIEW_SCOPES = 8, 24
"""The scope that holds most of a large model is folded further if it has more unnamed items, or more items in all."""
_MIN_NODES_FOR_REPEATS = 24
"""A smaller model is easiest to read as it is."""
_MIN_STATIC_RUN = 8

_Step = TypeVar("_Step")


class Architecture:
    def __init__(self, network: Network, constants: Collection[str], results: Collection[str]) -> None:
        self._flow = flow = Dataflow(network, constants, results)
        self._size = sum(not node.outputs or node.outputs[0] not in constants for node in network.nodes)
        self._patterns: dict[Node, list[Pattern]] = {}  # each under its last node, inner ones first
        for pattern in find_patterns(flow):
            self._patterns.setdefault(max(pattern.nodes, key=lambda node: node.index), []).append(pattern)

    def arrange(self, items: list[Item], *, is_scope: bool) -> list[Item]:
        """The same items, some of them in new groups. They are the children of a named scope, or else of a graph."""
        data = [item for item in items if self.computes_data(item)]
        static = [item for item in items if not self.computes_data(item)]
        is_main = self._size > SMALL and 2 * sum(len(nodes_of(item)) for item in items) > self._size
        arranged = data
        if len(data) > 1:
            arranged = self._with_patterns(data, is_scope)
            arranged = Level(arranged, self._flow).in_canonical_order()
            scopes = sum(is_kind(item, Kind.SCOPE) for item in data)
            limit = min(_OVERVIEW_ITEMS + scopes, _OVERVIEW_SCOPES) if is_main else MAX_ITEMS
            arranged = self._with_repeats(arranged, limit)
        if not is_main and len(static) <= MAX_ITEMS and set(arranged) == set(data):
            return items
        return self._with_static(arranged, static, set(data), is_main)

    def computes_data(self, item: Item) -> bool:
        return any(node in self._flow.operands for node in nodes_of(item))

    def patterns_in(self, group: Group) -> Counter[str]:
        """How often each pattern lies wholly within the group."""
        nodes = set(group.nodes)
        return Counter(
            each.label for node in group.nodes for each in self._patterns.get(node, ()) if each.nodes <= nodes
        )

    def _with_repeats(self, items: list[Item], limit: int = MAX_ITEMS) -> list[Item]:
        if self._size >= _MIN_NODES_FOR_REPEATS:
            items = fold_repeats(items, self._flow, self._with_repeats)
        return in_parts(items, self._flow, limit) if self._size > SMALL else items

    def _with_patterns(self, items: list[Item], is_scope: bool) -> list[Item]:
        """Groups the patterns that consist of whole items. A scope that is mostly one pattern has its name already."""
        holders = {node: item for item in items for node in nodes_of(item) if node in self._flow.operands}
        sizes = Counter(holders.values())
        patterns = [pattern for node in holders for pattern in self._patterns.get(node, ())]
        for pattern in sorted(patterns, key=lambda pattern: len(pattern.nodes)):
            if not pattern.nodes <= holders.keys() or (is_scope and 2 * len(pattern.nodes) > len(holders)):
                continue
            members = list(dict.fromkeys(holders[node] for node in sorted(pattern.nodes, key=lambda node: node.index)))
            if len(members) > 1 and sum(sizes[member] for member in members) == len(pattern.nodes):
                group = Group(Kind.PATTERN, pattern.label, "", Level(members, self._flow).in_canonical_order())
                holders.update(dict.fromkeys(pattern.nodes, group))
                sizes[group] = len(pattern.nodes)
        return list(dict.fromkeys(holders.values()))

    def _with_static(self, arranged: list[Item], static: list[Item], old: set[Item], is_main: bool) -> list[Item]:
        """Puts each item that prepares weights or sizes into the innermost new group that holds all its readers."""
        top = Group(Kind.PART, "", "", arranged)
        paths = dict(_paths(top, (), old))
        guests: dict[Group, list[Item]] = {}
        consumers = self._flow.network.consumers
        for item in reversed(static):
            own = set(nodes_of(item))
            readers = (reader for node in own for name in node.outputs if name for reader in consumers[name])
            path = common_prefix([paths.get(reader, (top,)) for reader in readers if reader not in own]) or (top,)
            path = path[:-1] if path[-1].kind is Kind.REPEAT else path
            paths.update(dict.fromkeys(own, path))
            guests.setdefault(path[-1], []).append(item)
        for group, items in guests.items():
            items.reverse()
            if len(items) > MAX_ITEMS or (is_main and group is top and len(items) >= _MIN_STATIC_RUN):
                items = [Group(Kind.PART, "constants and sizes", "", in_parts(items, self._flow))]
            group.children[:0] = items
        for group in {group for path in paths.values() for group in path}:
            vars(group).pop("nodes", None)  # cached before these items came
        return top.children


def _paths(group: Group, outer: tuple[Group, ...], old: set[Item]) -> Iterator[tuple[Node, tuple[Group, ...]]]:
    """Each node in the group, with the new groups around it."""
    path = *outer, group
    for child in group.children:
        if isinstance(child, Group) and child not in old:
            yield from _paths(child, path, old)
        else:
            yield from ((node, path) for node in nodes_of(child))


def common_prefix(paths: Sequence[tuple[_Step, ...]]) -> tuple[_Step, ...]:
    if len(set(paths)) == 1:
        return paths[0]
    levels = zip(*paths, strict=False)
    return tuple(level[0] for level in itertools.takewhile(lambda level: len(set(level)) == 1, levels))

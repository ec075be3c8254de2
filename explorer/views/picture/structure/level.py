"""The items of one scope as a graph of their own, and an order for them that does not depend on the file's."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

from explorer.graph import Category, Node
from explorer.views.picture.groups import Item, nodes_of
from explorer.views.picture.structure.dataflow import Dataflow


class Level:
    def __init__(self, items: Sequence[Item], flow: Dataflow) -> None:
        """`items` compute data, and are in running order, as far as they have one."""
        self.items, self._flow = items, flow
        self._makers = {name: item for item in items for node in nodes_of(item) for name in node.outputs}
        self.inputs = {item: self._inputs(item, flow) for item in items}
        """For each item, the data that it reads from outside itself."""
        self.producers = {
            item: list(dict.fromkeys(self._makers[name] for name in names if name in self._makers))
            for item, names in self.inputs.items()
        }

    def _inputs(self, item: Item, flow: Dataflow) -> list[str]:
        if isinstance(item, Node):
            return flow.operands.get(item, [])
        names = (name for node in nodes_of(item) for name in flow.operands.get(node, ()))
        return [name for name in dict.fromkeys(names) if self._makers.get(name) is not item]

    def in_canonical_order(self) -> list[Item]:
        """Each item comes right after what it needs, the deepest operand first, so equal blocks get equal orders.

        A side input that is computed without layers, such as a mask, comes first if it is shared or one of a kind. It
        would otherwise land in the first block that reads it, and make that block differ from the others.
        """
        depths: dict[Item, tuple[int, int]] = {}  # layers, then items, on the longest path to each item
        readers = dict.fromkeys(self.items, 0)
        for item in self._post_order(self.items, self.producers):
            layers, length = max((depths.get(each, (0, 0)) for each in self.producers[item]), default=(0, 0))
            depths[item] = layers + sum(node.op.category is Category.LAYER for node in nodes_of(item)), length + 1
            for producer in self.producers[item]:
                readers[producer] += 1
        # Operands that no layer has made keep their own order, in which a block reads its main input first.
        ranks = {item: depth if depth[0] else (0, 0) for item, depth in depths.items()}
        deepest_first = {
            item: sorted(producers, key=ranks.__getitem__, reverse=True) for item, producers in self.producers.items()
        }
        ends = sorted((item for item in self.items if not readers[item]), key=depths.__getitem__, reverse=True)
        trunk, step = set(), ends[:1]
        while step and step[0] not in trunk:
            trunk.add(step[0])
            step = deepest_first[step[0]]
        side = {
            item: self._flow.token(nodes_of(item)) for item in self.items if not depths[item][0] and item not in trunk
        }
        counts = Counter(side.values())
        early = [item for item, token in side.items() if readers[item] > 1 or (readers[item] and counts[token] == 1)]
        return self._post_order([*early, *ends, *self.items], deepest_first)

    def widths(self, order: Sequence[Item]) -> list[int]:
        """For each position in `order`, how many values are made before it and read from there on."""
        places = {item: at for at, item in enumerate(order)}
        last_reads = {name: at for at, item in enumerate(order) for name in self.inputs[item]}
        changes = [0] * (len(order) + 1)
        for name, last in last_reads.items():
            if name in self._makers and (first := places[self._makers[name]]) < last:
                changes[first + 1] += 1
                changes[last + 1] -= 1
        return list(itertools.accumulate(changes))

    @staticmethod
    def _post_order(starts: Iterable[Item], producers: dict[Item, list[Item]]) -> list[Item]:
        order: list[Item] = []
        seen: set[Item] = set()
        stack: list[tuple[Item | None, Iterable[Item]]] = [(None, iter(starts))]
        while stack:
            if (item := next((each for each in stack[-1][1] if each not in seen), None)) is not None:
                seen.add(item)
                stack.append((item, iter(producers[item])))
            elif (done := stack.pop()[0]) is not None:
                order.append(done)
        return order

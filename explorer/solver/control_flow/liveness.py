"""When each node and value of a graph with gates is live."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple, TypeAlias

from explorer.graph import Gate, GatedLoop, Graph, Network, Node
from explorer.graph.tf_frames import FrameGates, frame_of
from explorer.graph.traversal import copy_chain


class Test(NamedTuple):
    """The test that a predicate is true or false. With the outcome None, the opaque test that a node is live."""

    name: str
    outcome: bool | None
    number: int | None = None
    """If set, the predicate is that the value `name` equals this number."""

    @property
    def claim(self) -> str:
        """What the value is if the test holds, such as "True" or "not 2"."""
        return str(self.outcome) if self.number is None else f"{'' if self.outcome else 'not '}{self.number}"

    @property
    def opposite(self) -> Test:
        return self._replace(outcome=not self.outcome)


Guard: TypeAlias = frozenset[Test]
"""A node or value is live exactly when its graph runs and all these tests hold."""

ALWAYS: Guard = frozenset()
ASKED: Guard = frozenset([Test("", None)])
"""The guard that a run asks for more than the model's outputs, such as an initialiser or a training step."""


def is_impossible(guard: Guard) -> bool:
    return any(test.outcome and test.opposite in guard for test in guard)


def _own(node: Node) -> Guard:
    return frozenset([Test(node.name, None)])


class Liveness:
    """The guard of each node and value of one graph.

    For a frame, `entered` holds the guards of its Enters, and `steady` assumes that its loop Merges are always live.
    """

    def __init__(
        self, network: Network, graph: Graph, entered: Mapping[Node, Guard] | None = None, steady: bool = True
    ) -> None:
        self._network, self._steady = network, steady
        self.nodes = {node.name: guard for node, guard in (entered or {}).items()}
        self.values = {node.outputs[0]: guard for node, guard in (entered or {}).items()}
        self.frames: dict[str, Liveness] = {}
        self.again: Test | None = None
        """For a frame in the usual form: the one test that decides on all its NextIterations."""
        for node in graph.nodes:
            guard = self.nodes[node.name] = self._guard(node)
            self.values.update(dict.fromkeys(node.outputs, guard))
            if node.gate is Gate.SWITCH:
                for name, tests in zip(node.outputs, self._sides(node), strict=True):
                    self.values[name] = guard | tests

    def _sides(self, switch: Node) -> list[set[Test]]:
        """The tests for each output. A Switch by index is a chain of comparisons, with its last output as default."""
        name = self._original(switch.inputs[1])
        if not getattr(switch.op, "takes_index", False):
            return [{Test(name, False)}, {Test(name, True)}]
        last = len(switch.outputs) - 1
        return [{Test(name, number == at, number) for number in range(min(at + 1, last))} for at in range(last + 1)]

    def guard_unneeded(self, needed: Container[Node]) -> None:
        """Guards the nodes that the model's outputs do not need, so that their constraints affect no other nodes."""
        for node in map(self._network.node, self.nodes):
            if node not in needed and node.gate is not Gate.INPUT:
                self.nodes[node.name] |= ASKED
                self.values |= {name: self.values[name] | ASKED for name in node.outputs}
        for inner in self.frames.values():
            inner.guard_unneeded(needed)

    def _guard(self, node: Node) -> Guard:
        if isinstance(node.op, GatedLoop):
            return self._frame(node)
        if node.gate is Gate.EXIT:
            return self._exit(node)
        if node.back_edges:
            return ALWAYS if self._steady else _own(node)
        if node.gate is Gate.MERGE:
            return _either(node, [self.values.get(name, ALWAYS) for name in node.inputs])
        return ALWAYS if node.gate in (Gate.TRIGGER, Gate.INPUT) else self._awaited(node)

    def _awaited(self, node: Node) -> Guard:
        data = (self.values.get(name, ALWAYS) for name in node.inputs)
        return ALWAYS.union(*data, *(self.nodes.get(name, ALWAYS) for name in node.after))

    def _original(self, name: str) -> str:
        """The value of this graph that `name` is a copy of, so that Switches on its copies make the same test."""
        return copy_chain(self._network, name, lambda node: node.gate not in (Gate.START, Gate.INVARIANT))[-1]

    def _frame(self, node: Node) -> Guard:
        gates = FrameGates(self._network, node)
        outside = {enter: self.nodes.get(enter.name, _own(enter)) for enter in gates.enters}
        guard = frozenset.intersection(*(outside[start] for start in gates.starts))
        entered = {
            enter: ALWAYS if own <= guard and not (enter.gate is Gate.START and gates.nexts) else _own(enter)
            for enter, own in outside.items()
        }
        inner = Liveness(self._network, gates.body, entered)
        # The Merges are all live in every iteration if they start together and go on together.
        going_on = {inner.nodes[each.name] for each in gates.nexts}
        if len(going_on) > 1 or any(outside[start] != guard for start in gates.starts):
            inner = Liveness(self._network, gates.body, entered, steady=False)
        elif len(tests := ALWAYS.union(*going_on)) == 1 and min(tests).outcome is not None:
            inner.again = min(tests)
        self.frames[node.name] = inner
        return guard

    def _exit(self, node: Node) -> Guard:
        frame = frame_of(self._network, node).name
        if frame not in self.frames:  # a cycle keeps the frame from running
            return _own(node)
        return self.nodes[frame] | (ALWAYS if self.frames[frame].ends_with(node) else _own(node))

    def ends_with(self, exit: Node) -> bool:
        """Whether this frame's Exit is sure to take its value from the last iteration."""
        return self.again is not None and self._awaited(exit) - ASKED == {self.again.opposite}


def _either(merge: Node, guards: Iterable[Guard]) -> Guard:
    """The guard of a Merge. Opposite tests cancel; if several guards remain, the Merge gets an opaque test."""
    guards = list(guards)
    ways = {guard for guard in guards if not is_impossible(guard)} or set(guards)
    while len(ways) > 1:
        for one, other in itertools.permutations(sorted(ways, key=lambda way: sorted(map(str, way))), 2):
            apart = one ^ other
            if one <= other or (len(apart) == 2 and is_impossible(apart)):
                ways = ways - {one, other} | {one & other}
                break
        else:
            return frozenset.intersection(*ways) | _own(merge)
    return ways.pop()

"""Which axes of different values are one axis, passed on whole by a node. It may be resized on the way."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable

from explorer.graph import Category, Container, Control, Node, Operation, Shape
from explorer.graph.traversal import reachable
from explorer.solver.axes.mapping import Axis, axis_successors, map_axis
from explorer.solver.axes.routes import AxisRef
from explorer.solver.axes.trace import all_routes
from explorer.solver.engine.solution import Solution

_STORED = (Category.CONSTANT, Category.STATE)


class AxisLinks:
    """An undirected graph of axes, except that no link leads from a constant to a computed value.

    Exporters share equal constants among unrelated nodes, so a constant says nothing about its other readers.
    """

    def __init__(self, solution: Solution, unlinked: set[tuple[Node, Axis]]) -> None:
        """`unlinked` are the axes that are not to be linked at a node."""
        self._solution, self._unlinked = solution, unlinked
        self._successors = axis_successors(solution)
        self._shapes: dict[str, Shape] = {}
        self.constants = {name for name, value in solution.network.values.items() if value.weight is not None}
        """The values that are stored, or computed from stored values alone."""
        self.neighbours: defaultdict[Axis, list[Axis]] = defaultdict(list)
        self.outer: defaultdict[Axis, list[Axis]] = defaultdict(list)
        self.inner: defaultdict[Axis, list[Axis]] = defaultdict(list)
        """These two pair adjacent axes that are one axis across a reshape, or in a layer's weights."""
        self.merged: defaultdict[Axis, list[Axis]] = defaultdict(list)
        """For an axis that a reshape makes of several: those, the outermost first."""
        self._split: list[tuple[Axis, list[Axis]]] = []
        for node in solution.network.nodes:
            may_be_constant = not node.bodies if node.inputs else node.op.category in _STORED
            if may_be_constant and self.constants.issuperset(filter(None, node.inputs)):
                self.constants.update(node.outputs)
        for node in solution.network.nodes:
            if not isinstance(node.op, Control) and any(map(self.shape, node.outputs)):
                self._link_through(node, node.op)
        for route in all_routes(solution):
            for axis in range(len(self.shape(route.source))):
                for there, _ in route.axis_map(AxisRef(axis)):
                    if there is not None and there < len(self.shape(route.target)):
                        self._link(route.node, (route.source, axis), (route.target, there))
        self._link_regrouped()

    def linked(self, axes: Iterable[Axis]) -> set[Axis]:
        """These axes, and all that links lead to from them."""
        return set(reachable(axes, self.neighbours.__getitem__))

    def shape(self, name: str) -> Shape:
        """The shape of a tensor. It is empty for any other value, and if the rank is unknown."""
        if name not in self._shapes:
            fact = self._solution.fact(name)
            self._shapes[name] = (fact.container is Container.TENSOR and fact.shape) or ()
        return self._shapes[name]

    def _link_through(self, node: Node, op: Operation) -> None:
        for name in dict.fromkeys(node.inputs):
            if op.lost_axis == "regrouped" and name == node.inputs[0]:
                self._link_reshape(node, op, name)
                continue
            if op.lost_axis == "contracted" and name in self.constants:  # as in an einsum that projects into heads
                self._pair([(name, axis) for axis in range(1, len(self.shape(name)))])
            for axis, size in enumerate(self.shape(name)):
                if size == 1 and name in self.constants and not self.constants.issuperset(node.outputs):
                    continue  # it is only there to be broadcast
                what, into = map_axis(self._solution, node, op, (name, axis), self._successors)
                for target in into if what in ("", "resized") else ():
                    self._link(node, (name, axis), target)

    def _link_reshape(self, node: Node, op: Operation, name: str) -> None:
        before, after = self.shape(name), self.shape(node.outputs[0])
        for axis, size in enumerate(before):
            what, into = map_axis(self._solution, node, op, (name, axis), self._successors)
            if what == "split":
                self._split.append(((name, axis), into))
            elif what == "merged":
                self.merged[into[0]].append((name, axis))
            elif not what and (size != 1 or (_is_lone_one(before, axis) and _is_lone_one(after, into[0][1]))):
                self._link(node, (name, axis), into[0])

    def _link_regrouped(self) -> None:
        """Links axes that are merged and later split again, as around a product of `[batch * tokens, features]`."""
        merges: dict[Axis, dict[Shape, list[Axis]]] = {}
        for whole, parts in self.merged.items():
            self._pair(parts)
            if whole not in merges:
                merges |= dict.fromkeys(self.linked([whole]), {})  # noqa: RUF024 - linked axes share one entry
            for source, target in zip(merges[whole].setdefault(self._sizes(parts), parts), parts, strict=True):
                self._link(None, source, target)
        for whole, parts in self._split:
            self._pair(parts)
            for source, target in zip(merges.get(whole, {}).get(self._sizes(parts), ()), parts, strict=False):
                self._link(None, source, target)

    def _sizes(self, axes: list[Axis]) -> Shape:
        return tuple(self.shape(name)[axis] for name, axis in axes)

    def _pair(self, axes: list[Axis]) -> None:
        for outer, inner in itertools.pairwise(axes):
            self.outer[inner].append(outer)
            self.inner[outer].append(inner)

    def _link(self, node: Node | None, source: Axis, target: Axis) -> None:
        if (node, source) in self._unlinked or (node, target) in self._unlinked:
            return
        self.neighbours[target].append(source)
        if source[0] not in self.constants or target[0] in self.constants:
            self.neighbours[source].append(target)


def _is_lone_one(shape: Shape, axis: int) -> bool:
    """Whether no neighbour of an axis of size 1 has that size too. A reshape cannot tell such neighbours apart."""
    return shape[max(axis - 1, 0) : axis + 2].count(1) == 1

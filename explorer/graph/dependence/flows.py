"""A graph of links between tensors, along which masks are propagated backwards and forwards."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.cancellation import check_cancelled
from explorer.graph.dependence.parts import Computation, Intermediate
from explorer.graph.elements import Tensor
from explorer.graph.elements.links import Mask, Shape, carry, same, uniform

_Carry = Callable[[Mask], Mask]


class Vertex:
    """Stands for one tensor, without its data."""

    __slots__ = ("is_empty", "shape")

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.is_empty = 0 in shape


class _Flow(NamedTuple):
    source: Vertex
    target: Vertex
    backward: _Carry | None
    forward: _Carry | None
    """Both are None if the source steers the target."""


class Flows:
    """The links of one op or of a whole run, in the order in which the tensors were made.

    A tensor *steers* another if it may decide that one's shape or existence, as a list of axes or a condition does.
    A change of shape can move any element of any later tensor, so all of those depend on all of a steering tensor.
    """

    def __init__(self) -> None:
        self._flows: list[_Flow] = []
        self.vague: list[Vertex] = []
        """The results of ops that could not state their dependence."""

    def link(self, source: Vertex, target: Vertex, backward: _Carry = same, forward: _Carry = same) -> None:
        """Adds a link, by default that of a plain copy. All the links into one target must be added together."""
        self._flows.append(_Flow(source, target, backward, forward))

    def copy_flat(self, source: Vertex, read: Any, target: Vertex, written: Any) -> None:
        """Adds a copy between flat indices, which are arrays or slices."""
        self.link(
            source,
            target,
            lambda mask: carry(mask, target.shape, written, source.shape, read),
            lambda mask: carry(mask, source.shape, read, target.shape, written),
        )

    def copy_block(self, source: Vertex, read: Any, target: Vertex, written: Any) -> None:
        """Adds the copy `target[written] = source[read]`, where both are tuples of slices and integers."""
        self.link(
            source,
            target,
            lambda mask: _carry_block(mask, target, written, source, read),
            lambda mask: _carry_block(mask, source, read, target, written),
        )

    def shape_of(self, source: Vertex) -> Vertex:
        """A vertex with no elements. It depends only on what steers `source`."""
        target = Vertex((0,))
        self.link(source, target, lambda _: uniform(False, len(source.shape)))
        return target

    def steer(self, source: Vertex, target: Vertex) -> None:
        self._flows.append(_Flow(source, target, None, None))

    def steered(self, source: Vertex | None, shape: Shape, by: Iterable[Vertex | None]) -> Vertex | None:
        """A copy of `source` that other tensors steer. None stands for a tensor that is not followed."""
        if not (steering := list(filter(None, by))):
            return source
        target = Vertex(shape)
        if source:
            self.link(source, target)
        for each in steering:
            self.steer(each, target)
        return target

    def add(self, computation: Computation, vertices: dict[Tensor, Vertex | None]) -> Vertex | None:
        """Adds the links from those operands that have `vertices`. Gives the result's vertex, if there are any."""
        op, operands, result = computation
        sources = {x: vertex for x in operands if x and (vertex := self._vertex(x, vertices))}
        if not sources:
            return None
        stated = op.dependence(result, *operands)
        if stated is None and (inner := computation.opened()):
            return self._vertex(inner, vertices)
        target, steering = Vertex(result.shape), dict(sources)
        if stated is None:
            self.vague.append(target)
        for link in stated or ():
            if source := sources.get(link.operand):
                self.link(source, target, link.backward, link.forward)
                steering.pop(link.operand, None)
        for source in steering.values():
            self.steer(source, target)
        return target

    def _vertex(self, tensor: Tensor, vertices: dict[Tensor, Vertex | None]) -> Vertex | None:
        # The parts of a recurrent op form a chain as long as its sequence, so this does not recurse along them.
        pending = [tensor]
        while pending:
            last = pending[-1]
            if last in vertices or not isinstance(last, Intermediate):
                pending.pop()
            elif missing := [x for x in last.part.operands if isinstance(x, Intermediate) and x not in vertices]:
                pending += missing
            else:
                last.data  # noqa: B018 - computed here, in order, for the same reason
                made = self.add(Computation.behind(last), vertices)
                settings = [self._vertex(setting, vertices) for setting in last.part.settings]
                vertices[last] = self.steered(made, last.shape, settings)
        return vertices.get(tensor)

    def ancestors(self, vertices: Iterable[Vertex]) -> set[Vertex]:
        """The vertices, and all from which a path leads to them."""
        found = set(vertices)
        found.update(flow.source for flow in reversed(self._flows) if flow.target in found)
        return found

    def backward(self, start: Mapping[Vertex, Mask], wanted: Iterable[Vertex]) -> list[Mask]:
        """The elements of each `wanted` tensor on which the marked elements depend."""
        masks, ancestors, kept = dict(start), set(start), dict.fromkeys(wanted)
        previous = Vertex(())
        for source, target, backward, _ in reversed(self._flows):
            if target not in ancestors:
                continue
            check_cancelled()
            if previous is not target and previous not in kept:
                masks.pop(previous, None)  # all its links have been followed
            previous = target
            ancestors.add(source)
            if backward is None:
                masks[source] = uniform(True, len(source.shape))
            elif target in masks and not source.is_empty:
                _mark(masks, source, backward(masks[target]))
        return [_full(masks, vertex) for vertex in kept]

    def forward(self, start: Mapping[Vertex, Mask], wanted: Iterable[Vertex]) -> list[Mask]:
        """The elements of each `wanted` tensor that depend on the marked elements."""
        masks, steered = dict(start), set[Vertex]()
        for source, target, _, forward in self._flows:
            check_cancelled()
            if source in steered or (forward is None and source in masks):
                steered.add(target)
                masks[target] = uniform(True, len(target.shape))
            elif forward and source in masks and not target.is_empty:
                _mark(masks, target, forward(masks[source]))
        return [_full(masks, vertex) for vertex in wanted]


def _carry_block(mask: Mask, old: Vertex, start: Any, new: Vertex, end: Any) -> Mask:
    block = np.broadcast_to(mask, old.shape)[(*start, ...)]
    if not block.any():
        return uniform(False, len(new.shape))
    result = np.zeros(new.shape, bool)
    place = result[(*end, ...)]
    place[...] = block.reshape(place.shape)
    return result


def _mark(masks: dict[Vertex, Mask], vertex: Vertex, mask: Mask) -> None:
    if marked := np.count_nonzero(mask):
        if vertex in masks:
            marked = np.count_nonzero(mask := masks[vertex] | mask)
        masks[vertex] = uniform(True, mask.ndim) if marked == mask.size else mask


def _full(masks: Mapping[Vertex, Mask], vertex: Vertex) -> Mask:
    return np.broadcast_to(masks[vertex], vertex.shape).copy() if vertex in masks else np.zeros(vertex.shape, bool)


def one_element(shape: Shape, index: tuple[int, ...]) -> Mask:
    mask = np.zeros(shape, bool)
    mask[index] = True
    return mask


class Reads(NamedTuple):
    masks: list[Mask | None]
    """For each operand, the elements that are read. None for an omitted operand."""
    is_exact: bool
    """False if the op, or one of its parts, answers "any element"."""


def reads_of(computation: Computation, marked: Mask, operands: Sequence[Tensor | None] = ()) -> Reads:
    """The elements of each operand on which the marked elements of the result depend.

    If the computation is a part of an op, `operands` may list those of that op, to use in place of the part's own.
    """
    operands = operands or computation.operands
    flows, sources = Flows(), {x: Vertex(x.shape) for x in operands if x}
    result = flows.add(computation, dict(sources))
    masks = dict(zip(sources, flows.backward({result: marked} if result else {}, sources.values()), strict=True))
    return Reads([masks[x] if x else None for x in operands], not flows.vague)


def reach_of(computation: Computation, marked: Mapping[Tensor, Mask]) -> Mask:
    """The elements of the result that depend on the marked elements of the operands."""
    flows, sources = Flows(), {x: Vertex(x.shape) for x, mask in marked.items() if mask.any()}
    result = flows.add(computation, dict(sources)) or Vertex(computation.result.shape)
    return flows.forward({vertex: marked[x] for x, vertex in sources.items()}, [result])[0]

"""Where an axis goes, read off the equalities that the rules stated."""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from explorer.dims import Equal, Size
from explorer.dims.algebra import exact_quotient
from explorer.graph import Category, Control, Loop, Node
from explorer.solver.explanation import listed
from explorer.solver.solution import Solution
from explorer.solver.terms import Aspect, Cell, sources_of

Axis = tuple[str, int]


class AxisEvent(NamedTuple):
    node: str
    what: str
    """Such as "merged", "split", "resized", "reduced", "contracted" or "indexed"."""
    source: Axis
    into: tuple[Axis, ...]

    def __str__(self) -> str:
        into = f" into {listed([f'axis {axis} of {name!r}' for name, axis in self.into])}" if self.into else ""
        return f"At {self.node!r}, axis {self.source[1]} of {self.source[0]!r} is {self.what}{into}."


@dataclass(frozen=True)
class AxisTrace:
    axes: tuple[Axis, ...]
    """Every (value, axis) that the axis goes into, starting with itself."""
    events: tuple[AxisEvent, ...]
    """Where it does anything but pass through."""
    nodes: tuple[str, ...]
    outputs: tuple[Axis, ...]
    """Where it reaches the model's outputs."""

    def __str__(self) -> str:
        (name, axis), count = self.axes[0], len({name for name, _ in self.axes}) - 1
        ends = listed([f"axis {axis} of {name!r}" for name, axis in self.outputs], 8) if self.outputs else "no output"
        opening = f"Axis {axis} of {name!r} goes into {count} other value{'s' * (count != 1)}."
        reach = "As far as it can be followed, it" if any(event.what == "lost" for event in self.events) else "It"
        return "\n".join([opening, *map(str, self.events), f"{reach} reaches {ends}."])

    __repr__ = __str__


def trace_axis(solution: Solution, name: str, axis: int) -> AxisTrace:
    network = solution.network
    heirs = _heirs(solution)
    reached, pending = {(name, axis): None}, deque([(name, axis)])
    events: list[tuple[int, AxisEvent]] = []
    nodes: dict[Node, None] = {}
    while pending:
        source = pending.popleft()
        onward = [heir for heir in heirs[source] if _crosses_a_body(solution, heir)]
        for node in network.consumers[source[0]]:
            nodes[node] = None
            what, into = _passage(solution, node, source, heirs)
            onward += into
            if what:
                events.append((node.index, AxisEvent(node.name, what, source, tuple(into))))
        fresh = [heir for heir in dict.fromkeys(onward) if heir not in reached]
        reached.update(dict.fromkeys(fresh))
        pending.extend(fresh)
    return AxisTrace(
        tuple(reached),
        tuple(event for _, event in sorted(events)),
        tuple(node.name for node in sorted(nodes, key=lambda node: node.index)),
        tuple(place for place in reached if place[0] in network.graph.outputs),
    )


def _crosses_a_body(solution: Solution, heir: Axis) -> bool:
    producer = solution.network.producer(heir[0])
    return producer is None or isinstance(producer.op, Control)


def _heirs(solution: Solution) -> defaultdict[Axis, list[Axis]]:
    heirs: defaultdict[Axis, list[Axis]] = defaultdict(list)
    for name, variable in solution.shared.variables.items():
        for axis, cell in enumerate(variable.dims):
            for parent in dict.fromkeys(_parents(cell)):
                heirs[parent].append((name, axis))
    for node in solution.network.nodes:
        for port in node.op.carried if isinstance(node.op, Loop) else ():
            result, inner = node.bodies[-1].outputs[port.result], node.bodies[-1].inputs[port.inner]
            for axis in range(min(len(solution.fact(result).shape or ()), len(solution.fact(inner).shape or ()))):
                heirs[result, axis].append((inner, axis))
    return heirs


def _parents(cell: Cell[Any]) -> Iterator[Axis]:
    sources = [source for term in cell.follows for source in sources_of(term)]
    if not sources and cell.step is not None and cell.step.node is not None and cell.step.node.bodies:
        sources = list(cell.step.sources)
    for source in (source.cell for source in sources):
        if source.aspect is Aspect.DIM and source.axis is not None and source.owner is not cell.owner:
            yield from [(source.owner.name, source.axis)] if source.owner.name else _parents(source)


def _passage(
    solution: Solution, node: Node, source: Axis, heirs: defaultdict[Axis, list[Axis]]
) -> tuple[str, list[Axis]]:
    """What the node does to the axis ("" if nothing), and where it goes."""
    name, axis = source
    shape = solution.fact(name).shape or ()
    if isinstance(node.op, Control):
        ports = node.op.sliced if isinstance(node.op, Loop) else ()
        scanned = any(
            node.inputs[p.outer] == name and p.axis is not None and p.axis % len(shape) == axis for p in ports
        )
        return "scanned" * scanned, []
    output = next(filter(None, node.outputs), name)
    result = solution.fact(output).shape
    if result is not None and node.op.lost_axis == "regrouped" and node.inputs[0] == name:
        what, axes = _regrouping(shape, result, axis)
        return what, [(output, at) for at in axes]
    into = [heir for heir in heirs[source] if heir[0] in node.outputs]
    if result is not None and not into and node.op.elementwise and len(result) >= len(shape) and shape[axis] == 1:
        into = [(output, len(result) - len(shape) + axis)]
    if not into:
        # An op's word for a lost axis is about its main operands, not about a bias or a table of settings.
        is_main = name in node.inputs[: 2 if node.op.lost_axis == "contracted" else 1]
        fate = "dropped" if shape[axis] == 1 else node.op.lost_axis if is_main else "consumed"
        return "lost" if result is None or node.op.category is Category.CONTAINER else fate, []
    if any(heir in heirs[name, other] for other in range(len(shape)) if other != axis for heir in into):
        return "merged", into
    there = solution.shared.variables[output].scope.knowledge  # a branch may know more of the size than its source
    if all(there.decide(Equal((solution.fact(value).shape or ())[at] or 0, shape[axis] or 0)) for value, at in into):
        return "", into
    return "split" if len(into) > 1 else "broadcast" if node.op.elementwise else "resized", into


def _regrouping(before: Sequence[Any], after: Sequence[Any], axis: int) -> tuple[str, list[int]]:
    """Row-major order makes each axis a span of the running product of sizes; spans that overlap share elements."""
    old, new = ([1, *itertools.accumulate(shape, operator.mul)] for shape in (before, after))

    def divides(part: Size, whole: Size) -> bool:
        return part == whole or (part != 0 and exact_quotient(whole, part) is not None)

    same = [at for at in range(len(after)) if (new[at], new[at + 1]) == (old[axis], old[axis + 1])]
    if same or before[axis] == 1:
        return "" if same else "dropped", same[:1]
    axes = [
        at
        for at in range(len(after))
        if after[at] != 1 and not (divides(new[at + 1], old[axis]) or divides(old[axis + 1], new[at]))
    ]
    if len(axes) == 1:
        return "merged", axes
    return "split" if axes and (new[axes[0]], new[axes[-1] + 1]) == (old[axis], old[axis + 1]) else "regrouped", axes

"""The kinds of breakpoint."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from explorer.debugger import nonfinite
from explorer.debugger.search import Iterations, Search, defining_node, just_made
from explorer.debugger.source_places import SourcePlace
from explorer.errors import InputError, suggestion
from explorer.evaluator import Machine, Stops
from explorer.evaluator.instructions import ABSENT
from explorer.graph import Loop, Network, Node, Value, describe
from explorer.graph.persistent_list import ListValue, changed_part
from explorer.solver.checking import FactChecker

_numbers = itertools.count(1)


class Breakpoint:
    """Is tested each time one of its `nodes` has run."""

    method = "break_at"
    arguments: Mapping[str, Any] = MappingProxyType({})
    """The method of Debugger and its arguments, which make this breakpoint again, but for its condition."""

    def __init__(self, description: str, nodes: Collection[Node], when: Callable[[], Any] | None = None) -> None:
        self.number = next(_numbers)
        """No other breakpoint has the same."""
        self.description = description
        self._when = when
        self.nodes = frozenset(nodes)

    @property
    def is_conditional(self) -> bool:
        return self._when is not None

    @property
    def is_transferable(self) -> bool:
        """Whether it also works in another run. A condition or a fact checker is tied to the run it was made for."""
        return not self.is_conditional and not isinstance(self, OnContradiction)

    def begin(self, search: Search, step: int | None) -> None:
        """Called before the machine runs through consecutive steps, from `step` if that is known."""

    def reason(self, machine: Machine) -> str | None:
        """Why to stop here, if at all."""
        found = self._finding(machine)
        verdict = found and (self._when is None or self._when())
        if isinstance(verdict, np.ndarray) and verdict.size != 1:
            raise InputError(f"The condition of {self!r} gave {describe(verdict)}. End it with .any() or .all().")
        return found if verdict else None

    def _finding(self, machine: Machine) -> str | None:
        return f"it hit the breakpoint {self.description}"

    def __repr__(self) -> str:
        return f"<Breakpoint {self.description}{', with a condition' if self._when else ''}>"


def nodes_to_break_at(
    network: Network, node: str | Node | None, op_type: str | None, iteration: object, place: SourcePlace
) -> tuple[list[Node], str]:
    every = network.nodes
    if node is not None and place:
        raise InputError("Give a node, or a module, file and line to break at, not both.")
    if place:
        nodes = [found for found in place.nodes(network) if op_type in (None, found.op_type)]
        if not nodes:
            raise InputError(f"The model has no {op_type!r} node {place}.")
        return nodes, f"at every {op_type or 'node'} {place}"
    if node is not None and op_type is not None:
        raise InputError("Give a node or an op type to break at, not both.")
    if op_type is not None:
        if nodes := [found for found in every if found.op_type == op_type]:
            return nodes, f"at every {op_type}"
        raise InputError(
            f"The model has no {op_type!r} node.{suggestion(str(op_type), {found.op_type for found in every})}"
        )
    if node is None and iteration is None:
        return list(every), "at any node"
    named = None if node is None else network.node(node)
    if named is not None and (iteration is None or not isinstance(named.op, Loop)):
        return [named], f"at '{named.name}'"
    loops = [named] if named else [found for found in every if isinstance(found.op, Loop)]
    if firsts := [first for loop in loops for first in loop.bodies[0].nodes[:1]]:
        return firsts, f"at the start of {f'the body of {named.name!r}' if named else 'a loop body'}"
    raise InputError("The model has no loop with nodes in it, so there is no iteration to break at.")


class AtIteration(Breakpoint):
    def __init__(
        self, description: str, nodes: Collection[Node], when: Callable[[], Any] | None, wanted: Iterations
    ) -> None:
        super().__init__(f"{description} in iteration {wanted[0] if len(wanted) == 1 else wanted}", nodes, when)
        self._wanted = wanted

    def _finding(self, machine: Machine) -> str | None:
        return super()._finding(machine) if machine.iterations[-len(self._wanted) :] == self._wanted else None


class Watchpoint(Breakpoint):
    """Stops when a value is first made, and whenever it differs from the time before."""

    method = "watch"

    def __init__(self, network: Network, value: Value, when: Callable[[], Any] | None) -> None:
        node = defining_node(network, value)
        super().__init__(f"on changes of '{value.name}'", [node] if node else [], when)
        self.value, self.arguments = value, {"name": value.name}
        self._latest: tuple[Search, int, Any] | None = None
        """The run and the step in which it last saw the value, and that value."""

    def begin(self, search: Search, step: int | None) -> None:
        self._search = search
        if self._latest and self._latest[:2] != (search, step):  # going on from a stop needs no replay
            self._latest = None

    def _finding(self, machine: Machine) -> str | None:
        search, value = self._search, self.value
        if self._latest:
            before = [self._latest[2]]
        else:
            before = search.last_before(
                machine.step, Stops(self.nodes), lambda visits: ([search.read(visit, value)] for visit in visits)
            )
        self._latest = search, machine.step, search.read(machine, value)
        if before is None:
            return f"'{value.name}' got its first value"
        return None if _same(before[0], self._latest[2]) else f"'{value.name}' changed"


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, ListValue) and isinstance(other, ListValue):
        if len(one) != len(other):
            return False
        changed, _ = changed_part(one, other)
        return all(map(_same, one[changed], other[changed]))
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return one.shape == other.shape and bool(np.all((one == other) | ((one != one) & (other != other))))
    return type(one) is type(other) and one == other


class OnNonFinite(Breakpoint):
    method = "break_on_nan"

    def __init__(self, network: Network, infinities: bool) -> None:
        super().__init__("on a new NaN or infinity" if infinities else "on a new NaN", network.nodes)
        self._infinities, self.arguments = infinities, {"infinities": infinities}

    def begin(self, search: Search, step: int | None) -> None:
        self._recording = search.recording

    def _finding(self, machine: Machine) -> str | None:
        found = nonfinite.created_at(self._recording, machine, infinities=self._infinities)
        return found and f"it created {found.kind.noun} in '{found.name}'"


class OnContradiction(Breakpoint):
    method = "break_on_contradiction"

    def __init__(self, network: Network, make_checker: Callable[[], FactChecker]) -> None:
        super().__init__("on a value that contradicts its fact", network.nodes)
        self._make_checker = make_checker
        self._recording: object = None

    def begin(self, search: Search, step: int | None) -> None:
        if search.recording is not self._recording:  # after an edit, sizes that depend on the data may differ
            self._recording, self._checker = search.recording, self._make_checker()

    def _finding(self, machine: Machine) -> str | None:
        for name in just_made(machine):
            data = machine.read(name)
            if data is not ABSENT and (found := self._checker.contradiction(name, data, machine.iterations)):
                return found
        return None

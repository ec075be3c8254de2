"""The result of `Model.debug`."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from explorer.api.displayed import Displayed
from explorer.api.history import History
from explorer.debugger import breakpoints
from explorer.debugger.breakpoints import Breakpoint
from explorer.debugger.cursor import Cursor
from explorer.debugger.failures import explained
from explorer.debugger.history import Values
from explorer.debugger.origin import Provenance, Tracer, element_meant
from explorer.debugger.positions import is_made, resolve_iterations
from explorer.debugger.recording import Recording
from explorer.debugger.slices import Slice, slices_in
from explorer.errors import InputError, NodeError
from explorer.evaluator import Machine, Position
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.progress import ProgressLine
from explorer.evaluator.readonly import read_only
from explorer.evaluator.stack_frames import Ending
from explorer.graph import DEAD, Container, Control, Loop, Node, Value, ValueType, describe, type_of
from explorer.inputs.arguments import whole_number
from explorer.inputs.preparation import conform
from explorer.ops.state.variables import ByReference
from explorer.solver.checking import FactChecker

if TYPE_CHECKING:
    from explorer.api.excerpt import Excerpt
    from explorer.api.model import Model

Iteration = int | tuple[int, ...] | None
Condition = Callable[["Debugger"], Any]


class StackEntry(NamedTuple):
    node: str
    role: str
    """"body", "then", "else" or a function's name."""
    iteration: int | None
    limit: int | None
    """The most iterations that the loop will make, if it has a limit."""


class Debugger(Displayed):
    """Goes forwards and backwards through one run. It rests on a node that has just run or failed.

    Each move gives the new position. Arrays that it hands out are read-only. A KeyboardInterrupt reaches the
    caller, and leaves the debugger at a step from which it can go on.
    """

    def __init__(self, model: Model, start: Machine, inputs: Mapping[str, Any], memory: int, max_steps: int) -> None:
        self.model = model
        self._inputs = inputs
        self._network = model.network
        self._lock = threading.RLock()  # a widget moves it from a thread of its own
        self._cursor = Cursor(Recording(start, memory), max_steps)
        self._observers: list[Callable[[], None]] = []

    # Where it is

    @property
    def inputs(self) -> dict[str, Any]:
        return read_only(dict(self._inputs))

    @property
    def position(self) -> Position:
        return self._cursor.machine.position

    @property
    def finished(self) -> bool:
        return self._cursor.machine.finished

    @property
    def error(self) -> NodeError | None:
        """While it rests on a node that failed: the error, with the solver's `.explanation`."""
        failure = self._cursor.machine.failure
        return failure and explained(self._network, failure, self._inputs)

    @property
    def status(self) -> str:
        """Where it is, and why it stopped there."""
        where, reason = str(self.position), self._cursor.reason
        if self._cursor.machine.failure:
            reason = "it failed"
        elif self.finished:
            reason = reason or "the run is over"
        return f"{where[0].upper()}{where[1:]}{reason and f': {reason}'}."

    @property
    def stack(self) -> list[StackEntry]:
        """The loops, branches and function calls around the position, outermost first."""
        return [
            StackEntry(f.node.name, f.block.graph.role, f.iteration, f.limit if isinstance(f.limit, int) else None)
            for f in self._cursor.machine.frames
            if f.node is not None
        ]

    @property
    def state(self) -> dict[str, Any]:
        """The stored tensors, as they are here."""
        return read_only(self._cursor.machine.memory.state)

    def ending(self, node: str | Node, iteration: Iteration = None) -> Ending | None:
        """Why a loop ended or which branch was taken: here (None if it has not finished), or in that iteration."""
        node, machine = self._with_bodies(node), self._cursor.machine
        if iteration is not None:
            with self._lock, ProgressLine():
                machine = self._cursor.search.find(node, resolve_iterations(machine, node, iteration))
        ending: Any = machine.slots[machine.program.ending_slot(node)] if is_made(machine, node) else ABSENT
        return None if ending is ABSENT or ending is DEAD else ending

    @property
    def dead(self) -> list[str]:
        """The nodes that have been passed over as dead, in the iterations now under way."""
        machine = self._cursor.machine
        passed = [node for frame in machine.frames for node in frame.block.nodes[: frame.pc]]
        return [node.name for node in passed if machine.is_dead(node)]

    def trips(self, loop: str | Node, iteration: Iteration = None) -> int:
        """How many iterations the loop starts, up to a failure or `max_steps`; found without moving.

        `iteration` is that of the loops around it.
        """
        node, search = self._with_bodies(loop), self._cursor.search
        if not isinstance(node.op, Loop):
            raise InputError(f"{node.title} is not a loop.")
        iterations = resolve_iterations(self._cursor.machine, node, iteration)
        with self._lock, ProgressLine():
            machine = search.start_for(node, iterations)
            reached = any(visit.iterations >= iterations for visit in search.visits(node, machine, iterations))
        if reached and machine.iterations == iterations and not machine.failure:
            return getattr(machine.slots[machine.program.ending_slot(node)], "trips", 0)
        if machine.failure and machine.node is node:
            machine = search.recording.at(machine.step - 1)
        inside = [frame.iteration or 0 for frame in machine.frames if frame.node is node]
        return inside[0] + 1 if inside and machine.iterations[: len(iterations)] == iterations else 0

    def slices(self, loop: str | Node, iteration: Iteration = None) -> list[Slice]:
        """The slices of outer tensors that the loop reads and writes: in this iteration, or in that one."""
        node = self._with_bodies(loop)
        if not isinstance(node.op, Loop):
            raise InputError(f"{node.title} is not a loop with a port map.")
        inside = self._network.values[node.bodies[0].values[0]]
        with self._lock, ProgressLine():
            iterations = resolve_iterations(self._cursor.machine, inside, iteration)
            return slices_in(self._cursor.search, node, node.op, iterations)

    def _with_bodies(self, node: str | Node) -> Node:
        found = self._network.node(node)
        if not isinstance(found.op, Control):
            raise InputError(f"{found.title} is not a loop, a branch or a function call.")
        return found

    # Moves

    def _notify(self) -> None:
        for observer in list(self._observers):
            observer()

    def _move(self, move: Callable[..., None], *args: Any) -> Position:
        try:
            with self._lock, ProgressLine():
                self._cursor.perform(move, *args)
        finally:
            self._notify()
        return self.position

    def step(self) -> Position:
        """Runs one node, going into bodies."""
        return self.seek(self._cursor.machine.step + 1)

    def _step_minding_breakpoints(self) -> Position:
        return self._move(self._cursor.step_minding_breakpoints)

    def step_back(self) -> Position:
        return self.seek(max(self._cursor.machine.step - 1, 0))

    def step_over(self) -> Position:
        """Runs the next node whole, bodies and all, unless a breakpoint stops it."""
        return self._move(self._cursor.step_over)

    def step_out(self) -> Position:
        """Runs on until the loop, branch or call around the position has finished."""
        return self._move(self._cursor.step_out)

    def resume(self) -> Position:
        """Runs on to a breakpoint, a failure or the end, for at most `max_steps` more steps."""
        return self._move(self._cursor.resume)

    def reverse(self) -> Position:
        """Goes back to the last breakpoint hit before here, or to the start."""
        return self._move(self._cursor.reverse)

    def seek(self, step: int) -> Position:
        """Goes to where that many nodes have run, or to the end if the run is shorter."""
        return self._move(self._cursor.seek, whole_number(step, "step"))

    def goto(self, node: str | Node, iteration: Iteration = None) -> Position:
        """Goes to the node in that iteration: a tuple for nested loops, outermost first."""
        return self._move(self._cursor.goto, self._network.node(node), iteration)

    def observe(self, callback: Callable[[], None]) -> None:
        """Calls `callback()` after every move, edit or change of breakpoints."""
        self._observers.append(callback)

    def unobserve(self, callback: Callable[[], None]) -> None:
        self._observers = [observer for observer in self._observers if observer != callback]

    # Breakpoints

    @property
    def breakpoints(self) -> list[Breakpoint]:
        return list(self._cursor.breakpoints)

    def break_at(
        self,
        node: str | Node | None = None,
        *,
        when: Condition | None = None,
        op_type: str | None = None,
        iteration: Iteration = None,
    ) -> Breakpoint:
        """Stops after that node, or any of that op type; only in that iteration, and only if `when(debugger)`.

        With only an iteration, it stops on each loop's first node; with only `when`, it tests after every node.
        """
        nodes, description = breakpoints.nodes_to_break_at(self._network, node, op_type, iteration)
        if iteration is None:
            return self._add(Breakpoint(description, nodes, self._bound(when)))
        deepest = max(nodes, key=lambda found: len(self._network.enclosing(found)))
        count = len(iteration) if isinstance(iteration, tuple | list) else 1
        wanted = resolve_iterations(self._cursor.machine, deepest, iteration)[-count:]
        return self._add(breakpoints.AtIteration(description, nodes, self._bound(when), wanted))

    def watch(self, name: str, *, when: Condition | None = None) -> Breakpoint:
        """Stops when the value is first made and whenever it changes; only if `when(debugger)`."""
        return self._add(breakpoints.Watchpoint(self._network, self._network.value(name), self._bound(when)))

    def break_on_nan(self, *, infinities: bool = True) -> Breakpoint:
        """Stops on a node that creates a NaN or an infinity, rather than one that is handed it, as by a mask."""
        return self._add(breakpoints.OnNonFinite(self._network, infinities))

    def break_on_contradiction(self) -> Breakpoint:
        """Stops on a value that contradicts its fact, as one may after an edit or a false declaration."""
        solution = self.model.infer()._inference.hinted
        return self._add(breakpoints.OnContradiction(self._network, lambda: FactChecker(solution, self._inputs)))

    def remove_breakpoint(self, breakpoint: Breakpoint) -> None:
        if breakpoint not in self._cursor.breakpoints:
            raise InputError(f"{breakpoint!r} is not one of this debugger's `breakpoints`.")
        self._cursor.breakpoints.remove(breakpoint)
        self._notify()

    def clear_breakpoints(self) -> None:
        self._cursor.breakpoints.clear()
        self._notify()

    def _add(self, breakpoint: Breakpoint) -> Breakpoint:
        self._cursor.breakpoints.append(breakpoint)
        self._notify()
        return breakpoint

    def _bound(self, when: Condition | None) -> Callable[[], Any] | None:
        if when is not None and not callable(when):
            raise InputError("`when` is a function of the debugger, such as `lambda d: d['u'].max() > 9`.")
        return when and (lambda: when(self))

    # Values

    def __getitem__(self, name: str) -> Any:
        with self._lock, ProgressLine():
            return read_only(self._cursor.read(self._network.value(name)))

    def value(self, name: str, iteration: Iteration = None) -> Any:
        """The value in that iteration, earlier or later. The debugger does not move."""
        with self._lock, ProgressLine():
            return read_only(self._find(self._network.value(name), iteration))

    def _find(self, value: Value, iteration: Iteration = None) -> Any:
        if iteration is None and is_made(self._cursor.machine, value):
            return self._cursor.read(value)
        return self._cursor.search.value(value, resolve_iterations(self._cursor.machine, value, iteration))

    def history(self, name: str) -> History:
        """Its values over the whole run, in order of execution. The debugger does not move."""
        value = self._network.value(name)
        with self._lock, ProgressLine():
            values = Values(self._cursor.search, value)
        return History(value.name, values, values.iterations)

    def origin(
        self, name: str, index: int | tuple[int, ...] | None = None, *, iteration: Iteration = None
    ) -> Provenance:
        """Where that element was made; with no index, the value's first NaN or infinity, or else all of it."""
        value = self._network.value(name)
        iterations = resolve_iterations(self._cursor.machine, value, iteration)
        with self._lock, ProgressLine():
            element = element_meant(value.name, self._cursor.search.value(value, iterations), index)
            return Tracer(self._cursor.search).trace(value.name, iterations, element)

    def extract(
        self,
        outputs: str | Node | Iterable[str | Node] | None = None,
        start: str | Node | Iterable[str | Node] | None = None,
        *,
        body: bool = False,
    ) -> Excerpt:
        """The node at hand as a model of its own, with the inputs that it has here. The debugger does not move.

        With `body`, it is the whole body around that node; with `outputs`, the part that `Model.extract` gives.
        """
        from explorer.api.excerpt import extract_here  # it makes a Model

        with self._lock, ProgressLine():
            return extract_here(self, outputs, start, body)

    def set(self, name: str, array: Any) -> None:
        """Changes a value here, or supplies an output of the node that failed. What follows is computed anew."""
        value, machine = self._network.value(name), self._cursor.machine
        self._refuse_reference(value)
        if machine.failure and machine.node is not None and value.name in machine.node.outputs:
            known: ValueType = self.model.infer()[value.name]
        else:
            known = type_of(current := self._cursor.read(value))
            if current is DEAD or known.container is Container.RESOURCE:
                raise InputError(f"'{value.name}' is {describe(current)} here, and only a live tensor can be set.")
            if known.dtype is None:  # an empty sequence or optional does not show what it may hold
                known = self.model.infer()[value.name]
        container = known.container or (Container.MAP if isinstance(array, dict) else None)
        data = conform(
            f"The value for '{value.name}'", array, ValueType(known.dtype, None, container, known.optional), copy=True
        )
        self._move(self._cursor.write, value, data)

    def _refuse_reference(self, value: Value) -> None:
        for reader in self._network.consumers[value.name]:
            handles = reader.op.variables if isinstance(reader.op, ByReference) else {}
            if handle := handles.get(reader.inputs.index(value.name)):
                raise InputError(
                    f"'{value.name}' refers to a variable, which {reader.title} reads anew, so setting it here would "
                    f"change nothing. Set what reads it, or session.state[{handle.key!r}] before session.debug()."
                )

    def undo(self) -> Position:
        """Takes back the last `set`, and goes back to where it was made."""
        return self._move(self._cursor.undo)

"""The result of `Model.debug`."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, ParamSpec, TypeVar

from explorer.analysis.quantisation import quantised_values
from explorer.api.arithmetic import Arithmetic, Run
from explorer.api.excerpt import Excerpt
from explorer.api.history import History
from explorer.api.observable import Observable
from explorer.debugger import breakpoints, loop_queries
from explorer.debugger.backtracking import Place
from explorer.debugger.breakpoints import Breakpoint
from explorer.debugger.cursor import Cursor
from explorer.debugger.derivation import derivation_at
from explorer.debugger.elements import element_at, element_meant
from explorer.debugger.failures import explained
from explorer.debugger.fields.replay import Field, ends_of_field
from explorer.debugger.history import Values
from explorer.debugger.loop_queries import Slice, slices_in
from explorer.debugger.nonfinite import NonFinite, first_nonfinite
from explorer.debugger.origin import Provenance, origin_of
from explorer.debugger.ranges import Extent
from explorer.debugger.recording import EditRecord, Recording
from explorer.debugger.search import Iterations, Search, is_made, resolve_iterations
from explorer.debugger.source_places import SourcePlace, node_or_place
from explorer.errors import ExplorerError, InputError, NodeError
from explorer.evaluator import Machine, Position
from explorer.evaluator.readonly import read_only
from explorer.evaluator.runner import ProgressLine
from explorer.evaluator.stack_frames import Ending
from explorer.graph import (
    DEAD,
    Container,
    Control,
    Loop,
    Node,
    Quantisation,
    SourceLocation,
    Value,
    ValueType,
    describe,
    type_of,
)
from explorer.inputs.arguments import whole_number
from explorer.inputs.preparation import conform
from explorer.notes import note
from explorer.ops.state.variables import ByReference
from explorer.solver.checking import FactChecker
from explorer.views import summaries
from explorer.views.display import Display, Displayed, Section

if TYPE_CHECKING:
    from explorer.api.model import Model

Iteration = int | tuple[int, ...] | None
Index = int | tuple[int, ...]
Condition = Callable[["Debugger"], Any]

_P = ParamSpec("_P")
_R = TypeVar("_R")


class Lookup(NamedTuple):
    """A value, and where in the run it was found."""

    data: Any
    iterations: Iterations
    source: Literal["here", "operand", "earlier", "later"]
    """"operand" is a value from a previous iteration that the current node reads, as a TensorFlow Merge does."""


class StackEntry(NamedTuple):
    node: str
    role: str
    """"body", "then", "else" or a function's name."""
    iteration: int | None
    limit: int | None
    """The most iterations that the loop will make, if it has a limit."""


def _exclusive(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """Makes a method of Debugger hold the lock, and show progress if it has to run the model for long."""

    @functools.wraps(method)
    def locked(*args: Any, **options: Any) -> _R:
        with args[0].lock, ProgressLine():
            return method(*args, **options)

    return locked


class Debugger(Displayed, Observable):
    """Goes forwards and backwards through one run. It is made by `Model.debug`.

    It is always at a node that has just run or failed, and each move returns the new position. The arrays that it
    returns are read-only. A KeyboardInterrupt reaches the caller, and leaves the debugger ready to go on.

    Attributes:
        model: The model that it runs.
        call: The number of the session's call that it shows. It is 0 for `Model.debug`.
        lock: A re-entrant lock that each call holds. Hold it yourself to keep a widget from moving the debugger
            between several calls.

    >>> debugger = explorer.examples.load("oscillator").debug({"start": [[0.5, 0.0]]})
    >>> debugger.goto("/append", iteration=3).iterations
    (3,)
    """

    def __init__(
        self,
        model: Model,
        call: int,
        recording: Recording,
        inputs: Mapping[str, Any],
        max_steps: int,
        find_labels: Callable[[str, Any, bool], dict[int, Sequence[str]]],
        feedback: Mapping[str, str],
        debug_call: Callable[[int], Debugger],
    ) -> None:
        self.model, self.call, self._find_labels = model, call, find_labels
        self._feedback, self._debug_call = feedback, debug_call
        self.lock = threading.RLock()
        self._inputs = inputs
        self._network = model.network
        self._cursor = Cursor(recording, max_steps)

    @property
    def _machine(self) -> Machine:
        with self.lock:  # waits for a move that another thread is making
            return self._cursor.machine

    def _display(self) -> Display:
        node, network = self.position.node, self._network
        sections = [
            Section("Edits", [(str(edit),) for edit in self.edit_records]),
            Section("Error", [(str(self.error),)] if self.error else [], alarming=True),
            summaries.values_section("Inputs", self.available(node.inputs if node else network.required_inputs)),
            summaries.values_section("Outputs", self.available(node.outputs if node else ())),
            summaries.engine_section(self.model._runner.engine),
        ]
        return Display(f"Debugger of {network.name}", self.status, sections)

    # Where it is

    @property
    def inputs(self) -> dict[str, Any]:
        """The inputs of the run, by name."""
        return read_only(dict(self._inputs))

    @property
    def position(self) -> Position:
        """The `node` that has just run or failed, the `iterations` of the loops around it, and the `step`."""
        return self._machine.position

    @property
    def finished(self) -> bool:
        """Whether the position is the end of the run."""
        return self._machine.finished

    @property
    def error(self) -> NodeError | None:
        """At a node that failed, its error, with an `.explanation` of its cause. Otherwise None."""
        failure = self._machine.failure
        return failure and explained(self._machine, self._inputs)

    @property
    def stop_reason(self) -> str:
        """Why the last move stopped early: a breakpoint, an interrupt or `max_steps`. Empty if it did not."""
        return self._cursor.reason

    @property
    def status(self) -> str:
        """A sentence on where the debugger is, and why it stopped there."""
        where, reason = str(self.position), self.stop_reason
        if self._machine.failure:
            reason = "it failed"
        elif self.finished:
            reason = reason or "the run is over"
        return f"{where[0].upper()}{where[1:]}{reason and f': {reason}'}."

    @property
    def furthest_step(self) -> int:
        """The highest step that any move or query has reached."""
        return self._cursor.recording.furthest

    @property
    def max_steps(self) -> int:
        """The most steps that one move makes. Queries look no further than this, or than `furthest_step`."""
        return self._cursor.max_steps

    @property
    def stack(self) -> list[StackEntry]:
        """The loops, branches and function calls around the position, outermost first."""
        return [
            StackEntry(f.node.name, f.block.graph.role, f.iteration, f.limit if isinstance(f.limit, int) else None)
            for f in self._machine.frames
            if f.node is not None
        ]

    @property
    def state(self) -> dict[str, Any]:
        """The stored tensors, as they are here."""
        return read_only(self._machine.memory.state)

    @property
    def dead(self) -> list[str]:
        """The TensorFlow nodes that have been skipped as dead in the current iterations."""
        machine = self._machine
        passed = [node for frame in machine.frames for node in frame.block.nodes[: frame.pc]]
        return [node.name for node in passed if machine.is_dead(node)]

    # Loops and branches

    @_exclusive
    def ending(self, node: str | Node, iteration: Iteration = None) -> Ending | None:
        """Why a loop ended or which branch was taken: here (None if it has not finished), or in that iteration.

        Args:
            node: The node, or its name.
            iteration: The iteration of the loops around it.
        """
        node, machine = self._with_bodies(node), self._machine
        if iteration is not None:
            machine = self._cursor.search.find(node, resolve_iterations(machine, node, iteration))
        return loop_queries.ending_of(machine, node)

    @_exclusive
    def trips(self, loop: str | Node, iteration: Iteration = None, *, look_ahead: bool = True) -> int:
        """How many iterations the loop starts, up to a failure or `max_steps`. The debugger does not move.

        Args:
            loop: The loop node, or its name.
            iteration: The iteration of the loops around it.
            look_ahead: If false, it counts only up to `furthest_step`, and runs nothing new.
        """
        node = self._loop(loop)
        search = self._cursor.search if look_ahead else Search(self._cursor.recording, max_steps=0)
        return loop_queries.count_trips(search, node, resolve_iterations(self._machine, node, iteration))

    def nearest_iteration(self, loop: str | Node) -> int:
        """The loop's current iteration, its last if the loop is over, or 0 if it has not started.

        Args:
            loop: The loop node, or its name.
        """
        return loop_queries.nearest_iteration(self._machine, self._loop(loop))

    @_exclusive
    def slices(self, loop: str | Node, iteration: Iteration = None) -> list[Slice]:
        """The slices of outer tensors that the loop reads and writes: in this iteration, or in that one.

        Args:
            loop: The loop node, or its name.
            iteration: A number, or a tuple for nested loops, outermost first. By default, the current one or 0.
        """
        node = self._with_bodies(loop)
        if not isinstance(node.op, Loop):
            raise InputError(f"{node.title} is not a loop with a port map.")
        inside = self._network.values[node.bodies[0].values[0]]
        return slices_in(self._cursor.search, node, node.op, resolve_iterations(self._machine, inside, iteration))

    def _loop(self, node: str | Node) -> Node:
        found = self._with_bodies(node)
        if not isinstance(found.op, Loop):
            raise InputError(f"{found.title} is not a loop.")
        return found

    def _with_bodies(self, node: str | Node) -> Node:
        found = self._network.node(node)
        if not isinstance(found.op, Control):
            raise InputError(f"{found.title} is not a loop, a branch or a function call.")
        return found

    # Moves

    def _move(self, move: Callable[..., None], *args: Any) -> Position:
        try:
            with self.lock, ProgressLine():
                self._cursor.perform(move, *args)
                return self._cursor.machine.position
        finally:
            self._notify()

    def step(self) -> Position:
        """Runs one node, going into bodies."""
        return self._move(self._cursor.move_by, 1)

    def step_back(self) -> Position:
        """Goes back one node."""
        return self._move(self._cursor.move_by, -1)

    def step_over(self) -> Position:
        """Runs the next node whole, bodies and all, unless a breakpoint stops it."""
        return self._move(self._cursor.step_over)

    def step_out(self) -> Position:
        """Runs on until the loop, branch or call around the position has finished."""
        return self._move(self._cursor.step_out)

    def resume(self, steps: int | None = None) -> Position:
        """Runs on to a breakpoint, a failure or the end.

        Args:
            steps: The most steps to make. By default, `max_steps`.
        """
        return self._move(self._cursor.resume, None if steps is None else whole_number(steps, "steps", 1))

    def reverse(self) -> Position:
        """Goes back to the last breakpoint hit before here, or to the start."""
        return self._move(self._cursor.reverse)

    def seek(self, step: int) -> Position:
        """Goes to where that many nodes have run, or to the end if the run is shorter.

        Args:
            step: The number of nodes that have run.
        """
        return self._move(self._cursor.seek, whole_number(step, "step"))

    def goto(self, node: str | Node, iteration: Iteration = None) -> Position:
        """Goes to a node, forwards or backwards.

        Args:
            node: The node, or its name.
            iteration: A number, or a tuple for nested loops, outermost first. By default, the current one or 0.
        """
        return self._move(self._cursor.goto, self._network.node(node), iteration)

    # Breakpoints

    @property
    def breakpoints(self) -> list[Breakpoint]:
        """The breakpoints, in the order in which they were added."""
        return list(self._cursor.breakpoints)

    def break_at(
        self,
        node: str | Node | SourceLocation | None = None,
        *,
        when: Condition | None = None,
        op_type: str | None = None,
        iteration: Iteration = None,
        module: str | None = None,
        file: str | os.PathLike[str] | None = None,
        line: int | None = None,
    ) -> Breakpoint:
        """Adds a breakpoint, which stops after a node has run.

        With only an iteration, it stops on each loop's first node; with only `when`, it tests after every node.

        Args:
            node: The node or its name; or else a module, a line such as "net.py:12", or a node's location.
            when: A function of the debugger. The breakpoint stops only if it returns true.
            op_type: In place of a node: every node of this op type.
            iteration: Stops only in this iteration.
            module: In place of a node: every node that comes from this module, or from one inside it.
            file, line: In place of a node: every node that comes from this line. The file's folders may be left out.

        >>> debugger = explorer.examples.load("oscillator").debug({"start": [[0.5, 0.0]]})
        >>> point = debugger.break_at("/append", iteration=5)
        >>> debugger.resume().iterations
        (5,)
        """
        node, place = node_or_place(self._network, node, SourcePlace.of(module, file, line))
        nodes, description = breakpoints.nodes_to_break_at(self._network, node, op_type, iteration, place)
        if iteration is None:
            point = Breakpoint(description, nodes, self._bound(when))
        else:
            deepest = max(nodes, key=lambda found: len(self._network.enclosing(found)))
            count = len(iteration) if isinstance(iteration, tuple | list) else 1
            wanted = resolve_iterations(self._machine, deepest, iteration)[-count:]
            point = breakpoints.AtIteration(description, nodes, self._bound(when), wanted)
        arguments = {"node": node.name if isinstance(node, Node) else node, "op_type": op_type, "iteration": iteration}
        point.arguments = {
            name: argument for name, argument in (arguments | vars(place)).items() if argument is not None
        }
        return self.add_breakpoint(point)

    def watch(self, name: str, *, when: Condition | None = None) -> Breakpoint:
        """Adds a breakpoint that stops when the value is first made, and whenever it changes.

        Args:
            name: The name of the value.
            when: A function of the debugger. The breakpoint stops only if it returns true.
        """
        return self.add_breakpoint(breakpoints.Watchpoint(self._network, self._network.value(name), self._bound(when)))

    def break_on_nan(self, *, infinities: bool = True) -> Breakpoint:
        """Stops on a node that creates a NaN or an infinity, but not on one that only receives it, as from a mask.

        Args:
            infinities: Whether to stop on infinities as well as NaNs.
        """
        return self.add_breakpoint(breakpoints.OnNonFinite(self._network, infinities))

    def break_on_contradiction(self) -> Breakpoint:
        """Stops on a value that contradicts its fact, as one may after an edit or a false declaration."""
        solution = self.model.infer()._inference.hinted
        return self.add_breakpoint(
            breakpoints.OnContradiction(self._network, lambda: FactChecker(solution, self._inputs))
        )

    def remove_breakpoint(self, breakpoint: Breakpoint) -> None:
        """Removes one of the `breakpoints`.

        Args:
            breakpoint: What `break_at`, `watch` or a similar method returned.
        """
        if breakpoint not in self._cursor.breakpoints:
            raise InputError(f"{breakpoint!r} is not one of this debugger's `breakpoints`.")
        self._cursor.breakpoints.remove(breakpoint)
        self._notify()

    def clear_breakpoints(self) -> None:
        """Removes all breakpoints."""
        self._cursor.breakpoints.clear()
        self._notify()

    def add_breakpoint(self, breakpoint: Breakpoint) -> Breakpoint:
        """Adds a breakpoint that was removed, or one from another debugger of this model if it `is_transferable`.

        Args:
            breakpoint: What `break_at`, `watch` or a similar method returned.
        """
        if not isinstance(breakpoint, Breakpoint) or not breakpoint.nodes.issubset(self._network.nodes):
            raise InputError(f"{breakpoint!r} is not a breakpoint of this model. Make one with break_at() or watch().")
        self._cursor.breakpoints.append(breakpoint)
        self._notify()
        return breakpoint

    def _bound(self, when: Condition | None) -> Callable[[], Any] | None:
        if when is not None and not callable(when):
            raise InputError("`when` is a function of the debugger, such as `lambda d: d['u'].max() > 9`.")
        return when and (lambda: when(self))

    # Values

    @_exclusive
    def __getitem__(self, name: str) -> Any:
        """The value here. It is an error if the current iteration has not made it yet."""
        return read_only(self._cursor.read(self._network.value(name)))

    def available(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of the named values that exist here, by name.

        Args:
            names: The names of the values.
        """
        values = {}
        for name in filter(None, names):
            with contextlib.suppress(InputError):
                values[name] = self[name]
        return values

    @_exclusive
    def value(self, name: str, iteration: Iteration = None) -> Any:
        """The value in that iteration, earlier or later. The debugger does not move.

        Args:
            name: The name of the value.
            iteration: A number, or a tuple for nested loops, outermost first. By default, the current one or 0.
        """
        return read_only(self._cursor.find(self._network.value(name), iteration))

    @_exclusive
    def quantisation(self, name: str, iteration: Iteration = None) -> Quantisation | None:
        """How a value is quantised in this run, even if the run computes its scale. None if it is not quantised.

        Args:
            name: The name of the value.
            iteration: As for `value`.
        """
        network, value = self._network, self._network.value(name)

        def read(parameter: str) -> Any:
            if iteration is None:
                return self.value(parameter)
            depth = len(network.enclosing_loops(network.values[parameter]))
            return self.value(parameter, resolve_iterations(self._machine, value, iteration)[:depth] or None)

        return quantised_values(network).get(value.name, read)

    @_exclusive
    def labels(self, name: str, data: Any = None) -> dict[int, Sequence[str]]:
        """For `plot` and `TensorView`: the labels on each axis of a value that runs over tokens or scores classes.

        An axis that cannot be shown to do so has no entry. In a batch, a label lists the tokens of all texts.

        Args:
            name: The name of the value.
            data: The value, if you have it already. By default, what `lookup` finds.
        """
        value = self._network.value(name)
        data = self.lookup(name).data if data is None else data
        has_edited_inputs = not self._inputs.keys().isdisjoint(self.edits)
        return self._find_labels(value.name, data, has_edited_inputs)

    @_exclusive
    def lookup(self, name: str) -> Lookup:
        """The value here if it exists, and otherwise in the nearest iteration. This is what the widget shows.

        Args:
            name: The name of the value.
        """
        value, machine = self._network.value(name), self._machine
        iterations = tuple(map(self.nearest_iteration, self._network.enclosing_loops(value)))
        with contextlib.suppress(ExplorerError):
            return Lookup(self[name], iterations, "here" if is_made(machine, value) else "operand")
        order = machine.program.order
        is_past = order.key(value, iterations) < order.key_of_machine(machine)
        return Lookup(self.value(name, iterations), iterations, "earlier" if is_past else "later")

    @_exclusive
    def history(self, name: str) -> History:
        """The values that `name` takes over the whole run, in order. The debugger does not move.

        Args:
            name: The name of the value.
        """
        value = self._network.value(name)
        values = Values(self._cursor.search, value)
        return History(value.name, values, values.iterations)

    @_exclusive
    def ranges(self, name: str) -> Mapping[Iterations, Extent]:
        """For each iteration, the `low` and `high` of the value's finite elements, `has_nan` and `has_infinity`.

        Args:
            name: The name of the value.
        """
        return MappingProxyType(self._cursor.ranges.series(self._network.value(name)).extents())

    @_exclusive
    def magnitudes(self) -> Mapping[str, Extent]:
        """For each float value, its range over the whole run, in the form that `ranges` gives."""
        return MappingProxyType(self._cursor.ranges.magnitudes().extents())

    @_exclusive
    def first_nonfinite(self) -> NonFinite | None:
        """The first NaN or infinity that a node creates, which is where `break_on_nan()` first stops.

        If no node creates one, it is the first NaN that a node passes on from an input, or else None. The debugger
        does not move: go there with `seek(found.position.step)`.
        """
        return first_nonfinite(self._cursor.search)

    @_exclusive
    def origin(
        self, name: str, index: int | tuple[int, ...] | None = None, *, iteration: Iteration = None
    ) -> Provenance:
        """Finds the node that made an element, through copies, back edges, sequences and state.

        Args:
            name: The name of the value.
            index: The element. By default, the first NaN or infinity, or else the whole value.
            iteration: A number, or a tuple for nested loops, outermost first. By default, the current one or 0.
        """
        value = self._network.value(name)
        iterations = resolve_iterations(self._machine, value, iteration)
        element = element_meant(value.name, self._cursor.search.value(value, iterations), index)
        return origin_of(self._cursor.search, Place(value.name, iterations, element))

    @_exclusive
    def explain(self, name: str, index: Index | None = None, iteration: Iteration = None) -> Arithmetic:
        """How one element was made: its formula, and the same with this run's numbers. The debugger does not move.

        Args:
            name: The name of the value.
            index: The element; in a sequence, a tensor's position comes first. By default, the first NaN or infinity.
            iteration: A number, or a tuple for nested loops, outermost first. By default, the current one or 0.
        """
        value = self._network.value(name)
        place = Place(value.name, resolve_iterations(self._machine, value, iteration), None)
        return Arithmetic(derivation_at(self._cursor.search, place, index, self._machine), self._run())

    def _run(self) -> Run:
        return Run(
            self._cursor.search,
            self.lock,
            self.call,
            self.inputs,
            self._feedback,
            axis_roles=lambda name: self.model.infer().axis_roles(name),
            labels=self.labels,
            previous=lambda: self._debug_call(self.call - 1)._run(),
        )

    @_exclusive
    def receptive_field(
        self,
        name: str,
        index: Index,
        source: str,
        iteration: Iteration = None,
        source_iteration: Iteration = None,
        *,
        source_call: int | None = None,
    ) -> Any:
        """The elements of `source` on which one element of `name` can depend in this run, as a bool array.

        Args:
            name: The name of the later value.
            index: Its element.
            source: The name of the earlier value, such as an input. For a sequence, the result is a list of arrays.
            iteration: The iteration of `name`, as for `value`.
            source_iteration: The iteration of `source`. By default, the same in the loops that hold both.
            source_call: An earlier call of the session, in which `source` is meant. By default, this call.
        """
        field = self._field(source, name, source_iteration, iteration, source_call)
        return field.receptive(element_at(name, field.target, index))

    @_exclusive
    def projective_field(
        self,
        source: str,
        index: Index,
        name: str,
        iteration: Iteration = None,
        source_iteration: Iteration = None,
        *,
        source_call: int | None = None,
    ) -> Any:
        """The elements of `name` that can depend on one element of `source` in this run, as a bool array.

        Args:
            source: The name of the earlier value, such as an input.
            index: Its element.
            name: The name of the later value. For a sequence, the result is a list of arrays.
            iteration: The iteration of `name`, as for `value`.
            source_iteration: The iteration of `source`. By default, the same in the loops that hold both.
            source_call: An earlier call of the session, in which `source` is meant. By default, this call.
        """
        field = self._field(source, name, source_iteration, iteration, source_call)
        return field.projective(element_at(source, field.source, index))

    def _field(
        self, source: str, target: str, source_iteration: Iteration, iteration: Iteration, source_call: int | None
    ) -> Field:
        ends = self._network.value(source), self._network.value(target)
        first = self.call if source_call is None else whole_number(source_call, "source_call", 0)
        if first > self.call:
            raise InputError(f"This debugger shows call {self.call}, which cannot depend on the later call {first}.")
        calls = [each._cursor.search for each in (*map(self._debug_call, range(first, self.call)), self)]
        field = Field(calls, *ends_of_field(self._machine, *ends, source_iteration, iteration), self._feedback)
        field.note_vague_nodes()
        return field

    @_exclusive
    def extract(
        self,
        outputs: str | Node | Iterable[str | Node] | None = None,
        start: str | Node | Iterable[str | Node] | None = None,
        *,
        body: bool = False,
    ) -> Excerpt:
        """The current node as a model of its own, with the inputs that it has here. The debugger does not move.

        Args:
            outputs: In place of the current node: the part that `Model.extract` gives for these outputs.
            start: With `outputs`, the values at which that part begins.
            body: Whether to extract the whole body around the current node.
        """
        from explorer.analysis.extract.selection import part_at  # few runs need it, and it is slow to import

        part, *values = part_at(self._cursor, self.model._inference().fact, outputs, start, body)
        return Excerpt(self.model._derive(part), *values)

    @_exclusive
    def release_memory(self) -> None:
        """Frees the checkpoints and current values. The position and edits stay, and values are recomputed on use."""
        self._cursor.release_memory()

    # Edits

    @property
    def edits(self) -> list[str]:
        """The names of the values that `set` has changed in this run, in the order of their steps."""
        return [edit.name for edit in self.edit_records]

    @property
    def edit_records(self) -> list[EditRecord]:
        """For each of the `edits`: its `name`, `iterations` and `position`, and whether it `may_be_read` later."""
        edits = self._cursor.recording.edits
        ordered = (edit for step in sorted(edits) for edit in edits[step])
        return [EditRecord(edit.name, edit.iterations, edit.position, edit.may_be_read) for edit in ordered]

    @property
    def revision(self) -> int:
        """A number that goes up with each `set` and `undo`. While it stays the same, so do the run's values."""
        return self._cursor.revision

    def set(self, name: str, array: Any) -> None:
        """Changes a value here, or supplies an output of the node that failed. What follows is computed anew.

        Args:
            name: The name of the value.
            array: The new value, which is converted to the same dtype.
        """
        self._move(self._write, self._network.value(name), array)
        if not (edit := self.edit_records[-1]).may_be_read:
            note(f"{edit} To change what is computed from it, undo() and set it before its readers run.")

    def copy_edits(self, source: Debugger) -> list[EditRecord]:
        """Repeats the edits of another run of this model, and returns those whose place this run does not reach.

        Args:
            source: The debugger of that run, which may use another engine.
        """
        left = []
        edits = (edit for _, made in sorted(source._cursor.recording.edits.items()) for edit in made)
        for edit, record in list(zip(edits, source.edit_records, strict=True)):
            node, iterations, step = edit.position
            try:
                if self.seek(step) != edit.position and node is not None:  # other numbers take the run another way
                    self.goto(node, iterations)
                self._move(self._write, self._network.value(edit.name), edit.value)
            except InputError:
                left.append(record)
        return left

    def _write(self, value: Value, array: Any) -> None:
        machine = self._machine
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
        self._cursor.write(value, data)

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

"""Where the debugger is, and its moves."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import Any

from explorer.cancellation import Cancelled
from explorer.debugger.breakpoints import Breakpoint
from explorer.debugger.ranges import Ranges
from explorer.debugger.readers import may_be_read
from explorer.debugger.recording import Edit, Recording
from explorer.debugger.search import Iterations, Search, is_made, resolve_iterations
from explorer.errors import InputError
from explorer.evaluator import Machine, Stops
from explorer.evaluator.instructions import ABSENT
from explorer.graph import DEAD, Gate, Node, Provider, Value
from explorer.graph.memory_limit import TensorTooLargeError


class Cursor:
    """A position in a recording. Its moves are made through `perform`, which survives an interrupt."""

    def __init__(self, recording: Recording, max_steps: int) -> None:
        self.max_steps = max_steps
        self.search = Search(recording, max_steps)
        self.ranges = Ranges(self.search)
        self.revision = 0
        self.breakpoints: list[Breakpoint] = []
        self.reason = ""
        """Why the last move stopped before its goal; empty if it did not."""
        self._machine: Machine | None = recording.at(0)
        self._fallback_step = 0
        """The step to return to if the current move is interrupted. No breakpoint before it has been missed."""
        self._before_edits: tuple[tuple[Recording, int], ...] = ()
        self._is_moving = False

    @property
    def recording(self) -> Recording:
        return self.search.recording

    @property
    def machine(self) -> Machine:
        """The machine at the position. One that an interrupt may have left halfway through a step is rebuilt."""
        if self._machine is None:
            self._machine = self.recording.at(self._fallback_step)
        return self._machine

    def perform(self, move: Callable[..., None], *args: Any) -> None:
        """Makes a move or an edit. An interrupt leaves the cursor at a step of the run, and is raised again."""
        if self._is_moving:
            raise InputError("A breakpoint's condition may read the debugger, but not move or edit it.")
        self._fallback_step, reason = self.machine.step, self.reason
        try:  # without `finally`, since an interrupt can also arrive inside that
            self._is_moving, self.reason = True, ""
            move(*args)
            self._is_moving = False
        except Exception as error:
            self._is_moving = False
            if isinstance(error, InputError):
                self.reason = reason
            raise
        except BaseException:
            self._is_moving, self._machine, self.reason = False, None, "it was interrupted"
            raise

    # Moves

    def seek(self, step: int) -> None:
        self._reopen_failure()
        self._machine = self.recording.at(max(step, 0), near=self.machine)

    def move_by(self, steps: int) -> None:
        self.seek(self.machine.step + steps)

    def goto(self, node: Node, iteration: Any) -> None:
        iterations = resolve_iterations(self.machine, node, iteration)
        try:
            self._machine = self.search.find(node, iterations)
        except InputError:
            visits = self.search.visits(node, self.recording.at(0)) if iteration is None and iterations else iter(())
            if (first := next(visits, None)) is None:
                raise
            self._machine = first

    def step_over(self) -> None:
        """Runs the next node of this body whole. After the last node, that is the first or the enclosing node."""
        frame = self.machine.frames[-1]
        self._run_to([*frame.block.nodes, *([frame.node] if frame.node else [])])

    def step_out(self) -> None:
        node = self.machine.frames[-1].node
        self._run_to([node] if node else [])

    def resume(self, steps: int | None) -> None:
        self._run_to([], steps)

    def _run_to(self, goals: Collection[Node], steps: int | None = None) -> None:
        self._reopen_failure()
        machine, goals = self.machine, frozenset(goals)
        limit, stops = machine.step + (steps or self.max_steps), self._stops(goals)
        self._begin_stretch(machine.step)
        try:
            for stopped in self.recording.travel(machine, limit, stops):
                if stopped:
                    self.reason = self._breakpoint_reason() or ""
                    if self.reason or machine.node in goals:
                        return
                self._fallback_step = machine.step
        except (KeyboardInterrupt, Cancelled):
            # The last step may have reached a stop that nothing has looked at yet, so it is to be made again.
            self._fallback_step = max(self._fallback_step, machine.step - bool(stops.nodes))
            raise
        if steps is None and not machine.finished and not machine.failure:
            self.reason = f"it made max_steps={self.max_steps:,} steps without finishing; resume() goes on"

    def reverse(self) -> None:
        def hits(visits: Iterator[Machine]) -> Iterator[tuple[int, str]]:
            self._begin_stretch(None)
            for self._machine in visits:
                if reason := self._breakpoint_reason():
                    yield self.machine.step, reason

        found = self.search.last_before(self.machine.step, self._stops(()), hits) if self.breakpoints else None
        step, self.reason = found or (0, "")
        self._machine = self.recording.at(step)

    def _reopen_failure(self) -> None:
        """Steps back from a failed node, if a newly registered kernel or a raised limit may let it succeed."""
        node, step, failure = self.machine.node, self.machine.step, self.machine.failure
        if node is None or failure is None:
            return
        if node.op.kernel_provider is Provider.USER or isinstance(failure.__cause__, TensorTooLargeError):
            self._machine = self.recording.at(step - 1)

    def _stops(self, goals: Collection[Node]) -> Stops:
        return Stops(frozenset(goals).union(*(point.nodes for point in self.breakpoints)))

    def _begin_stretch(self, step: int | None) -> None:
        for point in self.breakpoints:
            point.begin(self.search, step)

    def _breakpoint_reason(self) -> str | None:
        node = self.machine.node
        reasons = [point.reason(self.machine) for point in self.breakpoints if node in point.nodes]
        return next(filter(None, reasons), None)

    # Values

    def iterations_of(self, value: Value) -> Iterations:
        return self.machine.iterations[: len(self.recording.network.enclosing_loops(value))]

    def read(self, value: Value) -> Any:
        machine = self.machine
        here, maker, data = machine.node, self.recording.network.producer(value.name), machine.slots[value.index]
        if here is not None and value.name in here.inputs and not is_made(machine, value):
            if here.gate is Gate.EXIT:  # from a frame that has ended
                return machine.read(here.outputs[0])
            if here.gate is Gate.MERGE:  # from the iteration before, if there is one
                return DEAD if data is ABSENT else data
        if not is_made(machine, value):
            raise InputError(self._why_unmade(value))
        if maker is not None and machine.is_dead(maker):
            return DEAD
        return self.search.value(value, self.iterations_of(value), machine.step + 0.5) if data is ABSENT else data

    def find(self, value: Value, iteration: Any = None) -> Any:
        """The value in that iteration, or in the current one, even if the debugger has not reached it."""
        if iteration is None and is_made(self.machine, value):
            return self.read(value)
        return self.search.value(value, resolve_iterations(self.machine, value, iteration))

    def _why_unmade(self, value: Value) -> str:
        machine, network = self.machine, self.recording.network
        maker = network.producer(value.name)
        if machine.failure and maker is machine.node:
            return f"'{value.name}' has no value, because {maker.title} failed. Supply one with set()."  # type: ignore[union-attr]
        if value.owner is not None and all(frame.node is not network.node(value.owner) for frame in machine.frames):
            where = f"it belongs to a body of {network.node(value.owner).title}, and the debugger is outside it"
        elif maker is not None and not machine.program.runs(maker):
            where = f"neither the model's outputs nor the `targets` of debug() need {maker.title}"
        else:
            where = f"{maker.title} has not run yet" if maker else "nothing defines it"
        return f"'{value.name}' has no value {machine.position}: {where}. Use goto(), value() or history()."

    def write(self, value: Value, data: Any) -> None:
        machine, step = self.machine, self.machine.step
        since = step - 0.5 * bool(machine.failure)
        edit = Edit(value.name, self.iterations_of(value), data, since, machine.position, may_be_read(machine, value))
        self._switch(self.recording.with_edit(step, edit), step, (*self._before_edits, (self.recording, step)))

    def undo(self) -> None:
        if not self._before_edits:
            raise InputError("There is no edit to undo.")
        self._switch(*self._before_edits[-1], self._before_edits[:-1])

    def _switch(self, recording: Recording, step: int, before_edits: tuple[tuple[Recording, int], ...]) -> None:
        """Moves to another recording in one assignment, so that an interrupt cannot leave half of each."""
        search, machine = Search(recording, self.max_steps), recording.at(step)
        state = search, Ranges(search), self.revision + 1, machine, step, before_edits
        self.search, self.ranges, self.revision, self._machine, self._fallback_step, self._before_edits = state

    def release_memory(self) -> None:
        """Drops the checkpoints and the current machine. They are recomputed when they are next needed."""
        if self._machine is not None:
            # One step past the end, so that the replay also passes the dead nodes that follow the last live one.
            self._fallback_step = self._machine.step + self._machine.finished
        self._machine, self.ranges = None, Ranges(self.search)
        for recording in (self.recording, *(recording for recording, _ in self._before_edits)):
            recording.forget_from(0)

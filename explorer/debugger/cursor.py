"""Where the debugger is, and its moves."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

from explorer.debugger.breakpoints import Breakpoint
from explorer.debugger.places import Iterations, is_made, loops_around, resolve_iterations
from explorer.debugger.recording import Edit, Recording
from explorer.debugger.search import Search
from explorer.errors import InputError
from explorer.evaluator import Machine, Stops
from explorer.evaluator.instructions import ABSENT
from explorer.graph import DEAD, Gate, Node, Provider, Value


class Cursor:
    def __init__(self, recording: Recording, max_steps: int) -> None:
        self.max_steps = max_steps
        self.search = Search(recording, max_steps)
        self.machine = recording.at(0)
        self.breakpoints: list[Breakpoint] = []
        self.reason = ""
        """Why the last move ended where it did, if that is not simply where it was going."""
        self._before_edits: list[tuple[Recording, int]] = []
        self._is_moving = False

    @property
    def recording(self) -> Recording:
        return self.search.recording

    @contextlib.contextmanager
    def _moving(self) -> Iterator[None]:
        if self._is_moving:
            raise InputError("A breakpoint's condition may read the debugger, but not move or edit it.")
        self._is_moving, reason, self.reason = True, self.reason, ""
        try:
            yield
        except KeyboardInterrupt:
            # The machine may be halfway through a step, so it is rebuilt.
            self.machine = self.recording.at(self.machine.step)
            self.reason = "it was interrupted"
            raise
        except InputError:
            self.reason = reason
            raise
        finally:
            self._is_moving = False

    # Moves

    def seek(self, step: int) -> None:
        with self._moving():
            self._reopen_failure()
            self.machine = self.recording.at(max(step, 0), near=self.machine)

    def goto(self, node: Node, iteration: Any) -> None:
        with self._moving():
            iterations = resolve_iterations(self.machine, node, iteration)
            try:
                self.machine = self.search.find(node, iterations)
            except InputError:
                visits = (
                    self.search.visits(node, self.recording.at(0)) if iteration is None and iterations else iter(())
                )
                if (first := next(visits, None)) is None:
                    raise
                self.machine = first

    def step_over(self) -> None:
        """Runs the next node of this body whole. At the body's end that is its first again, or the node around it."""
        frame = self.machine.frames[-1]
        self._run_to([*frame.block.nodes, *([frame.node] if frame.node else [])])

    def step_minding_breakpoints(self) -> None:
        self._run_to([], steps=1)

    def step_out(self) -> None:
        node = self.machine.frames[-1].node
        self._run_to([node] if node else [])

    def resume(self) -> None:
        with contextlib.suppress(KeyboardInterrupt):
            self._run_to([])

    def _run_to(self, goals: Collection[Node], steps: int | None = None) -> None:
        with self._moving():
            self._reopen_failure()
            machine, goals = self.machine, frozenset(goals)
            limit = machine.step + (steps or self.max_steps)
            self._begin_stretch()
            for stopped in self.recording.travel(machine, limit, self._stops(goals)):
                if stopped:
                    self.reason = self._breakpoint_reason() or ""
                    if self.reason or machine.node in goals:
                        return
            if steps is None and not machine.finished and not machine.failure:
                self.reason = f"it made max_steps={self.max_steps:,} steps without finishing; resume() goes on"

    def reverse(self) -> None:
        def hits(visits: Iterator[Machine]) -> Iterator[tuple[int, str]]:
            self._begin_stretch()
            for self.machine in visits:
                if reason := self._breakpoint_reason():
                    yield self.machine.step, reason

        with contextlib.suppress(KeyboardInterrupt), self._moving():
            found = self.search.last_before(self.machine.step, self._stops(()), hits) if self.breakpoints else None
            step, self.reason = found or (0, "")
            self.machine = self.recording.at(step)

    def _reopen_failure(self) -> None:
        """A node that failed for want of a kernel, or in a user's, may have a new one by now."""
        node, step = self.machine.node, self.machine.step
        if self.machine.failure and node and getattr(node.op, "kernel_provider", None) is Provider.USER:
            self.recording.forget_from(step)
            self.machine = self.recording.at(step - 1)

    def _stops(self, goals: Collection[Node]) -> Stops:
        return Stops(frozenset(goals).union(*(point.nodes for point in self.breakpoints)))

    def _begin_stretch(self) -> None:
        for point in self.breakpoints:
            point.begin(self.search)

    def _breakpoint_reason(self) -> str | None:
        node = self.machine.node
        reasons = [point.reason(self.machine) for point in self.breakpoints if node in point.nodes]
        return next(filter(None, reasons), None)

    # Values

    def iterations_of(self, value: Value) -> Iterations:
        return self.machine.iterations[: len(loops_around(self.recording.network, value))]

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
        with self._moving():
            step = self.machine.step
            self._before_edits.append((self.recording, step))
            edit = Edit(value.name, self.iterations_of(value), data, step - 0.5 * bool(self.machine.failure))
            self._switch(self.recording.with_edit(step, edit), step)

    def undo(self) -> None:
        with self._moving():
            if not self._before_edits:
                raise InputError("There is no edit to undo.")
            self._switch(*self._before_edits.pop())

    def _switch(self, recording: Recording, step: int) -> None:
        self.search = Search(recording, self.max_steps)
        self.machine = recording.at(step)

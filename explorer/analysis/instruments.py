"""Ways to watch a run, or to change what its nodes compute."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from explorer.evaluator import Machine, Program, Stops
from explorer.evaluator.pacing import Pacer
from explorer.evaluator.stack_frames import Frame
from explorer.graph import Node, Operation

Kernel: TypeAlias = Callable[..., Any]
Wrap: TypeAlias = Callable[[Node, Kernel], Kernel]
Report: TypeAlias = Callable[[Machine], None]
"""Is told now and then how far a run has got."""


class _Instrumented(Program):
    def __init__(self, plain: Program, wrap: Wrap) -> None:
        super().__init__(plain.network, plain.outputs, plain.targets, zero_trip_types=plain.zero_trip_types)
        self._wrap = wrap
        self.may_overwrite = False  # that would bypass the kernel, and spoil the operands

    def kernel(self, node: Node, op: Operation) -> Kernel:
        return self._wrap(node, op.kernel())


def instrumented(start: Machine, wrap: Wrap) -> Machine:
    """A copy of a machine that has not started, with each kernel wrapped. A stateful one takes a Context first."""
    machine = start.copy()
    machine.program = _Instrumented(start.program, wrap)
    machine.frames = [Frame(None, machine.program.main)]
    return machine


def run_up_to(machine: Machine, limit: int, report: Report) -> None:
    """To the end, a failure, or that many steps."""
    pacer, stops = Pacer(0.05), Stops()
    while not machine.finished and not machine.failure and machine.step < limit:
        machine.advance(min(machine.step + pacer.steps, limit), stops)
        pacer.lap()
        report(machine)


def nodes_as_run(machine: Machine) -> Iterator[Node]:
    """Runs to the end or to a failure, resting on each node that has run, where its operands can still be read."""
    stops = Stops()
    while not machine.finished:
        step = machine.step
        machine.advance(step + 1, stops)
        if machine.failure:
            return
        node = machine.node
        if machine.step > step and node is not None and machine.frames[-1].node is not node:  # not an empty body
            yield node

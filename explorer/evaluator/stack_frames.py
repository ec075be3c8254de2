"""The entries of the machine's stack: a graph being run, and how far it has got.

A frame holds only numbers and things that are never changed in place, so a shallow copy is a snapshot.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from explorer.evaluator.dead_values import awaited_slots
from explorer.evaluator.instructions import ABSENT, OMITTED_OUTPUT, Slots
from explorer.evaluator.program import Block, Program
from explorer.graph import DEAD, Branch, Case, Gate, Gathered, Node, OperandError, describe
from explorer.graph.slices import Seams
from explorer.graph.tf_frames import FrameGates


class Ending(NamedTuple):
    """How a node with bodies finished."""

    reason: str
    body: int = 0
    trips: int | None = None
    edges: Mapping[Gathered, Sequence[int]] = MappingProxyType({})
    """For each output that a loop concatenated, the offsets at which its parts meet."""

    def seams(self, port: Gathered) -> Seams:
        return Seams(self.edges.get(port, range((self.trips or 0) + 1)), port.reverse)


class Frame:
    """Runs its block once: the main graph, a function or a branch."""

    iteration: int | None = None
    limit: float | None = None

    def __init__(self, node: Node | None, block: Block, ending: Ending | None = None) -> None:
        self.node = node
        self.block = block
        self.pc = 0
        """The index in the block of the next node to run."""
        self.ending = ending

    def repeat(self, slots: Slots) -> bool:
        """Called at the end of the block. Sets up the next iteration, and returns whether there is one."""
        return False

    def results(self, slots: Slots) -> list[Any]:
        return [slots[slot] for slot in self.block.outputs]

    def held(self) -> Any:
        """The values that the frame keeps outside the slots, in nested tuples, for counting memory."""
        return ()


def enter_call(program: Program, node: Node, slots: Slots) -> Frame:
    (block,) = program.bodies[node]
    for inner, outer in zip(block.inputs, program.slots_of(filter(None, node.inputs)), strict=True):
        slots[inner] = slots[outer]
    return Frame(node, block, Ending("it returned"))


def enter_branch(program: Program, node: Node, branch: Branch, slots: Slots) -> Frame:
    operands = [slots[slot] for slot in program.slots_of(node.inputs, OMITTED_OUTPUT)]
    if isinstance(branch, Case):
        taken = branch.pick(single(operands[0], "index", "i"))
    else:
        taken = 0 if (is_true(operands[0]) if branch.truthy else single(operands[0], "condition", "b")) else 1
    block = program.bodies[node][taken]
    for port in branch.inputs[taken]:
        slots[block.inputs[port.inner]] = operands[port.outer]
    return Frame(node, block, Ending(f"it took the {block.graph.role} branch", taken))


def is_true(condition: Any) -> bool:
    if not isinstance(condition, np.ndarray):
        raise OperandError(f"its condition must be a tensor, but is {describe(condition)}")
    return bool(condition.size if condition.ndim else condition)


def single(operand: Any, role: str, kinds: str) -> Any:
    if not isinstance(operand, np.ndarray) or operand.size != 1 or operand.dtype.kind not in kinds:
        raise OperandError(
            f"its {role} must be a single {'bool' if kinds == 'b' else 'integer'}, but is {describe(operand)}"
        )
    return operand.item()


def _ending(trips: int, body: int = 0) -> Ending:
    return Ending("its condition became false" if trips else "its condition was false from the start", body, trips)


class WhileFrame(Frame):
    """Runs a While's condition and body in turn. N trips take N + 1 iterations: the last only tests the condition."""

    iteration: int

    def __init__(self, program: Program, node: Node, slots: Slots) -> None:
        self._test, self._body = program.bodies[node]
        super().__init__(node, self._test)
        self.iteration = 0
        self._carried = tuple([slots[slot] for slot in program.slots_of(node.inputs)])
        self._feed(slots)

    def _feed(self, slots: Slots) -> None:
        for slot, value in zip(self.block.inputs, self._carried, strict=True):
            slots[slot] = value

    def repeat(self, slots: Slots) -> bool:
        if self.block is self._body:
            self._carried = tuple([slots[slot] for slot in self._body.outputs])
            self.block = self._test
            self.iteration += 1
        elif is_true(slots[self._test.outputs[0]]):
            self.block = self._body
            self._feed(slots)
            self._carried = ()  # the body may free them, or append to a sequence in place
            return True
        else:
            self.ending = _ending(self.iteration, body=1)
            return False
        self._feed(slots)
        return True

    def results(self, slots: Slots) -> list[Any]:
        for slot in self._body.own_slots:
            slots[slot] = ABSENT
        return list(self._carried)

    def held(self) -> Any:
        return self._carried


class _Gates:
    """The slots of those Enter, Exit and NextIteration nodes of a v1 frame that the program runs."""

    def __init__(self, program: Program, node: Node) -> None:
        gates = FrameGates(program.network, node)
        self.nexts = program.slots_of(each.outputs[0] for each in gates.nexts if program.runs(each))
        self.exits = [each for each in gates.exits if program.runs(each)]
        self.leaving = [awaited_slots(program, each) for each in self.exits]
        self.exit_slots = program.slots_of(each.outputs[0] for each in self.exits)
        others = [each for each in gates.body.nodes if each not in gates.merges] + self.exits
        read = {name for each in others for name in (*each.inputs, *each.after)}
        starts = [each for each in gates.enters if each.gate is Gate.START]
        self.expiring = [
            *program.slots_of(start.outputs[0] for start in starts if start.outputs[0] in read),
            *(program.ending_slot(start) for start in starts if start.name in read),
        ]
        """Values that are live only in iteration 0. Those that only a Merge reads need no marking."""


class GatedFrame(Frame):
    """A TensorFlow v1 loop, which runs its block again for as long as a NextIteration is live."""

    iteration: int

    def __init__(self, program: Program, node: Node) -> None:
        super().__init__(node, program.bodies[node][0])
        if node not in program.plans:
            program.plans[node] = _Gates(program, node)
        self._gates: _Gates = program.plans[node]
        self.iteration = 0
        self._left: tuple[Any, ...] = (DEAD,) * len(self._gates.exits)

    def repeat(self, slots: Slots) -> bool:
        gates = self._gates
        for at, awaited in enumerate(gates.leaving):
            if slots[awaited[0]] is not DEAD and all(slots[slot] is not DEAD for slot in awaited):
                self._leave(at, slots[awaited[0]])
        for slot in gates.nexts:
            if slots[slot] is not DEAD:
                break
        else:
            self.ending = _ending(self.iteration) if gates.nexts else Ending("it has no back edge", trips=0)
            return False
        for slot in gates.expiring:
            slots[slot] = DEAD
        self.iteration += 1
        return True

    def _leave(self, at: int, value: Any) -> None:
        if self._left[at] is not DEAD:
            raise OperandError(
                f"{self._gates.exits[at].title} is handed a second live value in iteration {self.iteration}; "
                "feed it from the false side of a Switch on the loop's condition"
            )
        self._left = (*self._left[:at], value, *self._left[at + 1 :])

    def results(self, slots: Slots) -> list[Any]:
        for slot, value in zip(self._gates.exit_slots, self._left, strict=True):
            slots[slot] = value
        return []

    def held(self) -> Any:
        return self._left

"""One entry of the machine's stack: a graph being run, and how far it has got.

A frame holds only numbers and things that are never changed in place, so a shallow copy is a snapshot.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from explorer.evaluator.instructions import OMITTED_OUTPUT, Slots
from explorer.evaluator.program import Block, Program
from explorer.graph import Branch, Case, Gathered, Node, OperandError, describe
from explorer.graph.slices import Seams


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

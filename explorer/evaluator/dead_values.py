"""TensorFlow's dead values. Only graphs with Switch, Merge and the like get these checks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from explorer.evaluator.instructions import ABSENT, Instruction, Slots
from explorer.graph import DEAD, Gate, GatedLoop, Node
from explorer.graph.tf_frames import FrameGates

if TYPE_CHECKING:
    from explorer.evaluator.program import Program


class Skipped(Exception):
    """The node is dead. The machine skips it and counts no step."""


def gated(program: Program, node: Node, instruction: Instruction) -> Instruction:
    """Runs `instruction` only if all inputs and control inputs are live. The ending slot records if it was dead."""
    mark, mark_dead = program.ending_slot(node), _dead_marker(program, node)
    if node.gate is Gate.EXIT:  # its frame has put its value in place
        watched = program.slots_of(node.outputs)
    elif node.gate in (Gate.MERGE, Gate.TRIGGER):
        watched = []
    else:
        watched = awaited_slots(program, node)

    def run(slots: Slots) -> None:
        for slot in watched:
            if slots[slot] is DEAD:
                mark_dead(slots)
        slots[mark] = None
        instruction(slots)

    return run


def awaited_slots(program: Program, node: Node) -> list[int]:
    earlier = [other for other in map(program.network.node, node.after) if not isinstance(other.op, GatedLoop)]
    return [*program.slots_of(node.inputs), *map(program.ending_slot, earlier)]


def entry_check(program: Program, node: Node) -> Instruction:
    """The check made before entering a node with bodies. It raises Skipped if the node is dead."""
    if not isinstance(node.op, GatedLoop):
        return gated(program, node, lambda slots: None)
    gates = FrameGates(program.network, node)
    starts = [program.ending_slot(start) for start in gates.starts if program.runs(start)]
    exits = program.slots_of(name for each in gates.exits for name in each.outputs)
    mark_dead = _dead_marker(program, node)

    def enter(slots: Slots) -> None:
        if starts and all(slots[slot] is DEAD for slot in starts):
            for slot in exits:
                slots[slot] = DEAD
            mark_dead(slots)

    return enter


def control_flow_instruction(program: Program, node: Node, release: Instruction | None) -> Instruction | None:
    """The instruction of a Merge, an Exit or a placeholder, which have no kernel. None for other nodes."""
    if node.gate is Gate.MERGE:
        return _merge(program, node, release)
    return (release or (lambda slots: None)) if node.gate in (Gate.INPUT, Gate.EXIT) else None


def _merge(program: Program, node: Node, release: Instruction | None) -> Instruction:
    back = node.back_edges
    sources = [(slot, np.array(at, np.int32)) for at, slot in enumerate(program.slots_of(node.inputs))]
    for _, index in sources:
        index.flags.writeable = False
    later = [source for source, name in zip(sources, node.inputs, strict=True) if name in back]
    first = [source for source, name in zip(sources, node.inputs, strict=True) if name not in back]
    (value, which), mark_dead = program.slots_of(node.outputs), _dead_marker(program, node)

    def merge(slots: Slots) -> None:
        # A Merge runs before its NextIteration, whose slot is empty in iteration 0 and holds the last value after.
        for slot, index in later if later and slots[later[0][0]] is not ABSENT else first:
            if slots[slot] is not DEAD:
                if release:
                    release(slots)
                slots[value], slots[which] = slots[slot], index
                return
        mark_dead(slots)

    return merge


def _dead_marker(program: Program, node: Node) -> Instruction:
    outputs = () if node.gate is Gate.INPUT else node.outputs
    own = [*program.slots_of(outputs), program.ending_slot(node)]

    def mark_dead(slots: Slots) -> None:
        for slot in own:
            slots[slot] = DEAD
        raise Skipped

    return mark_dead

"""The machine that both runs and debugs: a stack of frames over one list of slots."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.cancellation import current_token
from explorer.errors import FileChangedError, NodeError
from explorer.evaluator.causes import cause_and_details
from explorer.evaluator.dead_values import Skipped
from explorer.evaluator.instructions import ABSENT, FRAMES, MEMORY, OMITTED_OUTPUT
from explorer.evaluator.loops import BatchedLoopFrame, LoopFrame
from explorer.evaluator.memory import Memory
from explorer.evaluator.program import Block, KernelChoice, Program
from explorer.evaluator.stack_frames import Frame, GatedFrame, WhileFrame, enter_branch, enter_call
from explorer.graph import DEAD, Branch, GatedLoop, Loop, Node, While, describe
from explorer.graph.memory_limit import TensorTooLargeError
from explorer.graph.operation import CannotRun
from explorer.graph.prepared import current_store

_UFUNC_BUFFER = 1024
"""In elements. To broadcast along runs shorter than this, NumPy copies the operand. Its default is 8,192, where
the copying takes a third of the time of a BatchNormalization."""

# glibc returns a freed tensor's pages to the system, which costs page faults at the next node. It keeps up to twice
# the largest block freed so far, so this allocates and frees a large one without touching it.
np.empty(16 << 20, np.uint8)


class Position(NamedTuple):
    node: Node | None
    """The node that has just run or failed; None before the first one."""
    iterations: tuple[int, ...]
    """The iteration of each enclosing loop, outermost first."""
    step: int
    """How many nodes have run. A node with bodies counts when it finishes."""

    def __str__(self) -> str:
        return "before the first node" if self.node is None else f"at {self.node.title}{in_iteration(self.iterations)}"


def in_iteration(iterations: Sequence[int], lead: str = ",") -> str:
    return f"{lead} iteration {iterations[0] if len(iterations) == 1 else tuple(iterations)}" if iterations else ""


class Stops:
    """Nodes after which `Machine.advance` returns."""

    def __init__(self, nodes: Collection[Node] = ()) -> None:
        self.nodes = frozenset(nodes)
        self.cached_ends: dict[Block, list[int]] = {}

    def segment_ends(self, block: Block) -> list[int]:
        """For each index in the block, where the straight run from there ends: at a stop, a body or the block's end."""
        ends = [block.size] * (block.size + 1)
        for place in reversed(range(block.size)):
            if block.code[place] is None:
                ends[place] = place
            else:
                ends[place] = place + 1 if block.nodes[place] in self.nodes else ends[place + 1]
        return ends


class Machine:
    def __init__(self, program: Program, inputs: Mapping[str, Any], memory: Memory) -> None:
        self.program = program
        self.slots = program.load(inputs, memory)
        self.frames = self.slots[FRAMES] = [Frame(None, program.main)]
        self.step = 0
        self.failure: NodeError | None = None

    def copy(self) -> Machine:
        """A snapshot. It shares the values, which nothing changes in place."""
        twin = copy.copy(self)
        twin.slots = list(self.slots)
        twin.slots[MEMORY] = self.memory.copy()
        twin.frames = twin.slots[FRAMES] = [copy.copy(frame) for frame in self.frames]
        return twin

    def with_kernels(self, choose: KernelChoice) -> Machine:
        """A copy of a machine that has not started, which runs other kernels: see `Program.with_kernels`."""
        twin = self.copy()
        twin.program = self.program.with_kernels(choose)
        twin.frames[0] = Frame(None, twin.program.main)
        return twin

    @property
    def memory(self) -> Memory:
        return self.slots[MEMORY]

    @property
    def finished(self) -> bool:
        return self.frames[0].pc == self.program.main.size

    @property
    def node(self) -> Node | None:
        frame = self.frames[-1]
        place = frame.pc if self.failure else frame.pc - 1
        while self.finished and place >= 0 and self.is_dead(frame.block.nodes[place]):
            place -= 1
        return frame.block.nodes[place] if place >= 0 else frame.node

    def is_dead(self, node: Node) -> bool:
        """Whether the node was skipped as dead the last time that it was reached."""
        return self.program.has_gates and self.ending(node) is DEAD

    @property
    def innermost_loop(self) -> Node | None:
        return next((frame.node for frame in reversed(self.frames) if frame.iteration is not None), None)

    @property
    def iterations(self) -> tuple[int, ...]:
        return tuple([frame.iteration for frame in self.frames if frame.iteration is not None])

    @property
    def position(self) -> Position:
        return Position(self.node, self.iterations, self.step)

    def read(self, name: str) -> Any:
        return self.slots[self.program.network.values[name].index]

    def read_all(self, names: Iterable[str]) -> list[Any]:
        """The values of a node's inputs or outputs, with None for each that is omitted."""
        return [self.read(name) if name else None for name in names]

    def ending(self, node: Node) -> Any:
        """How a node with bodies last ended: an Ending, DEAD, or ABSENT if it has not finished."""
        return self.slots[self.program.ending_slot(node)]

    def advance(self, until: int, stops: Stops) -> bool:
        """Runs to step `until`, a failure, the end, one of the `stops` or a cancel. Returns whether it is at a stop."""
        if self.failure:
            return False
        with np.errstate(all="ignore"):
            np.setbufsize(_UFUNC_BUFFER)  # errstate restores it
            outer = current_store.set(self.program.constants.store)
            try:
                return self._advance(until, stops)
            except Exception as error:
                self._fail(error)
                return False
            finally:
                current_store.reset(outer)

    def micro_step(self) -> None:
        """Runs one node, or enters or repeats one body. Unlike a step, it may end before a body's first node."""
        frame = self.frames[-1]
        with np.errstate(all="ignore"):
            np.setbufsize(_UFUNC_BUFFER)
            outer = current_store.set(self.program.constants.store)
            try:
                if frame.pc == frame.block.size:
                    self._repeat(frame)
                elif (instruction := frame.block.code[frame.pc]) is None:
                    self._enter(frame)
                else:
                    instruction(self.slots)
                    frame.pc += 1
                    self.step += 1
            except Skipped:
                frame.pc += 1
            except Exception as error:
                self._fail(error)
            finally:
                current_store.reset(outer)

    def _advance(self, until: int, stops: Stops) -> bool:
        slots, frames, marked = self.slots, self.frames, stops.nodes
        cached_ends = stops.cached_ends if marked else self.program.cached_ends
        token = current_token()
        while self.step < until:
            frame = frames[-1]
            block, start = frame.block, frame.pc
            if start == block.size:
                if frame.node is None or token.is_cancelled:  # a batch that was sized on quick steps may meet slow ones
                    break
                if not self._repeat(frame):
                    if frame.node in marked:
                        return True
                    continue
                block, start = frame.block, 0
                if block.size == 0:  # counts as a step, or a loop with an empty body could never be stopped
                    self.step += 1
                    continue
            end = (cached_ends.get(block) or cached_ends.setdefault(block, stops.segment_ends(block)))[start]
            if end == start:
                self._enter(frame)
                continue
            if end - start > until - self.step:
                end = start + until - self.step
            code, place = block.code, start
            try:
                while place < end:
                    code[place](slots)
                    place += 1
            except Skipped:
                start, place = start + 1, place + 1
                continue
            finally:
                frame.pc = place
                self.step += place - start
            if marked and block.nodes[end - 1] in marked:
                return True
        return False

    def _enter(self, parent: Frame) -> None:
        program, slots, node = self.program, self.slots, parent.block.nodes[parent.pc]
        if program.has_gates:
            try:
                parent.block.entry_checks[node](slots)
            except Skipped:
                parent.pc += 1
                return
        if release := parent.block.releases[parent.pc]:
            release(slots)
        frame: Frame
        if isinstance(node.op, GatedLoop):
            frame = GatedFrame(program, node)
        elif isinstance(node.op, While):
            frame = WhileFrame(program, node, slots)
        elif isinstance(node.op, Loop):
            frame = (BatchedLoopFrame if node.op.batched else LoopFrame)(program, node, node.op, slots)
            if frame.ending is not None:
                frame.pc = frame.block.size
        elif isinstance(node.op, Branch):
            frame = enter_branch(program, node, node.op, slots)
        else:
            frame = enter_call(program, node, slots)
        self.frames.append(frame)

    def _repeat(self, frame: Frame) -> bool:
        """At the end of a body: starts it again, or finishes its node."""
        slots = self.slots
        try:
            if frame.repeat(slots):
                frame.pc = 0
                return True
            results = frame.results(slots)
        except Exception:
            self.frames.pop()  # the failure is the node's own, not its body's
            raise
        self.frames.pop()
        for slot in frame.block.own_slots:
            slots[slot] = ABSENT
        assert frame.node is not None
        slots[self.program.ending_slot(frame.node)] = frame.ending
        self._complete(frame.node, results)
        self.step += 1
        return False

    def _complete(self, node: Node, results: Sequence[Any]) -> None:
        for slot, result in zip(self.program.slots_of(node.outputs, OMITTED_OUTPUT), results, strict=False):
            self.slots[slot] = result
        self.frames[-1].pc += 1

    def supply(self, results: Sequence[Any]) -> None:
        """Takes `results` as the outputs of the node that failed."""
        node, self.failure = self.node, None
        assert node is not None
        self._complete(node, results)

    def retry(self) -> None:
        """Runs the node that failed again, now that a value has been changed."""
        self.failure = None
        self.step -= 1
        self.advance(self.step + 1, Stops())

    def _fail(self, error: Exception) -> None:
        if isinstance(error, FileChangedError):
            raise error
        frame = self.frames[-1]
        node = frame.block.nodes[frame.pc]
        operands = [(name, self.read(name)) for name in node.inputs if name]
        listed = ", ".join(f"'{name}' is {describe(value)}" for name, value in operands if value is not ABSENT)
        cause, reported = cause_and_details(node, error, [value for _, value in operands])
        message = f"{node.title} failed{in_iteration(self.iterations, ' in')}: {cause}."
        details = [f"Its inputs: {listed}."] if listed else []
        details += filter(None, [*reported, node.location_sentence])
        self.failure = NodeError(
            message, node.name, self.iterations, is_model_fault=_is_model_fault(error), details=details
        )
        self.failure.__cause__ = error.with_traceback(None)  # a traceback would pin every value of the run
        self.step += 1


def _is_model_fault(error: Exception) -> bool:
    """Whether the node's operands or attributes are wrong. Other errors come from files, limits or our own bugs."""
    return isinstance(error, ValueError | IndexError | ArithmeticError) and not isinstance(
        error, CannotRun | TensorTooLargeError
    )

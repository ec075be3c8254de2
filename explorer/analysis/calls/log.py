"""The log of a session's calls, from which any of them can be run again with the same result.

The log holds each call's own inputs, and checkpoints of the state. When the checkpoints outgrow their budget, every
second one is dropped, and the state between two checkpoints is computed again when it is needed.
"""

from __future__ import annotations

import bisect
import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from explorer.debugger.history import bytes_of
from explorer.debugger.recording import Edits, Environment, Recording
from explorer.debugger.search import Search
from explorer.errors import InputError
from explorer.evaluator import Machine, Memory
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.readonly import private_copy
from explorer.graph import Node
from explorer.inputs.preparation import prepare_inputs
from explorer.inputs.text.seen import Tokens
from explorer.model_runner import DEFAULT_MEMORY, ModelRunner

INPUT_BYTES = 256 * 2**20  # beyond this, the oldest calls are forgotten
CHECKPOINT_BYTES = 256 * 2**20


@dataclass(eq=False)
class Call:
    """What one call of a session was asked to run."""

    number: int
    runner: ModelRunner
    """Differs from the session's if the call was restored from another session's snapshot."""
    feedback: Mapping[str, str]
    max_steps: int
    inputs: Mapping[str, Any]
    """The inputs that the caller gave. The others were fed back."""
    outputs: tuple[str, ...] | None
    """None for a debugger's run, which computes every value."""
    targets: tuple[Node, ...]
    is_whole: bool
    """Whether the call ran all of the model's outputs and stores."""
    tokens: Tokens | None = None
    edits: Edits = field(default_factory=dict)
    environment: Environment = field(default_factory=Environment.current)
    initial: Memory | None = None
    """The state that the call ran on. None if the previous call in the log left that state."""
    logged_bytes: int = 0
    """The running total of the bytes that the log holds for inputs, up to and including this call."""

    def all_inputs(self, before: Memory) -> dict[str, Any]:
        """The caller's inputs, completed with those that are fed back."""
        return with_feedback(self.runner, self.feedback, before, self.inputs)

    def search(self, before: Memory) -> Search:
        """Finds values in a new run of the call."""
        start = self.runner.start(self.all_inputs(before), before.copy(), self.outputs, self.targets, stepwise=True)
        return Search(Recording(start, DEFAULT_MEMORY // 4, self.edits, self.environment), self.max_steps)

    def replay(self, before: Memory) -> Memory:
        """Runs the call again, and returns the state that it leaves."""
        search, inputs, network = self.search(before), self.all_inputs(before), self.runner.network
        machine = search.recording.at(self.max_steps)
        self.runner.finish(machine, inputs, self.max_steps)
        read = (lambda name: search.value(network.values[name], ())) if self.edits else machine.read
        return state_after(machine, before, self.feedback, {output: read(output) for output in self.feedback})


def with_feedback(
    runner: ModelRunner, feedback: Mapping[str, str], memory: Memory, inputs: Mapping[str, Any]
) -> dict[str, Any]:
    """Completes prepared inputs with those that are fed back."""
    fed = {name: memory.state[name] for name in feedback.values() if name in memory.state}
    return prepare_inputs(runner.network, fed) | dict(inputs)


def is_view(given: Any, stored: Any) -> bool:
    """Whether an input is what the state holds, as `prepare_inputs` passes it on."""
    return stored is not None and getattr(given, "base", None) is stored


def state_after(machine: Machine, before: Memory, feedback: Mapping[str, str], values: Mapping[str, Any]) -> Memory:
    """The memory that a finished machine leaves, with those of the `values` that are fed back."""

    def kept(key: str, data: Any) -> Any:
        """An input that is fed back to itself stays the same from call to call, and is not copied."""
        stored = before.state.get(key, ABSENT)
        return stored if data is stored or (feedback.get(key) == key and is_view(data, stored)) else private_copy(data)

    after = machine.memory
    after.scratch = {}
    after.state |= {name: values[output] for output, name in feedback.items() if output in values}
    after.state = {key: kept(key, data) for key, data in after.state.items()}
    return after


class CallLog:
    """Each change leaves the log usable if it is interrupted, since any checkpoint may be missing."""

    def __init__(self) -> None:
        self._calls: list[Call] = []
        self._checkpoints: dict[Call, Memory] = {}
        """The state after each call whose number is a multiple of the stride."""
        self._stride, self._checkpoint_bytes = 1, 0
        self._newest: dict[Call, Memory] = {}
        self._replayed: dict[Call, Memory] = {}
        """These two hold the state after one call each: the last that was added, and the last that was replayed."""

    def copy(self) -> CallLog:
        twin = copy.copy(self)
        twin._calls, twin._checkpoints = list(self._calls), dict(self._checkpoints)
        return twin

    def __iter__(self) -> Iterator[Call]:
        return iter(self._calls)

    def __contains__(self, call: Call) -> bool:
        return call.number in self.numbers and self[call.number] is call

    @property
    def numbers(self) -> range:
        """The numbers of the calls that are remembered."""
        return range(self._calls[0].number, self._calls[-1].number + 1) if self._calls else range(0)

    def __getitem__(self, number: int) -> Call:
        numbers = self.numbers
        if number < numbers.start:
            raise InputError(
                f"Call {number} is forgotten, since a session keeps only the last {INPUT_BYTES // 2**20} MB of inputs. "
                f"The oldest call that it remembers is {numbers.start}."
            )
        return self._calls[number - numbers.start]

    def add(self, call: Call, before: Memory, after: Memory) -> None:
        previous = self._calls[-1] if self._calls else None
        left = self._newest.get(previous) if previous else None
        held = [*call.inputs.values(), *(edit.value for edits in call.edits.values() for edit in edits)]
        if left is None or not _is_same(left, before):
            call.initial = before.copy()
            held += _changed(before, left)
        call.logged_bytes = (previous.logged_bytes if previous else 0) + _size(held)
        self._newest = {call: after.copy()}
        self._calls.append(call)
        if call.number % self._stride == 0:
            self._add_checkpoint(call)
        if call.logged_bytes - self._calls[0].logged_bytes > INPUT_BYTES:
            self._forget_oldest()

    def take_back(self, call: Call) -> None:
        """Undoes `add`, however far it got."""
        if self._calls and self._calls[-1] is call:
            self._calls.pop()

    def before(self, call: Call) -> Memory:
        """The state that a call ran on. It must not be changed."""
        return call.initial or self.after(self[call.number - 1])

    def after(self, call: Call) -> Memory:
        """The state that a call left. It must not be changed."""
        pending = []
        while (memory := self._stored(call)) is None:
            pending.append(call)
            if (memory := call.initial) is not None:
                break
            call = self[call.number - 1]
        for each in reversed(pending):
            memory = each.replay(memory)
            self._replayed = {each: memory}
        return memory

    def _stored(self, call: Call) -> Memory | None:
        return self._newest.get(call) or self._checkpoints.get(call) or self._replayed.get(call)

    def _add_checkpoint(self, call: Call) -> None:
        previous = next(reversed(self._checkpoints.values()), None)
        self._checkpoints[call] = self._newest[call]
        self._checkpoint_bytes += _size(_changed(self._newest[call], previous))
        while self._checkpoint_bytes > CHECKPOINT_BYTES and len(self._checkpoints) > 1:
            self._stride *= 2
            self._prune_checkpoints()

    def _prune_checkpoints(self) -> None:
        kept = {
            call: memory
            for call, memory in self._checkpoints.items()
            if call.number % self._stride == 0 and call in self
        }
        changes = map(_changed, kept.values(), [None, *kept.values()])
        self._checkpoints, self._checkpoint_bytes = kept, sum(map(_size, changes))

    def _forget_oldest(self) -> None:
        """Frees an eighth of the budget at once. The last two calls stay, since the last may be taken back."""
        calls = self._calls
        threshold = calls[-1].logged_bytes - INPUT_BYTES * 7 // 8
        first = min(bisect.bisect_left(calls, threshold, key=lambda call: call.logged_bytes), len(calls) - 2)
        calls[first].initial = self.before(calls[first])
        del calls[:first]
        self._prune_checkpoints()


def _size(values: Iterable[Any]) -> int:
    return sum(map(bytes_of, (*values, None)))  # None stands for the record that holds them


def _changed(memory: Memory, earlier: Memory | None) -> list[Any]:
    """The values that a memory does not share with an earlier one."""
    return [data for key, data in memory.state.items() if earlier is None or data is not earlier.state.get(key)]


def _is_same(one: Memory, other: Memory) -> bool:
    """Whether two memories hold the very same arrays, and have drawn the same random numbers."""
    is_alike = (one.seed, one.draws, one.state.keys()) == (other.seed, other.draws, other.state.keys())
    return is_alike and not _changed(one, other)

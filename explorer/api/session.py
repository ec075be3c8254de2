"""Runs of one model that share state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from explorer.api.arguments import by_name, whole_number
from explorer.api.debugger import Debugger
from explorer.api.displayed import Displayed
from explorer.api.handouts import private_copy, writable
from explorer.api.history import History
from explorer.api.inputs import Inputs, prepare_inputs, size_disagreement
from explorer.api.notes import note
from explorer.api.running import DEFAULT_MAX_STEPS, DEFAULT_MEMORY, Results, Runner
from explorer.api.state import State
from explorer.debugger.history import bytes_of
from explorer.errors import InputError
from explorer.evaluator import Memory
from explorer.graph import Node
from explorer.graph.types import UNKNOWN
from explorer.ops.variables import Declared

if TYPE_CHECKING:
    from explorer.api.model import Model

_LOG_BYTES = 256 * 2**20  # older calls are forgotten


class _Call(NamedTuple):
    """Enough to make a run again."""

    number: int
    inputs: Mapping[str, Any]
    outputs: tuple[str, ...]
    targets: tuple[Node, ...]
    before: Memory
    after: Mapping[str, Any]
    size: int


@dataclass(frozen=True, repr=False)
class Snapshot:
    """A session's state, for `restore`."""

    _session: Session
    _memory: Memory
    _calls: tuple[_Call, ...]

    def __repr__(self) -> str:
        return f"<Snapshot of {', '.join(map(repr, self._memory.state)) or 'no state'}>"


class Session(Displayed):
    """Keeps state between runs. A run that fails leaves the state as it was."""

    def __init__(self, model: Model, runner: Runner, feedback: Mapping[str, str] | None, seed: int) -> None:
        self.model = model
        self._runner = runner
        network = model.network
        feedback = by_name(feedback, "feedback", "outputs to the inputs that they feed in the next call")
        self.feedback = dict(zip(runner.output_names(feedback), feedback.values(), strict=True))
        for name in self.feedback.values():
            if name not in network.graph.inputs:
                raise InputError(
                    f"`feedback` maps outputs to inputs, but {name!r} is not among {list(network.graph.inputs)}."
                )
        keys = {key: UNKNOWN for node in network.nodes if (key := getattr(node.op, "state_key", None))}
        keys |= {node.op.handle.key: node.op.handle.content for node in network.nodes if isinstance(node.op, Declared)}
        self._types = keys | {name: network.values[name].declared for name in self.feedback.values()}
        self._seed = seed
        self.reset()

    def reset(self) -> None:
        """Goes back to before the first call."""
        self._memory = Memory(self._seed, dict(self.model.network.saved_state()))
        self._calls: list[_Call] = []
        self._logged_bytes = 0

    @property
    def state(self) -> State:
        """The stored tensors, and the inputs that are fed back. Set one with `session.state[key] = array`."""
        return State(lambda: self._memory.state, self._types)

    @state.setter
    def state(self, entries: Mapping[str, Any]) -> None:
        checked: dict[str, Any] = {}
        State(lambda: checked, self._types).update(by_name(entries, "state", "keys to arrays"))
        self._memory.state = checked

    @property
    def calls(self) -> int:
        """How many runs have succeeded since the start."""
        return self._calls[-1].number + 1 if self._calls else 0

    def snapshot(self) -> Snapshot:
        return Snapshot(self, self._memory.copy(), tuple(self._calls))

    def restore(self, snapshot: Snapshot) -> None:
        if not isinstance(snapshot, Snapshot) or snapshot._session._types.keys() != self._types.keys():
            raise InputError("restore() takes what snapshot() gave, from a session with the same state.")
        self._memory = snapshot._memory.copy()
        self._calls = list(snapshot._calls)
        self._logged_bytes = sum(call.size for call in self._calls)

    def run(
        self,
        inputs: Inputs = None,
        outputs: Iterable[str] | None = None,
        targets: Iterable[str | Node] = (),
        *,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> Results:
        """Runs what the `outputs` and `targets` need. By default, that is the model's outputs and every store."""
        runner, given = self._runner, self._with_feedback(inputs)
        names = runner.output_names(outputs)
        chosen = runner.target_nodes(targets)
        if outputs is None and not chosen:
            runner.note_if_fruitless()
        nodes = chosen + (runner.effects if outputs is None else ())
        machine = runner.start(given, self._memory.copy(), [*names, *self.feedback], nodes)
        runner.finish(machine, given, whole_number(max_steps, "max_steps", 1))
        before, after = self._memory, machine.memory
        after.scratch = {}
        after.state |= {name: machine.read(output) for output, name in self.feedback.items()}
        after.state = {
            key: data if data is before.state.get(key) else private_copy(data) for key, data in after.state.items()
        }
        size = sum(map(bytes_of, (*given.values(), *after.state.values(), None)))
        self._log(_Call(self.calls, given, (*names, *self.feedback), nodes, before, dict(after.state), size))
        self._memory = after
        return Results({name: writable(machine.read(name)) for name in names})

    def _with_feedback(self, inputs: Inputs) -> dict[str, Any]:
        """An input that the caller gives wins over one that is fed back."""
        state = self._memory.state
        fed = {name: state[name] for name in self.feedback.values() if name in state}
        return prepare_inputs(self.model.network, fed) | prepare_inputs(self.model.network, inputs, copy=True)

    def _log(self, call: _Call) -> None:
        self._calls.append(call)
        self._logged_bytes += call.size
        while self._logged_bytes > _LOG_BYTES and len(self._calls) > 1:
            self._logged_bytes -= self._calls.pop(0).size

    def history(self, name: str) -> History:
        """A top-level value in each call that computed it, or a stored tensor after each call."""
        if isinstance(name, str) and name in self._types and name not in self.model.network.values:
            calls = [call for call in self._calls if name in call.after]
            values = [call.after[name] for call in calls]
        else:
            (name,) = self._runner.output_names([name])
            calls = [call for call in self._calls if name in call.inputs or self._has_computed(call, name)]
            values = [self._again(call, name) for call in calls]
        return History(name, values, [(call.number,) for call in calls])

    def _has_computed(self, call: _Call, name: str) -> bool:
        program = self._runner.start(call.inputs, call.before, call.outputs, call.targets).program
        producer = self.model.network.producer(name)
        return program.uses(name) if producer is None else producer in program.main.nodes

    def _again(self, call: _Call, name: str) -> Any:
        machine = self._runner.start(call.inputs, call.before.copy(), [*call.outputs, name], call.targets)
        self._runner.finish(machine, call.inputs, DEFAULT_MAX_STEPS)
        return machine.read(name)

    def debug(
        self,
        inputs: Inputs = None,
        *,
        targets: Iterable[str | Node] = (),
        memory: int = DEFAULT_MEMORY,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> Debugger:
        """A debugger for the next call. It works on a copy of the state, and leaves the session as it is.

        A TensorFlow graph's `targets`, such as a training step, run only if they are given.
        """
        network, given = self.model.network, self._with_feedback(inputs)
        if disagreement := size_disagreement(network, given):
            note(disagreement)
        # A quarter of the budget keeps small values past their last use, which spares a replay to look at them.
        spare = whole_number(memory, "memory", 1) // 4
        nodes, keep_bytes = self._runner.target_nodes(targets), spare // (len(network.values) + 1)
        start = self._runner.start(given, self._memory.copy(), None, nodes, keep_bytes)
        return Debugger(self.model, start, given, int(memory) - 2 * spare, whole_number(max_steps, "max_steps", 1))

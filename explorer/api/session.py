"""Runs of one model that share state."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from explorer.api.history import History
from explorer.api.observable import Observable
from explorer.api.state import State, StateTypes
from explorer.debugger.history import bytes_of
from explorer.debugger.initialisers import initialisers
from explorer.debugger.recording import Edits, Environment, Recording
from explorer.debugger.search import Search
from explorer.errors import InputError
from explorer.evaluator import Machine, Memory
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.readonly import independent, private_copy
from explorer.graph import Node
from explorer.inputs.arguments import by_name, whole_number
from explorer.inputs.preparation import Inputs, prepare_inputs, size_disagreement
from explorer.inputs.text.prompts import token_roles
from explorer.inputs.text.roles import Role
from explorer.inputs.text.seen import Tokens, tokens_in
from explorer.model_runner import DEFAULT_MAX_STEPS, DEFAULT_MEMORY
from explorer.notes import note
from explorer.phrases import count
from explorer.views import summaries
from explorer.views.display import Display, Displayed

if TYPE_CHECKING:
    from explorer.api.debugger import Debugger
    from explorer.api.model import Model

_LOG_BYTES = 256 * 2**20  # older calls are forgotten


def _is_view(given: Any, stored: Any) -> bool:
    """Whether an input is what the state holds, as `prepare_inputs` passes it on."""
    return stored is not None and getattr(given, "base", None) is stored


class Results(Displayed, dict[str, Any]):
    """The values that a run was asked for, by name."""

    def _display(self) -> Display:
        return Display("Results", count(len(self), "value"), [summaries.values_section("", self)])


class _Request(NamedTuple):
    """What one call of a session was asked to run."""

    model: Model
    """Differs from the session's model if the call was restored from another session's snapshot."""
    environment: Environment
    max_steps: int
    inputs: Mapping[str, Any]
    outputs: tuple[str, ...] | None
    """None for a debugger's run, which computes every value."""
    targets: tuple[Node, ...]
    edits: Edits = MappingProxyType({})

    def start(self, memory: Memory, *more_outputs: str) -> Machine:
        outputs = None if self.outputs is None else (*self.outputs, *more_outputs)
        return self.model._runner.start(self.inputs, memory.copy(), outputs, self.targets)


class _Call(NamedTuple):
    """What is needed to repeat one call of a session."""

    number: int
    request: _Request
    before: Memory
    after: Mapping[str, Any]
    log_span: range
    """The call's share of the running total of logged bytes."""
    tokens: Tokens | None

    def has_computed(self, name: str) -> bool:
        network = self.request.model.network
        if name not in network.values:
            return False
        program, producer = self.request.start(self.before).program, network.producer(name)
        return program.uses(name) if producer is None else producer in program.main.nodes

    def replay(self, name: str) -> Any:
        request = self.request
        machine = request.start(self.before, name)
        if request.edits:
            search = Search(Recording(machine, DEFAULT_MEMORY, request.edits), request.max_steps)
            return search.value(request.model.network.values[name], ())
        request.model._runner.finish(machine, request.inputs, request.max_steps)
        return machine.read(name)


@dataclass(frozen=True, repr=False)
class Snapshot:
    """A session's state, for `restore`."""

    _session: Session
    _memory: Memory
    _calls: tuple[_Call, ...]
    _beginning: Snapshot | None

    def __repr__(self) -> str:
        return f"<Snapshot of {', '.join(map(repr, self._memory.state)) or 'no state'}>"


class Session(Displayed, Observable):
    """Runs a model many times, keeping its state in between. Made by `Model.session`.

    A run that fails or is interrupted leaves the state as it was.

    >>> session = explorer.examples.load("tally_tract").session()
    >>> [float(session.run({"x": 2})["y"]) for _ in range(3)]
    [2.0, 4.0, 6.0]
    """

    def __init__(self, model: Model, feedback: Mapping[str, str] | None, seed: int) -> None:
        self.model = model
        self._runner = runner = model._runner
        network = model.network
        feedback = by_name(feedback, "feedback", "outputs to the inputs that they feed in the next call")
        self.feedback = dict(zip(runner.output_names(feedback), feedback.values(), strict=True))
        for name in self.feedback.values():
            if name not in network.graph.inputs:
                raise InputError(
                    f"`feedback` maps outputs to inputs, but {name!r} is not among {list(network.graph.inputs)}."
                )
        self._types = StateTypes(model, self.feedback.values())
        self._seed = seed
        self._roles: Mapping[str, Role] | None = None
        self._earlier = Tokens((), ())
        """What a generation has given to other models: the encoder, and a decoder that makes only the first call."""
        self._revision = 0
        self._debugged: WeakKeyDictionary[Debugger, int] = WeakKeyDictionary()  # the revision that each began from
        self.reset()

    def reset(self) -> None:
        """Restores the state of a new session. To keep what initialisers have stored, use `rewind`."""
        self._go_to(Memory(self._seed, dict(self.model.network.saved_state())), (), None)

    def rewind(self) -> None:
        """Goes back to the state that the first call ran on: initialised, and with its fed-back inputs as given."""
        if self._beginning is not None:
            self.restore(self._beginning)

    def _go_to(self, memory: Memory, calls: Iterable[_Call], beginning: Snapshot | None) -> None:
        self._memory, self._calls, self._beginning = memory, deque(calls), beginning
        self._notify()

    def is_next_call(self, debugger: Debugger) -> bool:
        """Whether `debug()` made this debugger, and the session has not changed since.

        Args:
            debugger: Any debugger.
        """
        return debugger in self._debugged and self._debugged[debugger] == self._revision

    def _notify(self) -> None:
        self._revision += 1
        super()._notify()

    @property
    def state(self) -> State:
        """The stored tensors, and the inputs that are fed back. Set one with `session.state[key] = array`."""
        return State(lambda: self._memory.state, self._types, self._notify)

    @state.setter
    def state(self, entries: Mapping[str, Any]) -> None:
        checked: dict[str, Any] = {}
        State(lambda: checked, self._types).update(by_name(entries, "state", "keys to arrays"))
        self._memory.state = checked
        self._notify()

    @property
    def calls(self) -> int:
        """How many runs have succeeded since the start."""
        return self._calls[-1].number + 1 if self._calls else 0

    def tokens(self, call: int = -1) -> Tokens | None:
        """Returns the ids that a call saw, as `.past`, `.new` and `.source`; None if it had none or is forgotten.

        Args:
            call: The number of the call. By default, the last one.
        """
        number = self.calls + call if isinstance(call, int) and call < 0 else whole_number(call, "call")
        if not 0 <= number < self.calls:
            raise InputError(f"There is no call {call}: the session has made {count(self.calls, 'call')}.")
        return next((each.tokens for each in self._calls if each.number == number), None)

    def _next_tokens(self, inputs: Mapping[str, Any]) -> Tokens | None:
        """The tokens that the next call sees, if `_with_feedback` gave it these inputs."""
        if self._roles is None:
            self._roles = token_roles(self.model.network)
        if not self._roles:
            return None
        return tokens_in(inputs, self._roles, self._cached_tokens(inputs), self._earlier.source)

    def _cached_tokens(self, inputs: Mapping[str, Any]) -> tuple[int, ...] | None:
        """The tokens in the cache that the next call reads. None unless the session's own calls put them there."""
        state, last = self._memory.state, self._calls[-1] if self._calls else None
        carried = [key for key in self._types if self.feedback.get(key) != key]
        if any(key in inputs and not _is_view(inputs[key], state.get(key)) for key in carried):
            return None if any(np.size(inputs.get(key, ())) for key in carried) else ()
        if last is None or not carried:
            return self._earlier.all
        is_untouched = all(state.get(key) is last.after.get(key) for key in carried)
        return last.tokens.all if last.tokens and is_untouched else None

    def snapshot(self) -> Snapshot:
        """Returns a copy of the state and the history, for `restore`."""
        return Snapshot(self, self._memory.copy(), tuple(self._calls), self._beginning)

    def restore(self, snapshot: Snapshot) -> None:
        """Goes back to an earlier state.

        Args:
            snapshot: What `snapshot()` returned, from a session with the same state keys.
        """
        if not isinstance(snapshot, Snapshot) or snapshot._session._types.keys() != self._types.keys():
            raise InputError("restore() takes what snapshot() gave, from a session with the same state.")
        memory = snapshot._memory.copy()
        if snapshot._session.model is not self.model:
            State(lambda: memory.state, self._types).update(memory.state)
        self._go_to(memory, snapshot._calls, snapshot._beginning)

    def run(
        self,
        inputs: Inputs = None,
        outputs: Iterable[str] | None = None,
        targets: Iterable[str | Node] = (),
        *,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> Results:
        """Makes the next call, and returns a dict of results by name.

        Every Assign of an OpenVINO model, and whatever `feedback` needs, runs in each call.

        Args:
            inputs: In any form that `Model.run` takes. An input that is given overrides one that is fed back.
            outputs: The top-level values to compute. By default the model's outputs, and then every store runs too.
            targets: Nodes to run for their effect, such as TensorFlow's initialiser.
            max_steps: The most nodes to run, in case a loop never ends.
        """
        runner, given = self._runner, self._with_feedback(inputs)
        names = runner.output_names(outputs)
        chosen = runner.target_nodes(targets)
        if outputs is None and not chosen:
            runner.note_if_fruitless()
        only_initialises = not names and not given and self.model.network.required_inputs
        nodes = chosen + (runner.effects if outputs is None else () if only_initialises else runner.sinks)
        wanted, environment = (*names, *self.feedback), Environment.current()
        machine = runner.start(given, self._memory.copy(), wanted, nodes)
        runner.finish(machine, given, whole_number(max_steps, "max_steps", 1))
        values = {name: machine.read(name) for name in wanted}
        results = Results(independent({name: values[name] for name in names}))
        after = self._state_after(machine, values)
        only_adds_state = not names and all(after.state.get(key) is data for key, data in self._memory.state.items())
        request = _Request(self.model, environment, max_steps, given, wanted, nodes)
        self._commit(request, after, is_setup=bool(only_initialises) or only_adds_state)
        return results

    def finish(self, debugger: Debugger, *, max_steps: int = DEFAULT_MAX_STEPS) -> Results:
        """Makes the call that a debugger shows, with the values that were set in it. The debugger does not move.

        Args:
            debugger: What `debug()` returned, since the session last changed.
            max_steps: As for `run`.
        """
        if not self.is_next_call(debugger):
            raise InputError("finish() takes a debugger of this session's next call. Make a new one with debug().")
        with debugger.lock:
            recording, given = debugger._cursor.recording, debugger._inputs
            targets = tuple(recording.checkpoints[0].program.targets)
            if not recording.edits:
                return self.run(given, None, targets, max_steps=max_steps)
            machine = recording.at(whole_number(max_steps, "max_steps", 1))
            self._runner.finish(machine, given, max_steps)
            results = Results(independent({name: machine.read(name) for name in self.model.outputs}))
            after = self._state_after(machine, {name: debugger.value(name) for name in self.feedback})
        request = _Request(self.model, Environment.current(), max_steps, given, None, targets, recording.edits)
        self._commit(request, after, is_setup=False)
        return results

    @property
    def initialisers(self) -> list[str]:
        """The nodes, such as TensorFlow's `init`, that would fill variables which hold nothing yet."""
        empty = {key for key in self._types if key not in self._memory.state}
        return [node.name for node in initialisers(self.model.network, empty)]

    def initialise(self, nodes: str | Node | Iterable[str | Node], inputs: Inputs = None) -> None:
        """Runs nodes only for what they store, as `tgx run --init` does. It does not count as a call.

        Args:
            nodes: Top-level nodes, such as those in `initialisers`.
            inputs: Any inputs that those nodes need.
        """
        runner, given = self._runner, self._with_feedback(inputs)
        machine = runner.start(given, self._memory.copy(), (), runner.target_nodes(nodes))
        runner.finish(machine, given, DEFAULT_MAX_STEPS)
        self._memory = self._state_after(machine, {})
        self._notify()

    def _state_after(self, machine: Machine, values: Mapping[str, Any]) -> Memory:
        """The memory that a finished machine leaves, with those of the `values` that are fed back."""
        before, after = self._memory.state, machine.memory
        after.scratch = {}
        after.state |= {name: values[output] for output, name in self.feedback.items() if output in values}
        after.state = {
            key: before[key] if self._is_unchanged(key, data) else private_copy(data)
            for key, data in after.state.items()
        }
        return after

    def _is_unchanged(self, key: str, data: Any) -> bool:
        """An input that is fed back to itself stays the same from call to call, and is not copied."""
        stored = self._memory.state.get(key, ABSENT)
        return data is stored or (self.feedback.get(key) == key and _is_view(data, stored))

    def _commit(self, request: _Request, after: Memory, *, is_setup: bool) -> None:
        """Logs a call and takes its state. A call that `is_setup` only initialises, so `rewind` keeps its work."""
        before, beginning = self._memory, self._beginning
        logged = self._calls[-1].log_span.stop if self._calls else 0
        edited = (edit.value for edits in request.edits.values() for edit in edits)
        given = (data for name, data in request.inputs.items() if not _is_view(data, before.state.get(name)))
        stored = (data for key, data in after.state.items() if data is not before.state.get(key))
        span = range(logged, logged + sum(map(bytes_of, (*given, *stored, *edited, None))))
        call = _Call(self.calls, request, before, dict(after.state), span, self._next_tokens(request.inputs))
        try:
            if beginning is None and not is_setup:
                self._beginning = Snapshot(self, self._memory_for(request.inputs), tuple(self._calls), None)
            self._log(call)
            self._memory = after
            self._notify()
        except KeyboardInterrupt:  # the caller gets no results, so the call must not count
            self._go_to(before, (each for each in self._calls if each is not call), beginning)
            raise

    def _memory_for(self, inputs: Mapping[str, Any]) -> Memory:
        """A copy of the memory, in which the inputs that are fed back have the values that this call is given."""
        memory = self._memory.copy()
        memory.state |= {name: inputs[name] for name in self.feedback.values() if name in inputs}
        return memory

    def _with_feedback(self, inputs: Inputs) -> dict[str, Any]:
        """The caller's inputs, completed with those that are fed back."""
        state = self._memory.state
        fed = {name: state[name] for name in self.feedback.values() if name in state}
        network = self.model.network
        return prepare_inputs(network, fed) | prepare_inputs(network, inputs, copy=True, state=state)

    def _log(self, call: _Call) -> None:
        self._calls.append(call)
        # The call before this one stays too, since it holds the count of calls if this one is taken back.
        while len(self._calls) > 2 and call.log_span.stop - self._calls[0].log_span.start > _LOG_BYTES:
            self._calls.popleft()

    def history(self, name: str) -> History:
        """Returns a History with one entry for each call that computed the value.

        Args:
            name: A top-level value, or the key of a stored tensor.
        """
        if isinstance(name, str) and name in self._types and name not in self.model.network.values:
            calls = [call for call in self._calls if name in call.after]
            values = [call.after[name] for call in calls]
        else:
            (name,) = self._runner.output_names([name])
            calls = [call for call in self._calls if name in call.request.inputs or call.has_computed(name)]
            values = [call.request.environment.context().run(call.replay, name) for call in calls]
        return History(name, values, [(call.number,) for call in calls])

    def debug(
        self,
        inputs: Inputs = None,
        *,
        targets: Iterable[str | Node] = (),
        memory: int = DEFAULT_MEMORY,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> Debugger:
        """Returns a Debugger for the next call. It works on a copy of the state, so the session does not change.

        Args:
            inputs: As for `run`.
            targets: Nodes that run only on request, such as a TensorFlow training step.
            memory, max_steps: As for `Model.debug`.
        """
        from explorer.api.debugger import Debugger  # on first use, to keep `import explorer` quick

        revision, network, given = self._revision, self.model.network, self._with_feedback(inputs)
        if disagreement := size_disagreement(network, given):
            note(disagreement)
        # A quarter of the budget keeps small values past their last use, which spares a replay to look at them.
        spare = whole_number(memory, "memory", 1) // 4
        nodes, keep_bytes = self._runner.target_nodes(targets), spare // (len(network.values) + 1)
        start = self._runner.start(given, self._memory_for(given), None, nodes, keep_bytes)
        debugger = Debugger(self.model, start, given, int(memory) - 2 * spare, whole_number(max_steps, "max_steps", 1))
        self._debugged[debugger] = revision
        return debugger

    def _display(self) -> Display:
        title, calls = f"Session of {self.model.network.name}", f"{count(self.calls, 'call')} so far"
        state, engine = summaries.values_section("State", self.state), summaries.engine_section(self._runner.engine)
        return Display(title, calls, [state, engine])

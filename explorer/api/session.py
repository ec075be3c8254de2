"""Runs of one model that share state."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from explorer.analysis.calls.log import Call, CallLog, is_view, state_after, with_feedback
from explorer.analysis.calls.values import RangesOverCalls, ValuesOverCalls
from explorer.api.history import History
from explorer.api.observable import Observable
from explorer.api.state import State, StateTypes
from explorer.debugger.initialisers import initialisers
from explorer.debugger.ranges import Extent
from explorer.debugger.recording import Recording
from explorer.debugger.search import Iterations
from explorer.errors import InputError
from explorer.evaluator import Memory
from explorer.evaluator.readonly import independent
from explorer.evaluator.runner import ProgressLine
from explorer.graph import Node
from explorer.inputs.arguments import by_name, whole_number
from explorer.inputs.preparation import Inputs, prepare_inputs, same_data, size_disagreement
from explorer.inputs.text.prompts import token_roles
from explorer.inputs.text.roles import Role
from explorer.inputs.text.seen import Tokens, tokens_in
from explorer.model_runner import DEFAULT_MAX_STEPS, DEFAULT_MEMORY
from explorer.notes import note
from explorer.phrases import count
from explorer.views import summaries
from explorer.views.display import Display, Displayed

if TYPE_CHECKING:
    from explorer.analysis.generation.stepping import NextToken
    from explorer.analysis.labels.finder import LabelFinder
    from explorer.api.debugger import Debugger
    from explorer.api.model import Model


_past_calls: WeakKeyDictionary[Debugger, tuple[Session, Call]] = WeakKeyDictionary()


def session_of_past_call(debugger: Debugger) -> Session | None:
    """The session whose `debug(call=...)` made this debugger, if that call is still in its history."""
    if debugger not in _past_calls:
        return None
    session, call = _past_calls[debugger]
    return session if call in session._log else None


class Results(Displayed, dict[str, Any]):
    """The values that a run was asked for, by name."""

    def _display(self) -> Display:
        return Display("Results", count(len(self), "value"), [summaries.values_section("", self)])


@dataclass(frozen=True, repr=False)
class Snapshot:
    """A session's state, for `restore`."""

    _session: Session
    _memory: Memory
    _log: CallLog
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
        self._batch_last: frozenset[str] = frozenset()
        self._earlier = Tokens((), ())
        """What a generation has given to other models: the encoder, and a decoder that makes only the first call."""
        self._next_token: NextToken | None = None
        self._revision = 0
        self._debugged: WeakKeyDictionary[Debugger, int] = WeakKeyDictionary()  # the revision that each began from
        self._label_finder: LabelFinder | None = None
        self._ranges = RangesOverCalls()
        self.reset()

    def reset(self) -> None:
        """Restores the state of a new session. To keep what initialisers have stored, use `rewind`."""
        self._go_to(Memory(self._seed, dict(self.model.network.saved_state())), CallLog(), None)

    def rewind(self) -> None:
        """Goes back to the state that the first call ran on: initialised, and with its fed-back inputs as given."""
        if self._beginning is not None:
            self.restore(self._beginning)

    def _go_to(self, memory: Memory, log: CallLog, beginning: Snapshot | None) -> None:
        self._memory, self._log, self._beginning = memory, log.copy(), beginning
        self._notify()

    def is_next_call(self, debugger: Debugger) -> bool:
        """Whether `debug()` made this debugger, and the session has not changed since.

        Args:
            debugger: Any debugger.
        """
        return debugger in self._debugged and self._debugged[debugger] == self._revision

    def is_past_call(self, debugger: Debugger) -> bool:
        """Whether `debug(call=...)` made this debugger, and that call is still in the session's history.

        Args:
            debugger: Any debugger.
        """
        return session_of_past_call(debugger) is self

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
        return self._log.numbers.stop

    def tokens(self, call: int = -1) -> Tokens | None:
        """Returns the ids that a call saw, as `.past`, `.new` and `.source`; None if it had none or is forgotten.

        Args:
            call: The number of the call. By default, the last one.
        """
        number = self._call_number(call)
        return self._log[number].tokens if number in self._log.numbers else None

    def next_token_inputs(self) -> dict[str, Any] | None:
        """Returns the inputs that give a language model the token which its last call predicts.

        The token is chosen as the session's generation would choose it, or else greedily. The result is None if the
        session is not decoding one sequence whose tokens it knows.

        >>> session = explorer.generate(explorer.examples.load("counting"), [3], tokens=2).session
        >>> results = session.run(session.next_token_inputs())
        >>> session.tokens().all
        (3, 4, 5)
        """
        from explorer.analysis.generation.stepping import NextToken  # on first use, to keep `import explorer` quick

        if not (seen := self.tokens() if self.calls else None):
            return None
        self._next_token = self._next_token or NextToken.greedy(self.model._inference(), self.feedback)
        if self._next_token is None:
            return None
        last = self.debug(call=-1)
        unchanged = {name: data for name, data in last.inputs.items() if name not in self.feedback.values()}
        changed = self._next_token.inputs(seen, last.inputs, last.value)
        return changed and unchanged | changed

    def _call_number(self, call: int) -> int:
        """Checks the number of a call that was made. A negative one counts from the end."""
        number = self.calls + call if isinstance(call, int) and call < 0 else whole_number(call, "call")
        if not 0 <= number < self.calls:
            raise InputError(f"There is no call {call}: the session has made {count(self.calls, 'call')}.")
        return number

    def _token_roles(self) -> Mapping[str, Role]:
        if self._roles is None:
            self._roles = token_roles(self.model.network)
        return self._roles

    def _next_tokens(self, inputs: Mapping[str, Any]) -> Tokens | None:
        """The tokens that the next call sees, if `_with_feedback` gave it these inputs."""
        if not self._token_roles():
            return None
        by_row = {**inputs, **{name: np.transpose(inputs[name]) for name in self._batch_last & inputs.keys()}}
        return tokens_in(by_row, self._token_roles(), self._cached_tokens(inputs), self._earlier.source)

    def _cached_tokens(self, inputs: Mapping[str, Any]) -> tuple[int, ...] | None:
        """The tokens in the cache that the next call reads. None unless the session's own calls put them there."""
        state, last = self._memory.state, self._log[self.calls - 1] if self.calls else None
        carried = [key for key in self._types if self.feedback.get(key) != key]
        if any(key in inputs and not is_view(inputs[key], state.get(key)) for key in carried):
            return None if any(np.size(inputs.get(key, ())) for key in carried) else ()
        if last is None or not carried:
            return self._earlier.all
        is_untouched = all(state.get(key) is self._log.after(last).state.get(key) for key in carried)
        return last.tokens.all if last.tokens and is_untouched else None

    def _labels(
        self, tokens: Tokens | None, inputs: Mapping[str, Any], name: str, data: Any, has_edited_inputs: bool
    ) -> dict[int, Sequence[str]]:
        """The labels of a value in a call with these tokens and inputs. An edit may have replaced the tokens."""
        from explorer.analysis.labels.finder import LabelFinder  # on first use, to keep `import explorer` quick

        if self._label_finder is None:
            self._label_finder = LabelFinder(self.model.network, self.model._inference(), self._token_roles())
        if not isinstance(data, np.ndarray):
            return {}
        return self._label_finder.labels(name, data.shape, None if has_edited_inputs else tokens, inputs, self.feedback)

    def snapshot(self) -> Snapshot:
        """Returns a copy of the state and the history, for `restore`."""
        return Snapshot(self, self._memory.copy(), self._log.copy(), self._beginning)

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
        self._go_to(memory, snapshot._log, snapshot._beginning)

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
        runner, own = self._runner, self._prepared(inputs)
        given = with_feedback(runner, self.feedback, self._memory, own)
        names = runner.output_names(outputs)
        chosen = runner.target_nodes(targets)
        if outputs is None and not chosen:
            runner.note_if_fruitless()
        only_initialises = not names and not given and self.model.network.required_inputs
        nodes = chosen + (runner.effects if outputs is None else () if only_initialises else runner.sinks)
        wanted, max_steps = (*names, *self.feedback), whole_number(max_steps, "max_steps", 1)
        call = Call(
            self.calls, runner, self.feedback, max_steps, own, wanted, nodes, outputs is None, self._next_tokens(given)
        )
        machine = runner.start(given, self._memory.copy(), wanted, nodes)
        runner.finish(machine, given, max_steps)
        values = {name: machine.read(name) for name in wanted}
        results = Results(independent({name: values[name] for name in names}))
        after = state_after(machine, self._memory, self.feedback, values)
        only_adds_state = not names and all(after.state.get(key) is data for key, data in self._memory.state.items())
        self._commit(call, after, is_setup=bool(only_initialises) or only_adds_state)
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
            fed_back = self._with_feedback(None)
            own = {
                name: data
                for name, data in given.items()
                if name not in fed_back or not same_data(data, fed_back[name])
            }
            if not recording.edits:
                return self.run(own, None, targets, max_steps=max_steps)
            machine = recording.at(whole_number(max_steps, "max_steps", 1))
            self._runner.finish(machine, given, max_steps)
            results = Results(independent({name: machine.read(name) for name in self.model.outputs}))
            after = state_after(
                machine, self._memory, self.feedback, {name: debugger.value(name) for name in self.feedback}
            )
        tokens = self._next_tokens(given) if given.keys().isdisjoint(debugger.edits) else None
        call = Call(
            self.calls, self._runner, self.feedback, max_steps, own, None, targets, True, tokens, recording.edits
        )
        self._commit(call, after, is_setup=False)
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
        self._memory = state_after(machine, self._memory, self.feedback, {})
        self._notify()

    def _commit(self, call: Call, after: Memory, *, is_setup: bool) -> None:
        """Logs a call and takes its state. A call that `is_setup` only initialises, so `rewind` keeps its work."""
        before, beginning = self._memory, self._beginning
        try:
            if beginning is None and not is_setup:
                self._beginning = Snapshot(self, self._memory_for(before, call.inputs), self._log.copy(), None)
            self._log.add(call, before, after)
            self._memory = after
            self._notify()
        except KeyboardInterrupt:  # the caller gets no results, so the call must not count
            self._log.take_back(call)
            self._go_to(before, self._log, beginning)
            raise

    def _memory_for(self, memory: Memory, inputs: Mapping[str, Any]) -> Memory:
        """A copy of the memory, in which the inputs that are fed back have the values that this call is given."""
        memory = memory.copy()
        memory.state |= {name: inputs[name] for name in self.feedback.values() if name in inputs}
        return memory

    def _with_feedback(self, inputs: Inputs) -> dict[str, Any]:
        """The caller's inputs, completed with those that are fed back."""
        return with_feedback(self._runner, self.feedback, self._memory, self._prepared(inputs))

    def _prepared(self, inputs: Inputs) -> dict[str, Any]:
        return prepare_inputs(self.model.network, inputs, copy=True, state=self._memory.state)

    def history(self, name: str) -> History:
        """Returns a History of a value over the calls that computed it. Those calls are run again to find it.

        Args:
            name: Any value, also one inside a branch or a loop, or the key of a stored tensor.

        >>> session = explorer.examples.load("tally_tract").session()
        >>> results = [session.run({"x": 2}) for _ in range(3)]
        >>> session.history("y").iterations
        ((0,), (1,), (2,))
        """
        name, is_state = self._value_or_key(name)
        with ProgressLine():
            values = ValuesOverCalls(self._log, name, is_state)
        return History(name, values, values.iterations, over_calls=True)

    def ranges(self, name: str) -> Mapping[Iterations, Extent]:
        """For each entry of `history(name)`: the `low` and `high` of its finite elements, `has_nan` and `has_infinity`.

        Args:
            name: As for `history`.
        """
        with ProgressLine():
            return self._ranges.of(self._log, *self._value_or_key(name))

    def _value_or_key(self, name: str) -> tuple[str, bool]:
        """The full name, and whether it is the key of a stored tensor."""
        if isinstance(name, str) and name in self._types and name not in self.model.network.values:
            return name, True
        return self.model.network.value(name).name, False

    def debug(
        self,
        inputs: Inputs = None,
        *,
        call: int | None = None,
        targets: Iterable[str | Node] = (),
        memory: int = DEFAULT_MEMORY,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> Debugger:
        """Returns a Debugger for the next call or an earlier one. It works on a copy, so the session does not change.

        Args:
            inputs: As for `run`.
            call: The number of a call that was made, from 0, or from the end if negative. It runs again as it did
                then, on the same inputs and state, and with the same edits.
            targets: Nodes that run only on request, such as a TensorFlow training step.
            memory, max_steps: As for `Model.debug`.

        >>> session = explorer.examples.load("tally_tract").session()
        >>> results = [session.run({"x": 2}) for _ in range(3)]
        >>> float(session.debug(call=1).value("y"))
        4.0
        """
        from explorer.api.debugger import Debugger  # on first use, to keep `import explorer` quick

        revision, runner, network = self._revision, self._runner, self.model.network
        if call is None:
            own, nodes = self._prepared(inputs), runner.target_nodes(targets)
            shown, before = Call(self.calls, runner, self.feedback, max_steps, own, None, nodes, True), self._memory
        elif inputs is not None or targets:
            raise InputError("A call that was made has its inputs and targets already. Give debug() `call` alone.")
        else:
            shown = self._past_call(call)
            before = self._log.before(shown)
        given = shown.all_inputs(before)
        if disagreement := size_disagreement(network, given):
            note(disagreement)
        # A quarter of the budget keeps small values past their last use, which spares a replay to look at them.
        spare = whole_number(memory, "memory", 1) // 4
        keep_bytes, outputs = spare // (len(network.values) + 1), None if shown.is_whole else shown.outputs
        start = runner.start(
            given, self._memory_for(before, given), outputs, shown.targets, keep_bytes, stepwise=outputs is not None
        )
        recording = Recording(start, int(memory) - 2 * spare, shown.edits, None if call is None else shown.environment)
        tokens = self._next_tokens(given) if call is None else shown.tokens
        find_labels, max_steps = functools.partial(self._labels, tokens, given), whole_number(max_steps, "max_steps", 1)
        debugger = Debugger(
            self.model,
            shown.number,
            recording,
            given,
            max_steps,
            find_labels,
            self.feedback,
            lambda number: self.debug(call=number),
        )
        if call is None:
            self._debugged[debugger] = revision
        else:
            _past_calls[debugger] = self, shown
        return debugger

    def _past_call(self, number: int) -> Call:
        call = self._log[self._call_number(number)]
        if call.runner.network is not self.model.network:
            raise InputError(f"Call {call.number} was made by another model. Debug it in the session that made it.")
        return call

    def _display(self) -> Display:
        title, calls = f"Session of {self.model.network.name}", f"{count(self.calls, 'call')} so far"
        state, engine = summaries.values_section("State", self.state), summaries.engine_section(self._runner.engine)
        return Display(title, calls, [state, engine])

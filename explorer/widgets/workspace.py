"""What the parts of one widget share: the model, the inputs that the user means, their facts, and the run."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Mapping
from typing import Any

from explorer.api.debugger import Debugger
from explorer.api.input_spec import InputSpec, ResolvedInputs
from explorer.api.model import Model
from explorer.api.session import Session, session_of_past_call
from explorer.debugger.breakpoints import Breakpoint
from explorer.errors import ExplorerError, InputError, ModelError, NodeError
from explorer.graph import Node
from explorer.inputs.preparation import Inputs, same_data
from explorer.notes import collected_notes
from explorer.widgets.reader import RunReader

MAX_STEPS = 500_000
"""Fewer than a debugger's default, since the widget runs ahead unasked."""


class Source(enum.StrEnum):
    """Where the data of an input comes from."""

    GIVEN = "your"
    SAMPLE = "sample"
    FED_BACK = "fed-back"


class Workspace:
    def __init__(self, model: Model, on_move: Callable[[], None]) -> None:
        self.model = model
        self.spec, self.facts = InputSpec(), model.infer()
        """The inputs that the user means, and the facts that follow. Only `apply` changes them, with the run."""
        self.sources: Mapping[str, Source] = {}
        """For each input of the run."""
        self.session: Session | None = None
        self.reader: RunReader | None = None
        self.refusal: ExplorerError | None = None
        """Why there is no run."""
        self.offers_samples = True
        """False once sample inputs have been tried, and have been refused too."""
        self.call = 0
        """The number of the session's call that is being debugged."""
        self.finished_run: Callable[[], Debugger | None] = lambda: None
        """A weak reference to the last run whose state the session has taken over, with its edits."""
        self.input_notes: list[str] = []
        """What was done to the inputs to make them fit."""
        self.notice = ""
        """The answer to the last request, if it needs one."""
        self._on_move = on_move
        self._opening_spec = InputSpec()
        self._next_spec: InputSpec | None = None
        """While a past call is on show, the inputs that the user means for the next call."""
        self._token_spec: tuple[InputSpec, InputSpec] | None = None
        """The inputs that were made for a language model's next token, and the user's that they took the place of."""
        self._failure: tuple[object, NodeError] | None = None

    @property
    def debugger(self) -> Debugger | None:
        return self.reader.debugger if self.reader else None

    @property
    def shows_past_call(self) -> bool:
        """Whether the run repeats a call that the session has made, as opposed to being its next call."""
        return self._next_spec is not None

    def debugger_for(self, purpose: str) -> Debugger:
        """The debugger, or an error that says why there is none for that purpose, such as "A breakpoint"."""
        if self.debugger is not None:
            return self.debugger
        advice = self.refusal if isinstance(self.refusal, ModelError) else "Give it inputs in the Inputs tab."
        raise InputError(f"{purpose} needs a run, and the model has not run. {advice}")

    @property
    def failure(self) -> NodeError | None:
        """The error that this run ends in, once the debugger has been there. It stays known after going back."""
        return self._failure[1] if self._failure and self.reader and self._failure[0] == self.reader.run_id else None

    def remember_failure(self) -> None:
        if self.reader and (error := self.reader.debugger.error):
            self._failure = self.reader.run_id, error

    def apply(self, spec: InputSpec, *data: Inputs, restarts: bool = False, trials: bool = True) -> None:
        """Shows the facts of these inputs and runs on them, or raises and changes nothing.

        `data` is added to what the spec gives. If the seed and the values stay the same, so does the run, with its
        position and edits, unless `restarts` is set.
        """
        session = self.session or self.model.session()
        state: Mapping[str, Any] = session.state
        if self.debugger and self.shows_past_call and not restarts:
            state = {name: data for name, data in self.debugger.inputs.items() if name in session.feedback.values()}
        fed_back = {name: state[name] for name in session.feedback.values() if name in state}
        with collected_notes() as notes:
            for each in data:
                spec = spec.with_data(self.model, each)
            resolved = spec.resolve(self.model, dict(state), trials=trials)
            is_same = self.debugger and spec.seed == self.spec.seed and same_data(resolved.values, self.debugger.inputs)
            if self.shows_past_call and not (is_same or restarts):
                raise InputError(
                    f"Call {self.call} has been made, so its inputs cannot change.",
                    advice="For a new call, go to the last one and press Next call in the Debug tab.",
                )
            debugger = None if is_same and not restarts else self._debug(session, resolved)
        if (spec.facts, spec.conditions, spec.rename) != (self.spec.facts, self.spec.conditions, self.spec.rename):
            self.facts = resolved.facts  # which redraws the graph
        unused = [name for name in fed_back if _is_new(name, resolved.spec.given, self.spec.given)]
        self.spec = resolved.spec
        self.sources = {
            name: Source.FED_BACK if name in fed_back else Source.SAMPLE if name in resolved.sampled else Source.GIVEN
            for name in resolved.values
        }
        if isinstance(debugger, ExplorerError):
            self.refusal, self.offers_samples = debugger, False
        elif debugger:
            self.session, self.call, self.input_notes = session, session.calls, list(dict.fromkeys(notes))
            self._next_spec = None
            self._start(debugger)
        if resolved.shortfall and resolved.shortfall.is_complete:
            self.notice = f"{resolved.shortfall} {self.notice}".strip()
        for name in unused:
            self.notice = (
                f"{self.notice} '{name}' is fed back from the last call, so your data for it is not used.".strip()
            )

    def _debug(self, session: Session, resolved: ResolvedInputs) -> Debugger | ExplorerError:
        """A debugger for the inputs. If there is no run that could contradict the facts, an error is returned."""
        try:
            return session.debug(resolved.values, max_steps=MAX_STEPS)
        except ExplorerError as error:
            cause = resolved.shortfall if resolved.shortfall and not resolved.shortfall.is_complete else error
            if self.reader:
                raise cause from None
            return cause

    def restart(self, *, next_token: bool = False) -> None:
        """Starts the session's next call anew, on the same inputs and the session's present state.

        A language model is given its next token instead, if that is asked for or if the user has given no inputs.
        """
        spec = self._next_spec or self.spec
        if self._token_spec and spec is self._token_spec[0]:
            spec, next_token = self._token_spec[1], True
        wants_token = next_token or not (spec.given or spec.text)
        try:
            inputs = self.session.next_token_inputs() if self.session and wants_token else None
        except InputError as no_room:
            self.revisit(-1)
            self.notice = f"{no_room} {self.notice}".strip()
            return
        self.apply(InputSpec(inputs) if inputs else spec, restarts=True)
        self._token_spec = (self.spec, spec) if inputs else None

    def revisit(self, call: int) -> None:
        """Shows a call that the session has made."""
        assert self.session is not None
        debugger = self.session.debug(call=call, max_steps=MAX_STEPS)
        self.notice = " ".join(self._hand_over(debugger))
        self._show_past_call(self.session, debugger)

    def _show_past_call(self, session: Session, debugger: Debugger) -> None:
        self.session, self.call, self.input_notes = session, debugger.call, []
        self._next_spec = self._next_spec or self.spec
        if self.spec.facts or self.spec.conditions or self.spec.rename:  # they need not hold in this call
            self.facts = self.model.infer()
        fed_back = session.feedback.values()
        own = {name: data for name, data in debugger.inputs.items() if name not in fed_back}
        self._adopt_inputs(debugger, InputSpec(own))
        self.attach(debugger)

    def open(self, inputs: Any) -> Callable[[], None]:
        """Copies the first inputs at once, before their owner can change them. Returns the slow rest of the work."""
        try:
            with collected_notes() as self.input_notes:
                if inputs is None and self.session and self.session.calls and self.session.tokens():
                    return functools.partial(self.revisit, self.session.calls - 1)  # random tokens would say nothing
                if inputs is None or isinstance(inputs, InputSpec):
                    self._opening_spec = (inputs or InputSpec()).read(self.model)
                    return self.open_on_samples
                self.session = self.session or self.model.session()
                spec = InputSpec(inputs).read(self.model)
                debugger = self.session.debug(spec.data(self.model, self.session.state), max_steps=MAX_STEPS)
        except ExplorerError as error:
            self.refusal = error
            return lambda: None
        self.call = self.session.calls
        self._adopt_inputs(debugger, spec)
        return functools.partial(self._start, debugger)

    def open_on_debugger(self, debugger: Debugger) -> None:
        if session := session_of_past_call(debugger):
            self._show_past_call(session, debugger)
        else:
            self._adopt_inputs(debugger, InputSpec(debugger.inputs))
            self.attach(debugger)

    def open_on_samples(self) -> None:
        """Runs on the first samples before any trial, since a debugger can rest where Cancel finds it."""
        notes = self.input_notes  # from reading the inputs that were given
        try:
            self.apply(self._opening_spec, trials=False)
        except ExplorerError as error:  # all but the run still works
            self.refusal, self._opening_spec = error, InputSpec()
        if self.debugger and self.debugger.furthest_step < MAX_STEPS:
            self.apply(self.spec)  # the run stays, unless the trials find better samples
        self.input_notes = list(dict.fromkeys([*notes, *self.input_notes]))
        self.notice = " ".join([*notes, self.notice]).strip()

    def _adopt_inputs(self, debugger: Debugger, spec: InputSpec) -> None:
        """Records the inputs of a run that uses no samples. An optional input that it leaves out is to stay empty."""
        network = self.model.network
        empty = {name: None for name in network.required_inputs if network.values[name].declared.optional}
        self.spec = spec.replace(given=empty | dict(spec.given))
        given = spec.data(self.model, self.session.state if self.session else None)
        self.sources = {name: Source.GIVEN if name in given else Source.FED_BACK for name in debugger.inputs}

    def _start(self, debugger: Debugger) -> None:
        """Runs the model once, and stays where that fails or is cancelled. Otherwise goes back to the start."""
        try:
            debugger.resume()
            if debugger.error is None:
                debugger.seek(0)
        finally:
            self.notice = " ".join([*self.input_notes, *self._hand_over(debugger)])
            self.attach(debugger)

    def _hand_over(self, debugger: Debugger) -> list[str]:
        """Moves the transferable breakpoints to the new debugger, and the edits if only the engine is new.

        Returns a note on what stays behind.
        """
        left = []
        for point in self.debugger.breakpoints if self.debugger else ():
            if point.is_transferable:
                debugger.add_breakpoint(point)
            else:
                left.append(f"the breakpoint {point.description}")
        old = self.debugger
        if old and old.edits and old.revision and old is not self.finished_run():
            if old.model.engine == debugger.model.engine:
                left.append("your edits")
            else:
                left += (f"the edit of '{edit.name}' {edit.position}" for edit in debugger.copy_edits(old))
        return [f"Left behind with the old run: {', '.join(left)}."] if left else []

    def attach(self, debugger: Debugger) -> None:
        self.detach()
        debugger.observe(self._on_move)
        self.reader, self.refusal = RunReader(debugger), None

    def detach(self) -> None:
        if self.debugger is not None:
            self.debugger.unobserve(self._on_move)
        self.reader = None

    def breakpoint_nodes(self) -> list[Node]:
        return [node for point in self._node_breakpoints() for node in sorted(point.nodes, key=lambda node: node.index)]

    def toggle_breakpoint(self, node: Node) -> None:
        debugger = self.debugger_for("A breakpoint")
        own = [point for point in self._node_breakpoints() if point.nodes == {node}]
        for point in own:
            debugger.remove_breakpoint(point)
        if not own:
            debugger.break_at(node)

    def _node_breakpoints(self) -> list[Breakpoint]:
        """The breakpoints that are at particular nodes, as opposed to those that test every node."""
        points = self.debugger.breakpoints if self.debugger else []
        return [point for point in points if len(point.nodes) < max(len(self.model.network.nodes), 2)]


def _is_new(name: str, given: Mapping[str, Any], before: Mapping[str, Any]) -> bool:
    return name in given and not (name in before and same_data({name: given[name]}, {name: before[name]}))

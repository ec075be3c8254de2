"""What the parts of one widget share: the model, its facts as the user has edited them, and the run."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from explorer.api.debugger import Debugger
from explorer.api.model import Model
from explorer.api.session import Session
from explorer.cancellation import CancelToken
from explorer.debugger.breakpoints import Breakpoint
from explorer.errors import ExplorerError, InputError, NoSamplesError
from explorer.graph import Node
from explorer.notes import collected_notes
from explorer.widgets.reader import RunReader

MAX_STEPS = 500_000
"""Fewer than a debugger's default, since the widget runs ahead unasked."""


class Workspace:
    def __init__(self, model: Model, on_move: Callable[[], None]) -> None:
        self.model, self.facts = model, model.infer()
        self.stated: dict[str, str] = {}
        self.assumed: list[str] = []
        self.session: Session | None = None
        self.reader: RunReader | None = None
        self.refusal: ExplorerError | None = None
        """Why there is no run."""
        self.first_inputs: dict[str, Any] = {}
        """The inputs of the session's first call, before any was fed back."""
        self.call = 0
        """The number of the session's call that is being debugged. Python may have made more calls since."""
        self.is_sampled = False
        self.seed, self.sizes = 0, dict[str, int]()
        self.input_notes: list[str] = []
        """What was done to the inputs to make them fit."""
        self.notice = ""
        """The answer to the last request, if it needs one."""
        self._on_move = on_move

    @property
    def debugger(self) -> Debugger | None:
        return self.reader.debugger if self.reader else None

    @property
    def is_edited(self) -> bool:
        return bool(self.stated or self.assumed)

    def edit_facts(self, stated: Mapping[str, str], assumed: Sequence[str]) -> None:
        """Solves again with these input facts and assumptions, and makes new samples to fit them."""
        self.facts = self.model.infer(stated or None, assumed)
        self.stated, self.assumed = dict(stated), list(assumed)
        if self.is_sampled:
            self.sample(self.seed, {})

    def sample(self, seed: int, sizes: Mapping[str, int]) -> None:
        """Runs on sample inputs. If the model fails on all that are tried, runs on the best, to show the failure."""
        warning = ""
        try:
            inputs = self.facts.sample_inputs(seed=seed, sizes=sizes)
        except NoSamplesError as error:
            if not error.is_complete:
                raise
            inputs, warning = error.inputs, str(error)
        self.run(inputs, is_sampled=True)
        self.seed, self.sizes, self.notice = seed, dict(sizes), f"{warning} {self.notice}".strip()

    def run(self, inputs: Any, *, is_sampled: bool = False) -> None:
        """Starts a new run. If the inputs are refused, the old one stays."""
        self._start(self._prepare(inputs, is_sampled))

    def open(self, inputs: Any) -> Callable[[], None]:
        """Copies the first inputs at once, before their owner can change them. Returns the slow rest of the work."""
        if inputs is None:
            return self.open_on_samples
        try:
            return functools.partial(self._start, self._prepare(inputs, is_sampled=False))
        except ExplorerError as error:
            self.refusal = error
            return lambda: None

    def open_on_samples(self) -> None:
        self.is_sampled = True
        try:
            self.sample(self.seed, {})
        except ExplorerError as error:  # all but the run still works
            self.refusal = error

    def _prepare(self, inputs: Any, is_sampled: bool) -> Debugger:
        self.session = session = self.session or self.model.session()
        with collected_notes() as notes:
            debugger = session.debug(inputs, max_steps=MAX_STEPS)
        self.is_sampled, self.input_notes = is_sampled, [] if is_sampled else notes
        self.call = session.calls
        if not session.calls or not self.first_inputs:
            self.first_inputs = debugger.inputs
        return debugger

    def _start(self, debugger: Debugger) -> None:
        """Runs the model once, and stays at the node that fails if there is one. Otherwise goes back to the start."""
        try:
            debugger.resume()
        finally:
            with CancelToken().applied():  # a fresh token, since this must also be done after Cancel
                if debugger.error is None:
                    debugger.seek(0)
            self.notice = " ".join([*self.input_notes, *self._hand_over(debugger)])
            self.attach(debugger)

    def _hand_over(self, debugger: Debugger) -> list[str]:
        """Moves the transferable breakpoints to the new debugger, and returns a note on what stays behind."""
        left = []
        for point in self.debugger.breakpoints if self.debugger else ():
            if point.is_transferable:
                debugger.add_breakpoint(point)
            else:
                left.append(f"the breakpoint {point.description}")
        if self.debugger and self.debugger.edits:
            left.append("your edits")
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
        if (debugger := self.debugger) is None:
            raise InputError("A breakpoint needs a run, and the model has not run. Give it inputs in the Inputs tab.")
        own = [point for point in self._node_breakpoints() if point.nodes == {node}]
        for point in own:
            debugger.remove_breakpoint(point)
        if not own:
            debugger.break_at(node)

    def _node_breakpoints(self) -> list[Breakpoint]:
        """The breakpoints that are at particular nodes, as opposed to those that test every node."""
        points = self.debugger.breakpoints if self.debugger else []
        return [point for point in points if len(point.nodes) < max(len(self.model.network.nodes), 2)]

"""Moves the widget through the calls of its session, and follows the calls that Python makes."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable

from explorer.api.session import Session
from explorer.errors import InputError
from explorer.evaluator import Position
from explorer.widgets.worker import Worker
from explorer.widgets.workspace import Workspace

_FOLLOW_SECONDS = 0.2  # so that a loop of calls does not start a run for each


class SessionCalls:
    """`on_change` is called, on a thread of its own, soon after anything but the widget has changed the session."""

    def __init__(self, workspace: Workspace, worker: Worker, on_change: Callable[[], None]) -> None:
        self._workspace, self._worker, self._on_change = workspace, worker, on_change
        self._followed: Session | None = None
        self._timer: threading.Timer | None = None
        self._supplied: list[str] = []
        """The fed-back inputs whose first values came from the Inputs tab."""
        self._initialisers: tuple[object, list[str]] = None, []
        self._missed: tuple[object, Position] | None = None
        """A run, and the position that it lacks, which is tried again in the next call that the user goes to."""

    def follow(self, session: Session) -> None:
        self._followed = session
        session.observe(self._schedule)

    def unfollow(self) -> bool:
        """Stops following the user's session, and returns whether there was one."""
        session, self._followed = self._followed, None
        if session is not None:
            session.unobserve(self._schedule)
        return session is not None

    def close(self) -> None:
        self.unfollow()
        if timer := self._timer:
            timer.cancel()
        self._initialisers, self._missed = (None, []), None

    @property
    def is_behind(self) -> bool:
        """Whether the run on show is neither the session's next call nor one in its history any more."""
        session, debugger = self._workspace.session, self._workspace.debugger
        if session is None or debugger is None:
            return False
        return not (session.is_next_call(debugger) or session.is_past_call(debugger))

    @property
    def initialisers(self) -> list[str]:
        """The session's `initialisers`, which are looked for once in each run."""
        session, reader = self._workspace.session, self._workspace.reader
        if self._initialisers[0] is not reader:
            self._initialisers = reader, session.initialisers if session and reader else []
        return self._initialisers[1]

    def catch_up(self) -> None:
        if self.is_behind:
            self._workspace.restart()
            self._announce(f"The session was changed from Python, so this is now call {self._workspace.call}.")

    def go_to(self, call: int) -> None:
        """Shows a call that was made, or the next one, at the same node if that call runs it."""
        workspace = self._workspace
        position = workspace.debugger.position if workspace.debugger else None
        if self._missed and self._missed[0] is workspace.reader and position and position.node is None:
            position = self._missed[1]
        if call == workspace.call and workspace.debugger and not self.is_behind:
            return
        if workspace.session is None:
            raise InputError("This widget shows one run. To go to other calls, give explore a session.")
        if call == workspace.session.calls:
            workspace.restart()
        else:
            workspace.revisit(call)
        if position and position.node and (debugger := workspace.debugger) and not debugger.error:
            self._missed = workspace.reader, position
            with contextlib.suppress(InputError):  # this call may take another branch, or have a shorter loop
                debugger.goto(position.node, position.iterations)
                self._missed = None

    def next_call(self) -> None:
        workspace = self._workspace
        if self.is_behind:
            self.catch_up()
        elif workspace.shows_past_call:
            self.go_to(workspace.call + 1)
        elif workspace.session and (debugger := workspace.debugger):
            supplied = [name for name in workspace.session.feedback.values() if name not in workspace.session.state]
            workspace.session.finish(debugger)
            self._supplied = supplied or self._supplied
            workspace.finished_run = weakref.ref(debugger)
            workspace.restart(next_token=True)
            if debugger.edits:
                self._announce(f"Call {workspace.call} starts from the state that the edited call left.")

    def rewind(self) -> None:
        if session := self._workspace.session:
            session.rewind()
            for name in self._supplied:  # so that the Inputs tab can change them again
                session.state.pop(name, None)
            self._supplied = []
            self._workspace.restart()

    def initialise(self, node: str) -> None:
        session, debugger = self._workspace.session, self._workspace.debugger
        if not node:
            raise InputError("Type the name of the node that initialises the variables, such as 'init'.")
        if session and debugger:
            session.initialise(node, debugger.inputs)
            self._workspace.restart()

    def _announce(self, message: str) -> None:
        self._workspace.notice = f"{message} {self._workspace.notice}".strip()

    def _schedule(self) -> None:
        def fire() -> None:
            self._timer = None
            self._on_change()

        if self._timer is None and not self._worker.is_current_thread:
            self._timer = timer = threading.Timer(_FOLLOW_SECONDS, fire)
            timer.daemon = True
            timer.start()

"""Moves the widget's run to another engine, with the same inputs, state, breakpoints, edits and position."""

from __future__ import annotations

import contextlib

from explorer.errors import ExplorerError
from explorer.notes import collected_notes
from explorer.widgets.calls import SessionCalls
from explorer.widgets.workspace import Workspace


class EngineSwitch:
    def __init__(self, workspace: Workspace, calls: SessionCalls) -> None:
        self._workspace, self._calls = workspace, calls
        self._models = {workspace.model.engine: workspace.model}
        """The model on each engine so far, so that switching back keeps its providers and its sessions."""

    def use(self, engine: str) -> None:
        workspace = self._workspace
        if engine == workspace.model.engine:
            return
        if engine not in self._models:
            with collected_notes():  # they are among the engine's notes, which are shown below
                self._models[engine] = workspace.model.with_engine(engine)
        old_model, old_session, old_debugger = workspace.model, workspace.session, workspace.debugger
        model = workspace.model = self._models[engine]
        if old_session is not None:
            workspace.session = model.session(feedback=old_session.feedback)
            workspace.session.restore(old_session.snapshot())
        try:
            if workspace.shows_past_call:
                workspace.revisit(workspace.call)
            else:
                workspace.restart()
        except BaseException:
            if workspace.debugger is old_debugger:  # no run has begun on the new engine
                workspace.model, workspace.session = old_model, old_session
            raise
        finally:
            was_following = workspace.session is not old_session and self._calls.unfollow()
        if old_debugger and workspace.debugger and not workspace.debugger.error:
            node, iterations, _ = old_debugger.position
            with contextlib.suppress(ExplorerError):  # other numbers may take the run another way
                if node is not None:
                    workspace.debugger.goto(node, iterations)
        copied = ["The widget now works on a copy of your session."] if was_following else []
        workspace.notice = " ".join(filter(None, [*model.engine_notes, *copied, workspace.notice]))

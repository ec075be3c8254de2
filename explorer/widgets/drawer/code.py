"""The tab that offers what the widget shows as Python code to copy."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from pathlib import Path

from explorer.api.script import Script
from explorer.errors import ExplorerError
from explorer.graph import Array
from explorer.inputs.preparation import same_data
from explorer.views.markup import Markup, join, tag
from explorer.views.panels.elements import alarm, field, form, submit
from explorer.widgets.drawer import Tab
from explorer.widgets.worker import Worker
from explorer.widgets.workspace import Workspace


class CodeTab(Tab):
    name = "Python"

    def __init__(self, workspace: Workspace, worker: Worker) -> None:
        self._workspace, self._worker = workspace, worker
        self._file: Path | None = None
        self._arrays_in_file: Mapping[str, Array] = {}

    def handlers(self) -> Mapping[str, Callable[..., object]]:
        return {"save_arrays": lambda fields: self._save_arrays(fields["path"].strip())}

    def badge(self) -> None:
        return None

    def script(self) -> Script:
        workspace = self._workspace
        return Script(workspace.model, workspace.spec, workspace.debugger, workspace.session)

    def html(self) -> Markup:
        if not self._worker.is_current_thread:  # the worker is using the debugger
            return tag("small", "The code will be here when the run rests.")
        try:
            script = self.script()
        except ExplorerError as error:
            return alarm(str(error))
        if script.large_arrays and not same_data(script.large_arrays, self._arrays_in_file):
            why = tag("small", "This run has arrays that are too large to write as code. The code will load them.")
            return join(why, form("save_arrays", field("Save them as", "path", value=_unused_name()), submit("Save")))
        copy = tag("button", "Copy", type="button", class_="action", data_copies=".script")
        purpose = tag("small", "Run this in a cell to come back to these inputs, edits, breakpoints and position.")
        return join(tag("p", copy, purpose, class_="tools"), tag("pre", script.text(self._file), class_="script"))

    def _save_arrays(self, path: str) -> None:
        script = self.script()
        self._file, self._arrays_in_file = script.save_arrays(path), script.large_arrays


def _unused_name() -> str:
    names = (f"finding{number}.npz" for number in itertools.count(1))
    return next(name for name in names if not Path(name).exists())

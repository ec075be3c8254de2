"""The tab that chooses what the model runs on, and what the solver may take for granted."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from explorer.errors import InputError
from explorer.views.markup import Markup, tag
from explorer.views.panels.elements import button, columns, field, form, section, submit
from explorer.views.words import shorten
from explorer.widgets.drawer import Badge, Tab
from explorer.widgets.workspace import Workspace

Fields = Mapping[str, str]


class InputsTab(Tab):
    name = "Inputs"

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._names = workspace, workspace.model.network.required_inputs

    def handlers(self) -> Mapping[str, Callable[..., object]]:
        return {
            "sample": self._sample,
            "load": lambda fields: self._load(fields["target"], fields["path"].strip()),
            "upload": self._upload,
            "state": self._state,
            "unstate": lambda: self._workspace.edit_facts({}, []),
        }

    def badge(self) -> Badge | None:
        return Badge("edited") if self._workspace.is_edited else None

    def html(self) -> Markup:
        return columns(self._sample_form(), self._file_form(), self._facts_form())

    def _sample_form(self) -> Markup:
        """An empty size is chosen automatically, and shows its value as a placeholder."""
        workspace = self._workspace
        chosen, now = workspace.sizes, workspace.facts.sizes(workspace.debugger.inputs if workspace.debugger else {})
        fields = [
            field(symbol, f"size {symbol}", value=chosen.get(symbol), placeholder=now.get(symbol), inputmode="numeric")
            for symbol in workspace.facts.input_symbols
        ]
        seeding = field("seed", "seed", value=workspace.seed, inputmode="numeric")
        return section("Run on samples", [form("sample", fields, seeding, submit("Run"))])

    def _file_form(self) -> Markup:
        options = [tag("option", shorten(name, 40), value=at) for at, name in enumerate(self._names)]
        target = tag("select", tag("option", "all inputs", value=""), options, name="target")
        fields = form(
            "load",
            tag("label", tag("span", "for"), target),
            field("path", "path", placeholder=".npz, .npy, JSON, image, WAV"),
            submit("Load"),
            tag("label", "Upload…", tag("input", type="file"), class_="action upload"),
        )
        notes = (tag("p", tag("small", note)) for note in self._workspace.input_notes)
        return section("Run on a file", [fields, *notes])

    def _facts_form(self) -> Markup:
        workspace = self._workspace
        facts = self._own_facts() | workspace.stated
        fields = form(
            "state",
            (field(shorten(name, 40), f"fact {at}", value=fact) for at, (name, fact) in enumerate(facts.items())),
            field("assume", "assume", value="; ".join(workspace.assumed), placeholder="H % 32 == 0; seq <= 128"),
            submit("Infer"),
            button("Reset", "unstate") if workspace.is_edited else None,
        )
        caveat = tag("p", tag("small", "The shapes shown hold only for inputs that fit these."))
        return section("Infer shapes from", [fields, caveat] if workspace.is_edited else [fields], "statements")

    def _own_facts(self) -> dict[str, str]:
        facts = self._workspace.model.infer()
        return {name: str(facts[name]) for name in self._names}

    def _sample(self, fields: Fields) -> None:
        typed = {name.removeprefix("size "): text for name, text in fields.items() if name != "seed" and text.strip()}
        sizes = {symbol: _whole_number(text, symbol) for symbol, text in typed.items()}
        seed = _whole_number(fields["seed"] or "0", "The seed")
        if seed < 0:
            raise InputError(f"The seed must be 0 or more, not {seed}.")
        self._workspace.sample(seed, sizes)

    def _load(self, target: str, path: str | Path) -> None:
        if not path:
            raise InputError("Type the path of a file on the kernel's machine, or upload one.")
        debugger = self._workspace.debugger
        others: dict[str, Any] = debugger.inputs if debugger else {}
        self._workspace.run(others | {self._names[int(target)]: Path(path)} if target else Path(path))

    def _upload(self, fields: Fields, name: str, content: memoryview) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, Path(name).name)
            file.write_bytes(content)
            self._load(fields["target"], file)

    def _state(self, fields: Fields) -> None:
        own = self._own_facts()
        typed = {name: fields.get(f"fact {at}", "").strip() for at, name in enumerate(self._names)}
        assumed = [condition.strip() for condition in fields["assume"].split(";") if condition.strip()]
        self._workspace.edit_facts({name: text for name, text in typed.items() if text not in ("", own[name])}, assumed)


def _whole_number(text: str, what: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InputError(f"{what} must be a whole number, not {text!r}.") from None

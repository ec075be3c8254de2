"""The tab that edits the InputSpec: one form, which is applied whole or refused whole."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from explorer.api.input_spec import InputSpec
from explorer.errors import InputError
from explorer.inputs.assumed_values import flags
from explorer.inputs.preparation import Inputs, takes_colour_images
from explorer.inputs.renaming import parse_new_names, renamed_in
from explorer.inputs.text.prompts import takes_text
from explorer.phrases import count
from explorer.views.markup import Markup, tag
from explorer.views.panels.elements import button, field, submit
from explorer.views.words import shorten
from explorer.widgets.drawer import Badge, Tab
from explorer.widgets.workspace import Source, Workspace

Fields = Mapping[str, str]

_ALL = "all"
"""In the names of fields, this stands for all inputs, where a number stands for one."""
_IN_MEMORY = "your data"
_LINE_BREAK = "↵"


class InputsTab(Tab):
    name = "Inputs"

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._names = workspace, workspace.model.network.required_inputs
        self._shown_spec, self._version = workspace.spec, 0

    def handlers(self) -> Mapping[str, Callable[..., object]]:
        return {
            "apply": self._apply,
            "upload": self._upload,
            "reset_inputs": lambda: self._workspace.apply(
                self._workspace.spec.replace(facts={}, sizes={}, assume=(), seed=0, rename={})
            ),
        }

    def badge(self) -> Badge | None:
        return Badge("edited") if self._is_edited else None

    @property
    def _is_edited(self) -> bool:
        return self._is_narrowed or bool(self._workspace.spec.rename)

    @property
    def _is_narrowed(self) -> bool:
        return bool(self._workspace.spec.facts or self._workspace.spec.conditions)

    def html(self) -> Markup:
        workspace, spec = self._workspace, self._workspace.spec
        if spec is not self._shown_spec:  # a new version makes the browser drop what was typed
            self._shown_spec, self._version = spec, self._version + 1
        example = next((f"{name} == 1" for name in flags(workspace.model.network)), "H % 32 == 0")
        assume = field("assume", "assume", value="; ".join(spec.assume), placeholder=f"{example}; seq <= 128")
        purpose = "Forget the shapes, sizes, assumptions, names and seed. Your data stays"
        reset = button("Reset", "reset_inputs", title=purpose) if self._is_edited else None
        caveat = "The shapes in the graph hold only for such inputs." if self._is_narrowed else None
        notes = [note for note in workspace.input_notes if note not in workspace.notice]  # that is on show already
        return tag(
            "form",
            self._text_field(),
            tag("div", self._input_table(), (tag("p", tag("small", note)) for note in notes)),
            self._image_fields(),
            tag("div", self._size_fields()),
            tag("div", assume, self._rename_field(), submit("Apply"), reset),
            caveat and tag("small", caveat),
            class_="input-spec",
            data_action="apply",
            data_version=self._version,
            autocomplete="off",
        )

    def _text_field(self) -> Markup | None:
        if not takes_text(self._workspace.model.network):
            return None
        batch = self._workspace.spec.text or ()
        placeholder = count(len(batch), "text") if batch else "Type a sentence, and press Enter"
        return tag("div", field("text", "text", value=self._shown_text(), placeholder=placeholder))

    def _image_fields(self) -> Markup | None:
        spec = self._workspace.spec
        if not (spec.images or takes_colour_images(self._workspace.model.network)):
            return None
        return tag(
            "div",
            field("image mean", "mean", value=_numbers(spec.mean), placeholder="such as 0.485, 0.456, 0.406"),
            field("deviation", "std", value=_numbers(spec.std), placeholder="such as 0.229, 0.224, 0.225"),
        )

    def _shown_text(self) -> str:
        """A line break shows as a sign, since the field has one line. A batch or a pair does not show."""
        match self._workspace.spec.text:
            case (str(text),):
                return text.replace("\n", _LINE_BREAK)
        return ""

    def _input_table(self) -> Markup:
        workspace, facts = self._workspace, self._own_facts() | dict(self._workspace.spec.facts)
        cells = [tag("h4", heading) for heading in ("Input", "Shape", "Path of data", "")]
        for at, name in enumerate(self._names):
            is_fed_back = workspace.sources.get(name) is Source.FED_BACK
            is_text = workspace.spec.text and workspace.sources.get(name) is Source.GIVEN
            otherwise = "fed back" if is_fed_back else "from the text" if is_text else "a sample"
            data = None if is_fed_back else self._data_text(name)
            cells += [
                tag("span", shorten(name, 40), title=name),
                _text(f"fact {at}", name, value=facts[name], class_="fact"),
                _text(
                    f"data {at}",
                    f"Data for {name}",
                    value=data,
                    placeholder=otherwise,
                    disabled="" if is_fed_back else None,
                ),
                tag("span") if is_fed_back else _upload_button(at, name),
            ]
        if len(self._names) > 1:
            path = _text(f"data {_ALL}", "Data for all inputs", placeholder=".npz, CSV, JSON, folder")
            cells += [tag("small", "all inputs"), tag("span"), path, _upload_button(_ALL, "all inputs")]
        return tag("div", cells, class_="input-table")

    def _size_fields(self) -> list[Markup]:
        """An empty size is left open, and shows as a placeholder what it is in this run."""
        workspace, spec, sizes = self._workspace, self._workspace.spec, self._sizes()
        now = workspace.facts.sizes(workspace.debugger.inputs if workspace.debugger else {})
        return [
            *(
                field(name, f"size {name}", value=sizes.get(name), placeholder=now.get(name), inputmode="numeric")
                for name in workspace.facts.input_symbols
            ),
            field("seed", "seed", value=spec.seed, inputmode="numeric"),
        ]

    def _sizes(self) -> dict[str, int]:
        """The sizes that are set, by the names on show."""
        spec = self._workspace.spec
        return {spec.rename.get(name, name): size for name, size in spec.sizes.items()}

    def _rename_field(self) -> Markup:
        """Its placeholder shows a symbol of the outputs, preferably one that the solver named."""
        workspace, facts = self._workspace, self._workspace.facts
        symbols = sorted({symbol for name in workspace.model.outputs if name for symbol in facts[name].symbols})
        example = min(symbols, key=facts.input_symbols.__contains__, default="symbol")
        return field("rename", "rename", value=_written(workspace.spec.rename), placeholder=f"{example}=length")

    def _own_facts(self) -> dict[str, str]:
        """As the file declares them. An inferred fact would hide a symbol that the model pins, such as a batch size."""
        return {name: str(fact) for name, fact in self._workspace.model.infer().stated_inputs.items()}

    def _data_text(self, name: str) -> str:
        spec = self._workspace.spec
        if name not in spec.given:
            return ""
        file = spec.file_of(name)
        return str(file) if file and file.exists() else _IN_MEMORY  # an upload leaves no file

    def _apply(self, fields: Fields) -> None:
        """Applies the changes in the form. What it has no field for stays as it is."""
        spec, own = self._workspace.spec, self._own_facts()
        typed = {name: text.strip() for name, text in fields.items()}
        facts, sizes, given = dict(spec.facts), self._sizes(), dict[str, Any](spec.given)
        files: list[Inputs] = [Path(path)] if (path := typed.get(f"data {_ALL}")) else []
        for at, name in enumerate(self._names):
            if (fact := typed.get(f"fact {at}")) in ("", own[name]):
                facts.pop(name, None)
            elif fact:
                facts[name] = fact
            if (data := typed.get(f"data {at}")) not in (None, self._data_text(name)):
                given.pop(name, None)
                files += [{name: Path(data)}] if data else []
        for name in self._workspace.facts.input_symbols:
            if size := typed.get(f"size {name}"):
                sizes[name] = _whole_number(size, name)
            elif size is not None:
                sizes.pop(name, None)
        assumed = _items(typed.get("assume", ";".join(spec.assume)))
        rename = parse_new_names(_items(typed.get("rename", _written(spec.rename))))
        changed = {new: rename.get(old, old) for old, new in spec.rename.items()} | rename
        sizes = {changed.get(name, name): size for name, size in sizes.items()}
        assumed = [renamed_in(text, changed) for text in assumed]
        seed = _whole_number(typed.get("seed", str(spec.seed)) or "0", "The seed")
        if seed < 0:
            raise InputError(f"The seed must be 0 or more, not {seed}.")
        edited = spec.replace(given=given, facts=facts, sizes=sizes, assume=assumed, seed=seed, rename=rename)
        edited = edited.replace(**{key: typed[key] or None for key in ("mean", "std") if key in typed})
        if (text := fields.get("text")) not in (None, self._shown_text()):
            edited = edited.replace(text=None)
            files.insert(0, InputSpec(text=text.replace(_LINE_BREAK, "\n")) if text else None)
        self._workspace.apply(edited, *files)

    def _upload(self, fields: Fields, key: str, name: str, content: memoryview) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, Path(name).name)
            file.write_bytes(content)
            self._apply({**fields, f"data {key}": str(file)})


def _items(text: str) -> list[str]:
    return [each.strip() for each in text.split(";") if each.strip()]


def _numbers(values: Any) -> str:
    return ", ".join(map(str, values or ()))


def _written(rename: Mapping[str, str]) -> str:
    return "; ".join(f"{old}={new}" for old, new in rename.items())


def _text(name: str, label: str, **attributes: str | None) -> Markup:
    return tag("input", name=name, aria_label=label, spellcheck="false", **attributes)


def _upload_button(key: int | str, subject: str) -> Markup:
    picker = tag("input", type="file", data_key=key, aria_label=f"Upload a file for {subject}")
    return tag("label", "Upload…", picker, class_="action upload")


def _whole_number(text: str, what: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InputError(f"{what} must be a whole number, not {text!r}.") from None

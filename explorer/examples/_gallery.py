"""Finds the examples. A new one needs only its file, whose first comment describes it."""

from __future__ import annotations

import re
from pathlib import Path

from explorer.formats.base import Format
from explorer.formats.registry import identify
from explorer.phrases import count
from explorer.views.display import Display, Section

_COMMENT = re.compile(r"^(?:#|<!--) (.+?)(?: -->)?$", re.MULTILINE)


def files() -> dict[str, Path]:
    return {file.stem: file for file in sorted(Path(__file__).parent.glob("[a-z]*.*"))}


class Gallery(dict[str, str]):
    def __init__(self) -> None:
        super().__init__({name: _COMMENT.findall(file.read_text("utf-8"))[0] for name, file in files().items()})

    def __repr__(self) -> str:
        return self._display().text()

    def _repr_html_(self) -> str:
        return self._display().html()

    def _display(self) -> Display:
        kinds = {name: identify(file.read_bytes()) for name, file in files().items()}
        formats = {name: kind.short_name for name, kind in kinds.items() if isinstance(kind, Format)}
        rows = [(name, formats[name], about) for name, about in self.items()]
        return Display("Examples", f"{count(len(rows), 'model')} for explorer.examples.load(name)", [Section("", rows)])

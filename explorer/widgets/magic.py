"""`%%graph`, which `%load_ext explorer` provides."""

from __future__ import annotations

import keyword
import re
from typing import Any

from explorer.api.model import Model, load
from explorer.errors import InputError, ModelError
from explorer.formats import registry
from explorer.io.files import GivenData
from explorer.ops.base.custom import unknown_ops
from explorer.phrases import count
from explorer.views import summaries
from explorer.views.display import Display, Section

_QUIET = "--quiet"
_XML_DECLARATION = re.compile(r"\A(\s*)<\?xml[^>\n]*\?>")


def load_ipython_extension(shell: Any) -> None:
    def graph(line: str, cell: str) -> Shown | None:
        """%%graph NAME [--quiet]

        Reads the rest of the cell as ONNX text, GraphDef text or IR XML, binds the model to NAME and shows it.
        With --quiet it shows nothing.
        """
        words = line.partition("#")[0].split()
        name = _name([word for word in words if word != _QUIET])
        shell.user_ns[name] = model = _read(cell)
        return None if _QUIET in words else Shown(model)

    shell.register_magic_function(graph, "cell")


class _Cell(GivenData):
    is_typed = True


class Shown:
    """What the writer of a graph wants to see: its picture, and whatever is wrong with it."""

    def __init__(self, model: Model) -> None:
        facts, self._picture = model.infer(), model.draw()
        unknown = unknown_ops(model.network)
        verdict = count(len(unknown), "unknown op") if unknown and not facts.conflicts else summaries.verdict(facts)
        sections = [Section("Unknown ops", [(sentence,) for sentence in unknown], alarming=True)]
        sections += summaries.finding_sections(facts)
        self._display = Display(model.network.name, f"{summaries.overview(model.network)}; {verdict}", sections)

    def __repr__(self) -> str:
        return self._display.text()

    def _repr_html_(self) -> str:
        return f"{self._display.html()}{self._picture._repr_html_()}"


def _name(words: list[str]) -> str:
    if len(words) != 1 or not words[0].isidentifier() or keyword.iskeyword(words[0]):
        given = f", not {' '.join(words)!r}" if words else ""
        raise InputError(f"%%graph takes one Python name for the model{given}. Write '%%graph model [{_QUIET}]'.")
    return words[0]


def _read(cell: str) -> Model:
    # A blank line stands in for `%%graph`, so that an error counts lines as the editor does. Nothing may come
    # before an XML declaration, and a cell has no encoding to declare.
    text = "\n" + _XML_DECLARATION.sub(r"\1", cell)
    given = _Cell(text.encode(errors="replace"), "This cell")
    if not cell.strip() or registry.identify(given.head) is None:
        starts = "; ".join(each.text_start for each in registry.formats() if each.text_start)
        raise ModelError(f"This cell does not start like a model. Start {starts}.")
    model = load(given)
    registry.format_of(model.network).check_cell(given, model.network)
    return model

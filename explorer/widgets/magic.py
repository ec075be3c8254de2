"""`%%graph`, which `%load_ext explorer` provides."""

from __future__ import annotations

import keyword
import math
import re
from typing import Any

from explorer.api.model import Model, load
from explorer.errors import InputError, ModelError
from explorer.io.detect import Format
from explorer.io.files import GivenData
from explorer.phrases import count
from explorer.views import summaries
from explorer.views.report import Report

_QUIET = "--quiet"
_XML_DECLARATION = re.compile(r"\A(\s*)<\?xml[^>\n]*\?>")

# What people bring from Python. ONNX's parser meets each with no more than "expected ')'".
_CALL = r"= *[\w.]+ *(<[^>]*>)? *\([^()]*"
_HABITS = {
    r"\bfloat(32|64)\b": "ONNX text writes float32 as 'float' and float64 as 'double'.",
    _CALL + r"\(": "Calls cannot be nested. Give the inner one a line and a name of its own.",
    _CALL + r"\w *=": "An attribute goes before the operands, as in 'Softmax <axis = 1> (x)'.",
    _CALL + r"(?<=[(,]) *[-\d\[]": (
        "An operand must be a name. Declare a constant before the braces, as in <float one = {1}, int64[1] axes = {0}>."
    ),
    r"= *\w+ *[-+*/@] *\w": "There are no operators. Write the op, as in 'y = Add (a, b)'.",
}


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


class Shown:
    """What the writer of a graph wants to see: its picture, and whatever is wrong with it."""

    def __init__(self, model: Model) -> None:
        facts, self._picture = model.infer(), model.draw()
        about = f"{summaries.overview(model.network)}; {summaries.verdict(facts)}"
        self._report = Report(model.network.name, about, summaries.finding_sections(facts))

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str:
        return self._report.html() + self._picture._repr_html_()


def _name(words: list[str]) -> str:
    if len(words) != 1 or not words[0].isidentifier() or keyword.iskeyword(words[0]):
        given = f", not {' '.join(words)!r}" if words else ""
        raise InputError(f"%%graph takes one Python name for the model{given}. Write '%%graph model [{_QUIET}]'.")
    return words[0]


def _read(cell: str) -> Model:
    # A blank line stands in for `%%graph`, so that an error counts lines as the editor does. Nothing may come
    # before an XML declaration, and a cell has no encoding to declare.
    text = "\n" + _XML_DECLARATION.sub(r"\1", cell)
    given = GivenData(text.encode(errors="replace"))
    if given.kind is None or not cell.strip():
        raise ModelError(
            "This cell does not start like a model. GraphDef text starts with 'node {', IR with '<net', "
            'and ONNX text with a header such as <ir_version: 10, opset_import: ["": 21]>.'
        )
    try:
        model = load(given.read())
    except ModelError as error:
        message = str(error).replace(str(given), "This cell", 1)
        raise ModelError(message + _advice(message, text) if given.kind is Format.ONNX_TEXT else message) from None
    if given.kind is Format.ONNX_TEXT:
        _check_constants(model)
    return model


def _advice(message: str, text: str) -> str:
    place = re.search(r", at line (\d+),", message)
    line = text.split("\n")[int(place[1]) - 1].partition("#")[0] if place else ""
    return next((f"\n{advice}" for habit, advice in _HABITS.items() if re.search(habit, line)), "")


def _check_constants(model: Model) -> None:
    """Weights are read when first needed, but one that was typed is better refused while its cell is in view."""
    for name, value in model.network.values.items():
        if value.weight is not None:
            try:
                value.weight.read()
            except ModelError:
                elements = count(math.prod(value.weight.shape), "element")
                raise ModelError(
                    f"The constant '{name}' is {value.weight}, so write {elements} in its braces."
                ) from None

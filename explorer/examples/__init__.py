"""A small gallery of models, each kept as readable text beside this file."""

from __future__ import annotations

from pathlib import Path

from explorer.api import model as _model
from explorer.errors import UnknownNameError, suggestion
from explorer.examples._gallery import Gallery as _Gallery
from explorer.examples._gallery import files as _files

__all__ = ["gallery", "load", "text"]


def gallery() -> dict[str, str]:
    """Returns a dict from each example's name to a sentence about it. It displays as a table.

    >>> explorer.examples.gallery()["scorer"]
    'Three dense layers that give each point a score.'
    """
    return _Gallery()


def load(name: str) -> _model.Model:
    """Returns an example as a Model.

    Args:
        name: One of the names in `gallery()`.

    >>> explorer.examples.load("scorer").outputs
    ('score',)
    """
    return _model.load(_file(name))


def text(name: str) -> str:
    """Returns an example's source, as ONNX text, GraphDef text or IR XML. It can be pasted into a `%%graph` cell.

    Args:
        name: One of the names in `gallery()`.

    >>> "MatMul" in explorer.examples.text("scorer")
    True
    """
    return _file(name).read_text(encoding="utf-8")


def _file(name: str) -> Path:
    files = _files()
    if not isinstance(name, str) or name not in files:
        advice = suggestion(str(name), files) or " explorer.examples.gallery() lists them."
        raise UnknownNameError(f"There is no example {name!r}.{advice}")
    return files[name]


def __dir__() -> list[str]:
    return __all__

"""Small models that PyTorch exported, stored so that the lesson on exporting needs no PyTorch."""

from __future__ import annotations

from pathlib import Path

from explorer.api.model import Model, load
from explorer.errors import UnknownNameError
from explorer.phrases import quoted

FOLDER = Path(__file__).parent


def stored_export(name: str) -> Model:
    """Returns one of the models that PyTorch exported for the lesson "From PyTorch to a graph".

    Args:
        name: "gate", "halver", "head" or "pool".

    >>> [node.op_type for node in explorer.course.stored_export("gate").nodes]
    ['Relu']
    """
    names = sorted(file.stem for file in FOLDER.glob("*.onnx"))
    if not isinstance(name, str) or name not in names:
        raise UnknownNameError(f"There is no stored export {name!r}. There are {quoted(names)}.")
    return load(FOLDER / f"{name}.onnx")

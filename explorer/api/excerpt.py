"""The result of `Debugger.extract`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explorer.formats.registry import writable_format
from explorer.inputs.files.writing import run_writer
from explorer.io.writing import Target, Writer, sources_of
from explorer.views import summaries
from explorer.views.display import Display, Displayed

if TYPE_CHECKING:
    from explorer.api.model import Model


class Excerpt(Displayed):
    """A part of a model, with the values that it had in a run. Made by `Debugger.extract`.

    Attributes:
        model: The part.
        inputs: Its inputs, by name.
        outputs: Its outputs, without those that the run did not reach.

    >>> debugger = explorer.examples.load("scorer").debug({"x": [[1, 2]]})
    >>> position = debugger.goto("mix2")
    >>> list(debugger.extract().inputs)
    ['h1']
    """

    def __init__(self, model: Model, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        self.model = model
        self.inputs = inputs
        self.outputs = outputs

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the part as ONNX, and its values beside it: `bug.onnx` and `bug.inputs.npz`.

        The values have the keys `in/<name>` and `out/<name>`. If `.npz` cannot hold them, they go in `bug.inputs.json`.

        Args:
            path: The path of the model.
        """
        writable_format(self.model.network, "saved")
        self.model._save(path, dict([self._values_file(path)]))

    def values_path(self, path: str | os.PathLike[str]) -> Path:
        """Returns the path at which `save` writes the values.

        Args:
            path: The path of the model.
        """
        return self._values_file(path)[0].path

    def _values_file(self, path: str | os.PathLike[str]) -> tuple[Target, Writer]:
        target = Target(path, sources_of(self.model.network))
        suffix, write = run_writer(self.inputs, self.outputs)
        return target.beside(target.path.stem + suffix), write

    def _display(self) -> Display:
        network = self.model.network
        sections = [summaries.values_section("Inputs", self.inputs), summaries.values_section("Outputs", self.outputs)]
        return Display(network.name, summaries.overview(network), sections)

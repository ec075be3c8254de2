"""`Model.extract` and `Debugger.extract`."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.analysis.extract.cuts import Cut
from explorer.analysis.extract.extraction import build_part, open_types
from explorer.analysis.extract.surroundings import Surroundings, self_contained_cut, torn_resources
from explorer.api.displayed import Displayed
from explorer.api.handouts import read_only
from explorer.api.model import Model
from explorer.api.tensor_files import json_writer, npz_writer
from explorer.errors import ExplorerError, InputError
from explorer.formats.onnx.extracts import source_of_part
from explorer.graph import DEAD, Container, Handle, Network, Node, ValueType, describe, type_of
from explorer.graph.tf_frames import whole_body, whole_node
from explorer.inputs.arguments import several
from explorer.inputs.files.records import VERSION
from explorer.io.sources import inherit_inputs, sources_of
from explorer.io.writing import Target

if TYPE_CHECKING:
    from explorer.api.debugger import Debugger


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
        """Writes `bug.onnx`, and beside it `bug.inputs.npz` with the keys `in/<name>` and `out/<name>`.

        If there are values that `.npz` cannot hold, such as sequences, it is `bug.inputs.json`.
        """
        self.model._check_writable("saved")
        if state := self.model.network.saved_state():
            raise InputError(
                f"This part reads the state {next(iter(state))!r}, which a file cannot hold. "
                "Extract it with a `start` after the node that loads it."
            )
        target = Target(path, sources_of(self.model.network))
        if self._is_plain:
            sides = ("in", self.inputs), ("out", self.outputs)
            named = {f"{side}/{name}": array for side, arrays in sides for name, array in arrays.items()}
            write_values = npz_writer({"version": np.array(VERSION), **named})
        else:
            write_values = json_writer({"version": VERSION, "inputs": self.inputs, "outputs": self.outputs})
        self.model._save(path, {self._values_file(target): write_values})

    @property
    def _is_plain(self) -> bool:
        """Whether `.npz` can hold its values as they are."""
        values = *self.inputs.values(), *self.outputs.values()
        return all(
            isinstance(data, np.ndarray) and data.dtype.kind in "biufc" and data.dtype.isbuiltin < 2 for data in values
        )

    @property
    def _suffix(self) -> str:
        return ".inputs.npz" if self._is_plain else ".inputs.json"

    def _values_file(self, model: Target) -> Target:
        return model.beside(model.path.stem + self._suffix)


def extract(model: Model, outputs: Any, start: Any) -> Model:
    network, fact = model.network, model._inference().fact
    cut = Cut(network, _wanted(network, outputs), _names(network, start, "start"))
    for name in [*torn_resources(cut), *(name for name in cut.inputs if fact(name).container is Container.RESOURCE)]:
        raise InputError(
            f"The part would need '{name}', a handle to contents that only a run has. Start after the nodes that "
            "read it, or use debugger.extract(), which takes the contents along."
        )
    return _as_model(build_part(cut, open_types([*cut.inputs, *cut.outputs], fact), network.saved_state), network)


def extract_here(debugger: Debugger, outputs: Any, start: Any, body: bool) -> Excerpt:
    network, region = debugger.model.network, None
    if outputs is None:
        outputs, region = (whole_body if body else whole_node)(network, node := _node_at_hand(debugger))
        if not body and not outputs:
            raise InputError(f"{node.title} computes no value, so there is nothing to extract. Go to another node.")
    elif body:
        raise InputError("Give either `outputs` or `body=True`, not both.")
    names, results = _wanted(network, outputs), {}
    for name in names:
        with contextlib.suppress(ExplorerError):  # the run may fail before it
            results[name] = debugger.value(name)
    gone = {name for name, data in results.items() if data is DEAD or isinstance(data, Handle)}
    if not (live := [name for name in names if name not in gone]):
        raise InputError(f"'{names[0]}' is {describe(results[names[0]])} here, so there is no tensor to extract.")
    edited = [edit.name for edits in debugger._cursor.recording.edits.values() for edit in edits]
    cut = self_contained_cut(network, live, _names(network, start, "start"), region, edited)
    return _with_values(debugger, cut, {name: results[name] for name in live if name in results})


def _with_values(debugger: Debugger, cut: Cut, outputs: dict[str, Any]) -> Excerpt:
    values = {name: _live_value(debugger, name) for name in cut.inputs}
    types = open_types([*cut.inputs, *cut.outputs], debugger.model._inference().fact)
    types |= {name: _exact_type(data, types[name]) for name, data in (values | outputs).items()}
    around = Surroundings(cut, debugger._cursor.recording, debugger._cursor.machine)
    stand_ins = {name: op for name, data in values.items() if (op := around.stand_in(name, data))}
    state = around.state
    part = _as_model(build_part(cut, types, lambda: state, stand_ins), cut.network)
    return Excerpt(part, {name: read_only(values[name]) for name in part.inputs}, outputs)


def _as_model(part: Network, whole: Network) -> Model:
    if whole.format == "ONNX":
        part = replace(part, source=source_of_part(whole, part))
    inherit_inputs(part, whole)
    return Model(part)


def _names(network: Network, given: Any, option: str) -> list[str]:
    """A node stands for its outputs."""
    names: list[str] = []
    for item in several(given, option, "value names"):
        names += filter(None, network.node(item).outputs) if isinstance(item, Node) else [network.value(item).name]
    return names


def _wanted(network: Network, outputs: Any) -> list[str]:
    if not (names := _names(network, outputs, "outputs")):
        raise InputError("There is nothing to extract. Name at least one value in `outputs`.")
    return names


def _node_at_hand(debugger: Debugger) -> Node:
    if (node := debugger.position.node) is None:
        raise InputError("The debugger is before the first node. Go to one with goto(), or name the `outputs`.")
    return node


def _live_value(debugger: Debugger, name: str) -> Any:
    if (data := debugger._find(debugger.model.network.values[name])) is DEAD:
        raise InputError(f"'{name}' would be an input, but is dead here. Go to where it is live, or start before it.")
    return data


def _exact_type(data: Any, inferred: ValueType) -> ValueType:
    found = type_of(data)
    if isinstance(data, np.ndarray):
        return replace(found, optional=inferred.optional)
    return replace(inferred, dtype=found.dtype) if found.dtype is not None else inferred

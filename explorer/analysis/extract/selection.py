"""Chooses the part of a model that a user asks for: by its ends, or by the position of a debugger."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from explorer.analysis.extract.cuts import Cut
from explorer.analysis.extract.extraction import build_part, open_types
from explorer.analysis.extract.surroundings import RunContext, partly_filled_resources, self_contained_cut
from explorer.debugger.cursor import Cursor
from explorer.errors import ExplorerError, InputError
from explorer.evaluator.readonly import read_only
from explorer.formats.base import WritableFormat
from explorer.formats.registry import format_of
from explorer.graph import DEAD, Container, Handle, Network, Node, ValueType, describe, type_of
from explorer.graph.tf_frames import whole_body, whole_node
from explorer.inputs.arguments import several

FactOf: TypeAlias = Callable[[str], ValueType]


def part_between(network: Network, fact: FactOf, outputs: Any, start: Any) -> Network:
    """The nodes that `outputs` need, back to `start`."""
    cut = Cut(network, _wanted(network, outputs), _names(network, start, "start"))
    for name in [
        *partly_filled_resources(cut),
        *(name for name in cut.inputs if fact(name).container is Container.RESOURCE),
    ]:
        raise InputError(
            f"The part would need '{name}', a handle to contents that only a run has. Start after the nodes that "
            "read it, or use debugger.extract(), which takes the contents along."
        )
    return _with_source(build_part(cut, open_types([*cut.inputs, *cut.outputs], fact), network.saved_state), network)


def part_at(
    cursor: Cursor, fact: FactOf, outputs: Any, start: Any, body: bool
) -> tuple[Network, dict[str, Any], dict[str, Any]]:
    """The part at a debugger's position, with its inputs and outputs there."""
    network, region = cursor.machine.program.network, None
    if outputs is None:
        if (node := cursor.machine.position.node) is None:
            raise InputError("The debugger is before the first node. Go to one with goto(), or name the `outputs`.")
        outputs, region = (whole_body if body else whole_node)(network, node)
        if not body and not outputs:
            raise InputError(f"{node.title} computes no value, so there is nothing to extract. Go to another node.")
    elif body:
        raise InputError("Give either `outputs` or `body=True`, not both.")
    names, results = _wanted(network, outputs), {}
    for name in names:
        with contextlib.suppress(ExplorerError):  # the run may fail before it
            results[name] = read_only(cursor.find(network.values[name]))
    gone = {name for name, data in results.items() if data is DEAD or isinstance(data, Handle)}
    if not (live := [name for name in names if name not in gone]):
        raise InputError(f"'{names[0]}' is {describe(results[names[0]])} here, so there is no tensor to extract.")
    results = {name: data for name, data in results.items() if name not in gone}
    edited = [edit.name for edits in cursor.recording.edits.values() for edit in edits]
    cut = self_contained_cut(network, live, _names(network, start, "start"), region, edited)
    values = {name: cursor.find(network.values[name]) for name in cut.inputs}
    for name in (name for name, data in values.items() if data is DEAD):
        raise InputError(f"'{name}' would be an input, but is dead here. Go to where it is live, or start before it.")
    types = open_types([*cut.inputs, *cut.outputs], fact)
    types |= {name: _exact_type(data, types[name]) for name, data in (values | results).items()}
    context = RunContext(cut, cursor.recording, cursor.machine)
    stand_ins = {name: op for name, data in values.items() if (op := context.stand_in(name, data))}
    state = context.state
    part = _with_source(build_part(cut, types, lambda: state, stand_ins), network)
    return part, {name: read_only(values[name]) for name in part.graph.inputs}, results


def _with_source(part: Network, whole: Network) -> Network:
    format = format_of(whole)
    return replace(part, source=format.source_of_part(whole, part)) if isinstance(format, WritableFormat) else part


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


def _exact_type(data: Any, inferred: ValueType) -> ValueType:
    found = type_of(data)
    if isinstance(data, np.ndarray):
        return replace(found, optional=inferred.optional)
    return replace(inferred, dtype=found.dtype) if found.dtype is not None else inferred

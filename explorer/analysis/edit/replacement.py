"""Gives a weight or a constant of a model other contents."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.analysis.edit.redeclaring import apply_edit, declarations_after, new_conflicts
from explorer.errors import InputError, UnknownNameError
from explorer.formats.registry import writable_format
from explorer.graph import Array, Container, Network, Node, Origin, Value, ValueType, Weight
from explorer.graph.rewriting import Rewrite
from explorer.graph.traversal import ancestors
from explorer.graph.types import UNKNOWN
from explorer.inputs.coercion import as_array, misfit
from explorer.notes import note
from explorer.phrases import quoted
from explorer.solver.inference import Inference


def replace_constant(inference: Inference, name: str | Node, data: Any) -> Network:
    """The network with `data` in a constant. It keeps its dtype, unless the dtype of `data` removes a conflict."""
    network = inference.network
    format = writable_format(network, "edited", "To change a value for one run, set it in the debugger.")
    values = _values_called(network, name)
    for value in values:
        _check_is_constant(inference, value)
    what, dtype = f"The new value of '{values[0].name}'", inference.fact(values[0].name).dtype

    def edited(array: Array) -> Network:
        weight = Weight.of(array.copy())
        replaced = {value.name: weight for value in values}
        declared = {value.name: _declaration(value, weight) for value in values}
        return apply_edit(format, network, Rewrite(declarations_after(network, replaced, declared), replaced=replaced))

    own = as_array(what, data, UNKNOWN)
    if inference.conflicts and own.dtype != dtype and {own.dtype.kind, np.dtype(dtype).kind} <= set("biuf"):
        with np.errstate(all="ignore"):
            retyped, converted = edited(own), edited(own.astype(dtype))
        if len(Inference(retyped).conflicts) < len(Inference(converted).conflicts):
            return retyped
    result = edited(as_array(what, data, ValueType(dtype, None)))
    if conflicts := new_conflicts(Inference(result), inference):
        note(f"With the new value of '{values[0].name}', the model has a conflict. {conflicts[0].message}")
    return result


def _values_called(network: Network, name: str | Node) -> list[Value]:
    """The value with this name, or the output of that node. A function's constant has a value in each call."""
    try:
        return [network.value(name)]  # type: ignore[arg-type]  # it refuses a Node, too
    except UnknownNameError:
        namesakes = [value for value in network.values.values() if value.file_name == name]
        sources = [node and node.source for node in (network.producer(value.name) for value in namesakes)]
        if sources and all(source is not None and source is sources[0] for source in sources):
            return namesakes
        nodes = [node for node in network.nodes if name in (node, node.name) and len(node.outputs) == 1]
        if namesakes or not nodes:
            raise
        return [network.values[nodes[0].outputs[0]]]


def _check_is_constant(inference: Inference, value: Value) -> None:
    """Accepts a stored tensor, and one that a node computes from stored tensors alone."""
    network, node = inference.network, inference.network.producer(value.name)
    if value.weight is not None:
        return
    if node is None:
        advice = "Give it when you run the model, or declare its sizes with with_inputs()." if not value.owner else ""
        raise InputError(f"'{value.name}' is an input, not a weight or a constant.", advice=advice)
    is_tensor = node.is_pure and len(node.outputs) == 1 and inference.fact(value.name).container is Container.TENSOR
    if not is_tensor or _varies(network, value.name):
        stored = [name for name in node.inputs if name and not _varies(network, name)]
        raise InputError(
            f"'{value.name}' is not a weight or a constant: {node.title} computes it in each run.",
            advice=f"That node's constant operands are {quoted(stored)}." if stored else "",
        )


def _varies(network: Network, name: str) -> bool:
    """Whether a value depends on an input, on state or on random numbers."""
    return any(
        network.values[each].origin is Origin.INPUT or ((node := network.producer(each)) and node.uses_state)
        for each in ancestors(network, [name])
    )


def _declaration(value: Value, weight: Weight) -> ValueType:
    """The type of the new contents. An optional input keeps the sizes that it declares, if its new default fits."""
    sizes = value.declared.shape
    is_kept = value.origin is Origin.INPUT and (sizes is None or not misfit(weight.shape, sizes))
    return ValueType(weight.dtype, sizes if is_kept else weight.shape)

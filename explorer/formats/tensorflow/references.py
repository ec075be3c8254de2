"""Resolves TensorFlow 1's reference edges: binds each node that takes a reference to the variable behind it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from explorer.graph import Gate, Handle, ValueType
from explorer.graph.builder import NodeDraft
from explorer.ops.base.unsupported import Malformed, Unimplemented
from explorer.ops.op import Op
from explorer.ops.state.variables import ByReference, IsInitialised, Reference, WriteState


def bind_references(nodes: Sequence[NodeDraft]) -> None:
    """Updates the ops of `nodes`, which are those that fit their entry in the op table."""
    sources = {
        name: node
        for node in nodes
        for name, port in zip(node.outputs, node.signature.outputs, strict=False)
        if port.is_reference
    }
    variables = {name: _variables_behind(name, sources) for name in sources}
    for node in nodes:
        if isinstance(node.op, WriteState) and node.op_type == "Assign" and not node.op.keeps_shape:
            for variable in variables.get(node.inputs[0], ()):
                _forget_shape(variable)
    plain = {name for node in nodes for name in node.outputs} - sources.keys()
    for node in nodes:
        inputs = node.signature.inputs
        found = {at: variables[name] for at, name in enumerate(node.inputs) if name in variables}
        is_passed_on = any(port.is_reference for port in inputs)
        acts_on_it = is_passed_on and isinstance(node.op, WriteState | IsInitialised)
        if acts_on_it and node.inputs[0] in plain:
            node.op = Malformed(f"its first input must be a variable, and '{node.inputs[0]}' is none")
        elif acts_on_it and 0 not in found:
            node.op = Unimplemented("a reference that an unknown op gives")
        elif wrong := [
            name for name, port in zip(node.inputs, inputs, strict=True) if port.is_reference and name in plain
        ]:
            node.defect = (
                f"it needs a reference to a variable, but '{wrong[0]}' is a plain tensor. "
                "If the graph was frozen, freeze one that was built for inference"
            )
        elif found and (acts_on_it or not is_passed_on) and node.gate not in (Gate.MERGE, Gate.EXIT):
            if not isinstance(node.op, Op) or any(len(each) != 1 for each in found.values()):
                node.op = Unimplemented("a reference that goes into a function, or may be to either of two variables,")
                node.bodies = []
            else:
                handles = {at: _handle(variable) for at, (variable,) in found.items()}
                node.op = ByReference(node.op, handles, handed=range(acts_on_it))


def _variables_behind(name: str, sources: Mapping[str, NodeDraft]) -> list[NodeDraft]:
    nodes = [sources[name]]
    for node in nodes:
        for earlier, port in zip(node.inputs, node.signature.inputs, strict=False):
            if port.is_reference and earlier in sources and sources[earlier] not in nodes:
                nodes.append(sources[earlier])
    return [node for node in nodes if isinstance(node.op, Reference)]


def _handle(variable: NodeDraft) -> Handle:
    assert isinstance(variable.op, Reference)
    return variable.op.handle


def _forget_shape(variable: NodeDraft) -> None:
    handle = _handle(variable)
    variable.op = Reference(dataclasses.replace(handle, content=ValueType(handle.content.dtype)))

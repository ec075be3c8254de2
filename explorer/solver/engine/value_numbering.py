"""Recognises values that are computed alike, so that one source of data-dependent sizes gets one symbol."""

from __future__ import annotations

from collections.abc import Hashable

from explorer.graph import Node, Provider
from explorer.solver.engine.scope import Scope
from explorer.solver.engine.variables import Variable

_DEPTH = 5  # how far upstream two computations are compared
_MAX_OPERANDS = 5


def computation(scope: Scope, node: Node, depth: int = _DEPTH) -> Hashable:
    """A key that is equal for two nodes only if they give equal results in every run."""
    is_plain = all(isinstance(value, int | float | str | list) for value in node.attributes.values())
    if not node.is_pure or node.op.kernel_provider is not Provider.OURS:
        return node
    if depth == 0 or not is_plain or len(node.inputs) > _MAX_OPERANDS:
        return node
    operands = tuple(name and _contents(scope, scope.variable(name), depth - 1) for name in node.inputs)
    # Nodes of one type can stand under different opsets, in different functions; their signatures then differ.
    return node.op_type, id(node.signature), repr(dict(node.attributes)), operands


def _contents(scope: Scope, variable: Variable, depth: int) -> Hashable:
    while (source := _unchanged_from(scope, variable)) is not None:
        variable = source
    value = variable.value.peek()
    if value is not None and value.size <= 8:
        return str(variable.dtype.content), value.shape, repr(value.tolist())
    if variable.maker is None:
        return variable.name
    return computation(scope, variable.maker, depth), variable.maker.outputs.index(variable.name)


def _unchanged_from(scope: Scope, variable: Variable) -> Variable | None:
    """The input, if the variable is a reshaping or a broadcast of it to the shape that it had already."""
    node = variable.maker
    if node is None or not node.op.keeps_order or node.name in scope.shared.network.defects:
        return None
    source = scope.variable(node.inputs[0])
    shape = variable.fact().shape
    return source if shape is not None and shape == source.fact().shape else None

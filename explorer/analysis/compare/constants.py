"""The part of a model that does not depend on its inputs."""

from __future__ import annotations

import numpy as np

from explorer.graph import Array, Category, Network, Origin
from explorer.graph.dtypes import dtype_name

_LONGEST_CHAIN = 7  # as in a quantised constant that is converted, shifted, scaled, reshaped and transposed


def constant_names(network: Network) -> set[str]:
    """The weights, and the values that pure nodes compute from weights alone."""
    found = {name for name, value in network.values.items() if value.origin is Origin.WEIGHT}
    for node in network.nodes:
        if node.is_pure and found.issuperset(node.reads):
            found.update(filter(None, node.outputs))
    return found


def stored_tensor(network: Network, name: str, depth: int = _LONGEST_CHAIN) -> Array | None:
    """A weight after the few nodes that unpack it, such as a dequantisation. None for any other value."""
    if not name:  # an optional operand that is left out
        return None
    value, node = network.values[name], network.producer(name)
    if value.origin is Origin.WEIGHT and value.weight is not None:
        return value.weight.array
    if node is None or node.bodies or node.op.stateful or len(node.outputs) != 1:
        return None
    if not depth or not (node.inputs or node.op.category is Category.CONSTANT):
        return None
    operands = []
    for each in node.inputs:
        operands.append(stored_tensor(network, each, depth - 1))
        if each and operands[-1] is None:
            return None
    try:
        with np.errstate(all="ignore"):
            result = node.operation.kernel()(*operands)
    except Exception:  # the run will say why
        return None
    return np.asarray(result) if isinstance(result, np.ndarray | np.generic) else None


def stored_as(network: Network, name: str) -> str:
    """The dtype that a weight has in the file, before it is unpacked."""
    while (node := network.producer(name)) is not None and node.inputs and node.inputs[0]:
        name = node.inputs[0]
    tensor = stored_tensor(network, name)
    return "" if tensor is None else dtype_name(tensor.dtype)

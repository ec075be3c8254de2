"""Reads a constant without a run, by evaluating the few nodes between it and the file's weights."""

from __future__ import annotations

import numpy as np

from explorer.graph import Array, Category, Network, Origin

_LONGEST_CHAIN = 7  # as in a quantised constant that is converted, shifted, scaled, reshaped and transposed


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

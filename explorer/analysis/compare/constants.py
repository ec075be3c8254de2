"""The part of a model that does not depend on its inputs."""

from __future__ import annotations

from explorer.analysis.stored_tensors import stored_tensor
from explorer.graph import Network, Origin
from explorer.graph.dtypes import dtype_name


def constant_names(network: Network) -> set[str]:
    """The weights, and the values that pure nodes compute from weights alone."""
    found = {name for name, value in network.values.items() if value.origin is Origin.WEIGHT}
    for node in network.nodes:
        if node.is_pure and found.issuperset(node.reads):
            found.update(filter(None, node.outputs))
    return found


def stored_as(network: Network, name: str) -> str:
    """The dtype that a weight has in the file, before it is unpacked."""
    while (node := network.producer(name)) is not None and node.inputs and node.inputs[0]:
        name = node.inputs[0]
    tensor = stored_tensor(network, name)
    return "" if tensor is None else dtype_name(tensor.dtype)

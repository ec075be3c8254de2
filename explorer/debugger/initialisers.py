"""Finds the nodes that give a TensorFlow graph's variables and lookup tables their first values."""

from __future__ import annotations

from collections.abc import Collection

from explorer.graph import Network, Node
from explorer.graph.pruning import demanded
from explorer.ops.base.wrappers import Wrapper
from explorer.ops.state.lookup_tables import FillTable
from explorer.ops.state.variables import Declared, WriteState


def initialisers(network: Network, keys: Collection[str]) -> list[Node]:
    """The nodes that nothing waits for, and that fill some of these variables without any input or checkpoint."""
    if not network.needs_initialising or not keys:
        return []
    awaited = {name for node in network.nodes for name in node.after}
    ends = (
        node
        for node in network.graph.nodes
        if node.name not in awaited
        and not any(network.consumers[name] or name in network.graph.outputs for name in node.outputs if name)
    )
    return [node for node in ends if _initialises(network, node, keys)]


def _initialises(network: Network, target: Node, keys: Collection[str]) -> bool:
    nodes = [inner for node in demanded(network, (), [target]) for inner in node.walk()]
    ops = [_unwrapped(node.op) for node in nodes]
    writes = [op for op in ops if isinstance(op, WriteState)]
    return (
        (bool(writes) or any(isinstance(op, FillTable) for op in ops))
        and all(op.update is None for op in writes)
        and any(isinstance(op, Declared) and op.handle.key in keys for op in ops)
        and not any(node.op_type.startswith("Restore") for node in nodes)
        and set(network.required_inputs).isdisjoint(name for node in nodes for name in node.reads)
    )


def _unwrapped(op: object) -> object:
    return _unwrapped(op.op) if isinstance(op, Wrapper) else op

"""Which tensors are the outputs of a graph that does not say."""

from __future__ import annotations

from explorer.graph import Category, Gate, Network, Node
from explorer.graph.frames import Wiring, frame_of
from explorer.ops.gates import Refused
from explorer.ops.variables import ByReference
from explorer.solver.liveness import Liveness


def likely_outputs(network: Network) -> tuple[str, ...]:
    """Those of the nodes that nothing follows, but for what TensorFlow leaves lying about as it builds a graph."""
    awaited = {name for node in network.nodes for name in node.after}
    liveness, unrunnable = Liveness(network, network.graph), _unrunnable(network)

    def is_end(node: Node) -> bool:
        return node.name not in awaited and not any(network.consumers[name] for name in node.outputs)

    def is_left_over(node: Node) -> bool:
        if node.gate is Gate.EXIT:  # of a counter, say
            return not all(map(is_end, Wiring(network, frame_of(network, node)).exits))
        is_snapshot = isinstance(node.op, ByReference) and node.op_type == "Identity"
        is_idle = node.gate is Gate.INPUT or not (node.inputs or node.after)
        return (
            is_snapshot
            or is_idle
            or node.name in unrunnable
            or (node.op.category is Category.STATE and _on_variable(node))
        )

    ends = [node for node in network.graph.nodes if node.outputs and is_end(node)]
    ends = [node for node in ends if not any(liveness.values[name] for name in node.outputs)]
    chosen = [node for node in ends if not is_left_over(node)] or ends
    return tuple(name for node in chosen for name in node.outputs[: 1 if node.gate is Gate.MERGE else None])


def _on_variable(node: Node) -> bool:
    return not node.op_type.startswith(("TensorArrayGather", "TensorArrayRead", "TensorArrayConcat", "ResourceGather"))


def _unrunnable(network: Network) -> set[str]:
    """The nodes that touch the outside, as a saver does, or come after one that does."""
    found: set[str] = set()
    for node in network.graph.nodes:
        earlier = [*node.after, *(network.values[name].producer for name in node.inputs)]
        inside = [node, *(inner for body in node.bodies for inner in body.walk())]
        if not found.isdisjoint(earlier) or any(isinstance(n.op, Refused) or n.op_type == "RestoreV2" for n in inside):
            found.add(node.name)
    return found

"""Guesses the outputs of a graph that has no signature."""

from __future__ import annotations

import re

from explorer.graph import Gate, Network, Node, While
from explorer.graph.tf_frames import FrameGates, frame_of
from explorer.ops.base.unsupported import Refused
from explorer.ops.state.variables import ByReference
from explorer.solver.control_flow.liveness import Liveness

_HOUSEKEEPING = re.compile(
    "Assign|ReadVariableOp|VarIsInitializedOp|IsVariableInitialized|StackPush"
    "|TensorArray(Write|Scatter|Split|Size)?V3|TensorList(Reserve|FromTensor|SetItem|PushBack)|EmptyTensorList"
)


def likely_outputs(network: Network) -> tuple[str, ...]:
    """The outputs of the nodes that nothing reads or waits for, except TensorFlow's own bookkeeping nodes."""
    awaited = {name for node in network.nodes for name in node.after}
    liveness, unrunnable = Liveness(network, network.graph), _unrunnable(network)

    def is_end(node: Node) -> bool:
        return node.name not in awaited and not any(network.consumers[name] for name in node.outputs)

    def is_left_over(node: Node) -> bool:
        if results := _results_of_its_loop(network, node):  # such as a counter, when another result is used
            return not all(map(is_end, results))
        is_idle = node.gate is Gate.INPUT or not (node.inputs or node.after)
        is_snapshot = isinstance(node.op, ByReference) and node.op_type == "Identity"
        return is_idle or is_snapshot or node.name in unrunnable or bool(_HOUSEKEEPING.match(node.op_type))

    ends = [node for node in network.graph.nodes if node.outputs and is_end(node)]
    ends = [node for node in ends if all(test.outcome is None for test in liveness.values[node.outputs[0]])]
    chosen = [node for node in ends if not is_left_over(node)] or ends
    return tuple(name for node in chosen for name in node.outputs[: 1 if node.gate is Gate.MERGE else None])


def _results_of_its_loop(network: Network, node: Node) -> list[Node]:
    """If the node is one of those that TensorFlow puts after a loop, one for each loop variable, all of them."""
    if node.gate is Gate.EXIT:
        return FrameGates(network, frame_of(network, node)).exits
    loop = network.producer(node.inputs[0]) if node.op_type == "Identity" and node.inputs else None
    if loop is None or not isinstance(loop.op, While) or not node.name.startswith(f"{loop.name}/"):
        return []
    return [reader for name in loop.outputs for reader in network.consumers[name]]


def _unrunnable(network: Network) -> set[str]:
    """The nodes that do external I/O, as a saver does, or depend on one that does."""
    found: set[str] = set()
    for node in network.graph.nodes:
        earlier = [*node.after, *(network.values[name].producer for name in node.inputs)]
        inside = node.walk()
        if not found.isdisjoint(earlier) or any(isinstance(n.op, Refused) or n.op_type == "RestoreV2" for n in inside):
            found.add(node.name)
    return found

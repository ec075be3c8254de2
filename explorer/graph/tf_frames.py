"""The gates of a TensorFlow 1 frame, and what it takes to cut a frame out of a graph."""

from __future__ import annotations

from dataclasses import replace

from explorer.graph.control import Gate
from explorer.graph.network import Network, Node


class FrameGates:
    """The Enter, NextIteration, Merge and Exit nodes of one frame."""

    def __init__(self, network: Network, frame: Node) -> None:
        (self.body,) = frame.bodies
        self.enters = [network.node(name) for name in frame.after]
        self.starts = [node for node in self.enters if node.gate is Gate.START] or self.enters
        """The frame runs if one of these Enters is live."""
        self.nexts = [node for node in self.body.nodes if node.gate is Gate.NEXT]
        self.merges = [node for node in self.body.nodes if node.back_edges]
        """The Merges that carry a value from one iteration to the next."""
        readers = (node for name in self.body.outputs for node in network.consumers[name])
        self.exits = [node for node in dict.fromkeys(readers) if node.gate is Gate.EXIT]


def frame_of(network: Network, node: Node) -> Node:
    """For an Exit, the frame that it leaves, which is the last node that it waits for. Any other node gives itself."""
    return network.node(node.after[-1]) if node.gate is Gate.EXIT else node


def first_input(merge: Node) -> str:
    """The input that a Merge with back edges passes on in iteration 0."""
    return next(name for name in merge.inputs if name not in merge.back_edges)


def carried_values(network: Network, frame: Node) -> list[str]:
    """A frame's loop variables, as its Merges give them to the condition and its Switches give them to the body."""
    gates = FrameGates(network, frame)
    leaving = (network.producer(each.inputs[0]) for each in gates.exits)
    conditions = {node.inputs[1] for node in leaving if node and node.gate is Gate.SWITCH}
    switches = (node for node in gates.body.nodes if node.gate is Gate.SWITCH and node.inputs[1] in conditions)
    return [name for node in (*gates.merges, *switches) for name in node.outputs]


def without_frame(node: Node) -> Node:
    """For an Enter whose frame has been removed, the plain copy that is left of it. Any other node is unchanged."""
    return replace(node, gate=None) if node.gate in (Gate.START, Gate.INVARIANT) else node


def whole_node(network: Network, node: Node) -> tuple[list[str], set[Node]]:
    """A node's results, and the nodes that it consists of. A frame includes its gates; a lone gate has no results."""
    if not node.is_frame:
        return [name for name in node.outputs if name and node.gate is None], {node}
    gates = FrameGates(network, node)
    return [each.outputs[0] for each in gates.exits], {*gates.enters, *node.walk(), *gates.exits}


def whole_body(network: Network, node: Node) -> tuple[list[str], set[Node]]:
    """The results and all nodes of the graph that holds `node`. A frame's results are what its NextIterations read."""
    graph = network.graph_of(node)
    carried = [each.inputs[0] for each in graph.nodes if each.gate is Gate.NEXT]
    is_frame = node.owner is not None and network.node(node.owner).is_frame
    return carried if is_frame else list(graph.outputs), set(graph.walk())

"""Whether the rest of a run can still read a value, so that editing it can have an effect."""

from __future__ import annotations

from explorer.evaluator import Machine
from explorer.graph import Node, Origin, Value
from explorer.graph.edges import EdgeKind, edges


def may_be_read(machine: Machine, value: Value) -> bool:
    """False only if it is certain that no later step reads what the value holds now. It runs nothing."""
    network = machine.program.network
    graphs = [network.graph, *(body for node in network.nodes for body in node.bodies)]
    if any(value.name in graph.outputs for graph in graphs):
        return True
    readers = filter(machine.program.runs, network.consumers[value.name])
    return any(_is_ahead(machine, node) or _repeats_on(machine, node, value) for node in readers)


def _is_ahead(machine: Machine, node: Node) -> bool:
    """Whether the node is still to come in the current iterations. A loop or a call reads its inputs as it starts."""
    path = [*machine.program.network.enclosing(node), node]
    running = [frame.node for frame in machine.frames[1:]]
    for frame, outer, entered in zip(machine.frames, path, [*running, None], strict=False):
        if outer is not entered:
            return outer in frame.block.nodes[frame.pc :]
    return node.is_frame  # the gates of a TensorFlow loop do its reading


def _repeats_on(machine: Machine, node: Node, value: Value) -> bool:
    """Whether a loop that is under way may run the node again while the value stays as it is."""
    network = machine.program.network
    running = {frame.node for frame in machine.frames}
    remade_in = network.enclosing_loops(value) if value.origin is not Origin.WEIGHT else []
    return any(
        loop not in remade_in or _outlives_iteration(loop, node, value)
        for loop in network.enclosing_loops(node)
        if loop in running
    )


def _outlives_iteration(loop: Node, reader: Node, value: Value) -> bool:
    if loop.is_frame:
        return value.name in reader.back_edges
    return any(edge.target == value.name and edge.kind is EdgeKind.ARGUMENT for edge in edges(loop))

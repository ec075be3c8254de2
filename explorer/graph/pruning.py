"""Which nodes a run needs in a graph that runs on demand, as TensorFlow's do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from explorer.graph.control import Call
from explorer.graph.network import Graph, Network, Node
from explorer.graph.operation import Provider
from explorer.graph.tf_frames import FrameGates
from explorer.graph.traversal import reachable


def demanded(network: Network, outputs: Iterable[str], targets: Iterable[Node]) -> set[Node]:
    """The nodes that the outputs and targets need, at the top level and in frames. A call stands for its body."""
    starts = [node for name in outputs if (node := network.producer(name))]
    for target in targets:
        starts += FrameGates(network, target).exits if target.is_frame else [target]
    return set(reachable(starts, lambda node: _prerequisites(network, node)))


def with_functions_pruned(network: Network) -> Network:
    """Sets `pruned` to the nodes that TensorFlow drops from functions: no effect needs them, nor a result in use."""
    unneeded: set[Node] = set()

    def visit(nodes: Sequence[Node], read: Container[str]) -> None:
        for node in nodes:
            if node.is_frame:
                visit(node.bodies[0].nodes, read)
            elif node in unneeded:
                unneeded.update(node.walk())
            else:
                for body in node.bodies:
                    is_call = isinstance(node.op, Call)
                    unread = {at for at, name in enumerate(node.outputs) if is_call and name not in read}
                    prune(body, [name for at, name in enumerate(body.outputs) if at not in unread])

    def prune(body: Graph, results: list[str]) -> None:
        needed = demanded(network, results, [node for node in body.nodes if not _is_harmless(node)])
        unneeded.update(node for node in body.nodes if node not in needed and node.gate is None)
        visit(body.nodes, {*results, *(name for node in needed for name in node.inputs)})

    if network.on_demand:
        visit(network.graph.nodes, network.values)  # any top-level value may be asked for
    return network if unneeded == network.pruned else replace(network, pruned=frozenset(unneeded))


def whole_run(network: Network, targets: Iterable[Node]) -> set[Node]:
    """What the outputs and targets need, and whatever else can be computed on the way without changing them.

    That leaves out initialisers, training steps and savers, which share a TensorFlow graph with the model.
    """
    needed = demanded(network, network.graph.outputs, targets)
    read = {*network.graph.outputs, *(name for node in needed for name in node.inputs)}
    unfed = set(network.required_inputs) - read
    outside_functions = reachable(network.graph.nodes, lambda node: node.bodies[0].nodes if node.is_frame else ())
    spare = set(outside_functions) - needed
    dependants: dict[Node, list[Node]] = defaultdict(list)
    for node in spare:
        for prerequisite in _prerequisites(network, node):
            dependants[prerequisite].append(node)
    barred = (node for node in spare if not (_is_harmless(node) and unfed.isdisjoint((*node.inputs, *node.outputs))))
    return needed | spare.difference(reachable(barred, dependants.__getitem__))


def _prerequisites(network: Network, node: Node) -> list[Node]:
    frame = [] if node.owner is None else [network.node(node.owner)]
    if node.is_frame:  # each of its nodes asks for the Enters that it needs
        return frame
    return [*filter(None, map(network.producer, node.inputs)), *map(network.node, node.after), *frame]


def _is_harmless(node: Node) -> bool:
    """Whether running the node can neither fail for lack of a kernel, nor change state, nor go on for ever."""
    return all(
        not each.is_frame
        and (each.bodies or each.outputs)
        and not each.op.stateful
        and each.op.kernel_provider is not Provider.NONE
        for each in node.walk()
    )

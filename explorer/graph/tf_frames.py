"""How a frame is wired, and which nodes a run needs in a graph that runs on demand."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from explorer.graph.control import Call, Control
from explorer.graph.gates import Gate, GatedLoop
from explorer.graph.network import Graph, Network, Node
from explorer.graph.operation import Provider


class Wiring:
    """The gates of one frame."""

    def __init__(self, network: Network, frame: Node) -> None:
        (self.body,) = frame.bodies
        self.enters = [network.node(name) for name in frame.after]
        self.starts = [node for node in self.enters if node.gate is Gate.START] or self.enters
        """The frame runs if one of these is live."""
        self.nexts = [node for node in self.body.nodes if node.gate is Gate.NEXT]
        self.merges = [node for node in self.body.nodes if back_edges(network, node)]
        """Those that carry a value from one iteration to the next."""
        readers = (node for name in self.body.outputs for node in network.consumers[name])
        self.exits = [node for node in dict.fromkeys(readers) if node.gate is Gate.EXIT]


def back_edges(network: Network, node: Node) -> list[str]:
    """The inputs that it takes from the iteration before."""
    if node.gate is not Gate.MERGE:
        return []
    return [name for name in node.inputs if (source := network.producer(name)) and source.gate is Gate.NEXT]


def frame_of(network: Network, exit: Node) -> Node:
    """The frame that an Exit leaves, which is the last node that it waits for."""
    return network.node(exit.after[-1])


def first_input(network: Network, merge: Node) -> str:
    """What a Merge with back edges gives in iteration 0."""
    return next(name for name in merge.inputs if name not in back_edges(network, merge))


def copied_input(node: Node) -> str | None:
    """The input that the node hands on as it is, if that is all it does."""
    if isinstance(node.op, Control) or node.op.stateful or node.gate in (Gate.MERGE, Gate.NEXT, Gate.EXIT):
        return None
    is_copy = node.op.elementwise and list(node.op.moved(len(node.inputs))) == [0]
    return node.inputs[0] if is_copy else None


def demanded(network: Network, outputs: Iterable[str], targets: Iterable[Node]) -> set[Node]:
    """The nodes that these need, at the top level and in frames. A function's nodes go with its call."""
    pending = [node for name in outputs if (node := network.producer(name))]
    for target in targets:
        pending += Wiring(network, target).exits if isinstance(target.op, GatedLoop) else [target]
    needed: set[Node] = set()
    while pending:
        if (node := pending.pop()) not in needed:
            needed.add(node)
            pending += _prerequisites(network, node)
    return needed


def unneeded_in_functions(network: Network) -> frozenset[Node]:
    """The nodes that TensorFlow prunes from functions: no effect needs them, nor any result that is read."""
    unneeded: set[Node] = set()

    def visit(nodes: Sequence[Node], read: Container[str]) -> None:
        for node in nodes:
            if isinstance(node.op, GatedLoop):
                visit(node.bodies[0].nodes, read)
            elif node in unneeded:
                unneeded.update(inner for body in node.bodies for inner in body.walk())
            else:
                for body in node.bodies:
                    is_call = isinstance(node.op, Call)
                    unread = {at for at, name in enumerate(node.outputs) if is_call and name not in read}
                    prune(body, [name for at, name in enumerate(body.outputs) if at not in unread])

    def prune(body: Graph, results: list[str]) -> None:
        needed = demanded(network, results, [node for node in body.nodes if not _is_harmless(node)])
        unneeded.update(node for node in body.nodes if node not in needed and node.gate is None)
        visit(body.nodes, {*results, *(name for node in needed for name in node.inputs)})

    visit(network.graph.nodes, network.values)  # any top-level value may be asked for
    return frozenset(unneeded)


def whole_run(network: Network, targets: Iterable[Node]) -> set[Node]:
    """What the outputs and targets need, and whatever else can be computed on the way without changing them.

    That leaves out initialisers, training steps and savers, which share a TensorFlow graph with the model.
    """
    needed = demanded(network, network.graph.outputs, targets)
    read = {*network.graph.outputs, *(name for node in needed for name in node.inputs)}
    unfed = set(network.required_inputs) - read
    spare = {node for node in _outside_functions(network.graph.nodes) if node not in needed}
    dependants: dict[Node, list[Node]] = {}
    for node in spare:
        for prerequisite in _prerequisites(network, node):
            dependants.setdefault(prerequisite, []).append(node)
    barred = [node for node in spare if not (_is_harmless(node) and unfed.isdisjoint((*node.inputs, *node.outputs)))]
    while barred:
        if (node := barred.pop()) in spare:
            spare.remove(node)
            barred += dependants.get(node, ())
    return needed | spare


def _prerequisites(network: Network, node: Node) -> list[Node]:
    frame = [] if node.owner is None else [network.node(node.owner)]
    if isinstance(node.op, GatedLoop):  # each of its nodes asks for the Enters that it needs
        return frame
    return [*filter(None, map(network.producer, node.inputs)), *map(network.node, node.after), *frame]


def _outside_functions(nodes: Iterable[Node]) -> Iterable[Node]:
    for node in nodes:
        yield node
        if isinstance(node.op, GatedLoop):
            yield from _outside_functions(node.bodies[0].nodes)


def _is_harmless(node: Node) -> bool:
    if isinstance(node.op, GatedLoop):
        return False  # it might never end
    if isinstance(node.op, Control):
        return all(_is_harmless(inner) for body in node.bodies for inner in body.nodes)
    return bool(node.outputs) and not node.op.stateful and node.op.kernel_provider is not Provider.NONE

"""Which nodes lie between some values and others, wherever in the model those are."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator, Sequence

from explorer.errors import InputError
from explorer.graph import Call, Control, Gate, GatedLoop, Network, Node, Origin
from explorer.graph.ports import handed_in
from explorer.graph.tf_frames import Wiring, back_edges, copied_input, frame_of
from explorer.ops.array.creation import Constant
from explorer.ops.state.variables import Declared


class Cut:
    """All that `outputs` need, back to `start`.

    A body that holds one of those values is opened: its nodes join the top level and run once, and what changes from
    one iteration to the next becomes an input. With a `region`, so does whatever is computed outside it. So does
    any of the `stops` that is needed.
    """

    def __init__(
        self,
        network: Network,
        outputs: Sequence[str],
        start: Sequence[str] = (),
        *,
        region: Container[Node] | None = None,
        stops: Collection[str] = (),
    ) -> None:
        self.network, self.outputs, self.start = network, tuple(dict.fromkeys(outputs)), start
        self._region = region
        self.opened = {owner: name for name in (*outputs, *start) for owner in network.enclosing(network.values[name])}
        """Each with a value that lies inside it."""
        self.nodes: dict[Node, list[Node]] = {}
        """Each with those that it waits for. A frame's nodes are chosen one by one; other bodies go with their node."""
        self.links: dict[str, str] = {}
        """Values on either side of an opened body's port: the first is a copy of the second."""
        self.weights: list[str] = []
        frames = [node for node in self.opened if isinstance(node.op, GatedLoop)]
        self._carried = {name for frame in frames for name in _carried_values(network, frame)}
        self._stops = {*start, *self._carried, *(name for name in stops if name not in outputs)}
        self._ports = dict(self._opened_ports())
        found = self._search()
        self.inputs = tuple(dict.fromkeys([*start, *sorted(found, key=lambda name: network.values[name].index)]))

    def _opened_ports(self) -> Iterator[tuple[str, str]]:
        for node in self.opened:
            for body in node.bodies:
                yield from handed_in(self.network, node, body).items()
            if isinstance(node.op, Call):
                yield from zip(node.outputs, node.bodies[0].outputs, strict=False)

    def _search(self) -> list[str]:
        """Gives the values at which it ends."""
        ends: list[str] = []
        pending: list[str | Node] = list(self.outputs)
        seen = set(pending)
        while pending:
            item = pending.pop()
            sources = self._keep(item) if isinstance(item, Node) else self._sources(item)
            if sources is None:
                ends.append(str(item))
            pending += [source for source in dict.fromkeys(sources or ()) if source not in seen]
            seen.update(sources or ())
        return ends

    def _sources(self, name: str) -> list[str | Node] | None:
        value, maker = self.network.values[name], self.network.producer(name)
        if name in self._stops:
            return None
        if value.origin is Origin.WEIGHT:
            self.weights.append(name)
            return []
        if self._is_outside(maker) and not (maker and isinstance(maker.op, Constant | Declared)):
            return None
        if name in self._ports:
            self.links[name] = self._ports[name]
            return [self._ports[name]]
        return None if maker is None else [maker]

    def _is_outside(self, node: Node | None) -> bool:
        return self._region is not None and node not in self._region

    def _keep(self, node: Node) -> list[str | Node]:
        whole = frame_of(self.network, node) if node.gate is Gate.EXIT else node
        if whole in self.opened:
            raise InputError(
                f"'{self.opened[whole]}' lies inside {whole.title}, whose result is needed too, so it cannot be taken "
                "apart. Choose outputs and a start that all lie inside it, or all outside."
            )
        if isinstance(node.op, GatedLoop):  # each of its nodes asks for the Enters that it needs
            self.nodes[node] = [self.network.node(name) for name in node.after]
            return self._frame_around(node)
        self.nodes[node] = list(self._awaited(node))
        return [*node.reads, *self.nodes[node], *self._frame_around(node)]

    def _frame_around(self, node: Node) -> list[str | Node]:
        return [owner for owner in self.network.enclosing(node)[-1:] if owner not in self.opened]

    def _awaited(self, node: Node) -> Iterator[Node]:
        """Its control edges and those of the opened calls around it, as far as they mean anything in the part."""
        calls = [owner for owner in self.network.enclosing(node) if isinstance(owner.op, Call)]
        for earlier in (self.network.node(name) for each in (node, *calls) for name in each.after):
            if not (earlier.gate is Gate.INPUT or self._is_outside(earlier) or self._marks_an_iteration(earlier)):
                yield from self._effects(earlier)

    def _effects(self, node: Node) -> Iterable[Node]:
        if node not in self.opened or not isinstance(node.op, Call):
            return [node]
        inside = [inner for inner in node.bodies[0].nodes if uses_state(inner) and inner not in self.network.pruned]
        return [effect for inner in inside for effect in self._effects(inner)]

    def _marks_an_iteration(self, node: Node) -> bool:
        """A frame's constants wait for a copy of a carried value, only so as to run in each iteration."""
        while node.gate is None and node.name not in self.network.defects and (source := copied_input(node)):
            node = self.network.producer(source) or node
            if source not in node.outputs:
                return False
        return not self._carried.isdisjoint(node.outputs)


def uses_state(node: Node) -> bool:
    if isinstance(node.op, Control):
        return any(uses_state(inner) for body in node.bodies for inner in body.nodes)
    return node.op.stateful


def _carried_values(network: Network, frame: Node) -> Iterator[str]:
    """As the Merges give them to the condition, and as the Switches on that condition give them to the body."""
    wiring = Wiring(network, frame)
    leaving = (network.producer(each.inputs[0]) for each in wiring.exits)
    conditions = {node.inputs[1] for node in leaving if node and node.gate is Gate.SWITCH}
    for node in wiring.body.nodes:
        if back_edges(network, node) or (node.gate is Gate.SWITCH and node.inputs[1] in conditions):
            yield from node.outputs

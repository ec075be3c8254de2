"""Which nodes lie between some values and others, wherever in the model those are."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator, Sequence

from explorer.errors import InputError
from explorer.graph import Call, Network, Node, Origin
from explorer.graph.edges import invariant_inputs
from explorer.graph.tf_frames import carried_values, frame_of
from explorer.graph.traversal import copy_chain, reachable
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
        """The nodes whose bodies are opened, each with a requested value that lies inside it."""
        self.nodes: dict[Node, list[Node]] = {}
        """The nodes of the cut, each with those that it waits for. Only a frame's body is chosen node by node."""
        self.links: dict[str, str] = {}
        """Values on either side of an opened body's port: the first is a copy of the second."""
        self.weights: list[str] = []
        self._carried = {name for node in self.opened if node.is_frame for name in carried_values(network, node)}
        self._stops = {*start, *self._carried, *(name for name in stops if name not in outputs)}
        self._ports = dict(self._opened_ports())
        self._ends: list[str] = []
        """The values at which the search stops."""
        reachable(list[str | Node](self.outputs), self._visit)
        self.inputs = tuple(dict.fromkeys([*start, *sorted(self._ends, key=lambda name: network.values[name].index)]))

    def _opened_ports(self) -> Iterator[tuple[str, str]]:
        for node in self.opened:
            yield from invariant_inputs(self.network, node).items()
            if isinstance(node.op, Call):
                yield from zip(node.outputs, node.bodies[0].outputs, strict=False)

    def _visit(self, item: str | Node) -> list[str | Node]:
        """Adds a node or value to the cut, and returns those that it needs."""
        if isinstance(item, Node):
            return self._keep(item)
        if (sources := self._sources(item)) is None:
            self._ends.append(item)
        return sources or []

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
        whole = frame_of(self.network, node)
        if whole in self.opened:
            raise InputError(
                f"'{self.opened[whole]}' lies inside {whole.title}, whose result is needed too, so it cannot be taken "
                "apart. Choose outputs and a start that all lie inside it, or all outside."
            )
        if node.is_frame:  # each of its nodes asks for the Enters that it needs
            self.nodes[node] = [self.network.node(name) for name in node.after]
            return self._frame_around(node)
        self.nodes[node] = list(self._awaited(node))
        return [*node.reads, *self.nodes[node], *self._frame_around(node)]

    def _frame_around(self, node: Node) -> list[str | Node]:
        return [owner for owner in self.network.enclosing(node)[-1:] if owner not in self.opened]

    def _awaited(self, node: Node) -> Iterator[Node]:
        """The nodes that a node waits for by control edges, its own or an opened call's, if they matter in the part."""
        calls = [owner for owner in self.network.enclosing(node) if isinstance(owner.op, Call)]
        for earlier in (self.network.node(name) for each in (node, *calls) for name in each.after):
            if not (earlier.is_placeholder or self._is_outside(earlier) or self._marks_an_iteration(earlier)):
                yield from self._effects(earlier)

    def _effects(self, node: Node) -> Iterable[Node]:
        if node not in self.opened or not isinstance(node.op, Call):
            return [node]
        inside = [inner for inner in node.bodies[0].nodes if inner.uses_state and inner not in self.network.pruned]
        return [effect for inner in inside for effect in self._effects(inner)]

    def _marks_an_iteration(self, node: Node) -> bool:
        """A frame's constants wait for a copy of a carried value, only so as to run in each iteration."""
        originals = (copy_chain(self.network, name, lambda each: each.computes)[-1] for name in node.outputs if name)
        return not self._carried.isdisjoint(originals)

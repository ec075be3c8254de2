"""Cuts a part out of a model, and builds a network of it. Nodes and values keep their names, and weights are shared."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from explorer.dims import Dim, Size, identifier, symbol
from explorer.errors import InputError
from explorer.graph import Call, Graph, Network, Node, Origin, Signature, Value, ValueType
from explorer.graph.edges import invariant_inputs
from explorer.graph.pruning import with_functions_pruned
from explorer.graph.tf_frames import carried_values, frame_of, without_frame
from explorer.graph.traversal import copy_chain, reachable
from explorer.graph.types import UNKNOWN
from explorer.ops.array.creation import Constant
from explorer.ops.array.reshaping import Identity
from explorer.ops.op import Op
from explorer.ops.state.variables import ByReference, Declared, Reference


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


def open_types(names: Sequence[str], fact: Callable[[str], ValueType]) -> dict[str, ValueType]:
    """Turns facts into types to declare. Each formula becomes a new symbol, since its own symbols may be cut off."""
    facts = {name: fact(name) for name in names}
    sizes = [(name, axis, size) for name in names for axis, size in enumerate(facts[name].shape or ())]
    labels: dict[Size | None, str] = {
        size: str(size) for _, _, size in sizes if isinstance(size, Dim) and str(size).isidentifier()
    }
    for name, axis, size in sizes:
        if isinstance(size, Dim) and size not in labels:
            labels[size] = _unused(identifier(f"{name}_dim{axis}"), set(labels.values()))
    return {
        name: ValueType(
            known.dtype,
            known.shape and tuple(symbol(labels[size]) if size in labels else size for size in known.shape),
            known.container,
            known.optional,
        )
        for name, known in facts.items()
    }


def _unused(name: str, taken: Container[str]) -> str:
    return next(each for each in (name + "_" * count for count in itertools.count()) if each not in taken)


def build_part(
    cut: Cut,
    types: Mapping[str, ValueType],
    state: Callable[[], Mapping[str, Any]],
    stand_ins: Mapping[str, Op] | None = None,
) -> Network:
    """Builds the network. `types` are for its inputs and outputs; `stand_ins` compute inputs that are not arrays."""
    source, builder = cut.network, _Builder(cut, types, {**_references(cut), **(stand_ins or {})})
    graph = builder.main()
    kept = {node.name for node in graph.walk()}
    defects = {name: defect for name, defect in source.defects.items() if name in kept}
    name = source.name if source.name.startswith("part of ") else f"part of {source.name}"
    ops = (node.op for node in graph.walk())
    keys = {op.handle.key if isinstance(op, Declared) else op.state_key for op in ops}

    def saved_state() -> dict[str, Any]:
        return {key: data for key, data in state().items() if key in keys}

    part = replace(source, graph=graph, values=builder.values, defects=defects, name=name, saved_state=saved_state)
    return with_functions_pruned(part)


def _references(cut: Cut) -> dict[str, Op]:
    """Nodes that refer to a variable read it whatever they are handed, so such a value cannot be an input."""
    found: dict[str, Op] = {
        node.inputs[at]: Reference(handle)
        for node in cut.nodes
        if isinstance(node.op, ByReference)
        for at, handle in node.op.variables.items()
        if node.inputs[at] in cut.inputs
    }
    for name in found.keys() & cut.start:
        raise InputError(f"'{name}' is a variable. Start at a node that reads it, or set it in session.state.")
    return found


class _Builder:
    def __init__(self, cut: Cut, types: Mapping[str, ValueType], stand_ins: Mapping[str, Op]) -> None:
        self._cut, self._network, self._types, self._stand_ins = cut, cut.network, types, stand_ins
        self.values: dict[str, Value] = {}
        self._count = itertools.count()
        self._entering = {name for node in cut.nodes if node.is_frame for name in node.after}
        """The Enters whose frames are kept. Those of an opened frame are mere copies now."""
        self._node_names = {node.name for node in cut.network.nodes}

    def main(self) -> Graph:
        cut = self._cut
        inputs = tuple(name for name in cut.inputs if name not in self._stand_ins)
        for name in inputs:
            keeps_default = name in self._network.graph.inputs
            self._define(name, None, origin=Origin.INPUT, producer=None, **({} if keeps_default else {"weight": None}))
        for name in cut.weights:
            self._define(name, None)
        nodes = [self._synthetic(type(op).__name__, op, (), name) for name, op in self._stand_ins.items()]
        nodes += self._flattened(self._network.graph)
        return Graph("main", inputs, cut.outputs, tuple(nodes), self._defined_in(None))

    def _define(self, name: str, owner: str | None, source: str | None = None, **changes: Any) -> None:
        value = self._network.values[source or name]
        if owner is None:
            # What exporters declare inside a body is too often false to be believed outside it.
            declared = self._types.get(name, UNKNOWN if value.owner else value.declared)
            changes |= {"file_name": name, "declared": declared}
        self.values[name] = replace(value, name=name, index=len(self.values), owner=owner, **changes)

    def _defined_in(self, owner: str | None) -> tuple[str, ...]:
        return tuple(name for name, value in self.values.items() if value.owner == owner)

    def _flattened(self, graph: Graph) -> Iterator[Node]:
        yield from self._links(graph.inputs)
        for node in graph.nodes:
            if node in self._cut.opened:
                for body in node.bodies:
                    yield from self._flattened(body)
                yield from self._links(node.outputs)
            elif node in self._cut.nodes:
                yield self._chosen(node, None)

    def _links(self, names: Sequence[str]) -> Iterator[Node]:
        for name in filter(self._cut.links.__contains__, names):
            yield self._synthetic("Identity", Identity(), (self._cut.links[name],), name)

    def _synthetic(self, op_type: str, op: Op, inputs: tuple[str, ...], output: str) -> Node:
        name = _unused(f"{output}>{op_type}", self._node_names)
        self._node_names.add(name)
        self._define(output, None, origin=Origin.NODE, producer=name, weight=None)
        index = next(self._count)
        return Node(name, op_type, inputs, (output,), {}, "", name, index, op, Signature(), None, (), (), (), None)

    def _chosen(self, node: Node, owner: str | None) -> Node:
        """Copies a node of the cut. A frame keeps only those of its nodes that are in the cut."""
        cut, index = self._cut, next(self._count)
        outputs = [_unused(name, self._network.values) if name in cut.inputs else name for name in node.outputs]
        for name, source in zip(outputs, node.outputs, strict=True):
            if name:
                self._define(name, owner, source, **({} if name == source else {"aliases": ()}))
        after = tuple(earlier.name for earlier in cut.nodes[node] if earlier in cut.nodes)
        changes: dict[str, Any] = {"index": index, "owner": owner, "outputs": tuple(outputs), "after": after}
        if node.name not in self._entering:
            node = without_frame(node)
        if not node.is_frame:
            return replace(node, bodies=tuple(self._whole(body, node.name) for body in node.bodies), **changes)
        (body,) = node.bodies
        nodes = tuple(self._chosen(inner, node.name) for inner in body.nodes if inner in cut.nodes)
        values = self._defined_in(node.name)
        results = tuple(name for name in body.outputs if name in self.values)
        captures = tuple(name for name in node.captures if name in self.values)
        return replace(node, bodies=(Graph(body.role, (), results, nodes, values),), captures=captures, **changes)

    def _whole(self, body: Graph, owner: str) -> Graph:
        for name in body.values:
            self._define(name, owner)
        nodes = []
        for node in body.nodes:
            index = next(self._count)
            nodes.append(replace(node, index=index, bodies=tuple(self._whole(each, node.name) for each in node.bodies)))
        return replace(body, nodes=tuple(nodes))

"""Builds a sorted Network with unique names from a reader's draft, which has the file's names and order."""

from __future__ import annotations

import heapq
from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from explorer.graph.control import Call, Control, Gate, GatedLoop
from explorer.graph.locations import SourceLocation
from explorer.graph.network import Attributes, Graph, Network, Node, Origin, Value, Weight
from explorer.graph.operation import Operation
from explorer.graph.quantisation import Quantisation
from explorer.graph.signature import Signature
from explorer.graph.types import UNKNOWN, ValueType

_MOST_SHOWN = 6
_UNCHECKED = Signature()


@dataclass(eq=False)
class NodeDraft:
    name: str
    op_type: str
    inputs: list[str]
    outputs: list[str]
    op: Operation | Control
    attributes: Mapping[str, Any] = field(default_factory=dict)
    domain: str = ""
    signature: Signature = _UNCHECKED
    bodies: list[GraphDraft] = field(default_factory=list)
    scope: tuple[str, ...] = ()
    source: Any = None
    after: list[NodeDraft] = field(default_factory=list)
    gate: Gate | None = None
    synthetic: bool = False
    location: SourceLocation | None = None
    defect: str = ""
    """Why the node cannot run, if the reader has found a fault that the builder would not."""

    def reads(self) -> list[str]:
        if not self.bodies:
            return list(filter(None, self.inputs))
        free = [] if isinstance(self.op, Call) else [name for body in self.bodies for name in body.free()]
        return [name for name in (*self.inputs, *free) if name]


@dataclass(eq=False)
class GraphDraft:
    """A body may read the names of the graphs around it, unless it is a function's."""

    role: str
    inputs: list[str]
    outputs: list[str]
    nodes: list[NodeDraft]
    weights: dict[str, Weight] = field(default_factory=dict)
    declared: dict[str, ValueType] = field(default_factory=dict)
    aliases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    quantisation: dict[str, Quantisation] = field(default_factory=dict)

    def defined(self) -> list[str]:
        made = (name for node in self.nodes for name in node.outputs if name)
        return list(dict.fromkeys([*self.inputs, *self.weights, *made]))

    def free(self) -> list[str]:
        defined = set(self.defined())
        read = [*(name for node in self.nodes for name in node.reads()), *self.outputs]
        return [name for name in dict.fromkeys(read) if name not in defined]

    def walk(self) -> Iterator[GraphDraft]:
        yield self
        for node in self.nodes:
            for body in node.bodies:
                yield from body.walk()


def build(draft: GraphDraft, *, name: str, format: str, **details: Any) -> Network:
    """`details` are the optional fields of `Network`."""
    builder = _Builder(draft)
    graph = builder.graph(draft, ChainMap(), None, "")
    return Network(graph, builder.values, builder.defects, name, format, **details)


class UniqueNames(dict[str, int]):
    """The names that are taken, each with the last numeric suffix that was tried for it."""

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self:
            self[wanted] += 1
            name = f"{wanted}#{self[wanted]}"
        self[name] = 1
        return name


class _Names:
    """Hands out unique names: the file's if it is unique, else prefixed with the enclosing nodes."""

    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self._taken = UniqueNames()

    def claim(self, label: str, prefix: str, role: str) -> str:
        name = label if self._counts[label] <= 1 else prefix + label
        if name in self._taken:
            name = f"{prefix}{role}>{label}" if prefix else label
        if name in self._taken:
            return self._taken.claim(name)
        self._taken[name] = 1  # the usual case, without a further call
        return name


class _Builder:
    def __init__(self, main: GraphDraft) -> None:
        graphs = list(main.walk())
        self.values: dict[str, Value] = {}
        self.defects: dict[str, str] = {}
        self._labels = {node: label for graph in graphs for node, label in _labels(graph)}
        self._node_names = _Names(Counter(self._labels.values()))
        self._value_names = _Names(Counter(name for graph in graphs for name in graph.defined()))
        self._node_count = 0
        self._named: dict[NodeDraft, str] = {}
        self._carried: set[str] = set()
        """The outputs of NextIteration nodes."""

    def graph(self, draft: GraphDraft, outer: ChainMap[str, str], owner: str | None, prefix: str) -> Graph:
        visible = outer.new_child()
        local = visible.maps[0]
        own: list[str] = []

        def define(file_name: str, origin: Origin, producer: str | None = None) -> str:
            name = self._value_names.claim(file_name, prefix, draft.role)
            weight = draft.weights.get(file_name) if producer is None else None
            declared = draft.declared.get(file_name, UNKNOWN)
            aliases, quantisation = draft.aliases.get(file_name, ()), draft.quantisation.get(file_name)
            self.values[name] = Value(
                name, file_name, len(self.values), origin, owner, producer, declared, weight, aliases, quantisation
            )
            local.setdefault(file_name, name)
            own.append(name)
            return name

        def resolve(file_name: str) -> str:
            return file_name and (local.get(file_name) or visible.get(file_name) or define(file_name, Origin.MISSING))

        inputs = tuple(define(name or f"input#{at}", Origin.INPUT) for at, name in enumerate(draft.inputs))
        for name in draft.weights:
            if name not in local:
                define(name, Origin.WEIGHT)
        order, cycles = _sorted(draft)
        names = {node: self._node_names.claim(self._labels[node], prefix, draft.role) for node in order}
        self._named |= names
        outputs = {}
        for node in order:
            if node.gate is Gate.INPUT:
                outputs[node] = tuple(map(resolve, node.outputs))
                continue
            if again := [name for name in node.outputs if name in local]:
                self.defects[names[node]] = f"'{again[0]}' is defined twice, so its readers are ambiguous"
            outputs[node] = tuple(name and define(name, Origin.NODE, names[node]) for name in node.outputs)
            if node.gate is Gate.NEXT:
                self._carried.update(outputs[node])
        for node, cycle in cycles.items():
            self.defects[names[node]] = describe_cycle([names[each] for each in cycle])
        nodes = tuple(
            self._node(node, names[node], tuple(map(resolve, node.inputs)), outputs[node], visible, owner, prefix)
            for node in order
        )
        results = tuple(map(resolve, draft.outputs))
        return Graph(draft.role, inputs, results, nodes, tuple(own))

    def _node(
        self,
        draft: NodeDraft,
        name: str,
        inputs: tuple[str, ...],
        outputs: tuple[str, ...],
        visible: ChainMap[str, str],
        owner: str | None,
        prefix: str,
    ) -> Node:
        index = self._node_count
        self._node_count += 1
        seen = ChainMap[str, str]() if isinstance(draft.op, Call) else visible
        bodies = tuple(self.graph(body, seen, name, f"{prefix}{self._labels[draft]}>") for body in draft.bodies)
        if isinstance(draft.op, GatedLoop):  # the Exits outside a frame read values of its body
            visible.maps[0].update(zip(draft.bodies[0].outputs, bodies[0].outputs, strict=True))
        captures: dict[str, None] = {}
        for body in bodies:
            inside = {*body.values, *(node.inputs[0] for node in body.nodes if node.gate is Gate.EXIT)}
            read = [*(value for node in body.nodes for value in node.reads), *filter(None, body.outputs)]
            captures.update(dict.fromkeys(value for value in read if value not in inside))
        for value in filter(None, (*inputs, *(result for body in bodies for result in body.outputs))):
            if self.values[value].origin is Origin.MISSING:
                self.defects[name] = f"it reads '{value}', which no node, input or weight defines"
        if draft.defect:
            self.defects[name] = draft.defect
        return Node(
            name=name,
            op_type=draft.op_type,
            inputs=inputs,
            outputs=outputs,
            attributes=Attributes(draft.attributes),
            domain=draft.domain,
            file_name=draft.name,
            index=index,
            op=draft.op,
            signature=draft.signature,
            owner=owner,
            bodies=bodies,
            captures=tuple(captures),
            scope=draft.scope,
            source=draft.source,
            after=tuple(self._named[node] for node in draft.after if node in self._named),
            gate=draft.gate,
            synthetic=draft.synthetic,
            back_edges=tuple(filter(self._carried.__contains__, inputs)) if draft.gate is Gate.MERGE else (),
            location=draft.location,
        )


def _labels(graph: GraphDraft) -> Iterator[tuple[NodeDraft, str]]:
    counts = Counter(node.name for node in graph.nodes)
    for index, node in enumerate(graph.nodes):
        yield node, node.name if node.name and counts[node.name] == 1 else f"{node.op_type}#{index}"


def _sorted(graph: GraphDraft) -> tuple[list[NodeDraft], dict[NodeDraft, list[NodeDraft]]]:
    """A topological order that stays close to the file's, and each cycle by the node at which it closes."""
    given = {*graph.inputs, *graph.weights}
    producers: dict[str, int] = {}
    for index, node in enumerate(graph.nodes):
        for name in node.outputs:
            if name not in given:
                producers.setdefault(name, index)
    waits_for = [{producers[name] for name in node.reads() if name in producers} for node in graph.nodes]
    places = {node: index for index, node in enumerate(graph.nodes)}
    next_iterations = {index for node, index in places.items() if node.gate is Gate.NEXT}
    for node, index in places.items():
        for source in waits_for[index] & next_iterations:
            waits_for[index].remove(source)  # a back edge: its value is read before it is replaced
            waits_for[source].add(index)
        if node.after:
            waits_for[index].update(places[earlier] for earlier in node.after if earlier in places)
    if all(max(sources, default=-1) < index for index, sources in enumerate(waits_for)):
        return graph.nodes, {}
    readers: list[list[int]] = [[] for _ in graph.nodes]
    for index, sources in enumerate(waits_for):
        for source in sources:
            readers[source].append(index)
    ready = [index for index, sources in enumerate(waits_for) if not sources]
    order = []
    while ready:
        index = heapq.heappop(ready)
        order.append(graph.nodes[index])
        for reader in readers[index]:
            waits_for[reader].discard(index)
            if not waits_for[reader]:
                heapq.heappush(ready, reader)
    rest, cycles = break_cycles([index for index, sources in enumerate(waits_for) if sources], readers)
    order += (graph.nodes[index] for index in rest)
    return order, {graph.nodes[first]: [graph.nodes[index] for index in cycle] for first, cycle in cycles.items()}


def break_cycles(blocked: Iterable[int], readers: Sequence[Sequence[int]]) -> tuple[list[int], dict[int, list[int]]]:
    """Orders the nodes depth first. Also returns the start of each cycle, by the node that reads from a later one."""
    finished: list[int] = []
    cycles: dict[int, list[int]] = {}
    seen: set[int] = set()
    path: list[int] = []
    depths: dict[int, int] = {}
    pending = [iter(blocked)]
    while pending:
        node = next(pending[-1], None)
        if node is None:
            pending.pop()
            if path:
                del depths[path[-1]]
                finished.append(path.pop())
        elif node in depths:
            cycles.setdefault(node, path[depths[node] : depths[node] + _MOST_SHOWN + 1])
        elif node not in seen:
            seen.add(node)
            depths[node] = len(path)
            path.append(node)
            pending.append(iter(readers[node]))
    return finished[::-1], cycles


def describe_cycle(names: Sequence[str]) -> str:
    shown = " → ".join(f"'{name}'" for name in names[:_MOST_SHOWN]) + (" → …" if len(names) > _MOST_SHOWN else "")
    return f"it is on the cycle {shown} → '{names[0]}', so its inputs can never be ready"

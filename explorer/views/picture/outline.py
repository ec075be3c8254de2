"""The model as a tree of groups that can be folded: scopes, bodies, and parts of whatever is too large."""

from __future__ import annotations

import contextlib
import enum
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from explorer.errors import UnknownNameError
from explorer.graph import Category, Graph, Network, Node, Origin, Value

MAX_CHILDREN = 100
"""A group with more children is cut into parts, since layout time grows much faster than the number of boxes."""
PART_SIZE = 50
SMALL = 60
"""A model with at most this many nodes is drawn with nothing folded."""
_LONG_RUN = 12

Path: TypeAlias = tuple[str, ...]


class Kind(enum.StrEnum):
    SCOPE = "scope"
    PART = "part"
    CONTROL = "control"  # a node together with its bodies
    BRANCH = "branch"  # one of several bodies; it is open whenever its node is


@dataclass(frozen=True, eq=False)
class Outlet:
    """An output of the model."""

    value: Value
    position: int


@dataclass(eq=False)
class Group:
    kind: Kind
    label: str
    name: str
    """Its full path; for a node with bodies, the node's name."""
    children: list[Item] = field(repr=False)
    node: Node | None = None
    """The node whose bodies it shows."""

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """All the nodes in the group, at any depth."""
        return [item for item in self.walk() if isinstance(item, Node)]

    def walk(self) -> Iterator[Item]:
        """The group, then everything within it."""
        yield self
        for child in self.children:
            yield from child.walk() if isinstance(child, Group) else (child,)


Item: TypeAlias = Group | Node | Value | Outlet
"""A Value stands for an input of the model or of a body."""


class Outline:
    def __init__(self, network: Network) -> None:
        self.network = network
        graph = network.graph
        graphs = [graph, *(body for node in network.nodes for body in node.bodies)]
        self.results = frozenset(name for each in graphs for name in each.outputs)
        """The outputs of the model and of its bodies. These are always drawn."""
        self.constants = _constants(network, self.results)
        """The values that are written into the nodes that read them, in place of being drawn."""
        self.outlets = [Outlet(network.values[name], at) for at, name in enumerate(graph.outputs) if name]
        self.root = Group(Kind.SCOPE, network.name, "", [*self._contents(graph, (), ""), *self.outlets])
        self.parents: dict[Item, Group] = {}
        self.groups = list(self._adopt(self.root))
        """All groups but the root, each before those within it."""
        self._frames = {group.node: group for group in self.groups if group.kind is Kind.CONTROL}
        self._numbers = {group: number for number, group in enumerate(self.groups)}

    def key(self, item: Item) -> str:
        """An identifier that is safe in DOT and CSS, whatever the file calls the item."""
        match item:
            case Group():
                return f"g{self._numbers[item]}"
            case Outlet():
                return f"o{item.position}"
            case _:
                return f"{'n' if isinstance(item, Node) else 'v'}{item.index}"

    @functools.cached_property
    def items(self) -> Mapping[str, Item]:
        """Every item by its key. Folded constants are included, since they can be inspected."""
        everything: list[Item] = [*self.groups, *self.outlets, *self.network.nodes, *self.network.values.values()]
        return {self.key(item): item for item in everything}

    def node(self, key: str) -> Node:
        return self.network.nodes[int(key.removeprefix("n"))]

    def value(self, key: str) -> Value:
        value = self.items[key]
        assert isinstance(value, Value)
        return value

    def find(self, name: str | Node) -> Item:
        """The node of that name; else the node that makes that value, or the value if none does; else the scope."""
        network = self.network
        try:
            return network.node(name)
        except UnknownNameError:
            scope = next((group for group in self.groups if group.name == name), None)
            if scope is not None and name not in network.values:
                return scope
            with contextlib.suppress(UnknownNameError):
                value = network.value(str(name))
                return network.producer(value.name) or value
            raise

    def ancestors(self, item: Item) -> list[Group]:
        """The groups around the item, outermost first, without the root."""
        found, item = [], self.stand_in(item)
        while (parent := self.parents.get(item, self.root)) is not self.root:
            found.append(item := parent)
        return found[::-1]

    def stand_in(self, item: Item) -> Item:
        """What shows a node that has no box: a frame's region, or the input that a placeholder stands for."""
        if isinstance(item, Node) and item.is_placeholder:
            return self.network.values[item.outputs[0]]
        if isinstance(item, Node) and item.is_frame:
            return self._frames[item]
        return item

    def is_folded_constant(self, node: Node) -> bool:
        return bool(node.outputs) and node.outputs[0] in self.constants

    def _adopt(self, group: Group) -> Iterator[Group]:
        for child in group.children:
            self.parents[child] = group
            if isinstance(child, Group):
                yield child
                yield from self._adopt(child)

    def _contents(self, graph: Graph, outer: Path, name: str) -> list[Item]:
        values = self.network.values
        missing = [value for value in graph.values if values[value].origin is Origin.MISSING]
        ports = [values[value] for value in (*graph.inputs, *missing) if value not in self.constants]
        drawn = [node for node in graph.nodes if not self.is_folded_constant(node) and not node.is_placeholder]
        nodes = self._in_reading_order(drawn)
        scopes = self._scopes(graph)
        placed = [(scopes[node][len(_common([outer, scopes[node]])) :], node) for node in nodes]
        return [*ports, *self._arrange(placed, name)]

    def _in_reading_order(self, nodes: Sequence[Node]) -> list[Node]:
        """Moves what is computed from constants alone down to its first reader, so that one part holds both."""
        fixed: set[str] = set()
        for node in nodes:
            if all(name in self.constants or name in fixed for name in node.reads):
                fixed.update(node.outputs)
        places: dict[Node, int] = {}
        for node in reversed(nodes):
            readers = self._readers(node) if fixed.issuperset(node.outputs) else []
            places[node] = min((places.get(reader, reader.index) for reader in readers), default=node.index)
        return sorted(nodes, key=places.__getitem__)

    def _scopes(self, graph: Graph) -> dict[Node, Path]:
        """The scope of each node. A node that has none takes the scope that its readers have in common."""
        scopes: dict[Node, Path] = {}
        results = set(graph.outputs)
        for node in reversed(graph.nodes):
            if node.scope or "/" in node.file_name or results.intersection(node.outputs):
                scopes[node] = node.scope
            else:
                scopes[node] = _common([scopes.get(reader, ()) for reader in self._readers(node)])
        return scopes

    def _readers(self, node: Node) -> list[Node]:
        return [reader for name in node.outputs if name for reader in self.network.consumers[name]]

    def _arrange(self, placed: Sequence[tuple[Path, Node]], name: str, depth: int = 0) -> list[Item]:
        members: dict[str | Node, list[tuple[Path, Node]]] = {}
        for path, node in placed:
            members.setdefault(path[0] if path and depth < 24 else node, []).append((path, node))
        items: list[Item] = []
        for within in members.values():
            if len(within) == 1:
                items.append(self._node(within[0][1]))
                continue
            shared = _common([path for path, _ in within])
            label = "/".join(shared)
            full = f"{name}/{label}" if name else label
            inner = [(path[len(shared) :], node) for path, node in within]
            items.append(Group(Kind.SCOPE, label, full, self._arrange(inner, full, depth + 1)))
        return _in_parts(_with_runs_folded(items), name)

    def _node(self, node: Node) -> Item:
        if not node.bodies:
            return node
        if len(node.bodies) == 1:
            inside = self._contents(node.bodies[0], node.scope, node.name)
        else:
            names = [f"{node.name}/{body.role}" for body in node.bodies]
            inside = [
                Group(Kind.BRANCH, body.role, name, self._contents(body, node.scope, name), node)
                for body, name in zip(node.bodies, names, strict=True)
            ]
        result = [] if node.is_frame else [node]  # a frame's results are its Exits
        return Group(Kind.CONTROL, node.op_type, node.name, [*inside, *result], node)


def _constants(network: Network, results: frozenset[str]) -> frozenset[str]:
    """Weights, and what Constant nodes make."""
    made = (
        node.outputs[0]
        for node in network.nodes
        if node.op.category is Category.CONSTANT and not node.inputs and len(node.outputs) == 1
    )
    stored = (name for name, value in network.values.items() if value.weight is not None)
    return frozenset(stored).union(name for name in made if name and name not in results)


def _common(paths: Sequence[Path]) -> Path:
    levels = zip(*paths, strict=False)
    return tuple(level[0] for level in itertools.takewhile(lambda level: len(set(level)) == 1, levels))


def _with_runs_folded(items: list[Item]) -> list[Item]:
    """Folds long runs of loose nodes between scopes, which would hide the architecture."""
    in_scopes = sum(len(item.nodes) for item in items if isinstance(item, Group) and item.kind is Kind.SCOPE)
    if in_scopes <= max(SMALL, len(items)):
        return items
    folded: list[Item] = []
    for _, alike in itertools.groupby(items, type):
        run = list(alike)
        first, last = run[0], run[-1]
        if len(run) >= _LONG_RUN and isinstance(first, Node) and isinstance(last, Node):
            name = f"{first.name} … {last.name}"
            run = [Group(Kind.PART, f"{first.op_type} … {last.op_type}", name, _in_parts(run, name))]
        folded += run
    return folded


def _in_parts(items: list[Item], name: str) -> list[Item]:
    if len(items) <= MAX_CHILDREN:
        return items
    size = PART_SIZE
    while len(items) > size * MAX_CHILDREN:
        size *= PART_SIZE
    total = -(-len(items) // size)
    parts: list[Item] = []
    for at in range(total):
        label = f"part {at + 1} of {total}"
        full = f"{name}/{label}" if name else label
        within = items[at * len(items) // total : (at + 1) * len(items) // total]
        parts.append(Group(Kind.PART, label, full, _in_parts(within, full)))
    return parts

"""The model as a tree of groups that can be folded: scopes, bodies, and the structure that is found within them."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from explorer.errors import UnknownNameError
from explorer.graph import Category, Graph, Network, Node, Origin, Value
from explorer.graph.gc_pause import collector_paused
from explorer.views.picture.groups import SMALL, Group, Item, Kind, Outlet, stem
from explorer.views.picture.structure.architecture import Architecture, common_prefix
from explorer.views.picture.structure.repeats import series_label

__all__ = ["SMALL", "Group", "Item", "Kind", "Outlet", "Outline", "outline_of"]

Path: TypeAlias = tuple[str, ...]

_MIN_FOLDED_PORTS = 5
_in_use: weakref.WeakValueDictionary[int, Outline] = weakref.WeakValueDictionary()


def outline_of(network: Network) -> Outline:
    """The network's outline. Pictures that exist at the same time share one, as the many pictures of a report do."""
    if (outline := _in_use.get(id(network))) is None:
        with collector_paused():
            outline = _in_use[id(network)] = Outline(network)
    return outline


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
        self.architecture = Architecture(network, self.constants, self.results)
        items = [*self._contents(graph, (), ""), *self.outlets]
        self.root = Group(
            Kind.SCOPE, network.name, "", _with_ports_folded(items) if len(network.nodes) > SMALL else items
        )
        self.parents: dict[Item, Group] = {}
        self.groups = list(self._adopt(self.root))
        """All groups but the root, each before those within it."""
        self._frames = {group.node: group for group in self.groups if group.kind is Kind.CONTROL}
        self._keys = {group: f"g{number}" for number, group in enumerate(self.groups)}
        self._stacks: dict[tuple[Group, Group], Group] = {}
        self._name_found_groups()

    def key(self, item: Item) -> str:
        """An identifier that is safe in DOT and CSS, whatever the file calls the item."""
        match item:
            case Group():
                return self._keys[item]
            case Outlet():
                return f"o{item.position}"
            case _:
                return f"{'n' if isinstance(item, Node) else 'v'}{item.index}"

    @functools.cached_property
    def items(self) -> dict[str, Item]:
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

    def stack(self, instances: Sequence[Group]) -> Group:
        """The group that stands for consecutive instances of a repeat. It is not a part of the tree."""
        first, last = ends = instances[0], instances[-1]
        if ends not in self._stacks:
            name = f"{first.name} … {last.name.rpartition('/')[2]}"
            stack = self._stacks[ends] = Group(Kind.STACK, series_label(instances), name, list(instances))
            self.parents[stack], self._keys[stack] = self.parents[first], self.key(first) + self.key(last)
            self.items[self.key(stack)] = stack
        return self._stacks[ends]

    def is_folded_constant(self, node: Node) -> bool:
        return bool(node.outputs) and node.outputs[0] in self.constants

    def _adopt(self, group: Group) -> Iterator[Group]:
        for child in group.children:
            self.parents[child] = group
            if isinstance(child, Group):
                yield child
                yield from self._adopt(child)

    def _name_found_groups(self) -> None:
        """Gives a unique path to each group that the file does not name, such as `block 3/attention`."""
        taken = {group.name for group in self.groups}
        counts: Counter[str] = Counter()
        for group in (group for group in self.groups if not group.name):
            around = [outer for outer in self.ancestors(group) if outer.kind not in (Kind.REPEAT, Kind.PART)]
            label = f"{group.label} × {len(group.children)}" if group.kind is Kind.REPEAT else group.label
            group.name = path = f"{around[-1].name}/{label}" if around else label
            while group.name in taken:
                counts[path] += 1
                group.name = f"{path} ({counts[path] + 1})"
            taken.add(group.name)

    def _contents(self, graph: Graph, outer: Path, name: str) -> list[Item]:
        values = self.network.values
        missing = [value for value in graph.values if values[value].origin is Origin.MISSING]
        ports = [values[value] for value in (*graph.inputs, *missing) if value not in self.constants]
        drawn = [node for node in graph.nodes if not self.is_folded_constant(node) and not node.is_placeholder]
        nodes = self._in_reading_order(drawn)
        scopes = self._scopes(graph)
        placed = [(scopes[node][len(common_prefix([outer, scopes[node]])) :], node) for node in nodes]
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
                scopes[node] = common_prefix([scopes.get(reader, ()) for reader in self._readers(node)])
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
            shared = common_prefix([path for path, _ in within])
            label = "/".join(shared)
            full = f"{name}/{label}" if name else label
            inner = [(path[len(shared) :], node) for path, node in within]
            items.append(Group(Kind.SCOPE, label, full, self._arrange(inner, full, depth + 1)))
        return self.architecture.arrange(items, is_scope=depth > 0)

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


def _with_ports_folded(items: list[Item]) -> list[Item]:
    """Folds numbered inputs or outputs, such as a cache for each layer, which would make the picture very wide."""
    series: dict[object, list[Item]] = {}
    names: dict[Item, str] = {
        item: item.name if isinstance(item, Value) else item.value.name
        for item in items
        if isinstance(item, Value | Outlet)
    }
    for item in items:
        is_port = item in names and not (isinstance(item, Value) and item.origin is Origin.MISSING)
        series.setdefault((type(item), stem(names[item])) if is_port else item, []).append(item)
    folded: list[Item] = []
    for each in series.values():
        is_long = len(each) >= _MIN_FOLDED_PORTS
        folded += [Group(Kind.PORTS, f"{names[each[0]]} … {names[each[-1]]}", "", each)] if is_long else each
    return folded


def _constants(network: Network, results: frozenset[str]) -> frozenset[str]:
    """Weights, and what Constant nodes make."""
    made = (
        node.outputs[0]
        for node in network.nodes
        if node.op.category is Category.CONSTANT and not node.inputs and len(node.outputs) == 1
    )
    stored = (name for name, value in network.values.items() if value.weight is not None)
    return frozenset(stored).union(name for name in made if name and name not in results)

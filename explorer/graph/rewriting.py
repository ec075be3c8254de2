"""The changes to make to a model when it is written out again."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from explorer.dims import Condition, Size
from explorer.graph.control import Call
from explorer.graph.dtypes import DType
from explorer.graph.network import Graph, Network, Node, Value, Weight
from explorer.graph.types import ValueType

GUARD_PREFIX = "assumed by fold: "
"""Starts the name of a node that fails when an assumption is broken. Other runtimes show that name in their error."""


class Probe(NamedTuple):
    """A number that a run can read from a value: its rank, one size, or one element in row-major order."""

    value: str
    kind: Literal["rank", "size", "element"]
    position: int = 0


@dataclass(frozen=True, eq=False)
class Guard:
    """An assumption that the written model checks in each run."""

    text: str
    conditions: Sequence[Condition]
    probes: Mapping[str, Probe]
    """What each symbol of the conditions stands for."""


class Target(NamedTuple):
    """A vector of sizes, such as the shape that a Reshape is given. The written model computes it in each run."""

    sizes: Sequence[Size]
    probes: Mapping[str, Probe]
    """What each symbol of the sizes stands for. The values must be visible where the vector is used."""


class Expansion(NamedTuple):
    """A tensor that is stored small, and broadcast to its shape in each run."""

    weight: Weight
    shape: tuple[int, ...]


class Retyping(NamedTuple):
    """Other dtypes for some values, and the casts that their readers then need."""

    dtypes: Mapping[str, DType]
    """The new dtype of each value that changes. A stored one is among the `replaced` too."""
    operands: Mapping[Node, Mapping[int, DType]]
    """By node and position, the dtypes that operands are cast to."""
    results: Mapping[Graph, Mapping[int, DType]]
    """The same for the outputs of the model and of bodies."""


def is_guard(node: Node) -> bool:
    return node.op_type == "Gather" and node.file_name.startswith(GUARD_PREFIX)


@dataclass(frozen=True)
class Rewrite:
    type_of: Callable[[str], ValueType]
    """The type to declare for each value."""
    constants: Mapping[str, Weight] = field(default_factory=dict)
    """Values to be stored in place of the nodes that make them."""
    taken: Mapping[str, int] = field(default_factory=dict)
    """Branching nodes to be replaced by one of their bodies."""
    prune: bool = False
    """Leave out the nodes and weights that nothing needs."""
    fixed_inputs: frozenset[str] = frozenset()
    """Optional inputs that become plain weights."""
    guarded: Mapping[str, Sequence[Guard]] = field(default_factory=dict)
    """Constants and results of replaced branches that nodes may read only after these guards have passed."""
    replaced: Mapping[str, Weight] = field(default_factory=dict)
    """New contents for weights, and for the outputs of nodes, which are then written as constant nodes."""
    targets: Mapping[str, Target] = field(default_factory=dict)
    """Nodes whose last operand is to be this vector."""
    expanded: Mapping[str, Mapping[int, Expansion]] = field(default_factory=dict)
    """By node and position, stored operands that are to be computed from smaller ones."""
    resized: bool = False
    """Whether sizes may have changed, so that those that functions declare must be left out."""
    retyping: Retyping | None = None

    def edited(self, network: Network) -> list[Node | Value]:
        """The values that get new contents or dtypes, and the nodes that get new operands."""
        edited: list[Node | Value] = [*map(network.value, self.replaced), *map(network.node, self.targets)]
        edited += map(network.node, self.expanded)
        if self.retyping:
            edited += [*map(network.value, self.retyping.dtypes), *self.retyping.operands]
        return edited


def inherit_metadata(rewritten: Network, original: Network) -> Network:
    """Gives a network that was written and read again the original's source locations and quantisation."""
    if not any(node.location for node in original.nodes) and not any(v.quantisation for v in original.values.values()):
        return rewritten
    # Values are written under their unique names, except in functions, where they keep their names in the file.
    in_functions = {node.name for call in rewritten.nodes if isinstance(call.op, Call) for node in call.walk()}
    names = {
        name: value.file_name
        for name, value in rewritten.values.items()
        if value.file_name in original.values and value.owner not in in_functions
    }
    twins: dict[Node, Node] = {}
    for node in rewritten.nodes:
        output = next((names[name] for name in node.outputs if name in names), None)
        if output is None or (twin := original.producer(output)) is None:
            continue
        twins[node] = twin
        for body, twin_body in zip(node.bodies, twin.bodies, strict=False) if node.name in in_functions else ():
            old = {original.values[name].file_name: name for name in twin_body.values}
            names |= {name: old[key] for name in body.values if (key := rewritten.values[name].file_name) in old}

    def located(graph: Graph) -> Graph:
        nodes = (
            replace(node, location=twins.get(node, node).location, bodies=tuple(map(located, node.bodies)))
            for node in graph.nodes
        )
        return replace(graph, nodes=tuple(nodes))

    values = {
        name: replace(rewritten.values[name], quantisation=original.values[old].quantisation)
        for name, old in names.items()
    }
    return replace(rewritten, graph=located(rewritten.graph), values={**rewritten.values, **values})

"""What each node costs, from the facts or from a run, and the sums over bodies and scopes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from explorer.dims import Size
from explorer.evaluator import Program
from explorer.evaluator.program import Block
from explorer.graph import Network, Node, Provider
from explorer.graph.edges import EdgeKind, edges
from explorer.notes import Note


@dataclass(frozen=True)
class Share:
    """The cost of a node or of several, over all their runs. An amount is None unless all of it is known."""

    parameters: int
    macs: Size | None
    activation_bytes: Size | None
    known_macs: Size
    known_activation_bytes: Size
    """The sums of the known parts, which are lower bounds."""
    seconds: float | None
    runs: Size | None
    """How often the node runs. None for several nodes."""

    @classmethod
    def of_node(
        cls, parameters: int, macs: Size | None, size: Size | None, seconds: float | None, runs: Size | None
    ) -> Share:
        return cls(parameters, macs, size, macs or 0, size or 0, seconds, runs)


@dataclass
class Costs:
    own: dict[Node, Share]
    """For each node that the outputs need, without its bodies."""
    peak_bytes: int | None
    symbols: dict[str, str] = field(default_factory=dict)
    """What each symbol stands for, if the inputs do not bind it."""
    examples: dict[str, int] = field(default_factory=dict)
    """A number for every symbol, by which to rank expressions."""
    notes: list[Note] = field(default_factory=list)
    is_measured: bool = False

    @functools.cached_property
    def whole(self) -> Share:
        whole = total(list(self.own.values()))
        return whole if self.is_measured else replace(whole, seconds=None)

    @property
    def unknown(self) -> dict[str, str]:
        return {node.name: why for node, share in self.own.items() if (why := _why_unknown(node, share))}


def _why_unknown(node: Node, share: Share) -> str:
    if share.macs is not None:
        return "the size of its result is not known" if share.activation_bytes is None else ""
    if node.op.rule_provider is not Provider.OURS:
        return f"the explorer has no count of multiply-accumulates for {node.op_type}"
    return "its multiply-accumulates do not follow from what is known of its operands' sizes"


def total(shares: Sequence[Share], runs: Size | None = None) -> Share:
    def summed(measure: str) -> Any:
        amounts = [getattr(share, measure) for share in shares]
        return None if None in amounts else sum(amounts)

    return Share(runs=runs, **{each.name: summed(each.name) for each in fields(Share) if each.name != "runs"})


def with_bodies(own: Mapping[Node, Share]) -> dict[str, Share]:
    return {node.name: total([own[each] for each in node.walk() if each in own], own[node].runs) for node in own}


def by_scope(network: Network, own: Mapping[Node, Share]) -> dict[tuple[str, ...], Share]:
    members: dict[tuple[str, ...], list[Share]] = {}
    for node, share in own.items():
        path: tuple[str, ...] = ()
        for each in (*network.enclosing(node), node):
            # Some exporters name what is in a body from the top, and others from the body.
            path = each.scope if each.scope[:1] == path[:1] else (*path, *each.scope)
        for depth in range(len(path)):
            members.setdefault(path[: depth + 1], []).append(share)
    return {path: total(shares) for path, shares in members.items()}


def nodes_of(program: Program) -> list[Node]:
    blocks = [program.main, *(block for blocks in program.bodies.values() for block in blocks)]
    return sorted((node for block in blocks for node in block.nodes), key=lambda node: node.index)


def written_by(node: Node) -> list[str]:
    """The outputs that a node makes, rather than hands on from a body or through a gate."""
    made = node.outputs if node.computes else [edge.target for edge in edges(node) if edge.kind is EdgeKind.GATHER]
    return list(filter(None, made))


def peak_bytes(program: Program, size_of: Callable[[Node, str], int], runs: Callable[[Node], bool]) -> int:
    """The most that is held at once, if nodes run in order and each value is freed after its last reader.

    `size_of` takes a value with a node of the graph that it is in.
    """

    def peak(block: Block, borrowed: Sequence[str]) -> int:
        nodes = list(filter(runs, block.nodes))
        last_use = {name: place for place, node in enumerate(nodes) for name in node.reads}
        last_use |= dict.fromkeys(block.graph.outputs, len(nodes))
        given = [name for name in block.graph.inputs if nodes and name in last_use and name not in borrowed]
        live = {name: size_of(nodes[0], name) for name in given}
        highest = 0
        for place, node in enumerate(nodes):
            made = {name: size_of(node, name) for name in node.outputs if name}
            inside = [peak(body, _borrowed(node)) for body in program.bodies.get(node, ())]
            highest = max(highest, sum(live.values()) + max([sum(made.values()), *inside]))
            live = {name: size for name, size in (live | made).items() if size and last_use.get(name, 0) > place}
        return highest

    return peak(program.main, ())


def _borrowed(node: Node) -> list[str]:
    """The inputs of a node's bodies that take no memory of their own."""
    return [edge.target for edge in edges(node) if edge.kind is EdgeKind.ARGUMENT]

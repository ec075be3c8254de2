"""A scene is the content of a picture before layout: boxes, the frames around them, and arrows."""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from explorer.graph.edges import Edge, EdgeKind, edges
from explorer.solver import Fact
from explorer.views.picture.folding import Folding
from explorer.views.picture.labels import Card, Labeller
from explorer.views.picture.outline import Group, Item, Kind, Outline
from explorer.views.words import shorten

MAX_FAN_OUT = 12
"""A box with more arrows than this is named in its readers instead."""


class Flow(enum.StrEnum):
    DATA = "data"
    CAPTURED = "captured"  # read by a body straight from an enclosing graph
    BACK = "back"  # into the next iteration
    CONTROL = "control"  # no value: one node waits for another


Bundle: TypeAlias = tuple[Item, Item, Flow]


class Link(NamedTuple):
    source: Item
    target: Item
    value: str
    flow: Flow


def links(outline: Outline) -> list[Link]:
    """How values flow between the items of an outline: into bodies, out of them, and along the back edges."""
    network = outline.network
    found = [
        Link(network.producer(name) or network.values[name], target, name, flow)
        for name, target, flow in _readings(outline)
        if name and name not in outline.constants
    ]
    return [*found, *_control_edges(outline)]


def _control_edges(outline: Outline) -> Iterator[Link]:
    drawn = {node.name: node for node in outline.network.file_nodes if node in outline.parents}
    for node in drawn.values():
        yield from (Link(drawn[name], node, "", Flow.CONTROL) for name in node.after if name in drawn)


def _readings(outline: Outline) -> Iterator[tuple[str, Item, Flow]]:
    """Each value that is read, with the item that reads it: an input of a body, a node or an outlet."""
    values = outline.network.values
    for node in outline.network.nodes:
        crossing = [edge for edge in edges(node) if _crosses_a_boundary(edge)]
        for edge in crossing:
            target = values[edge.target] if edge.body and edge.target in edge.body.inputs else node
            if edge.kind is not EdgeKind.BACK:
                yield edge.source, target, Flow.DATA
            elif edge.body not in node.bodies[:-1]:  # the back edges to a While's condition would double those drawn
                yield edge.source, target, Flow.BACK
        drawn = {edge.source for edge in crossing if not edge.body or edge.target in edge.body.inputs}
        for name in node.inputs:
            if name and name not in drawn:
                yield name, node, Flow.DATA if values[name].owner == node.owner else Flow.CAPTURED
    yield from ((outlet.value.name, outlet, Flow.DATA) for outlet in outline.outlets)


def _crosses_a_boundary(edge: Edge) -> bool:
    """Whether the edge enters or leaves a body or a frame. Any other is drawn as an ordinary input of its node."""
    return edge.body is not None or edge.kind in (EdgeKind.INITIAL, EdgeKind.BACK, EdgeKind.RESULT)


@dataclass(frozen=True)
class Box:
    key: str
    card: Card
    instance: str | None = None
    """For a stack of instances, the key of the one that a click shows."""


@dataclass(frozen=True)
class Frame:
    """An open group. Its card is its heading."""

    key: str
    kind: Kind
    card: Card
    children: Sequence[Box | Frame]

    def walk(self) -> Iterator[Box | Frame]:
        for child in self.children:
            yield child
            if isinstance(child, Frame):
                yield from child.walk()


@dataclass(frozen=True)
class Arrow:
    source: str
    target: str
    flow: Flow
    values: Sequence[str]


@dataclass(frozen=True)
class Scene:
    root: Frame
    arrows: Sequence[Arrow]


def compose(folding: Folding, all_links: Sequence[Link], facts: Mapping[str, Fact]) -> Scene:
    outline = folding.outline
    labeller, drawn_as = Labeller(outline, facts, folding.hidden), functools.cache(folding.representative)
    bundles: dict[Bundle, dict[str, None]] = {}
    leaving: dict[Item, dict[str, None]] = {}
    for link in all_links:
        if link.source in folding.hidden or link.target in folding.hidden:
            continue
        source, target = drawn_as(link.source), drawn_as(link.target)
        if source is not target or (link.flow is Flow.BACK and source is link.source):
            values = dict.fromkeys(filter(None, [link.value]))
            bundles.setdefault((source, target, link.flow), {}).update(values)
            leaving.setdefault(source, {}).update(values)

    named: dict[Item, list[str]] = {}
    for bundle in _hub_arrows(bundles):
        named.setdefault(bundle[1], []).extend(bundles.pop(bundle))

    def draw(item: Item) -> Box | Frame:
        card = labeller.card(item, list(leaving.get(item, ())))
        if names := named.get(item):
            card = dataclasses.replace(card, details=[*card.details, f"← {shorten(', '.join(names), 40)}"])
        if isinstance(item, Group) and item.kind is Kind.REPEAT:
            is_open = folding.is_open(item)
            card = dataclasses.replace(card, chips=labeller.chips(item, lambda each: is_open and folding.is_open(each)))
        if isinstance(item, Group) and item.kind is Kind.STACK:
            return Box(outline.key(item), card, outline.key(folding.nearest_instance(item)))
        if not isinstance(item, Group) or not folding.is_open(item):
            return Box(outline.key(item), card)
        note = shorten(item.name, 32) if item.kind is Kind.CONTROL else ""
        heading = dataclasses.replace(card, note=note, details=(), facts=(), flag=None)
        return Frame(outline.key(item), item.kind, heading, [draw(child) for child in folding.shown_in(item)])

    title = Card("folded", "", outline.root.label)
    arrows = [
        Arrow(outline.key(source), outline.key(target), flow, list(values))
        for (source, target, flow), values in bundles.items()
    ]
    return Scene(Frame("root", Kind.SCOPE, title, [draw(child) for child in folding.shown_in(outline.root)]), arrows)


def _hub_arrows(bundles: Collection[Bundle]) -> list[Bundle]:
    """The arrows to leave out: those from a hub, such as a mask, that clutter the picture and slow Graphviz.

    A hub keeps its first arrow, and those that are the only one into their box.
    """
    forward = [bundle for bundle in bundles if bundle[2] in (Flow.DATA, Flow.CAPTURED)]
    fan_out, fan_in = (Counter(bundle[end] for bundle in forward) for end in (0, 1))
    firsts = {source: target for source, target, _ in reversed(forward)}
    omitted = []
    for source, target, flow in forward:
        if fan_out[source] > MAX_FAN_OUT and fan_in[target] > 1 and target is not firsts[source]:
            fan_in[target] -= 1
            omitted.append((source, target, flow))
    return omitted

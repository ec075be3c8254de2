"""A scene is the content of a picture before layout: boxes, the frames around them, and arrows."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from explorer.solver import Fact
from explorer.views.picture.folding import Folding
from explorer.views.picture.labels import Card, Labeller
from explorer.views.picture.links import Flow, Link
from explorer.views.picture.outline import Group, Item, Kind
from explorer.views.words import shorten

MAX_FAN_OUT = 12
"""A box with more arrows than this is named in its readers instead."""

Bundle: TypeAlias = tuple[Item, Item, Flow]


@dataclass(frozen=True)
class Box:
    key: str
    card: Card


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


def compose(folding: Folding, links: Sequence[Link], facts: Mapping[str, Fact]) -> Scene:
    outline = folding.outline
    labeller, drawn_as = Labeller(outline, facts, folding.hidden), functools.cache(folding.representative)
    bundles: dict[Bundle, dict[str, None]] = {}
    leaving: dict[Item, dict[str, None]] = {}
    for link in links:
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

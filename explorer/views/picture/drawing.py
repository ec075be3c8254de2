"""One model's picture as its reader has arranged it: what is open, what is hidden, and the facts that it shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import cast

from explorer.graph import Network, Node, Value
from explorer.solver import Fact
from explorer.views.markup import Markup
from explorer.views.overlay import Colouring, Swatch
from explorer.views.picture import svg
from explorer.views.picture.colourings import KINDS, kind_colour
from explorer.views.picture.folding import Folding, shape_arithmetic
from explorer.views.picture.labels import flags
from explorer.views.picture.outline import SMALL, Group, Item, Outlet, outline_of
from explorer.views.picture.scene import Box, compose, links


class Drawing:
    def __init__(self, network: Network, facts: Mapping[str, Fact], shape_arithmetic: bool | None = None) -> None:
        """By default, shape arithmetic is hidden in a model with more than SMALL nodes."""
        self.outline = outline_of(network)
        self._links = links(self.outline)
        self.values_shown: list[str] = []
        """The values whose facts are written on the boxes of the latest SVG."""
        self._kinds: dict[frozenset[Node], list[Swatch]] = {}
        self.facts, self.arithmetic = facts, self._arithmetic(facts)
        is_shown = len(self.outline.root.nodes) <= SMALL if shape_arithmetic is None else shape_arithmetic
        self.folding = Folding.overview(self.outline, frozenset() if is_shown else self.arithmetic)

    @property
    def hides_arithmetic(self) -> bool:
        return bool(self.folding.hidden)

    @hides_arithmetic.setter
    def hides_arithmetic(self, hides: bool) -> None:
        self.folding.hidden = self.arithmetic if hides else frozenset()

    def use(self, facts: Mapping[str, Fact]) -> None:
        self.facts, self.arithmetic = facts, self._arithmetic(facts)
        self.hides_arithmetic = self.hides_arithmetic

    @property
    def state(self) -> object:
        """Equal states give equal pictures."""
        return self.folding.state, self.folding.singled_out, self.hides_arithmetic, id(self.facts)

    def svg(self, colouring: Colouring | None = None) -> Markup:
        """A `colouring` is drawn into the SVG, with its legend. Widgets apply theirs in the browser instead."""
        scene = compose(self.folding, self._links, self.facts)
        keys = {key for part in scene.root.walk() if isinstance(part, Box) for key in part.card.values if key}
        self.values_shown = [item.name for key in keys if isinstance(item := self.outline.items[key], Value)]
        if colouring is None:
            return svg.draw(scene)
        swatches = {key: colouring.legend[cast(int, tint["place"])] for key, tint in self.tints(colouring).items()}
        return svg.draw(scene, swatches, [each for each in colouring.legend if each in swatches.values()])

    def boxes(self, group: Group | None = None) -> Iterator[Item]:
        for child in self.folding.shown_in(group or self.outline.root):
            yield from self.boxes(child) if isinstance(child, Group) and self.folding.is_open(child) else [child]

    def is_hidden(self, node: Node) -> bool:
        return self.outline.is_folded_constant(node) or node in self.folding.hidden

    def kinds(self) -> list[Swatch]:
        """The legend of the visible op kinds. It is cached, since it takes a pass over the model."""
        if (hidden := self.folding.hidden) not in self._kinds:
            used = {kind_colour(node) for node in self.outline.network.nodes if not self.is_hidden(node)}
            self._kinds[hidden] = [each for each in KINDS if each.colour in used]
        return self._kinds[hidden]

    def tints(self, colouring: Colouring) -> dict[str, dict[str, object]]:
        """By key, each box's `place` in the legend and, for a folded group, the `mix` of its nodes' places."""
        tints: dict[str, dict[str, object]] = {}
        for box in self.boxes():
            if places := Counter(place for place in _places(box, colouring) if place is not None):
                mix = [(place, number / places.total()) for place, number in sorted(places.items())]
                place = max(places) if colouring.is_ranked else places.most_common(1)[0][0]
                tints[self.outline.key(box)] = {"place": place, "mix": mix if len(mix) > 1 else []}
        return tints

    def _arithmetic(self, facts: Mapping[str, Fact]) -> frozenset[Node]:
        return shape_arithmetic(self.outline, facts, keep=flags(self.outline.network, facts))


def _places(box: Item, colouring: Colouring) -> list[int | None]:
    match box:
        case Group():
            return [colouring.places.get(node.name) for node in box.nodes]
        case Node():
            return [colouring.places.get(box.name)]
        case Outlet(value):
            return [colouring.ports.get(value.name, colouring.places.get(value.producer or ""))]
        case _:
            return [colouring.ports.get(box.name)]

"""The picture, with scopes that open in place."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import traitlets

from explorer.solver import Fact
from explorer.views import svg
from explorer.views.folding import Folding
from explorer.views.layout import LayoutError
from explorer.views.links import links
from explorer.views.outline import Group, Item, Outline
from explorer.views.scene import compose
from explorer.widgets.parts import Attempt, Part, directly, static


class GraphView(Part):
    _esm = static("graph.js")
    _css = static("graph.css")
    svg = traitlets.Unicode().tag(sync=True)
    problem = traitlets.Unicode().tag(sync=True)
    """Why there is no picture, or an old one."""
    marks = traitlets.Dict().tag(sync=True)
    """For each CSS class, the keys of the boxes that have it."""
    badges = traitlets.Dict().tag(sync=True)
    _focus = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        outline: Outline,
        facts: Mapping[str, Fact],
        on_select: Callable[[Item | None], object] = lambda item: None,
        attempt: Attempt = directly,
    ) -> None:
        super().__init__(attempt, select=self._select, toggle=self._toggle)
        self.folding = Folding.overview(outline)
        self._outline, self._facts, self._on_select = outline, facts, on_select
        self._links = links(outline)
        self._marked: dict[str, list[Item]] = {}
        self._drawn: frozenset[Group] | None = None
        self._draw()

    def mark(self, **items: Iterable[Item]) -> None:
        """Gives each named class to just those items, or to the folded groups that hide them."""
        self._marked |= {style: list(each) for style, each in items.items()}
        self.marks = {style: self._keys(style, each) for style, each in self._marked.items()}

    def label(self, texts: Mapping[Group, str]) -> None:
        """Writes in the headings of open groups."""
        self.badges = {self._outline.key(group): text for group, text in texts.items()}

    def reveal(self, item: Item | None) -> None:
        """Opens the groups around it until something else is revealed, and brings it into sight."""
        self.folding.visit(item)
        with self.hold_sync():
            self._draw()
            key = None if item is None else self._outline.key(item)
            self._focus = {"key": key, "count": self._focus.get("count", 0) + 1}  # the user may have panned away

    def _select(self, key: str | None) -> None:
        item = self._outline.items[key] if key else None
        if item is not None:
            self.folding.keep(item)
        self._on_select(item)

    def _toggle(self, key: str) -> None:
        group = self._outline.items[key]
        assert isinstance(group, Group)
        (self.folding.close if self.folding.is_open(group) else self.folding.open)(group)
        self._draw()
        self._on_select(group.node or group)

    def _draw(self) -> None:
        if self._drawn == self.folding.state:
            return
        self._drawn = self.folding.state
        with self.hold_sync():
            try:
                self.svg, self.problem = svg.draw(compose(self.folding, self._links, self._facts)), ""
            except LayoutError as error:
                self.problem = str(error)
            self.mark()

    def _keys(self, style: str, items: Iterable[Item]) -> list[str]:
        # A group is not dimmed for what it hides.
        drawn = items if style == "dimmed" else map(self.folding.representative, items)
        return sorted(set(map(self._outline.key, drawn)))

"""The picture, with scopes that open in place, a breadcrumb, search and colourings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import traitlets

from explorer import frontend
from explorer.api.model import Model
from explorer.graph import Branch, Loop, Node, Value
from explorer.phrases import count
from explorer.solver import Fact
from explorer.views.overlay import Colouring
from explorer.views.panels import navigation
from explorer.views.picture import colourings
from explorer.views.picture.drawing import Drawing
from explorer.views.picture.folding import Folding
from explorer.views.picture.layout import LayoutError
from explorer.views.picture.outline import Group, Item, Kind, Outlet
from explorer.views.picture.search import Index
from explorer.widgets.base import Dispatcher, Part, call_now
from explorer.widgets.reader import RunReader
from explorer.widgets.workspace import Workspace

BY_KIND, _BY_DTYPE, _BY_UNKNOWNS = "Op kind", "Dtype", "Unknown facts"


class GraphPane(Part):
    _esm = frontend.script("widgets/graph.js")
    _css = frontend.styles("widgets/theme.css", "graph/graph.css")
    svg = traitlets.Unicode().tag(sync=True)
    problem = traitlets.Unicode().tag(sync=True)
    """Why there is no picture, or an old one."""
    marks = traitlets.Dict().tag(sync=True)
    """For each CSS class, the keys of the boxes that have it."""
    badges = traitlets.Dict().tag(sync=True)
    _focus = traitlets.Dict().tag(sync=True)
    _breadcrumb = traitlets.Unicode().tag(sync=True)
    _results = traitlets.Dict().tag(sync=True)
    _options = traitlets.Dict().tag(sync=True)
    _colours = traitlets.Dict().tag(sync=True)
    _fact_texts = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        model: Model,
        facts: Mapping[str, Fact] | None = None,
        *,
        shape_arithmetic: bool | None = None,
        dispatch: Dispatcher = call_now,
    ) -> None:
        self.drawing = drawing = Drawing(model.network, model.infer() if facts is None else facts, shape_arithmetic)
        self.outline = drawing.outline
        self.item: Item | None = None
        """What is selected."""
        self.colourings: dict[str, Callable[[], Colouring | None]] = {
            BY_KIND: lambda: None,
            _BY_DTYPE: lambda: colourings.by_dtype(model.network, drawing.facts),
            _BY_UNKNOWNS: lambda: colourings.by_unknowns(model.network, drawing.facts),
        }
        self.coloured_by = BY_KIND
        self.on_breakpoint: Callable[[Node], object] | None = None
        self._colouring: Colouring | None = None
        self._index: Index | None = None
        self._marked: dict[str, list[Item]] = {}
        self._labels: Mapping[Group, str] = {}
        self._drawn: object = None
        super().__init__(
            dispatch,
            select=self._click,
            toggle=self._toggle,
            instance=self._show_instance,
            go=lambda key: self.select(self.outline.items[key]),
            home=self._go_home,
            search=self._search,
            colour=self.colour_by,
            arithmetic=self._show_arithmetic,
            breakpoint=lambda key: self.on_breakpoint and self.on_breakpoint(self.outline.node(key)),
        )
        self._draw()

    @property
    def selected(self) -> str | None:
        return _name(self.item)

    def select(self, item: str | Item | None) -> None:
        """Selects the item and scrolls it into view."""
        item = self._item(item)
        with self.hold_sync():
            self.reveal(item)
            self._choose(next((outlet for outlet in self.outline.outlets if outlet.value is item), item))

    def mark(self, **items: Iterable[str | Item]) -> None:
        """Gives each named class to just those items, or to the folded groups that hide them."""
        given = {style: [item for item in map(self._item, each) if item] for style, each in items.items()}
        changed = {style: each for style, each in given.items() if each != self._marked.get(style)}
        self._marked |= changed
        self.marks = self.marks | {style: self._keys(style, each) for style, each in changed.items()}

    def label(self, texts: Mapping[Group, str]) -> None:
        """Writes in the headings of open groups, and in the breadcrumb."""
        self._labels = texts
        self.badges = {self.outline.key(group): text for group, text in texts.items()}
        self._breadcrumb = navigation.breadcrumb(self.outline, self.item, texts)

    def reveal(self, item: str | Item | None) -> None:
        """Scrolls the item into view, and opens the groups around it until something else is revealed."""
        item = self._anchor(self._item(item))
        if item is not None and self.drawing.folding.is_hidden(item):
            self.drawing.hides_arithmetic = False
        self.drawing.folding.visit(item)
        with self.hold_sync():
            self._draw()
            self._look_at(None if item is None else self.outline.key(self.outline.stand_in(item)))

    def use_facts(self, facts: Mapping[str, Fact]) -> None:
        self.drawing.use(facts)
        self._index = None
        with self.hold_sync():
            self._draw()
            self._search(self._results.get("query", ""))
            if self.coloured_by in (_BY_DTYPE, _BY_UNKNOWNS):
                self.colour_by(self.coloured_by)

    def colour_by(self, name: str) -> None:
        try:
            if name in self.colourings:  # an analysis may have gone since the menu was opened
                self._colouring, self.coloured_by = self.colourings[name](), name
        finally:  # if that was refused, the menu goes back to what is on show
            with self.hold_sync():
                self._paint()
                self.offer()

    def offer(self) -> None:
        """Brings the controls above the graph up to date."""
        self._options = {
            "colourings": list(self.colourings),
            "colouring": self.coloured_by,
            "arithmetic": len(self.drawing.arithmetic),
            "hides": self.drawing.hides_arithmetic,
            "breaks": self.on_breakpoint is not None,
            "count": self._options.get("count", 0) + 1,
        }

    def box_of(self, name: str) -> Item | None:
        """The item whose box shows that value: its node, itself if it is an input, or a reader if it is a constant."""
        network = self.outline.network
        return self._anchor(network.producer(name) or network.values[name])

    def canonical(self, name: str | None) -> str | None:
        """The value that `selected` would have if this name were selected."""
        return name if name == _name(self.item) else _name(self._item(name))

    def show_facts(self, texts: Mapping[str, str]) -> None:
        """Rewrites the facts of these values on the boxes, with no new layout. The others show their own again."""
        values = self.outline.network.values
        self._fact_texts = {self.outline.key(values[name]): text for name, text in texts.items()}

    # What the browser asks for

    def _click(self, key: str | None) -> None:
        item = self.outline.items[key] if key else None
        if item is not None:
            self.drawing.folding.keep(item)
        self._choose(item)

    def _toggle(self, key: str) -> None:
        group, folding = self.outline.items[key], self.drawing.folding
        assert isinstance(group, Group)
        (folding.close if folding.is_open(group) else folding.open)(group)
        with self.hold_sync():
            self._draw()
            self._choose(group.node or group)

    def _show_instance(self, key: str) -> None:
        instance = self.outline.items[key]
        assert isinstance(instance, Group)
        self.drawing.folding.choose(instance)
        with self.hold_sync():
            self._draw()
            self._choose(instance.node or instance)

    def _go_home(self) -> None:
        self.drawing.folding = Folding.overview(self.outline, self.drawing.folding.hidden)
        with self.hold_sync():
            self._draw()
            self._choose(None)
            self._look_at("root")

    def _search(self, query: str) -> None:
        found: list[Node | Value] = []
        if query.strip():
            self._index = self._index or Index(self.outline.network, self.drawing.facts)
            found = self._index.find(query)
        with self.hold_sync():
            self._results = {"query": query, "html": navigation.results(self.outline, self.drawing.facts, found)}
            self.mark(found=filter(None, map(self._anchor, found)))

    def _show_arithmetic(self, shown: bool) -> None:
        self.drawing.hides_arithmetic = not shown
        self._draw()

    # The selection

    def _choose(self, item: Item | None) -> None:
        self.item = item
        with self.hold_sync():
            self.mark(selected=filter(None, [item]))
            self.label(self._labels)

    def _item(self, item: str | Item | None) -> Item | None:
        return item if item is None or isinstance(item, Group | Value | Outlet) else self.outline.find(item)

    def _anchor(self, item: Item | None) -> Item | None:
        """The item whose box shows this one. A constant is shown on the nodes that read it."""
        name = next(iter(item.outputs), "") if isinstance(item, Node) else item.name if isinstance(item, Value) else ""
        if name not in self.outline.constants:
            return item
        readers = self.outline.network.consumers[name]
        return next((node for node in readers if not self.drawing.is_hidden(node)), readers[0] if readers else None)

    # What the browser is sent

    def _look_at(self, key: str | None) -> None:
        self._focus = {"key": key, "count": self._focus.get("count", 0) + 1}  # the user may have panned away

    def _draw(self) -> None:
        if self._drawn == self.drawing.state:
            return
        self._drawn = self.drawing.state
        with self.hold_sync():
            try:
                self.svg, self.problem = self.drawing.svg(), ""
            except LayoutError as error:
                self.problem = str(error)
            self.marks = {style: self._keys(style, each) for style, each in self._marked.items()}
            self.label(self._labels)
            self._paint()
            self.offer()

    def _paint(self) -> None:
        if (colouring := self._colouring) is None:
            self._colours = {"legend": navigation.legend(self.drawing.kinds())}
            return
        places = {*colouring.places.values(), *colouring.ports.values()}
        self._colours = {
            "legend": navigation.legend([each for place, each in enumerate(colouring.legend) if place in places]),
            "palette": [swatch.colour for swatch in colouring.legend],
            "tints": self.drawing.tints(colouring),
        }

    def _keys(self, style: str, items: Iterable[Item]) -> list[str]:
        # A group is not dimmed for what it hides.
        drawn = items if style == "dimmed" else map(self.drawing.folding.representative, items)
        return sorted(set(map(self.outline.key, drawn)))


def _name(item: Item | None) -> str | None:
    return None if item is None else item.value.name if isinstance(item, Outlet) else item.name


def mark_run(graph: GraphPane, workspace: Workspace) -> None:
    """Marks a run on the graph: its current node, its breakpoints, its loops' iterations and the nodes it skipped."""
    if (reader := workspace.reader) is None:
        return
    debugger = reader.debugger
    here = [node] if (node := debugger.position.node) else []
    opened = [group for group in graph.drawing.folding.state if group.kind is Kind.CONTROL]
    graph.mark(
        current=here,
        failed=here if debugger.error else [],
        breakpoint=workspace.breakpoint_nodes(),
        edited=[box for name in debugger.edits if (box := graph.box_of(name))],
        dimmed=[*(item for group in opened for item in _untaken(reader, group)), *debugger.dead],
    )
    graph.label({group: text for group in opened if (text := _iteration_label(reader, group))})


def _iteration_label(reader: RunReader, group: Group) -> str | None:
    if group.node is None or not isinstance(group.node.op, Loop):
        return None
    if (iteration := reader.current_iterations().get(group.node.name)) is not None:
        return f"iteration {iteration:,}"
    ending = reader.debugger.ending(group.node)
    return f"ran {count(ending.trips or 0, 'time')}" if ending else None


def _untaken(reader: RunReader, group: Group) -> list[Item]:
    if (node := group.node) is None or not isinstance(node.op, Branch):
        return []
    taken = next((frame.role for frame in reader.debugger.stack if frame.node == node.name), None)
    if taken is None and (ending := reader.debugger.ending(node)):
        taken = node.bodies[ending.body].role
    others = (body for body in group.children if isinstance(body, Group) and taken not in (None, body.label))
    return [item for body in others for item in body.walk()]

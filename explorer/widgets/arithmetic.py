"""The panel below the graph that shows how the element that the user picked was made."""

from __future__ import annotations

from collections.abc import Callable

from explorer import frontend
from explorer.api.arithmetic import Arithmetic
from explorer.debugger.search import Iterations
from explorer.errors import ExplorerError
from explorer.evaluator.machine import in_iteration
from explorer.notes import collected_notes
from explorer.views.formulas import subscripted
from explorer.views.markup import Markup, join, tag
from explorer.views.panels import arithmetic
from explorer.views.panels.elements import alarm, button, node_link
from explorer.views.tensors.summary import Index
from explorer.widgets.base import Panel
from explorer.widgets.graph import GraphPane
from explorer.widgets.replies import Replies
from explorer.widgets.worker import Action, Worker
from explorer.widgets.workspace import Workspace

_PICTURES_IN_ROW = 3  # a second row would push the formula out of sight


class ArithmeticPanel(Panel):
    """Only the worker thread may call its methods, since they use the debugger."""

    _css = frontend.styles("widgets/theme.css", "widgets/panel.css", "widgets/arithmetic.css")

    def __init__(
        self,
        workspace: Workspace,
        graph: GraphPane,
        worker: Worker,
        replies: Replies,
        on_move: Callable[[Index | None], None],
    ) -> None:
        """`on_move` is called when the user moves the element that was picked, and with None when the panel closes."""
        self._workspace, self._outline, self._on_move = workspace, graph.outline, on_move
        self._serial = 0  # of what is drawn, so that a late click does not follow a term of the next element
        self._source: str | None = None
        self.clear()

        def dispatch(action: Action) -> None:
            def change_views() -> None:
                with worker.views:
                    action()

            replies.submit(self, change_views)

        super().__init__(
            dispatch,
            follow=lambda key: self._go_on(key, lambda told, at: told.follow(told.terms[int(at)])),
            open=lambda key: self._go_on(key, _behind_picture),
            origin=lambda key: self._go_on(key, lambda told, _: told.origin()),
            earlier=lambda key: self._go_on(key, lambda told, _: told.in_previous_call()),
            back=lambda key: self._go_along(self.trail[: int(key) + 1]),
            move=self._move,
            source=self._choose_source,
            select=lambda key: graph.select(self._outline.items[key]),
            close=self._dismiss,
        )
        self.add_class("tgx-element")

    def clear(self) -> None:
        self.trail: list[Arithmetic] = []
        """The element that was picked, then each that the user went on to. The last one is on show."""
        self._run: object = None
        self._picked: tuple[str, Iterations, Index] | None = None
        self._problem = ""
        self._drawn: tuple[Arithmetic, Markup] | None = None
        self._has_field = self._is_field_quick = False

    def pick(self, name: str, iterations: Iterations, index: Index) -> None:
        """Starts a new trail at this element, unless the present one starts there."""
        self._drop_if_stale()
        reader, before = self._workspace.reader, self._picked
        if reader is None or before == (name, iterations, index):
            return
        is_same_value = bool(self.trail) and before is not None and before[:2] == (name, iterations)
        self._is_field_quick = self._is_field_quick and is_same_value and len(self.trail) == 1
        try:
            told = (
                self.trail[0].at(index) if is_same_value else reader.debugger.explain(name, index, iterations or None)
            )
            self.trail, self._problem = [told], ""
        except ExplorerError as error:
            self.trail, self._problem = [], str(error)
        self._run, self._picked = reader.run_id, (name, iterations, index)

    @property
    def awaits_field(self) -> bool:
        return bool(self.trail) and not self._has_field

    def refresh(self) -> None:
        """Shows all that needs no run through the model."""
        self._drop_if_stale()
        if not self.trail:
            self.html = join(arithmetic.heading(["Arithmetic"]), alarm(self._problem)) if self._problem else ""
        elif self._drawn is None or self._drawn[0] is not self.trail[-1]:
            self._serial += 1
            self._drawn, self._has_field = (self.trail[-1], self._working(self.trail[-1])), False
            self._show(self._field() if self._is_field_quick else None)

    def show_field(self) -> None:
        """Adds the receptive field. For the first element of a value, that replays the run."""
        if self.awaits_field and (reader := self._workspace.reader) and reader.looks_ahead:
            self._show(self._field())

    def _drop_if_stale(self) -> None:
        reader = self._workspace.reader
        if self._picked and (reader is None or self._run != reader.run_id):
            self.clear()

    def _show(self, field: Markup | None) -> None:
        assert self._drawn is not None
        told, working = self._drawn
        maker = tag("small", told.node.op_type, " ", node_link(self._outline, told.node.name)) if told.node else None
        self.html = tag(
            "div",
            arithmetic.heading(list(map(self._title, self.trail)), maker),
            field,
            working,
            tabindex=0,
            data_arrows="move",
            role="group",
            aria_label="How the element was made. Arrow keys move it.",
        )

    def _title(self, told: Arithmetic) -> str:
        call = "" if told.call == self.trail[0].call else f", call {told.call}"
        return f"{subscripted(told.name, told.index)}{in_iteration(told.iterations)}{call}"

    def _working(self, told: Arithmetic) -> Markup:
        key = f"{self._serial}:"
        *operands, result = told.pictures()
        return tag(
            "div",
            tag(
                "div",
                (arithmetic.operand(each, f"{key}{at}") for at, each in enumerate(operands)),
                arithmetic.result(result) if 0 < len(operands) < _PICTURES_IN_ROW else None,
                class_="thumbnails",
            ),
            arithmetic.formula(told.lines, told.notes, told.terms, key),
            tag(
                "div",
                button("Go to where it was made", "origin", key) if told.is_handed_on else None,
                button(f"Go on in call {told.call - 1}", "earlier", key) if told.is_carried else None,
                class_="tools",
            ),
        )

    def _field(self) -> Markup | None:
        told, field = self.trail[-1], None
        if sources := told.sources:
            try:
                with collected_notes() as notes:
                    picture = told.field_picture(self._source if self._source in sources else None)
                field = arithmetic.field(picture, sources, notes)
            except ExplorerError as error:
                field = alarm(str(error))
        self._has_field = self._is_field_quick = True
        return field

    # What the user does

    def _dismiss(self) -> None:
        self.clear()
        self._on_move(None)

    def _go_on(self, key: str, step: Callable[[Arithmetic, str], Arithmetic]) -> None:
        """`step` gets the element on show and the button's own key. A button of an earlier element does nothing."""
        serial, _, own = key.partition(":")
        if self._drawn and self.trail[-1:] == [self._drawn[0]] and int(serial) == self._serial:
            self._go_along([*self.trail, step(self.trail[-1], own)])

    def _go_along(self, trail: list[Arithmetic]) -> None:
        self.trail, self._is_field_quick = trail, False

    def _move(self, right: int, down: int) -> None:
        if self.trail:
            told = self.trail[-1]
            self.trail[-1] = told = told.at(told.pictures()[-1].moved(right, down))
            if len(self.trail) == 1 and self._picked:
                self._picked = *self._picked[:2], told.index
                self._on_move(told.index)

    def _choose_source(self, key: str) -> None:
        self._source, self._has_field, self._is_field_quick = key, False, False


def _behind_picture(told: Arithmetic, position: str) -> Arithmetic:
    picture = told.pictures()[int(position)]
    return told.follow(picture.name, picture.index)

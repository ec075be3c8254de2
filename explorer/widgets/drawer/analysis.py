"""The tab of analyses, such as comparisons and costs. Each colours the graph, and has a table linked to it."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from explorer.api.analysis import Analysis
from explorer.api.input_spec import InputSpec
from explorer.api.target import TargetCheck
from explorer.debugger.search import Iterations
from explorer.errors import ExplorerError, InputError, NodeError
from explorer.graph import Node
from explorer.inputs.preparation import same_data
from explorer.notes import collected_notes
from explorer.views.markup import Markup, join
from explorer.views.overlay import Overlay
from explorer.views.panels import analysis as panel
from explorer.views.picture.outline import Group
from explorer.widgets.drawer import Badge, Tab
from explorer.widgets.graph import BY_KIND, GraphPane
from explorer.widgets.inspector import Inspector
from explorer.widgets.worker import Worker
from explorer.widgets.workspace import Workspace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from explorer.api.comparison import Comparison
    from explorer.api.forecast import Forecast
    from explorer.api.sensitivity import Study

_PLOTTED_NODES = 6


class AnalysisTab(Tab):
    name = "Analyse"

    def __init__(self, workspace: Workspace, graph: GraphPane, inspector: Inspector, worker: Worker) -> None:
        self._views = worker.views
        self._workspace, self._graph, self._inspector = workspace, graph, inspector
        self.result: Analysis | None = None
        self._comparison: Comparison | None = None
        self._study: Study | None = None
        self._overlay: Overlay | None = None
        self._compared: frozenset[str] = frozenset()
        self._run: object = None
        self._is_of_fresh_state = False
        self._serial = 0  # tells the browser that the table is of a new result
        self._figure: tuple[object, Markup] | None = None

    def handlers(self) -> Mapping[str, Callable[..., object]]:
        return {
            "compare": lambda fields: self._analyse(
                lambda: self._compare(fields["other"].strip(), dataset=fields.get("samples", "").strip())
            ),
            "sensitivity": lambda fields: self._analyse(
                lambda: self._sensitivity(fields["other"].strip(), fields.get("samples", "").strip())
            ),
            "exclude": lambda fields: self._exclude(fields["count"].strip()),
            "name_nodes": lambda fields: self._save_named_copy(fields["copy"].strip()),
            "optimisations": lambda: self._analyse(lambda: self._compare("", optimise="all")),
            "diff": lambda fields: self._analyse(lambda: self._diff(fields["changed"].strip())),
            "target": lambda fields: self._analyse(lambda: self._check_target(fields["target"].strip())),
            "forecast": lambda key: self._analyse(lambda: self._forecast(key)),
            "convert": lambda fields: self._save_converted(fields["path"].strip()),
            "cost": lambda: self._analyse(self._cost),
            "finding": lambda key: self._visit(int(key)),
        }

    def _analyse(self, analyse: Callable[[], Analysis]) -> None:
        """Replaces the result. The old one goes first, or it would seem to answer a request that fails."""
        self.show(None)
        with collected_notes():  # the overlay holds them too
            result = analyse()
        self.show(result)
        self._is_of_fresh_state = self._comparison is None and self._has_own_state()

    def _caveats(self) -> Iterator[str]:
        """How the run that was analysed differs from the run on show."""
        if self.result is None or self.result.inputs is None:
            return
        workspace, kind = self._workspace, self.result.kind
        if self._is_of_fresh_state:
            yield f"This {kind} is of a run from fresh state, not of call {workspace.call}."
        if workspace.debugger and workspace.debugger.edits:
            yield f"This {kind} is of a run without your edits."

    def _cost(self) -> Analysis:
        """That of the run or, if there is none, an estimate for what the Inputs tab says."""
        model, spec = self._workspace.model, self._workspace.spec
        if self._workspace.debugger:
            return model.cost(self._inputs())
        return model.cost(spec.facts or None, spec.conditions, rename=spec.rename)

    def _forecast(self, dtype: str) -> Analysis:
        try:
            return self._workspace.model.forecast(self._inputs(), dtype)
        except NodeError as error:
            if not self._has_own_state():
                raise
            failed = self._workspace.model.network.node(error.node).title
            raise InputError(
                f"A forecast runs from fresh state, not from the session's, and there {failed} fails."
            ) from error

    def _save_converted(self, path: str) -> None:
        if forecast := _as_convertible(self.result):
            forecast.convert().save(path)
            self._workspace.notice = f"Saved. Open it with explorer.explore({path!r})."

    def _compare(self, other: str, optimise: str = "none", dataset: str = "") -> Comparison:
        """With a data set, the widget then runs on its worst sample."""
        from explorer.api.comparer import RUNTIME  # slow to import, and not needed for the first picture
        from explorer.api.comparison import compare

        workspace = self._workspace
        subject = workspace.session or workspace.model
        if not dataset:
            return compare(subject, other or RUNTIME, self._inputs(), optimise=optimise)
        comparison = compare(subject, other or RUNTIME, dataset=dataset, optimise=optimise)
        workspace.apply(InputSpec(dict(comparison.inputs), rename=workspace.spec.rename))
        return comparison

    def _sensitivity(self, quantised: str, dataset: str) -> Study:
        """Without a data set, it studies the inputs on show."""
        from explorer.api.sensitivity import sensitivity  # slow to import, and not needed for the first picture

        if not quantised:
            raise InputError("Sensitivity needs the quantised model. Type its path in the first field.")
        subject = self._workspace.session if self._has_own_state() else self._workspace.model
        return sensitivity(subject, quantised, dataset or [self._inputs()])

    def _exclude(self, count: str) -> None:
        if not count.isdecimal():
            raise InputError(f"Give a whole number of nodes, not {count!r}.")
        if self._study is not None:
            with collected_notes():  # the overlay holds them too
                self._study.exclude(int(count))
            self.show(self._study)

    def _save_named_copy(self, path: str) -> None:
        if self._study is not None and (listed := self._study.exclusion) is not None:
            with collected_notes():  # the overlay holds them too
                self._study.exclude(len(listed.nodes), named_copy=path)
            self.show(self._study)
            self._workspace.notice = f"Saved. Quantise {path} with this list."

    def _diff(self, other: str) -> Analysis:
        from explorer.api.model_diff import diff  # slow to import, and not needed for the first picture

        return diff(self._workspace.model, other)

    def _check_target(self, path: str) -> Analysis:
        return TargetCheck(self._workspace.facts, path)

    def show(self, result: Analysis | None) -> None:
        with self._views:
            self._replace_overlay(result)
        if self._comparison and self._comparison.first is not None:
            self._visit(0)

    def _replace_overlay(self, result: Analysis | None) -> None:
        graph = self._graph
        if self._overlay is not None:
            del graph.colourings[self._overlay.colouring.name]
        self.result, self._run, self._figure = result, self._workspace.reader, None
        self._serial, self._is_of_fresh_state = self._serial + 1, False
        self._comparison = as_comparison(result) if result else None
        self._study = _as_study(result) if result else None
        self._compared = frozenset(self._comparison.values if self._comparison else ())
        self._overlay = overlay = None if result is None else result.overlay()
        if overlay is not None:
            graph.colourings[overlay.colouring.name] = lambda: overlay.colouring
            graph.colour_by(overlay.colouring.name)
        elif graph.coloured_by not in graph.colourings:
            graph.colour_by(BY_KIND)
        graph.offer()

    def drop_if_stale(self) -> None:
        """Drops the result once the widget has other inputs than those that it was made on."""
        if self.result is not None and self._run is not self._workspace.reader:
            self.show(None)

    def badge(self) -> Badge | None:
        return None if self.result is None else Badge(self.result.kind)

    def html(self) -> Markup:
        if self._overlay is None:
            return panel.starters()
        item = self._graph.item
        nodes = item.nodes if isinstance(item, Group) else [item] if isinstance(item, Node) else []
        picture = None
        if self._comparison or self._study:
            is_drawn = self._figure is not None and self._figure[0] == self._place()
            picture = self._figure[1] if self._figure and is_drawn else panel.figure(None, "Drawing…")
        overlay = self._overlay._replace(remarks=[*self._caveats(), *self._overlay.remarks])
        tools = panel.starters()
        if study := self._study:
            tools = join(tools, panel.exclusion_form(study.model.network.name, study.exclusion))
        if forecast := _as_convertible(self.result):
            tools = join(tools, panel.conversion_form(forecast.model.network.name, forecast.dtype))
        return join(tools, panel.findings(overlay, self._serial, {node.name for node in nodes}, picture))

    def draw_figure(self) -> None:
        """Both sides of the value on show, or else error against depth. It takes a replay, so it is done last."""
        if not (self._comparison or self._study) or (self._figure and self._figure[0] == self._place()):
            return
        place, png = self._place(), io.BytesIO()
        try:
            figure, caption = self._plot(place)
            figure.savefig(png, format="png")
            self._figure = place, panel.figure(png.getvalue(), caption)
        except ExplorerError as error:
            self._figure = place, panel.figure(None, str(error))

    def _plot(self, place: tuple[str, Iterations] | tuple[()]) -> tuple[Figure, str]:
        if self._study:
            return self._study.plot(top=_PLOTTED_NODES), "The most harmful nodes"
        assert self._comparison is not None
        caption = f"Both sides of {place[0]}, and their difference" if place else "Error against depth"
        return self._comparison.plot(*place), caption

    def _place(self) -> tuple[str, Iterations] | tuple[()]:
        name, reader = self._inspector.shown, self._inspector.reader
        if name is None or name not in self._compared or reader is None or not reader.looks_ahead:
            return ()
        return name, reader.nearest_iterations(reader.network.values[name])

    def _inputs(self) -> dict[str, Any]:
        return self._workspace.debugger_for("That").inputs

    def _has_own_state(self) -> bool:
        """Whether the run on show starts from another state than a new session does."""
        workspace = self._workspace
        state = dict(workspace.session.state) if workspace.session else None
        return state is not None and (workspace.call > 0 or not same_data(state, dict(workspace.model.session().state)))

    def _visit(self, number: int) -> None:
        if self._overlay is None or number >= len(self._overlay.rows):
            return
        row, debugger = self._overlay.rows[number], self._workspace.debugger
        if row.iterations and debugger is not None:
            with contextlib.suppress(ExplorerError):  # a narrower float may take the run where this one does not go
                debugger.goto(row.node, row.iterations)
        with self._views:
            self._graph.select(row.node or row.value)
            self._inspector.follow(self._graph.item, row.value)


def as_comparison(result: Analysis) -> Comparison | None:
    from explorer.api.comparison import Comparison  # slow to import, and not needed for the first picture

    return result if isinstance(result, Comparison) else None


def _as_study(result: Analysis) -> Study | None:
    from explorer.api.sensitivity import Study  # slow to import, and not needed for the first picture

    return result if isinstance(result, Study) else None


def _as_convertible(result: Analysis | None) -> Forecast | None:
    from explorer.api.forecast import Forecast  # slow to import, and not needed for the first picture

    return result if isinstance(result, Forecast) and result.confirmed_on else None

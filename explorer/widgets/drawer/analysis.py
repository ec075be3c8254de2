"""The tab of analyses, such as comparisons and costs. Each colours the graph, and has a table linked to it."""

from __future__ import annotations

import base64
import contextlib
import io
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from explorer.api.analysis import Analysis
from explorer.api.input_spec import InputSpec
from explorer.api.target import TargetCheck
from explorer.debugger.search import Iterations
from explorer.errors import ExplorerError, InputError, NodeError
from explorer.graph import Node
from explorer.inputs.preparation import same_data
from explorer.notes import collected_notes
from explorer.views.markup import Content, Markup, join, tag
from explorer.views.overlay import Overlay, Row
from explorer.views.panels.elements import button, field, form, submit
from explorer.views.picture.outline import Group
from explorer.views.words import shorten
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

_MAX_ROWS = 150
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
            return _starters()
        item = self._graph.item
        nodes = item.nodes if isinstance(item, Group) else [item] if isinstance(item, Node) else []
        picture = None
        if self._comparison or self._study:
            is_drawn = self._figure is not None and self._figure[0] == self._place()
            picture = self._figure[1] if self._figure and is_drawn else _figure(None, "Drawing…")
        overlay = self._overlay._replace(remarks=[*self._caveats(), *self._overlay.remarks])
        tools = join(_starters(), _exclusion_form(self._study) if self._study else None)
        if forecast := _as_convertible(self.result):
            tools = join(tools, _conversion_form(forecast))
        return join(tools, _findings(overlay, self._serial, {node.name for node in nodes}, picture))

    def draw_figure(self) -> None:
        """Both sides of the value on show, or else error against depth. It takes a replay, so it is done last."""
        if not (self._comparison or self._study) or (self._figure and self._figure[0] == self._place()):
            return
        place, png = self._place(), io.BytesIO()
        try:
            figure, caption = self._plot(place)
            figure.savefig(png, format="png")
            self._figure = place, _figure(png.getvalue(), caption)
        except ExplorerError as error:
            self._figure = place, _figure(None, str(error))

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


def _conversion_form(forecast: Forecast) -> Markup:
    name = f"{PurePath(forecast.model.network.name).stem}.{forecast.dtype.name}.onnx"
    return form("convert", field(None, "path", value=name, aria_label="Save as"), submit("Save converted model"))


def _exclusion_form(study: Study) -> Markup:
    label = "How many nodes to leave in float"
    count = field(None, "count", type="number", min=0, placeholder=label.lower(), aria_label=label, required="")
    if study.exclusion is None:
        return form("exclude", count, submit("Choose nodes"))
    copy = tag("button", "Copy", type="button", class_="action", data_copies=".excluded")
    names = tag("code", f"nodes_to_exclude={list(study.exclusion)}", class_="excluded")
    naming = _naming_form(study.model.network.name) if study.exclusion.unnamed else None
    return join(form("exclude", count, submit("Choose nodes"), copy), tag("p", names), naming)


def _naming_form(model: str) -> Markup:
    path = field(None, "copy", value=f"{PurePath(model).stem}.named.onnx", aria_label="Save as", required="")
    return form("name_nodes", path, submit("Save a copy with these names"))


def _starters() -> Markup:
    other = field(
        None, "other", placeholder="onnxruntime, or the path of a model or of saved tensors", aria_label="Compare with"
    )
    purpose = "Compare on every sample in this folder, and then show the worst in place of the present inputs"
    dataset = field(None, "samples", placeholder="a folder of samples (optional)", aria_label="Data set", title=purpose)
    ranks = "Measure how much each node of this quantised model harms the outputs"
    changed = field(None, "changed", placeholder="the path of a changed model", aria_label="Diff against", required="")
    target = field(None, "target", placeholder="the path of a list of ops", aria_label="Target file", required="")
    return tag(
        "div",
        form("compare", other, dataset, submit("Compare"), submit("Sensitivity", "sensitivity", ranks)),
        button("Check optimisations", "optimisations", title="Compare with onnxruntime, with all its optimisations on"),
        (
            button(f"Forecast {dtype}", "forecast", dtype, title=f"Find what {dtype} will break")
            for dtype in ("float16", "bfloat16")
        ),
        button("Cost", "cost", title="Count parameters, multiply-accumulates and memory, and time each node"),
        form("diff", changed, submit("Diff")),
        form("target", target, submit("Check target")),
        class_="tools",
    )


def _findings(overlay: Overlay, serial: int, selected: Collection[str], picture: Content) -> Markup:
    """The table of results. The rows of the `selected` nodes are marked, and shown even beyond _MAX_ROWS."""
    numbered = list(enumerate(overlay.rows))
    shown = numbered[:_MAX_ROWS] + [(at, row) for at, row in numbered[_MAX_ROWS:] if row.node in selected][:_MAX_ROWS]
    table = tag(
        "table",
        tag("thead", tag("tr", (tag("th", name) for name in overlay.columns))),
        tag("tbody", (_row(at, row, row.node in selected) for at, row in shown)),
    )
    left = len(numbered) - len(shown)
    more = tag("small", f"and {left:,} more. Select a node to see its row.") if left else None
    rows = tag("div", table if shown else None, more, class_="table", data_result=serial)
    reference = tag("small", f"Compared with {overlay.reference}. ") if overlay.reference else None
    remarks = [tag("li", remark) for remark in overlay.remarks]
    return tag(
        "div",
        tag("p", reference, tag("b", overlay.headline), class_="headline"),
        tag("ul", remarks, class_="remarks", hidden=None if remarks else ""),
        tag("div", rows, picture, class_="findings"),
    )


def _figure(png: bytes | None, caption: str) -> Markup:
    image = png and tag("img", src=f"data:image/png;base64,{base64.b64encode(png).decode()}", alt=caption)
    return tag("figure", image or tag("small", caption))


def _row(number: int, row: Row, is_selected: bool) -> Markup:
    first, *rest = row.cells
    return tag(
        "tr",
        tag("td", button(shorten(first, 48), "finding", number, "link", title=first)),
        (tag("td", shorten(cell, 80), title=cell if len(cell) > 80 else None) for cell in rest),
        aria_current="true" if is_selected else None,
    )

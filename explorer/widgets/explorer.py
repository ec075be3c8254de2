"""The whole widget: it joins the parts to one run and one selection."""

from __future__ import annotations

import os
import threading
from typing import Any

import traitlets

from explorer import frontend
from explorer.api.analysis import Analysis, GenerationBase
from explorer.api.arithmetic import Arithmetic
from explorer.api.debugger import Debugger
from explorer.api.facts import Facts
from explorer.api.input_spec import InputSpec
from explorer.api.model import Model, load
from explorer.api.session import Session
from explorer.cancellation import Cancelled
from explorer.errors import ExplorerError, InputError, ModelError
from explorer.formats.exporting import check_export_options, takes_example
from explorer.graph import Node, Value
from explorer.views.overlay import Colouring
from explorer.views.panels import toolbar
from explorer.views.panels.still import Still
from explorer.views.picture import colourings
from explorer.widgets.base import Panel
from explorer.widgets.box import Box
from explorer.widgets.calls import SessionCalls
from explorer.widgets.controls import Controls
from explorer.widgets.drawer import Drawer
from explorer.widgets.drawer.analysis import AnalysisTab, as_comparison
from explorer.widgets.drawer.checks import ChecksTab
from explorer.widgets.drawer.code import CodeTab
from explorer.widgets.drawer.debugging import DebuggingTab
from explorer.widgets.drawer.inputs import InputsTab
from explorer.widgets.engine_switch import EngineSwitch
from explorer.widgets.graph import GraphPane, mark_run
from explorer.widgets.inspector import Inspector
from explorer.widgets.marimo_cells import close_with_cell
from explorer.widgets.replies import Replies
from explorer.widgets.timeline import LoopRows
from explorer.widgets.visibility import Visibility
from explorer.widgets.worker import Action, Activity, Client, Worker
from explorer.widgets.workspace import Workspace

BY_MAGNITUDE = "Magnitude and NaN"
_UNMEASURED = Colouring(BY_MAGNITUDE, (), {})
_LARGE, _HEAD_START_SECONDS = 1000, 0.5
_OPENING_SECONDS = 0.1  # a first run that takes longer goes on while the picture is drawn


def explore(model: Any, inputs: Any = None, *, example: Any = None, dynamic_shapes: Any = None) -> Explorer:
    """Opens the widget for a model.

    Args:
        model: Anything that `load` takes, a Session, a Debugger, or a result such as that of `compare` or `generate`.
        inputs: The inputs to run a path, Model or Session on, or an InputSpec. By default, seeded samples.
        example, dynamic_shapes: For a PyTorch module or a Keras model, as for `load`. The widget opens on the example.
            If there is none, `inputs` are the example.

    >>> view = explorer.explore(explorer.examples.load("oscillator"))
    >>> view.close()
    """
    if isinstance(model, GenerationBase):
        model = model.debug()
    if isinstance(model, Debugger | Analysis) and inputs is not None:
        kind = type(model).__name__.lower()
        raise InputError(f"A {kind} has its inputs already. Give explore the {kind} alone, or its .model.")
    if isinstance(model, Debugger | Session | Analysis):
        check_export_options(model, example, dynamic_shapes)
        return Explorer(model, inputs)
    is_example = example is None and takes_example(model) and not isinstance(inputs, InputSpec | str | os.PathLike)
    loaded = load(model, inputs if is_example else example, dynamic_shapes=dynamic_shapes)
    return Explorer(loaded, loaded.network.example or inputs if inputs is None or is_example else inputs)


class _Selection(traitlets.Unicode):  # type: ignore[type-arg]
    def get(self, obj: Any, cls: Any = None) -> Any:
        """Shows any pending moves first, so that Python never reads an outdated selection."""
        if worker := getattr(obj, "_worker", None):
            worker.catch_up()
        return super().get(obj, cls)


class Explorer(Box, Client):
    """The widget that `explore` returns. It follows changes to `debugger` and `selected`, and they follow it.

    >>> view = explorer.explore(explorer.examples.load("oscillator"))
    >>> position = view.debugger.goto("/append", iteration=3)
    >>> view.selected
    '/append'
    >>> view.close()
    """

    _css = frontend.styles("widgets/theme.css", "widgets/host.css", "widgets/explorer.css")
    selected = _Selection(None, allow_none=True)
    """The name of the node, value or scope in the inspector."""

    def __init__(self, subject: Model | Session | Debugger | Analysis, inputs: Any = None) -> None:
        model = subject if isinstance(subject, Model) else subject.model
        self._worker = worker = Worker(self)
        self._workspace = workspace = Workspace(model, worker.follow)
        self._replies = replies = Replies(worker)
        self._calls = calls = SessionCalls(workspace, worker, self._follow_session)
        self._engines = EngineSwitch(workspace, calls)
        self._is_awaited = threading.Event()
        self._is_suspended = False
        self._opens_on_spec = isinstance(inputs, InputSpec)
        self._followed: tuple[object, int] | None = None
        self._measured: tuple[object, Colouring] | None = None  # a run, and its magnitudes

        self._graph = graph = GraphPane(model, workspace.facts, dispatch=worker.submit_browsing)
        graph.on_breakpoint = workspace.toggle_breakpoint
        graph.colourings[BY_MAGNITUDE] = self._magnitudes
        graph.offer()
        self._controls = Controls(workspace, worker, graph.drawing.is_hidden, self._engines.use)
        self._banner = Panel(
            worker.submit,
            sample=workspace.open_on_samples,
            look=self._look_ahead_again,
            undo=self._undo,
            initialise=lambda key: calls.initialise(key),
        )
        self._inspector = Inspector(
            workspace,
            graph,
            worker,
            replies,
            goto=self._run_to_selected,
            breakpoint=self._break_at_selected,
            watch=self._watch,
        )
        self._timeline = LoopRows(worker, self._keep_selection, self._go_to_call)
        self._debugging = DebuggingTab(workspace, graph.outline, calls)
        self._analysis = AnalysisTab(workspace, graph, self._inspector, worker)
        self._code = CodeTab(workspace, worker)
        tabs = [ChecksTab(workspace, graph.outline), InputsTab(workspace), self._debugging, self._analysis, self._code]
        self._drawer = Drawer(workspace, graph, worker, replies, tabs)
        self._banner.add_class("tgx-banner")
        parts = [graph, self._controls, self._banner, self._inspector, self._inspector.arithmetic]
        super().__init__([*parts, self._timeline, self._drawer], "tgx-frame", "tgx-explorer")

        self._visibility = Visibility(self, on_hidden=self._suspend, on_shown=self._wake)
        close_with_cell(self)

        first_run = self._open(subject, inputs)
        self._controls.refresh()
        self._drawer.refresh()
        if len(model.nodes) < _LARGE:
            self._inspector.refresh()
            worker.submit(first_run, topic="opening")  # with a topic, Cancel does not drop it
            worker.wait(_OPENING_SECONDS)
        else:
            worker.submit(lambda: self._let_the_picture_go_first(first_run), topic="opening")

    @property
    def model(self) -> Model:
        """The model, on the engine that is chosen."""
        return self._workspace.model

    @property
    def engine(self) -> str:
        """The name of the engine. Setting it starts the run again on that engine, and goes to the same place."""
        return self.model.engine

    @engine.setter
    def engine(self, engine: str) -> None:
        self._carry_out(lambda: self._engines.use(engine))

    @property
    def debugger(self) -> Debugger:
        """The live debugger. If the inputs were refused there is none, and this raises the error on show."""
        self._finish_opening()
        if (debugger := self._workspace.debugger) is None:
            raise self._workspace.refusal or InputError("This widget has no run. Call explore again.")
        return debugger

    @property
    def call(self) -> int:
        """The number of the session's call on show. Setting it goes to that call; `session.calls` is the next one."""
        return self.debugger.call

    @call.setter
    def call(self, number: int) -> None:
        self._carry_out(lambda: self._go_to_call(number))

    def _carry_out(self, action: Action) -> None:
        """Has the worker do something, and raises its error here."""
        refusals = []

        def attempt() -> None:
            try:
                action()
            except ExplorerError as error:
                refusals.append(error)

        self._finish_opening()
        self._worker.call(attempt)
        if refusals:
            raise refusals[0]

    @property
    def inputs(self) -> InputSpec:
        """What the Inputs tab holds. Setting it changes both the facts and the run, or raises and changes neither."""
        self._finish_opening()
        return self._workspace.spec

    @inputs.setter
    def inputs(self, inputs: Any) -> None:
        spec, refusals = inputs if isinstance(inputs, InputSpec) else InputSpec(inputs), []

        def apply() -> None:
            before = self._workspace.spec
            try:
                self._workspace.apply(spec)
            except ExplorerError as error:
                refusals.append(error)
            except Cancelled:
                if self._workspace.spec is before:
                    refusals.append(InputError("Setting the inputs was cancelled, so they are as they were."))
                raise

        self._finish_opening()
        self._worker.call(apply)
        if refusals:
            raise refusals[0]

    @property
    def facts(self) -> Facts:
        """The facts that are shown, which follow `inputs`."""
        if self._opens_on_spec:  # otherwise they need not wait for the first run
            self._finish_opening()
        return self._workspace.facts

    @property
    def analysis(self) -> Analysis | None:
        """The result that the Analyse tab shows, such as a comparison or a diff."""
        self._finish_opening()
        return self._analysis.result

    @property
    def trail(self) -> list[Arithmetic]:
        """How the element that was clicked was made, then each operand that was followed from it. It may be empty."""
        self._finish_opening()
        return list(self._inspector.arithmetic.trail)

    def as_python(self, array_file: str | os.PathLike[str] | None = None) -> str:
        """Returns code that brings back the present inputs, state, edits, breakpoints and position.

        Args:
            array_file: An .npz file to write, which is needed if the run has arrays that are too large for the code.
        """
        self._finish_opening()
        script = self._code.script()
        return script.text(script.save_arrays(array_file) if array_file and script.large_arrays else None)

    def select(self, name: str | Node | None) -> None:
        """Shows something in the graph and the inspector.

        Args:
            name: A node, a scope, or a value, whose node is then selected. None clears the selection.
        """
        item = None if name is None else self._graph.outline.find(name)
        value = name if isinstance(item, Node) and isinstance(name, str) and name in item.outputs else None

        def show() -> None:
            with self._worker.views:
                self._follow_debugger()  # or a move that has not been shown yet would take the selection
                self._graph.select(item)
                self._inspector.follow(self._graph.item, value)

        self._finish_opening()
        self._worker.call(show)

    def close(self) -> None:
        """Stops the widget's work, drops its run and closes every part."""
        if self.children:  # __del__ also closes a widget whose __init__ failed
            self._visibility.close()
            self._worker.cancel()
            self._worker.wait()
            with self._worker.views:
                self._calls.close()
                self._workspace.detach()
                self._analysis.show(None)
                self._timeline.show(None, None)
                self._inspector.tensor.clear()
                self._inspector.arithmetic.clear()
                self._workspace.session = self._followed = self._measured = None
        super().close()

    def __repr__(self) -> str:
        return f"<explorer of {self.model.network.name!r}; it shows in a notebook with a running kernel>"

    def _ipython_display_(self) -> None:
        self._visibility.note_display()
        super()._ipython_display_()

    def _still(self) -> Still:
        return Still.of_svg(f"The graph of {self.model.network.name}", self._graph.svg)

    @traitlets.validate("selected")
    def _check_selected(self, proposal: Any) -> str | None:
        return self._graph.canonical(proposal.value)

    @traitlets.observe("selected")
    def _follow_selected(self, change: Any) -> None:
        if change.new != self._graph.selected:
            self.select(change.new)

    def _suspend(self) -> None:
        """With its last view gone, the widget stops its work and frees what it can recompute."""

        def release_memory() -> None:
            self._inspector.tensor.clear()
            self._inspector.arithmetic.clear()
            if self._workspace.session and self._workspace.debugger:  # a debugger that the user gave is theirs
                if self._followed is None and self._workspace.debugger.stop_reason:
                    self._workspace.debugger.seek(0)  # nobody chose to stop the first run where it is
                self._workspace.debugger.release_memory()

        if self.comm is not None:
            self._is_suspended = True
            self._worker.suspend(release_memory)

    def _wake(self) -> None:
        def resume_opening() -> None:
            if self._workspace.reader is None and self._workspace.refusal is None:
                self._workspace.open_on_samples()
            self._calls.catch_up()

        if self._is_suspended:
            self._is_suspended = False
            self._worker.submit(resume_opening)

    def _open(self, subject: Model | Session | Debugger | Analysis, inputs: Any) -> Action:
        """Takes the subject and inputs, and returns the slow part of opening for the worker to do."""
        workspace = self._workspace
        if isinstance(subject, Debugger):
            workspace.open_on_debugger(subject)
            if workspace.session:
                self._calls.follow(workspace.session)
            return lambda: None
        if isinstance(subject, Session):
            self._calls.follow(subject)
        if isinstance(subject, Model | Session):
            workspace.session = subject if isinstance(subject, Session) else None
            return workspace.open(inputs)
        if comparison := as_comparison(subject):
            workspace.session = comparison.session()
        first_run, self._drawer.opened = workspace.open(subject.inputs), self._analysis.name

        def run_and_show() -> None:
            try:
                first_run()
            finally:  # Cancel stops only the run
                self._analysis.show(subject)

        return run_and_show

    def _let_the_picture_go_first(self, first_run: Action) -> None:
        """Delays the first run of a large model, which would compete with sending and showing the picture."""
        self._is_awaited.wait(_HEAD_START_SECONDS)
        with self._worker.views:
            self._inspector.refresh()
        first_run()

    def _finish_opening(self) -> None:
        self._is_awaited.set()
        self._wake()
        if self._followed is None:
            self._worker.wait()
        if self._calls.is_behind and not self._worker.is_current_thread:
            self._worker.call(self._calls.catch_up)

    def _follow_session(self) -> None:
        if (self._calls.is_behind or self._workspace.shows_past_call) and not self._is_suspended:
            self._worker.submit(self._calls.catch_up, topic=self._calls)

    def _undo(self, key: str) -> None:
        """`key` is the revision that the button was drawn for, so that a double click undoes only one edit."""
        if (debugger := self._workspace.debugger) and debugger.revision == int(key):
            debugger.undo()

    def _selected_node(self) -> Node | None:
        """The selected node, after following any move that has not been shown yet."""
        with self._worker.views:
            self._follow_debugger()
            return self._graph.item if isinstance(self._graph.item, Node) else None

    def _run_to_selected(self) -> None:
        if (node := self._selected_node()) and (debugger := self._workspace.debugger):
            debugger.goto(node)

    def _break_at_selected(self) -> None:
        if node := self._selected_node():
            self._workspace.toggle_breakpoint(node)

    def _watch(self, key: str) -> None:
        self._debugging.watch(self._graph.outline.value(key).name)
        self._drawer.opened = self._debugging.name

    def _magnitudes(self) -> Colouring:
        """The colouring by magnitude. Measuring needs a whole run, so it is blank until the end of a refresh."""
        if self._workspace.refusal is not None:
            self._workspace.debugger_for("Colouring by magnitude")
        reader, measured = self._workspace.reader, self._measured
        return measured[1] if reader and measured and measured[0] == reader.run_id else _UNMEASURED

    def _look_ahead_again(self) -> None:
        if reader := self._workspace.reader:
            reader.looks_ahead = True

    def _go_to_call(self, number: int) -> None:
        with self._worker.views:
            self._follow_debugger()  # or a move that has not been shown yet would lose its selection
        self._calls.go_to(number)
        if (debugger := self._workspace.debugger) and not debugger.error:
            self._keep_selection()

    def _keep_selection(self) -> None:
        """Keeps the selection from following the debugger's last move."""
        self._followed = self._workspace.reader, self.debugger.position.step

    def _follow_debugger(self) -> None:
        if (reader := self._workspace.reader) is not None:
            node, _, step = reader.debugger.position
            is_same_run = self._followed is not None and self._followed[0] is reader
            if self._followed != (reader, step) and (node is not None or is_same_run):
                self._graph.select(node)
            self._followed = reader, step

    # For the worker. What is quickest and matters most comes first, since a new request cuts a refresh short.

    def _live_debugger(self) -> Debugger | None:
        return self._workspace.debugger

    def _refresh(self) -> None:
        workspace, graph, reader = self._workspace, self._graph, self._workspace.reader
        needs_colours = graph.coloured_by == BY_MAGNITUDE and reader and self._magnitudes() is _UNMEASURED
        workspace.remember_failure()
        self._controls.refresh()
        self._analysis.drop_if_stale()
        with graph.hold_sync():
            if graph.drawing.facts is not workspace.facts:
                graph.use_facts(workspace.facts)
            if needs_colours:
                graph.colour_by(BY_MAGNITUDE)  # clears the colours of the previous run
            self._follow_debugger()
            mark_run(graph, workspace)
        self.selected = graph.selected
        self._inspector.follow(graph.item)
        self._inspector.refresh()
        self._timeline.show(reader, graph.item if isinstance(graph.item, Node | Value) else None, workspace.session)
        self._drawer.refresh()
        self._inspector.explain_pointed()
        self._timeline.show_band(self._inspector.shown)
        self._inspector.arithmetic.show_field()
        if needs_colours and reader and reader.looks_ahead:
            self._measured = reader.run_id, colourings.by_magnitude(self.model.network, reader.debugger.magnitudes())
            graph.colour_by(BY_MAGNITUDE)
        if self._drawer.opened == self._analysis.name:
            self._analysis.draw_figure()
            self._drawer.refresh()

    def _refresh_browsing(self) -> None:
        self._inspector.follow(self._graph.item)
        self._inspector.refresh()
        if self._drawer.opened != self._debugging.name:
            self._drawer.refresh()

    def _show_activity(self, activity: Activity | None) -> None:
        self._controls.activity = toolbar.activity(*activity) if activity else ""

    def _show_problem(self, problem: str | None) -> None:
        workspace = self._workspace
        notice = workspace.notice
        blames_inputs = workspace.refusal is not None and not isinstance(workspace.refusal, ModelError)
        if self._replies.show(problem, notice):
            problem, notice = None, ""
        self._banner.html = toolbar.banner(
            problem or str(workspace.refusal or ""),
            notice,
            offers_samples=blames_inputs and workspace.offers_samples,
            is_halted=workspace.reader is not None and not workspace.reader.looks_ahead,
            edits=workspace.debugger.edit_records if workspace.debugger else (),
            revision=workspace.debugger.revision if workspace.debugger else 0,
            initialisers=self._calls.initialisers,
        )

    def _before_request(self) -> None:
        self._workspace.notice = ""
        self._replies.forget_requester()

    def _after_cancel(self) -> None:
        if reader := self._workspace.reader:
            reader.looks_ahead = False
        else:  # while the first inputs were being solved for
            self._workspace.refusal = InputError("The first run was cancelled.")

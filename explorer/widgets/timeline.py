"""The timeline: sliders over a session's calls and over each relevant loop, drawn on the range of one value."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import traitlets

from explorer import frontend
from explorer.api.debugger import Debugger
from explorer.api.session import Session
from explorer.debugger.ranges import Extent
from explorer.debugger.search import Iterations
from explorer.errors import ExplorerError, InputError
from explorer.graph import Loop, Node, Value
from explorer.graph.edges import iteration_results
from explorer.solver import Fact
from explorer.views.panels import band
from explorer.views.tensors.labels import visible
from explorer.views.words import shorten
from explorer.widgets.base import Part
from explorer.widgets.reader import RunReader
from explorer.widgets.worker import Worker

_CALLS = -1  # in place of a loop's index: the key of the row of calls


class LoopRows(Part):
    """Sliding takes the debugger to the same node in another iteration or call."""

    _esm = frontend.script("widgets/timeline.js")
    _css = frontend.styles("widgets/theme.css", "widgets/timeline.css")
    rows = traitlets.List[dict[str, Any]]().tag(sync=True)
    bands = traitlets.Dict().tag(sync=True)
    _answered = traitlets.Int().tag(sync=True)
    """The number of the last slide request that the rows reflect. Until it arrives, the browser keeps its position."""
    note = traitlets.Unicode().tag(sync=True)
    activity = traitlets.Unicode().tag(sync=True)
    """Shown in place of the note while it lasts."""

    def __init__(
        self,
        worker: Worker,
        keep_selection: Callable[[], object] = lambda: None,
        go_to_call: Callable[[int], object] = lambda call: None,
    ) -> None:
        """`keep_selection` is called when a slide cannot stop at the selection, which must not follow the debugger."""
        super().__init__(lambda action: worker.submit(action, topic=self), slide=self._slide)
        self._keep_selection, self._go_to_call = keep_selection, go_to_call
        self._session: Session | None = None
        self._offers_next_call = False
        """True once the widget has shown the session's next call. Until then, it has no inputs for that call."""
        self._reader: RunReader | None = None
        self._selected: Node | Value | None = None
        self._subject: Node | Value | None = None
        self._loops: list[Node] = []
        self._last_slide = 0
        self._run_id: object = None
        self._drawn: object = None

    def show(self, reader: RunReader | None, selected: Node | Value | None, session: Session | None = None) -> None:
        """Shows the loops around the selection, or else those around the debugger, or else the model's first loop.

        Above them come the calls of the session, if it has made any.
        """
        self._reader, self._selected = reader, selected
        self._session = session if session and session.calls else None
        if self._run_id != (run_id := reader and reader.run_id):  # the new bands may be long in coming
            kept = {key: drawn for key, drawn in self.bands.items() if key == str(_CALLS) and self._session}
            self._run_id, self.bands, self._drawn = run_id, kept, None
        if reader is None:
            self._loops, self.rows = [], []
            return
        self._offers_next_call |= session is not None and session.is_next_call(reader.debugger)
        self._subject = selected if self._around(selected) else reader.debugger.position.node
        chosen = [selected] if isinstance(selected, Node) and isinstance(selected.op, Loop) else []
        self._loops = [*self._around(selected), *chosen] or self._around(self._subject) or _first_loop(reader)
        inside = reader.current_iterations()
        rows = [
            {
                "key": loop.index,
                "kind": loop.op_type,
                "name": shorten(loop.name, 32),
                "iteration": reader.debugger.nearest_iteration(loop),
                "inside": loop.name in inside,
                **reader.trips(loop)._asdict(),
            }
            for loop in self._loops
        ]
        with self.hold_sync():
            self.rows, self._answered = [*self._call_rows(reader.debugger), *rows], self._last_slide

    def _call_rows(self, debugger: Debugger) -> Iterator[dict[str, Any]]:
        """The row of calls, if there is one. After those that were made, it may have a place for the next."""
        if self._session is not None:
            made, number = self._session.calls, self._session.calls + self._offers_next_call
            place = {"iteration": debugger.call, "inside": True, "made": made, "number": number, "is_final": True}
            yield {
                "key": _CALLS,
                "kind": "Calls",
                "name": _text_of_call(self._session, debugger),
                "unit": "call",
                **place,
            }

    def show_band(self, name: str | None) -> None:
        """Draws the range of that value for the loops that contain it, and of their main result for the other loops."""
        if (reader := self._reader) is None:
            return
        value = None if name is None else reader.network.values[name]
        wanted = []
        for loop, row in zip(self._loops, self.rows[bool(self._session) :], strict=True):
            varies = value is not None and value.weight is None and loop in self._around(value)
            shown = value if varies else next(iter(self._main_results(loop)), None)
            if shown is not None and row["number"]:
                wanted.append((loop, shown, reader.nearest_iterations(loop), row["number"]))
        state = wanted, reader.looks_ahead
        if state != self._drawn:
            bands = {key: drawn for key, drawn in self.bands.items() if key == str(_CALLS)}
            for loop, shown, outer, trips in wanted:
                if extents := reader.ranges(shown.name):
                    bands[str(loop.index)] = _band(shown.name, extents, outer, trips)
            self.bands, self._drawn = bands, state
        self._show_band_of_calls(reader, name if value is not None and value.weight is None else None)

    def _show_band_of_calls(self, reader: RunReader, name: str | None) -> None:
        """Draws that value over the calls, or else the model's first output. It may have to run every call again."""
        name = name or next(iter(reader.network.graph.outputs), None)
        bands = {key: drawn for key, drawn in self.bands.items() if key != str(_CALLS)}
        if self._session is not None and name is not None and reader.looks_ahead:
            if self.bands.get(str(_CALLS), {}).get("value") != name:  # the old band must not pass for this value's
                self.bands = dict(bands)
            bands[str(_CALLS)] = _band(name, self._session.ranges(name), (), self.rows[0]["number"])
        self.bands = bands

    def _around(self, item: Node | Value | None) -> list[Node]:
        return [] if item is None or self._reader is None else self._reader.network.enclosing_loops(item)

    def _slide(self, key: int, iteration: int, number: int) -> None:
        self._last_slide = number
        if (reader := self._reader) is None:
            return
        if key == _CALLS:
            self._go_to_call(iteration)
            return
        loop = reader.network.nodes[key]
        place = (*reader.nearest_iterations(loop), iteration)
        for node in self._stops(loop):
            # That iteration may take another branch, fail on the way, or have a shorter inner loop.
            if any(_reaches(reader.debugger, node, each) for each in self._places(reader, node, place)):
                break
        if loop in self._around(self._selected) and reader.debugger.position.node is not self._selected:
            self._keep_selection()

    def _places(self, reader: RunReader, node: Node, outer: Iterations) -> Iterator[Iterations]:
        """Where in `outer` to try the node: the present inner iterations, then 0, then the first that runs it."""
        inner_loops, current = self._around(node)[len(outer) :], reader.current_iterations()
        yield outer + tuple(current.get(each.name, 0) for each in inner_loops)
        if inner_loops:
            yield outer + (0,) * len(inner_loops)
            visits = reader.ranges(name) if (name := next(filter(None, node.outputs), None)) else ()
            yield from itertools.islice((each for each in visits if each[: len(outer)] == outer), 1)

    def _stops(self, loop: Node) -> list[Node]:
        """Where a slide may stop, best first: at the same node, or else at the one that makes the main result."""
        assert self._reader is not None
        first, subject = list(loop.bodies[-1].nodes[:1]), self._subject
        if subject is not None and loop in self._around(subject):
            if isinstance(subject, Node):
                return [subject, *first]
            return [*self._reader.network.graph_of(subject).nodes[:1], *first]
        return [*filter(None, (self._reader.network.producer(each.name) for each in self._main_results(loop))), *first]

    def _main_results(self, loop: Node) -> list[Value]:
        """The values that the body makes for the loop's outputs or next iteration, high rank and floats first."""
        assert self._reader is not None
        network, facts, names = self._reader.network, self._reader.debugger.model.infer(), iteration_results(loop)
        made = [value for name in names if (value := network.values[name]).producer and value.owner == loop.name]
        return sorted(made, key=lambda value: _interest(facts[value.name]), reverse=True)


def _text_of_call(session: Session, debugger: Debugger) -> str:
    """The text that a past call was given, if the model has a tokenizer that can be read."""
    with contextlib.suppress(ExplorerError):
        if session.is_past_call(debugger) and (tokens := session.tokens(debugger.call)) and session.model.tokenizer:
            return f"“{visible(session.model.tokenizer.decode(tokens.new), 32)}”"
    return ""


def _band(name: str, extents: Mapping[Iterations, Extent], outer: Iterations, trips: int) -> dict[str, str]:
    columns, short = band.columns(extents, outer, trips), shorten(name.rpartition(">")[2], 24)
    return {"svg": band.draw(columns), "value": name, "name": short, "range": band.caption(columns)}


def _interest(fact: Fact) -> tuple[int, bool]:
    return len(fact.shape or ()), fact.dtype is not None and fact.dtype.kind not in "biu"


def _reaches(debugger: Debugger, node: Node, iterations: Iterations) -> bool:
    try:
        debugger.goto(node, iterations)
    except InputError:
        return False
    return True


def _first_loop(reader: RunReader) -> list[Node]:
    return [node for node in reader.network.nodes if isinstance(node.op, Loop)][:1]

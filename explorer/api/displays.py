"""How the public objects display, as text and as HTML."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

from explorer.api.cost import Cost
from explorer.api.debugger import Debugger
from explorer.api.excerpt import Excerpt
from explorer.api.facts import Facts
from explorer.api.forecast import Forecast
from explorer.api.history import History
from explorer.api.model import Model
from explorer.api.session import Session
from explorer.errors import ExplorerError
from explorer.phrases import count
from explorer.views import costs, forecasts, summaries
from explorer.views.report import Report, Row, Section


def text(subject: Any) -> str:
    return _report(subject).text()


def html(subject: Any) -> str:
    picture = subject.draw()._repr_html_() if isinstance(subject, Model) else ""
    return _report(subject).html() + picture


def _report(subject: Any) -> Report:
    match subject:
        case Model():
            return summaries.model_report(subject.network)
        case Facts():
            return summaries.facts_report(subject.model.network, subject)
        case Debugger():
            return _debugger_report(subject)
        case Cost():
            return costs.report(subject.model.network, subject._costs)
        case Forecast():
            return forecasts.report(subject.model.network, subject._outlook)
        case Excerpt():
            ends = ("Inputs", subject.inputs), ("Outputs", subject.outputs)
            network = subject.model.network
            return Report(network.name, summaries.overview(network), [summaries.values_section(*end) for end in ends])
        case History():
            return _history_report(subject)
        case Session():
            title, calls = f"Session of {subject.model.network.name}", f"{count(subject.calls, 'call')} so far"
            return Report(title, calls, [summaries.values_section("State", subject.state)])
        case _:
            return Report("Results", count(len(subject), "value"), [summaries.values_section("", subject)])


def _debugger_report(debugger: Debugger) -> Report:
    def at_hand(names: Iterable[str]) -> dict[str, Any]:
        values = {}
        for name in filter(None, names):
            with contextlib.suppress(ExplorerError):  # a node that failed has no outputs
                values[name] = debugger[name]
        return values

    node, network = debugger.position.node, debugger.model.network
    return Report(
        f"Debugger of {network.name}",
        debugger.status,
        [
            Section("Error", [(str(debugger.error),)] if debugger.error else [], alarming=True),
            summaries.values_section("Inputs", at_hand(node.inputs if node else network.required_inputs)),
            summaries.values_section("Outputs", at_hand(node.outputs if node else ())),
        ],
    )


def _history_report(history: History) -> Report:
    def row(at: int) -> Row:
        return summaries.value_row(", ".join(map(str, history.iterations[at])), history[at])

    section = Section.of("In order", range(len(history)), row, summaries.ROWS // 2)
    return Report(f"History of {history.name!r}", count(len(history), "value"), [section])

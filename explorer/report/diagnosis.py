"""Follows one run for a report: to its end or its failure, and to its first NaN."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.api.debugger import Debugger
from explorer.debugger import nonfinite
from explorer.errors import ExplorerError, ModelError
from explorer.graph import Node
from explorer.report.run_summary import Incident, RunSummary
from explorer.views.tensors.summary import Summary, specials_in

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from explorer.api.model import Model

_LONG_RUN = 200_000
"""In steps. A longer run is not replayed for histories, nor searched further for a NaN unless it finished."""


def tell(model: Model, inputs: Mapping[str, Any]) -> RunSummary:
    try:
        debugger = model.debug(inputs)
    except ModelError as error:
        return RunSummary(inputs, {}, [Incident("Failure", "The run could not start.", None, [str(error)])], 0, False)
    debugger.resume()
    steps, is_finished = debugger.position.step, debugger.finished and debugger.error is None
    outputs = _at_hand(debugger, model.outputs) if is_finished else {}
    is_model_fault = debugger.error is not None and debugger.error.is_model_fault
    ending = [] if is_finished else [_failure(debugger) if debugger.error else _endless(debugger)]
    if not is_finished and steps > _LONG_RUN:
        debugger = model.debug(inputs, max_steps=_LONG_RUN)
    incidents = []
    # An infinity that reaches no output is most likely a mask.
    for special in ("NaN", "inf")[: 1 + bool(_holding(outputs, "inf"))]:
        if _run_to_first(debugger, special):
            incidents.append(_birth(debugger, special, outputs, has_history=steps <= _LONG_RUN))
            break
        if _holding(outputs, special):
            incidents.append(_brought_in(special, debugger.inputs, outputs))
    return RunSummary(debugger.inputs, outputs, [*incidents, *ending], steps, is_finished, is_model_fault)


def _run_to_first(debugger: Debugger, special: str) -> bool:
    """Whether a node makes one. If so, the debugger rests there."""
    debugger.seek(0)
    debugger.break_on_nan(infinities=special == "inf")
    debugger.resume()
    debugger.clear_breakpoints()
    cursor = debugger._cursor
    return nonfinite.created_at(cursor.recording, cursor.machine, infinities=special == "inf") is not None


def _birth(debugger: Debugger, special: str, outputs: Mapping[str, Any], *, has_history: bool) -> Incident:
    node, word = _node(debugger), "NaN" if special == "NaN" else "infinity"
    operands, results = _at_hand(debugger, node.reads), _at_hand(debugger, node.outputs)
    sentences = list(_where_in(results, special))
    for name in _holding(operands, "inf"):
        sentences.append(f"Its input '{name}' holds an infinity. {debugger.origin(name)}")
    if outputs:
        reached = _holding(outputs, special)
        sentences.append(f"In the end, there is {word} in {_listed(reached) or 'none of the outputs'}.")
    figures = _histories(debugger, [*operands, *results]) if debugger.position.iterations and has_history else []
    heading = f"The first {word} is made {debugger.position}."
    return Incident(f"First {word}", heading, node.name, sentences, operands, results, figures)


def _brought_in(special: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Incident:
    label, words = ("NaN", "a NaN") if special == "NaN" else ("Infinity", "an infinity")
    source = _listed(_holding(inputs, special)) or "a weight or a constant"
    sentence = f"It is in {_listed(_holding(outputs, special))}, and comes from {source}."
    return Incident(label, f"The outputs hold {words} that no node made.", None, [sentence])


def _failure(debugger: Debugger) -> Incident:
    node, error = _node(debugger), debugger.error
    assert error is not None
    heading, _, rest = str(error).partition("\n")
    sentences = [rest] * bool(rest) + [error.explanation] * (error.explanation not in rest)
    return Incident("Failure", heading, node.name, sentences, _at_hand(debugger, node.reads))


def _endless(debugger: Debugger) -> Incident:
    loops = [entry for entry in debugger.stack if entry.iteration is not None]
    sentences = [debugger.status, *(f"'{entry.node}' had reached iteration {entry.iteration:,}." for entry in loops)]
    return Incident(
        "Unfinished", "The run did not finish.", loops[0].node if loops else _node(debugger).name, sentences
    )


def _histories(debugger: Debugger, names: Iterable[str]) -> list[Figure]:
    """Of those that change from one iteration to the next."""
    network = debugger.model.network
    inner = [name for name in names if network.enclosing(value := network.values[name]) and value.weight is None]
    histories = (debugger.history(name) for name in inner[-4:])
    return [history.plot() for history in histories if len(history) > 1]


def _where_in(values: Mapping[str, Any], special: str) -> Iterator[str]:
    for name, data in values.items():
        if isinstance(data, np.ndarray) and data.ndim and special in (found := Summary(data)).statistics:
            number, first = found.statistics[special], list(found.find(special))
            yield f"'{name}' has {special} in {number:,} of its {data.size:,} elements, first at {first}."


def _holding(values: Mapping[str, Any], special: str) -> list[str]:
    return [name for name, data in values.items() if special in specials_in(data)]


def _at_hand(debugger: Debugger, names: Iterable[str]) -> dict[str, Any]:
    values = {}
    for name in filter(None, names):
        with contextlib.suppress(ExplorerError):  # such as what only an untaken branch reads
            values[name] = debugger[name]
    return values


def _node(debugger: Debugger) -> Node:
    assert debugger.position.node is not None
    return debugger.position.node


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))

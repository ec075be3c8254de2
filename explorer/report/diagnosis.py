"""Diagnoses one run for the report: how it ends, and where its first NaN or infinity is made."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from explorer.api.debugger import Debugger
from explorer.api.model import Model
from explorer.debugger.nonfinite import Kind, NonFinite
from explorer.errors import ModelError, NodeError
from explorer.graph import Node
from explorer.phrases import quoted
from explorer.views.formulas import plain
from explorer.views.tensors.summary import Summary, specials_in

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STATISTICS = {Kind.NAN: "NaN", Kind.INFINITY: "inf"}  # their names in the summary of a tensor
_LONG_RUN = 200_000
"""A run with more steps is not replayed for histories, nor searched further for a NaN unless it finished."""


@dataclass(frozen=True)
class Incident:
    """A failure, an unfinished loop or a non-finite value in the run."""

    label: str
    heading: str
    node: str | None
    sentences: Sequence[str]
    operands: Mapping[str, Any] = field(default_factory=dict)
    results: Mapping[str, Any] = field(default_factory=dict)
    figures: Sequence[Figure] = ()


class RunSummary(NamedTuple):
    inputs: Mapping[str, Any]
    outputs: Mapping[str, Any]
    incidents: Sequence[Incident]
    """The incidents, in the order in which they happened."""
    steps: int
    is_finished: bool
    is_model_fault: bool = False
    """Whether the run failed because of the model, and not for a missing op or file, or a limit."""


def diagnose(model: Model, inputs: Mapping[str, Any], initialisers: Sequence[str] = ()) -> RunSummary:
    try:
        session = model.session()
        if initialisers:
            session.initialise(initialisers, inputs)
        debugger = session.debug(inputs)
    except ModelError as error:
        return RunSummary(inputs, {}, [Incident("Failure", "The run could not start.", None, [str(error)])], 0, False)
    except NodeError as error:
        incident = Incident("Failure", "The initialiser failed.", error.node, [str(error)])
        return RunSummary(inputs, {}, [incident], 0, False, error.is_model_fault)
    debugger.resume()
    steps, is_finished = debugger.position.step, debugger.finished and debugger.error is None
    outputs = debugger.available(model.outputs) if is_finished else {}
    is_model_fault = debugger.error is not None and debugger.error.is_model_fault
    ending = [] if is_finished else [_failure(debugger) if debugger.error else _unfinished(debugger)]
    if not is_finished and steps > _LONG_RUN:
        debugger = session.debug(inputs, max_steps=_LONG_RUN)
    incidents = _nonfinite(debugger, outputs, has_history=steps <= _LONG_RUN)
    return RunSummary(debugger.inputs, outputs, [*incidents, *ending], steps, is_finished, is_model_fault)


def _nonfinite(debugger: Debugger, outputs: Mapping[str, Any], *, has_history: bool) -> list[Incident]:
    first = debugger.first_nonfinite()
    created = {each.kind: each for each in (first, first and first.later_nan) if each and each.is_created}
    # The search ends at the first NaN that is created, so it says nothing about what is created after that.
    given = [] if Kind.NAN in created else [kind for kind in Kind if kind not in created and _holding(outputs, kind)]
    return [
        *(_from_input_or_weight(kind, debugger.inputs, outputs) for kind in given),
        *(_creation(debugger, each, outputs, has_history=has_history) for each in created.values()),
    ]


def _creation(debugger: Debugger, found: NonFinite, outputs: Mapping[str, Any], *, has_history: bool) -> Incident:
    debugger.seek(found.position.step)
    node, kind = _node(debugger), found.kind
    operands, results = debugger.available(node.reads), debugger.available(node.outputs)
    sentences = list(_locations(results, _STATISTICS[kind]))
    for name in _holding(results, kind)[:1]:
        sentences += _arithmetic(debugger, name, found.position.iterations)
    for name in _holding(operands, Kind.INFINITY):
        sentences.append(f"Its input '{name}' holds an infinity. {debugger.origin(name)}")
    if outputs:
        sentences.append(f"In the end, there is {kind} in {quoted(_holding(outputs, kind)) or 'none of the outputs'}.")
    figures = _histories(debugger, [*operands, *results]) if found.position.iterations and has_history else []
    heading = f"The first {kind} is made {found.position}."
    return Incident(f"First {kind}", heading, node.name, sentences, operands, results, figures)


def _arithmetic(debugger: Debugger, name: str, iterations: tuple[int, ...]) -> list[str]:
    """A sentence with the numbers that make the value's first NaN or infinity, if its op has a formula."""
    line = debugger.explain(name, iteration=iterations).lines[0]
    return (
        [f"For example, {line.name} = {plain(line.numbers, numbers=True)} = {line.result}."]
        if len(line.numbers) > 1 and not line.computed
        else []
    )


def _from_input_or_weight(kind: Kind, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Incident:
    source = quoted(_holding(inputs, kind)) or "a weight or a constant"
    sentence = f"It is in {quoted(_holding(outputs, kind))}, and comes from {source}."
    label = "NaN" if kind is Kind.NAN else "Infinity"
    return Incident(label, f"The outputs hold {kind.noun} that no node made.", None, [sentence])


def _failure(debugger: Debugger) -> Incident:
    node, error = _node(debugger), debugger.error
    assert error is not None
    sentences = [each for each in (error.advice, *error.details, error.explanation) if each not in ("", error.message)]
    return Incident("Failure", error.message, node.name, sentences, debugger.available(node.reads))


def _unfinished(debugger: Debugger) -> Incident:
    loops = [entry for entry in debugger.stack if entry.iteration is not None]
    sentences = [debugger.status, *(f"'{entry.node}' had reached iteration {entry.iteration:,}." for entry in loops)]
    node = loops[0].node if loops else _node(debugger).name
    return Incident("Unfinished", "The run did not finish.", node, sentences)


def _histories(debugger: Debugger, names: Iterable[str]) -> list[Figure]:
    """Plots of the history of up to four of these values, among those that are computed inside a loop."""
    network = debugger.model.network
    inner = [name for name in names if network.enclosing(value := network.values[name]) and value.weight is None]
    histories = (debugger.history(name) for name in inner[-4:])
    return [history.plot() for history in histories if len(history) > 1]


def _locations(values: Mapping[str, Any], special: str) -> Iterator[str]:
    for name, data in values.items():
        if isinstance(data, np.ndarray) and data.ndim and special in (found := Summary(data)).statistics:
            number, first = found.statistics[special], list(found.find(special))
            yield f"'{name}' has {special} in {number:,} of its {data.size:,} elements, first at {first}."


def _holding(values: Mapping[str, Any], kind: Kind) -> list[str]:
    return [name for name, data in values.items() if _STATISTICS[kind] in specials_in(data)]


def _node(debugger: Debugger) -> Node:
    assert debugger.position.node is not None
    return debugger.position.node

"""Finds what lower precision breaks, and a small set of nodes to keep in float32 that prevents it."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from explorer.analysis.differences import Difference, difference, holds_whole_numbers, is_inexact, tensors_in
from explorer.analysis.evidence import Evidence, content_of
from explorer.analysis.precision.hazards import Finding, Hazards, overflow, record
from explorer.analysis.precision.rounding import Rounding
from explorer.evaluator import Machine
from explorer.evaluator.runner import run, run_node_by_node
from explorer.graph import Array, Category, Network, Node
from explorer.graph.dtypes import DType, is_float
from explorer.graph.traversal import ancestors
from explorer.notes import Note
from explorer.ops.array.creation import Constant
from explorer.phrases import count

_PATIENCE = 4  # a rounded run may take this many times the steps, as a counter that stalls would never end
_PRODUCER_SHARE = 0.5  # how much of the suspicion on a node falls on those that make its operands
_ROUNDING_OPS = ("Floor", "Ceil", "Ceiling", "Round", "Rint")


@dataclass(frozen=True)
class Trial:
    """One run with values rounded."""

    differences: Mapping[str, Difference]
    """The error of each output. Empty if the run did not finish."""
    overflows: Mapping[tuple[str, str], Finding]
    failure: str
    steps: int
    is_close: bool
    """Every output is within the tolerance, and every id is unchanged."""
    same_control_flow: bool = True
    """Whether its loops and branches go as in the exact run."""

    @property
    def passes(self) -> bool:
        return self.is_close and self.same_control_flow and not self.overflows

    @property
    def error(self) -> float:
        return max((each.relative for each in self.differences.values()), default=math.inf)


@dataclass(frozen=True)
class PrecisionResult:
    dtype: DType
    tolerance: float
    overflows: list[Finding]
    underflows: list[Finding]
    losses: list[Finding]
    rounded: Trial
    keep: list[str]
    kept: Trial
    notes: list[Note]
    doubt: str
    """Why the exact run's outputs cannot show that a rounded run is right, if so."""

    @property
    def is_safe(self) -> bool:
        return self.rounded.passes and not self.overflows and not self.doubt

    @property
    def is_confirmed(self) -> bool:
        return self.kept.passes and not self.doubt


def simulate(
    start: Machine, exact: Machine, dtype: DType, kept: Collection[Node], tolerance: float, max_runs: int
) -> PrecisionResult:
    """Makes the forecast. `exact` is a copy of `start` that has run to its end."""
    network = start.program.network
    rounding = Rounding(network, dtype)
    hazards, evidence = Hazards(rounding, kept), Evidence(network)
    machine = start.with_kernels(lambda node, kernel: kernel)  # so that no operand is overwritten
    for name in network.graph.inputs:
        evidence.observe(name, start.read(name))
    for node in run_node_by_node(machine):
        hazards.observe(node, machine)
        for name in filter(None, node.outputs):
            evidence.observe(name, machine.read(name))
    doubt = evidence.doubt({name: content_of(exact.read(name)) for name in exact.program.outputs})

    trials: dict[frozenset[Node], Trial] = {}
    needed = {*kept, *hazards.out_of_range, *hazards.carriers}

    def trial(nodes: Collection[Node]) -> Trial:
        if (key := frozenset([*needed, *nodes])) not in trials:
            trials[key] = _run(start, exact, rounding, key, tolerance)
        return trials[key]

    rounded = _run(start, exact, rounding, kept, tolerance)
    trials[frozenset(kept)] = rounded
    # Where errors build up, a value may overflow that does not in full precision.
    drifted = [each for each in rounded.overflows.values() if network.node(each.node) not in hazards.out_of_range]
    suspects = _suspects(network, hazards, rounding, {network.node(each.node) for each in drifted})
    suspects = [node for node in suspects if node not in needed]
    chosen, is_minimal = _fewest(suspects, lambda nodes: trial(nodes).passes, lambda: len(trials) < max_runs)

    notes = {}
    if not hazards.errors and not kept:
        notes["nothing_to_round"] = "The run has no float32 or float64 values to round."
    if doubt:
        notes["no_evidence"] = (
            f"Even in full precision {doubt}, so this run cannot show what rounding does. Try other inputs."
        )
    if not rounded.same_control_flow:
        notes["control_flow_differs"] = (
            f"Rounding changes a loop or a branch: {rounded.steps:,} nodes run in place of {exact.step:,}."
        )
    if not is_minimal:
        notes["search_stopped"] = (
            f"The search stopped after {len(trials)} runs. With a higher max_runs it may keep fewer nodes."
        )
    if chosen and hazards.out_of_range and not (least := trial(())).overflows and math.isfinite(least.error):
        notes["kept_for_tolerance"] = (
            f"The overflows alone are cured by keeping {count(len(_with_constants(network, needed)), 'node')}, which "
            f"leaves a relative error of {least.error:.2g}. The other nodes are kept to meet the tolerance."
        )
    return PrecisionResult(
        dtype,
        tolerance,
        [*hazards.overflows.values(), *drifted],
        sorted(hazards.underflows.values(), key=lambda each: -each.amount),
        sorted(hazards.losses.values(), key=lambda each: -each.amount),
        rounded,
        _with_constants(network, {*needed, *chosen}),
        trial(with_bodies([*needed, *chosen])),
        [Note(sentence, kind) for kind, sentence in notes.items()],
        doubt,
    )


def with_bodies(nodes: Collection[Node]) -> set[Node]:
    """The nodes and all nodes inside them, since a converter keeps a node together with its bodies."""
    return {inner for node in nodes for inner in node.walk()}


def _run(start: Machine, exact: Machine, rounding: Rounding, kept: Collection[Node], tolerance: float) -> Trial:
    overflows: dict[tuple[str, str], Finding] = {}

    def on_overflow(node: Node, name: str, lost: Array) -> None:
        record(overflows, overflow(node, name, machine.iterations, lost))

    machine, limit = rounding.machine(start, kept, on_overflow), _PATIENCE * exact.step + 1000
    run(machine, limit)
    if not machine.finished:
        endless = f"It is still {machine.position} after {limit:,} steps, where the model needs {exact.step:,}."
        return Trial({}, overflows, machine.failure.message if machine.failure else endless, machine.step, False)
    outputs = {name: rounding.output(name, machine.read(name), kept, on_overflow) for name in exact.program.outputs}
    found = {name: difference(data, exact.read(name)) for name, data in outputs.items()}
    network = exact.program.network
    is_close = all(
        each.relative <= tolerance and not (each.absolute and _must_be_equal(network, name, exact.read(name), each))
        for name, each in found.items()
    )
    return Trial(found, overflows, "", machine.step, is_close, machine.step == exact.step)


def _must_be_equal(network: Network, name: str, output: Any, found: Difference) -> bool:
    """Labels and indices are right or wrong, whatever their dtype."""
    if not any(map(is_inexact, tensors_in(output))):
        return True
    return (found.wrong_integers > 0 or holds_whole_numbers(output)) and may_hold_identifiers(network, name)


def _suspects(network: Network, hazards: Hazards, rounding: Rounding, drifted: Collection[Node]) -> list[Node]:
    """The nodes that round, the likeliest cause first. A node passes some of its score to its producers."""
    scores = {node: 1.0 if node in drifted else min(error, 1.0) for node, error in hazards.errors.items()}
    suspicion = dict(scores)
    for node in reversed(network.nodes):
        passed_on = suspicion.get(node, 0) * (1 if node.bodies or node.moved_inputs else _PRODUCER_SHARE)
        for maker in filter(None, map(network.producer, filter(None, node.inputs))):
            suspicion[maker] = max(suspicion.get(maker, 0), passed_on)
    carriers = {node: 0.0 for name in network.graph.outputs for node in rounding.carriers[name]}
    for node in network.nodes:
        for carrier in (carrier for name in (*node.inputs, *node.outputs) for carrier in rounding.carriers[name]):
            carriers[carrier] = max(carriers.get(carrier, 0), suspicion.get(node, 0))
    suspicion = {node: suspicion[node] for node in scores} | carriers
    return sorted(suspicion, key=lambda node: -suspicion[node])


def _fewest(
    suspects: Sequence[Node], passes: Callable[[Sequence[Node]], bool], may_go_on: Callable[[], bool]
) -> tuple[Sequence[Node], bool]:
    """Doubles the list until it passes, then drops ever smaller groups. Also returns whether the search ended."""
    taken = 0
    while taken < len(suspects) and not passes(suspects[:taken]):
        taken = max(2 * taken, 2) if may_go_on() else len(suspects)
    chosen = list(suspects[:taken])
    size = len(chosen)
    while size > 1:
        size = (size + 1) // 2
        for first in reversed(range(0, len(chosen), size)):
            if not may_go_on():
                return chosen, False
            if passes(rest := chosen[:first] + chosen[first + size :]):
                chosen = rest
    return chosen, True


def _with_constants(network: Network, nodes: set[Node]) -> list[str]:
    """The names of the nodes and of the float Constants that they read, which a converter would round."""
    makers = (network.producer(name) for node in nodes for name in node.inputs if name)
    constants = {node for node in makers if node and isinstance(node.op, Constant) and is_float(node.op.weight.dtype)}
    return [node.name for node in network.nodes if node in nodes or node in constants]


def may_hold_identifiers(network: Network, name: str) -> bool:
    """Whether whole numbers in a value are so by construction, rather than because the inputs happen to be round.

    They are if the value is only copied from inputs and weights, or if it comes from a cast or a rounding op.
    """
    sources = ancestors(network, [name], through=lambda node: _copies(node) or node.op.elementwise)
    nodes = list(filter(None, map(network.producer, sources)))
    return all(map(_copies, nodes)) or any(map(_makes_whole_numbers, nodes))


def _copies(node: Node) -> bool:
    return bool(node.bodies or node.moved_inputs) or node.op.category is Category.CONSTANT


def _makes_whole_numbers(node: Node) -> bool:
    return node.op.category is Category.CAST or node.op_type in _ROUNDING_OPS

"""Finds what lower precision breaks, and a small set of nodes to keep in float32 that prevents it."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from explorer.analysis.differences import Difference, difference, holds_whole_numbers, is_inexact, tensors_in
from explorer.analysis.evidence import Evidence, content_of
from explorer.analysis.precision.confirmation import Converter, Outputs
from explorer.analysis.precision.hazards import Finding, Hazards, overflow, record
from explorer.analysis.precision.rounding import Rounding, computes
from explorer.evaluator import Machine
from explorer.evaluator.runner import progress_stage, run, run_node_by_node
from explorer.graph import Array, Category, Network, Node
from explorer.graph.dtypes import DType
from explorer.graph.traversal import ancestors
from explorer.notes import Note
from explorer.phrases import count

_PATIENCE = 4  # a rounded run may take this many times the steps, as a counter that stalls would never end
_STEPS_WITH_CASTS = 4  # a converted model takes more steps, since its casts count too
_SEARCH_WORK = 10**10  # elements read or written; by default the search stops there, after a minute or two
_WORK_PER_STEP = 5000  # a step's overhead, in elements
_FEWEST_RUNS = 40
_PRODUCER_SHARE = 0.5  # how much of the suspicion on a node falls on those that make its operands
_ROUNDING_OPS = ("Floor", "Ceil", "Ceiling", "Round", "Rint")


@dataclass(frozen=True)
class Trial:
    """One run with values rounded, and perhaps the runs of the converted model that check it."""

    differences: Mapping[str, Difference]
    """The error of each output, the largest of any run. Empty if the run did not finish."""
    overflows: Mapping[tuple[str, str], Finding]
    failure: str
    steps: int
    is_close: bool
    """Every output is within the tolerance, and every id is unchanged."""
    same_control_flow: bool = True
    """Whether its loops and branches go as in the exact run."""
    converted: Network | None = None
    engine: str | None = None
    """The engine that ran the converted model."""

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
    accumulator_overflows: list[Finding]
    rounded: Trial
    keep: list[str]
    kept: Trial
    is_minimal: bool
    """Whether the search has tried without each node that it added to `keep`."""
    notes: list[Note]
    doubt: str
    """Why the exact run's outputs cannot show that a rounded run is right, if so."""

    @property
    def is_safe(self) -> bool:
        return self.rounded.passes and not self.overflows and not self.doubt

    @property
    def is_confirmed(self) -> bool:
        return self.kept.passes and not self.doubt


class _Trials:
    """Tries sets of kept nodes, each only once."""

    def __init__(
        self, start: Machine, exact: Machine, rounding: Rounding, tolerance: float, converter: Converter | None
    ) -> None:
        self._start, self._exact, self._rounding = start, exact, rounding
        self._tolerance, self._converter = tolerance, converter
        self._max_steps = _PATIENCE * exact.step + 1000
        self._simulated: dict[frozenset[Node], Trial] = {}
        self._confirmed: dict[frozenset[Node], Trial] = {}

    def __len__(self) -> int:
        return len(self._simulated)

    def simulated(self, kept: Collection[Node]) -> Trial:
        if (key := frozenset(kept)) not in self._simulated:
            with progress_stage(f"trial {len(self) + 1}"):
                self._simulated[key] = self._simulate(key)
        return self._simulated[key]

    def confirmed(self, kept: Collection[Node]) -> Trial:
        """The simulation and, if that passes, the converted model too."""
        trial = self.simulated(kept)
        if not trial.passes or self._converter is None:
            return trial
        if (key := frozenset(kept)) not in self._confirmed:
            max_steps = _STEPS_WITH_CASTS * self._max_steps
            found = self._converter.convert(key, lambda run: self._is_close(self._differences(run)), max_steps)
            runs = [trial.differences, *map(self._differences, found.runs)]
            worst = {name: max((run[name] for run in runs), key=lambda each: each.relative) for name in runs[0]}
            self._confirmed[key] = replace(
                trial,
                differences={} if found.failure else worst,
                failure=found.failure and f"The converted model fails on the engine '{found.engine}': {found.failure}",
                is_close=not found.failure and all(map(self._is_close, runs)),
                converted=found.network,
                engine=found.engine,
            )
        return self._confirmed[key]

    def _simulate(self, kept: Collection[Node]) -> Trial:
        overflows: dict[tuple[str, str], Finding] = {}

        def on_overflow(node: Node, name: str, lost: Array) -> None:
            record(overflows, overflow(node, name, machine.iterations, lost))

        exact, rounding, limit = self._exact, self._rounding, self._max_steps
        run(machine := rounding.machine(self._start, kept, on_overflow), limit)
        if not machine.finished:
            endless = f"It is still {machine.position} after {limit:,} steps, where the model needs {exact.step:,}."
            return Trial({}, overflows, machine.failure.message if machine.failure else endless, machine.step, False)
        outputs = {name: rounding.output(name, machine.read(name), kept, on_overflow) for name in exact.program.outputs}
        found = self._differences(outputs)
        return Trial(found, overflows, "", machine.step, self._is_close(found), machine.step == exact.step)

    def _differences(self, outputs: Outputs) -> dict[str, Difference]:
        return {name: difference(data, self._exact.read(name)) for name, data in outputs.items()}

    def _is_close(self, found: Mapping[str, Difference]) -> bool:
        network, expected = self._exact.program.network, self._exact.read
        return all(
            each.relative <= self._tolerance
            and not (each.absolute and _must_be_equal(network, name, expected(name), each))
            for name, each in found.items()
        )


def simulate(
    start: Machine,
    exact: Machine,
    dtype: DType,
    kept: Collection[Node],
    tolerance: float,
    max_runs: int | None,
    converter: Converter | None,
) -> PrecisionResult:
    """Makes the forecast. `exact` is a copy of `start` that has run to its end. Only ONNX models have a `converter`."""
    network = start.program.network
    rounding = Rounding(network, dtype)
    hazards, evidence = Hazards(rounding, kept), Evidence(network)
    machine = start.with_kernels(lambda node, kernel: kernel)  # so that no operand is overwritten
    for name in network.graph.inputs:
        evidence.observe(name, start.read(name))
    unreached = set(filter(computes, network.nodes)).difference(kept)
    work = _WORK_PER_STEP
    for node in run_node_by_node(machine):
        unreached.discard(node)
        touched = filter(None, (*node.inputs, *node.outputs)) if computes(node) else ()
        work += _WORK_PER_STEP + sum(getattr(machine.read(name), "size", 0) for name in touched)
        hazards.observe(node, machine)
        for name in filter(None, node.outputs):
            evidence.observe(name, machine.read(name))
    doubt = evidence.doubt({name: content_of(exact.read(name)) for name in exact.program.outputs})

    most_runs = max_runs or max(_FEWEST_RUNS, _SEARCH_WORK // work)
    trials = _Trials(start, exact, rounding, tolerance, None if doubt else converter)
    needed = {*kept, *hazards.out_of_range, *hazards.carriers}
    rounded = trials.simulated(kept)
    converted = trials.confirmed(kept)
    if not converted.passes and not converted.failure:  # a runtime that refuses a model says nothing about rounding
        rounded = converted
    # Where errors build up, a value may overflow that does not in full precision.
    drifted = [each for each in rounded.overflows.values() if network.node(each.node) not in hazards.out_of_range]
    suspects = _suspects(network, hazards, rounding, {network.node(each.node) for each in drifted})
    suspects = [node for node in suspects if node not in needed]

    def search(order: Sequence[Node], trial: Callable[[Collection[Node]], Trial]) -> tuple[Sequence[Node], bool]:
        return _fewest(order, lambda nodes: trial([*needed, *nodes]).passes, lambda: len(trials) < most_runs)

    # A simulation is much cheaper than a conversion, so converted models join the search only if they must.
    chosen, is_minimal = search(suspects, trials.simulated)
    if not (first_choice := trials.confirmed([*needed, *chosen])).passes:
        chosen, is_minimal = search(list(dict.fromkeys([*chosen, *suspects])), trials.confirmed)
    keep = {*needed, *chosen}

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
    if chosen and hazards.out_of_range and not (least := trials.simulated(needed)).overflows and least.error < math.inf:
        notes["kept_for_tolerance"] = (
            f"The overflows alone are cured by keeping {count(len(needed), 'node')}, which "
            f"leaves a relative error of {least.error:.2g}. The other nodes are kept to meet the tolerance."
        )
    if first_choice.engine and first_choice.failure and trials.confirmed(keep).passes:
        notes["kept_for_runtime"] = (
            f"Some nodes are kept only to make the model run. Without them: {first_choice.failure}"
        )
    if converter and (skipped := [node for node in unreached if node.owner and node not in keep]):
        notes["not_reached"] = (
            f"These inputs do not reach {count(len(skipped), 'node')} in branches or loops, so the forecast says "
            "nothing about them. A conversion converts them too, unless they are in `keep`."
        )
    return PrecisionResult(
        dtype,
        tolerance,
        [*hazards.overflows.values(), *drifted],
        sorted(hazards.underflows.values(), key=lambda each: -each.amount),
        sorted(hazards.losses.values(), key=lambda each: -each.amount),
        list(hazards.accumulator_overflows.values()),
        rounded,
        [node.name for node in network.nodes if node in keep],
        trials.confirmed(keep),
        is_minimal,
        [*(Note(sentence, kind) for kind, sentence in notes.items()), *(converter.notes if converter else ())],
        doubt,
    )


def with_bodies(nodes: Collection[Node]) -> set[Node]:
    """The nodes and all nodes inside them, since a user who keeps a node means its bodies too."""
    return {inner for node in nodes for inner in node.walk()}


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
    """Doubles the list until it passes, then drops ever smaller groups until no single node can be dropped.

    Also returns whether the search ended. Rounding errors can cancel, so a node that had to stay is tried again
    after others have been dropped.
    """
    taken = 0
    while taken < len(suspects) and not passes(suspects[:taken]):
        taken = max(2 * taken, 2) if may_go_on() else len(suspects)
    chosen = list(suspects[:taken])
    size, may_shrink = len(chosen), passes(chosen)
    while may_shrink and chosen:
        size, before = (size + 1) // 2, len(chosen)
        for first in reversed(range(0, len(chosen), size)):
            if not may_go_on():
                return chosen, False
            if passes(rest := chosen[:first] + chosen[first + size :]):
                chosen = rest
        may_shrink = size > 1 or len(chosen) < before
    return chosen, True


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

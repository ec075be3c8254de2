"""One pass over both sides that records error statistics for each value, and keeps no tensors."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.control_flow import ControlFlowMismatch, mismatches_with_model, mismatches_with_saved
from explorer.analysis.compare.engine_differences import RoundingErrors, should_differ_only_by_rounding
from explorer.analysis.compare.harm import with_harm_measures, with_weight_error
from explorer.analysis.compare.lockstep import Draw, Lockstep, Side, TeacherForcedRun, ValuePair
from explorer.analysis.compare.matching.pairs import Pair
from explorer.analysis.compare.result import Outcome, Place
from explorer.analysis.compare.rounding import is_transform_noise, may_be_passed_on, may_be_rounding
from explorer.analysis.compare.sides.base import ModelSide, Run, SavedSide
from explorer.analysis.compare.sides.onnxruntime_side import RuntimeSide
from explorer.analysis.compare.value_comparison import ValueComparison, ValueStats
from explorer.analysis.compare.weight_swap import run_with_other_weights
from explorer.analysis.differences import Difference, Tolerance, difference, differs_wholly, norm_of
from explorer.analysis.evidence import Content, Evidence, content_of
from explorer.errors import NodeError
from explorer.evaluator.instructions import ABSENT
from explorer.graph import Loop, Node, describe
from explorer.graph.persistent_list import ListValue, changed_part
from explorer.notes import Note

_TIES = 1e-3  # the largest share of the elements that may lie half way between two codes by chance


class MeasurementPass:
    def __init__(
        self,
        ours: ModelSide,
        other: Side,
        pairs: Mapping[str, Pair],
        tolerance: Tolerance,
        without_atol: Container[Place] = (),
    ) -> None:
        """`without_atol` holds the values that are too small for `atol` to say anything about them."""
        self._network, self._other, self._pairs, self._tolerance = ours.network, other, pairs, tolerance
        self._lockstep = Lockstep(ours, other, pairs)
        self._forced = TeacherForcedRun(self._lockstep.run)
        swapped = run_with_other_weights(ours, other.network, pairs) if isinstance(other, ModelSide) else None
        self._swapped = TeacherForcedRun(self._lockstep.run, swapped) if swapped else None
        """A forced run that has the other side's weights too."""
        is_same_graph = should_differ_only_by_rounding(ours, other)
        self._rounding = RoundingErrors(ours.network, tolerance) if is_same_graph else None
        self._outcome = Outcome()
        self._without_atol = without_atol
        self._sequences: dict[str, tuple[ListValue, ListValue]] = {}
        """Both sides of each sequence in a loop, as they were last compared."""
        self._evidence = Evidence(ours.network)
        self._contents: dict[str, Content] = {}
        self._outputs = set(ours.network.graph.outputs)
        self._is_any_output_paired = not self._outputs.isdisjoint(pairs)
        self._trips_made: dict[Place, int] = {}

    def outcome(self) -> Outcome:
        lockstep, outcome = self._lockstep, self._outcome
        self._check_inputs(lockstep.inputs())
        for value_pairs in lockstep:
            for each in value_pairs:
                self._observe(each)
                if each.theirs is ABSENT:
                    outcome.missed[each.name] = None
            if met := [each for each in value_pairs if each.theirs is not ABSENT]:
                self._measure(met)
            if outcome.first and lockstep.follower:  # after a divergence, the other side may never end
                assert isinstance(self._other, ModelSide)
                lockstep.follower.run.limit = min(self._other.max_steps, 10 * lockstep.run.moves + 20_000)
        nodes = map(self._network.node, lockstep.run.machine.memory.draws)
        outcome.own_draws = {name for node in nodes for name in node.outputs} - outcome.drawn.keys()
        outcome.failure = _failure(lockstep.run)
        if lockstep.follower and not (outcome.failure and lockstep.run.moves >= lockstep.run.limit):
            for _ in lockstep.follower.run.all_values():
                pass
            outcome.other_failure = _failure(lockstep.follower.run)
            outcome.other_got_past = self._has_got_past(lockstep.follower.run, outcome.failure)
        elif isinstance(self._other, RuntimeSide):
            outcome.other_failure = self._other.failure
        self._compare_control_flow()
        if self._rounding and outcome.first and not outcome.differing_inputs:
            outcome.is_amplified_rounding = self._rounding.explain(outcome.first)
            outcome.beyond_rounding = list(self._rounding.larger)
        constants = constant_names(self._network) - self._outputs
        results = {name: content for name, content in self._contents.items() if name not in constants}
        outcome.lack_of_evidence = self._evidence.doubt(results)
        return outcome

    def _observe(self, value_pair: ValuePair) -> None:
        """Collects evidence from the compared outputs or, if there are none, from all compared values."""
        name, iterations = value_pair.name, value_pair.iterations
        self._evidence.observe(name, value_pair.ours)
        is_result = name in self._outputs or (not self._is_any_output_paired and self._network.maker(name))
        if is_result and value_pair.theirs is not ABSENT and self._contents.get(name) is not Content.NUMBERS:
            self._contents[name] = content_of(value_pair.ours)
        if isinstance(self._other, SavedSide) and name in self._pairs:
            for depth, iteration in enumerate(iterations):
                self._trips_made[name, iterations[:depth]] = iteration + 1

    def _has_got_past(self, other: Run, failure: NodeError | None) -> bool:
        """Whether the other side computed the value at which the model failed."""
        if failure is None:
            return False
        partners = (self._pairs[name].other for name in self._network.node(failure.node).outputs if name in self._pairs)
        return any(other.network.maker(name) and other.has_reached(name, failure.iterations) for name in partners)

    def _check_inputs(self, value_pairs: Sequence[ValuePair]) -> None:
        for each in value_pairs:
            self._observe(each)
            if each.theirs is ABSENT:
                continue
            found = difference(each.theirs, each.ours, self._tolerance)
            if not found.agrees or differs_wholly(each.theirs, each.ours, found, self._tolerance):
                how = found.mismatch or f"they differ by up to {found.absolute:.3g}"
                sentence = f"The two sides start with different values for '{each.name}': {how}."
                self._outcome.notes.append(Note(sentence, "inputs_differ", [each.name]))
                self._outcome.differing_inputs.add(each.name)
            if not found.mismatch:
                self._force([each], differ=found.absolute != 0)

    def _measure(self, value_pairs: Sequence[ValuePair]) -> None:
        forced_results, differ = self._forced.results(value_pairs), False
        swapped_results = self._swapped.results(value_pairs) if self._swapped else {}
        for each in value_pairs:
            if each.draw.is_taken:
                self._outcome.drawn[each.name] = None
                if each.draw is Draw.UNCHECKED:
                    self._outcome.unchecked_draws[each.name] = None
                continue
            found = self._compare_new_items(each, forced_results.get(each.name, ABSENT))
            if found.is_own and each.name in swapped_results:
                found = with_weight_error(found, each.theirs, forced_results.get(each.name), swapped_results[each.name])
            differ |= found.absolute != 0
            self._record(found)
        self._force([each for each in value_pairs if each.name in forced_results], differ=differ)

    def _force(self, value_pairs: Sequence[ValuePair], *, differ: bool) -> None:
        for run in filter(None, (self._forced, self._swapped)):
            run.replace(value_pairs, differ=differ)

    def _compare_new_items(self, value_pair: ValuePair, forced: Any) -> ValueComparison:
        """Compares a value. Of a sequence in a loop, only the items that earlier iterations have not compared."""
        name, iterations, ours, theirs, *_ = value_pair
        if not iterations:
            self._sequences.clear()
        are_sequences = isinstance(ours, ListValue) and isinstance(theirs, ListValue)
        if not (iterations and are_sequences and len(ours) == len(theirs)):
            return self._comparison(value_pair, forced)
        before, self._sequences[name] = self._sequences.get(name, ([], [])), (ours, theirs)
        (_, here), (_, there) = map(changed_part, before, (ours, theirs))
        part = slice(min(here.start, there.start), max(here.stop, there.stop))
        items = value_pair._replace(ours=ours[part], theirs=theirs[part])
        if isinstance(forced, ListValue) and len(forced) == len(ours):
            forced = items.ours if forced is ours else forced[part]
        found = self._comparison(items, forced)
        return replace(found, index=(part.start + found.index[0], *found.index[1:])) if found.index else found

    def _comparison(self, value_pair: ValuePair, forced: Any) -> ValueComparison:
        name, iterations, ours, theirs, *_ = value_pair
        node, pair = self._network.maker(name), self._pairs[name]
        assert node is not None
        is_tiny = (name, iterations) in self._without_atol
        tolerance = self._tolerance._replace(atol=0) if is_tiny else self._tolerance
        total = difference(theirs, ours, tolerance)
        if differs_wholly(theirs, ours, total, tolerance):
            self._outcome.tiny[name, iterations] = total.absolute
        own: Difference | None = None
        inherited: Difference | None = None
        if forced is ours:
            own, inherited = total, Difference()
        elif forced is not ABSENT:
            own, inherited = difference(theirs, forced, tolerance), difference(forced, ours)
        is_slight = may_be_rounding(theirs, ours, total, tolerance)
        is_own, is_excused = None if own is None else not own.agrees, False
        is_rejected = value_pair.draw is Draw.REJECTED
        has_diverged = self._outcome.first is not None
        is_rounding = self._rounding and self._rounding.observe(value_pair, own, self._forced.machine, has_diverged)
        if self._rounding and not total.agrees:
            # Both sides run the same graph, so an inherited error counts as rounding while it is within rtol.
            if own is not None and ((is_rounding and not is_tiny) or may_be_rounding(theirs, forced, own, tolerance)):
                is_own = False
            is_slight = is_slight or is_transform_noise(node, ours, total, tolerance)
            allowed = tolerance if has_diverged else self._rounding.for_inherited(tolerance)
            is_inherited = is_own is False and total.relative <= allowed.rtol
            is_harmless = name not in self._outputs or may_be_passed_on(ours, total, allowed)
            is_excused = is_slight or (is_inherited and is_harmless)
        remarks = [*_remarks(value_pair, total)]
        if is_tiny:
            remarks.append("under atol, but more than rounding")
        if not total.agrees and (is_slight or is_excused):
            remarks.append("rounding" if is_excused else "small enough to be rounding")
        found = ValueComparison(
            node.name,
            name,
            pair.other,
            iterations,
            (total.agrees or is_excused) and not is_rejected,
            total.absolute,
            total.relative,
            total.cosine,
            None if own is None else own.relative,
            None if inherited is None else inherited.relative,
            total.beyond,
            total.size,
            total.index,
            pair.basis.value,
            "; ".join(remarks),
            is_rejected or is_own,
            location=node.location,
            wrong_integers=total.wrong_integers,
            norm=total.norm if total.absolute else norm_of(ours),
            noise=total.noise,
        )
        return with_harm_measures(found, self._network, value_pair, forced)

    def _record(self, found: ValueComparison) -> None:
        outcome = self._outcome
        assert found.name is not None
        entry = outcome.stats.get(found.name) or outcome.stats.setdefault(found.name, ValueStats(found))
        if found.severity > entry.worst.severity:
            entry.worst = found
        if not found.agrees:
            most = entry.worst_own
            if found.is_own and (most is None or (found.own_balanced or 0) > (most.own_balanced or 0)):
                entry.worst_own = found
            entry.first_diverging = entry.first_diverging or found
            outcome.first = outcome.first or found

    def _compare_control_flow(self) -> None:
        """Notes the first mismatch of each loop and branch. A different trip count is a divergence."""
        lockstep, outcome = self._lockstep, self._outcome
        mismatches: Iterable[ControlFlowMismatch] = ()
        if lockstep.follower:
            mismatches = mismatches_with_model(lockstep.run, lockstep.follower.run, self._pairs)
        elif isinstance(self._other, SavedSide):
            mismatches = mismatches_with_saved(lockstep.run, self._other, self._pairs, self._trips_made)
        first: dict[Node, ControlFlowMismatch] = {}
        for mismatch in mismatches:
            first.setdefault(mismatch.node, mismatch)
        outcome.notes += (Note(str(each), "control_flow_differs", [each.node.name]) for each in first.values())
        if loop := next((each for each in first.values() if isinstance(each.node.op, Loop)), None):
            found = ValueComparison(loop.node.name, None, iterations=loop.iterations, remark=f"it {loop.how}")
            outcome.first = outcome.first or found


def _failure(run: Run) -> NodeError | None:
    """Why a run did not finish, or None if it did."""
    machine = run.machine
    if machine.failure or machine.finished:
        return machine.failure
    node = machine.innermost_loop or machine.node
    assert node is not None
    message = f"{node.title} had not ended after {machine.step:,} steps, and the run was stopped {machine.position}."
    return NodeError(message, node.name, machine.iterations[:-1], is_model_fault=False)


def _remarks(value_pair: ValuePair, found: Difference) -> Iterator[str]:
    ours, theirs = value_pair.ours, value_pair.theirs
    if value_pair.draw is Draw.REJECTED:
        yield "the other's is not drawn from this distribution"
    if found.mismatch:
        yield found.mismatch
        return
    if value_pair.layout:
        yield f"the other's is {value_pair.layout}"
    if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray) and ours.dtype != theirs.dtype:
        yield f"{describe(ours)} against {describe(theirs)}"
    grid, is_rare = value_pair.quantisation, 0 < found.beyond < _TIES * found.size
    if is_rare and grid and grid.is_per_tensor and math.isclose(found.absolute, abs(float(grid.scale)), rel_tol=1e-3):
        yield "one code apart, as when a tie is rounded the other way"
    if found.nonfinite:
        yield f"NaN or infinity on one side in {found.nonfinite:,} of {found.size:,}"

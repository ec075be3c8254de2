"""One pass over both sides, which keeps a few numbers for each value and none of the values."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.control_flow import Parting, partings_from_model, partings_from_saved
from explorer.analysis.compare.lockstep import Draw, Lockstep, Side, ValuePair
from explorer.analysis.compare.onnxruntime_side import RuntimeSide
from explorer.analysis.compare.outcome import Outcome, Place, Tally, ValueComparison
from explorer.analysis.compare.own_error import Shadow
from explorer.analysis.compare.pairs import Pair
from explorer.analysis.compare.rounding import is_transform_noise, may_be_passed_on, may_be_rounding
from explorer.analysis.compare.runs import Run
from explorer.analysis.compare.sequence_changes import SequenceChanges
from explorer.analysis.compare.sides import ModelSide, SavedSide
from explorer.analysis.differences import Difference, Tolerance, difference, differs_wholly
from explorer.analysis.evidence import Content, Evidence, content_of
from explorer.errors import NodeError
from explorer.evaluator.instructions import ABSENT
from explorer.graph import Node, describe


class Measuring:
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
        self._shadow = Shadow(self._lockstep.run)
        self._outcome = Outcome()
        self._without_atol = without_atol
        self._sequences = SequenceChanges()
        self._evidence = Evidence(ours.network)
        self._contents: dict[str, Content] = {}
        self._outputs = set(ours.network.graph.outputs)
        self._is_any_output_paired = not self._outputs.isdisjoint(pairs)
        self._trips_made: dict[Place, int] = {}

    def outcome(self) -> Outcome:
        lockstep, outcome = self._lockstep, self._outcome
        self._check_inputs(lockstep.inputs())
        for meetings in lockstep:
            for each in meetings:
                self._observe(each)
                if each.theirs is ABSENT:
                    outcome.missed[each.name] = outcome.missed.get(each.name, 0) + 1
            if met := [each for each in meetings if each.theirs is not ABSENT]:
                self._measure(met)
            if outcome.first and lockstep.follower:  # once it has gone astray, it may never end
                assert isinstance(self._other, ModelSide)
                lockstep.follower.run.limit = min(self._other.max_steps, 10 * lockstep.run.moves + 20_000)
        nodes = map(self._network.node, lockstep.run.machine.memory.draws)
        outcome.own_draws = {name for node in nodes for name in node.outputs} - outcome.drawn.keys()
        outcome.failure = _failure(lockstep.run)
        if lockstep.follower and not (outcome.failure and lockstep.run.moves >= lockstep.run.limit):
            for _ in lockstep.follower.run.sightings():
                pass
            outcome.other_failure = _failure(lockstep.follower.run)
            outcome.other_got_past = self._has_got_past(lockstep.follower.run, outcome.failure)
        elif isinstance(self._other, RuntimeSide):
            outcome.other_failure = self._other.failure
        self._compare_control_flow()
        constants = constant_names(self._network) - self._outputs
        results = {name: content for name, content in self._contents.items() if name not in constants}
        outcome.lack_of_evidence = self._evidence.doubt(results)
        return outcome

    def _observe(self, meeting: ValuePair) -> None:
        """The verdict rests on the outputs that are compared or, if there are none, on all values that are."""
        name, iterations = meeting.name, meeting.iterations
        self._evidence.observe(name, meeting.ours)
        is_result = name in self._outputs or (not self._is_any_output_paired and self._network.maker(name))
        if is_result and meeting.theirs is not ABSENT and self._contents.get(name) is not Content.NUMBERS:
            self._contents[name] = content_of(meeting.ours)
        if isinstance(self._other, SavedSide) and name in self._pairs:
            for depth, iteration in enumerate(iterations):
                self._trips_made[name, iterations[:depth]] = iteration + 1

    def _has_got_past(self, other: Run, failure: NodeError | None) -> bool:
        if failure is None:
            return False
        partners = (self._pairs[name].other for name in self._network.node(failure.node).outputs if name in self._pairs)
        return any(other.network.maker(name) and other.has_reached(name, failure.iterations) for name in partners)

    def _check_inputs(self, meetings: Sequence[ValuePair]) -> None:
        for each in meetings:
            self._observe(each)
            if each.theirs is ABSENT:
                continue
            found = difference(each.theirs, each.ours, self._tolerance)
            if not found.agrees or differs_wholly(each.theirs, each.ours, found, self._tolerance):
                how = found.mismatch or f"they differ by up to {found.absolute:.3g}"
                self._outcome.notes.append(f"The two sides start with different values for '{each.name}': {how}.")
                self._outcome.unlike_from_the_start.add(each.name)
            if not found.mismatch:
                self._shadow.replace([each], differ=found.absolute != 0)

    def _measure(self, meetings: Sequence[ValuePair]) -> None:
        shadows, differ = self._shadow.results(meetings), False
        for each in meetings:
            if each.draw.is_taken:
                self._outcome.drawn[each.name] = None
                if each.draw is Draw.UNCHECKED:
                    self._outcome.unchecked_draws[each.name] = None
                continue
            found = self._compare_new_items(each, shadows.get(each.name, ABSENT))
            differ |= found.absolute != 0
            self._record(found)
        self._shadow.replace([each for each in meetings if each.name in shadows], differ=differ)

    def _compare_new_items(self, meeting: ValuePair, shadow: Any) -> ValueComparison:
        """Of a sequence in a loop, only the items that earlier iterations have not compared. All of any other value."""
        name, iterations, ours, theirs, *_ = meeting
        if not iterations:
            self._sequences.forget()
        if not (iterations and isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs)):
            return self._comparison(meeting, shadow)
        part = self._sequences.changed(name, ours, theirs)
        items = meeting._replace(ours=ours[part], theirs=theirs[part])
        if isinstance(shadow, list) and len(shadow) == len(ours):
            shadow = items.ours if shadow is ours else shadow[part]
        found = self._comparison(items, shadow)
        return replace(found, index=(part.start + found.index[0], *found.index[1:])) if found.index else found

    def _comparison(self, meeting: ValuePair, shadow: Any) -> ValueComparison:
        name, iterations, ours, theirs, *_ = meeting
        node, pair = self._network.maker(name), self._pairs[name]
        assert node is not None
        is_faint = (name, iterations) in self._without_atol
        tolerance = self._tolerance._replace(atol=0) if is_faint else self._tolerance
        total = difference(theirs, ours, tolerance)
        if differs_wholly(theirs, ours, total, tolerance):
            self._outcome.faint[name, iterations] = total.absolute
        own: Difference | None = None
        inherited: Difference | None = None
        if shadow is ours:
            own, inherited = total, Difference()
        elif shadow is not ABSENT:
            own, inherited = difference(theirs, shadow, tolerance), difference(shadow, ours)
        is_slight = may_be_rounding(theirs, ours, total, tolerance)
        is_own, is_excused = None if own is None else not own.agrees, False
        is_rejected = meeting.draw is Draw.REJECTED
        if isinstance(self._other, RuntimeSide) and not total.agrees:
            # It runs the same graph, so what a node only inherits is rounding too, until the whole is past rtol.
            if own is not None and may_be_rounding(theirs, shadow, own, tolerance):
                is_own = False
            is_slight = is_slight or is_transform_noise(node, ours, total)
            is_inherited = is_own is False and total.relative <= tolerance.rtol
            is_harmless = name not in self._outputs or may_be_passed_on(ours, total, tolerance)
            is_excused = is_slight or (is_inherited and is_harmless)
        remarks = [*_remarks(meeting, total)]
        if is_faint:
            remarks.append("under atol, but more than rounding")
        if not total.agrees and (is_slight or is_excused):
            remarks.append("rounding" if is_excused else "small enough to be rounding")
        return ValueComparison(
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
        )

    def _record(self, found: ValueComparison) -> None:
        outcome = self._outcome
        assert found.name is not None
        tally = outcome.tallies.get(found.name) or outcome.tallies.setdefault(found.name, Tally(found))
        tally.times += 1
        if _badness(found) > _badness(tally.worst):
            tally.worst = found
        if not found.agrees:
            if found._is_own and (tally.worst_own is None or (found.own or 0) > (tally.worst_own.own or 0)):
                tally.worst_own = found
            tally.first_diverging = tally.first_diverging or found
            outcome.first = outcome.first or found

    def _compare_control_flow(self) -> None:
        """Notes the first time that each loop or branch goes another way. For a loop, that is a divergence."""
        lockstep, outcome = self._lockstep, self._outcome
        partings: Iterable[Parting] = ()
        if lockstep.follower:
            partings = partings_from_model(lockstep.run, lockstep.follower.run, self._pairs)
        elif isinstance(self._other, SavedSide):
            partings = partings_from_saved(lockstep.run, self._other, self._pairs, self._trips_made)
        first: dict[Node, Parting] = {}
        for parting in partings:
            first.setdefault(parting.node, parting)
        outcome.notes += map(str, first.values())
        if loop := next((each for each in first.values() if each.is_loop), None):
            found = ValueComparison(loop.node.name, None, iterations=loop.iterations, remark=f"it {loop.how}")
            outcome.first = outcome.first or found


def _badness(found: ValueComparison) -> tuple[bool, bool, float]:
    return not found.agrees, bool(found.beyond), found.relative or 0


def _failure(run: Run) -> NodeError | None:
    machine = run.machine
    if machine.failure or machine.finished:
        return machine.failure
    loops = [frame.node for frame in machine.frames if frame.node and frame.iteration is not None]
    node = loops[-1] if loops else machine.node
    assert node is not None
    message = f"{node.title} had not ended after {machine.step:,} steps, and the run was stopped {machine.position}."
    return NodeError(message, node.name, machine.iterations[:-1], is_model_fault=False)


def _remarks(meeting: ValuePair, found: Difference) -> Iterator[str]:
    ours, theirs = meeting.ours, meeting.theirs
    if meeting.draw is Draw.REJECTED:
        yield "the other's is not drawn from this distribution"
    if found.mismatch:
        yield found.mismatch
        return
    if meeting.layout:
        yield f"the other's is {meeting.layout}"
    if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray) and ours.dtype != theirs.dtype:
        yield f"{describe(ours)} against {describe(theirs)}"
    if found.nonfinite:
        yield f"NaN or infinity on one side in {found.nonfinite:,} of {found.size:,}"

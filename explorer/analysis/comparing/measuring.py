"""One pass over both sides, which keeps a few numbers for each value and none of the values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from explorer.analysis.comparing.lockstep import Lockstep, Meeting, Side
from explorer.analysis.comparing.outcome import Outcome, Tally, ValueComparison
from explorer.analysis.comparing.pairs import Pair
from explorer.analysis.comparing.rounding import may_be_rounding
from explorer.analysis.comparing.runs import Pulse, Run, maker
from explorer.analysis.comparing.runtime import RuntimeSide
from explorer.analysis.comparing.shadow import Shadow
from explorer.analysis.comparing.sides import ModelSide
from explorer.analysis.differences import Difference, Tolerance, difference
from explorer.errors import NodeError
from explorer.evaluator.frames import Ending
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.machine import in_iteration
from explorer.graph import Node, describe


class Measuring:
    def __init__(
        self, ours: ModelSide, other: Side, pairs: Mapping[str, Pair], tolerance: Tolerance, pulse: Pulse
    ) -> None:
        self._network, self._other, self._pairs, self._tolerance = ours.network, other, pairs, tolerance
        self._lockstep = Lockstep(ours, other, pairs, pulse)
        self._shadow = Shadow(self._lockstep.run)
        self._outcome = Outcome()
        self._went_apart: set[Node] = set()

    def outcome(self) -> Outcome:
        lockstep, outcome = self._lockstep, self._outcome
        self._check_inputs([each for each in lockstep.inputs() if each.theirs is not ABSENT])
        for meetings in lockstep:
            for each in meetings:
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
        return outcome

    def _has_got_past(self, other: Run, failure: NodeError | None) -> bool:
        if failure is None:
            return False
        partners = (self._pairs[name].other for name in self._network.node(failure.node).outputs if name in self._pairs)
        return any(maker(other.network, name) and other.has_reached(name, failure.iterations) for name in partners)

    def _check_inputs(self, meetings: Sequence[Meeting]) -> None:
        for each in meetings:
            found = difference(each.theirs, each.ours, self._tolerance)
            if not found.agrees:
                how = found.mismatch or f"they differ by up to {found.absolute:.3g}"
                self._outcome.notes.append(f"The two sides start with different values for '{each.name}': {how}.")
                self._outcome.unlike_from_the_start.add(each.name)
            if not found.mismatch:
                self._shadow.replace([each], differ=found.absolute != 0)

    def _measure(self, meetings: Sequence[Meeting]) -> None:
        shadows, differ = self._shadow.results(meetings), False
        for each in meetings:
            if each.is_drawn:
                self._outcome.drawn[each.name] = None
                continue
            total = difference(each.theirs, each.ours, self._tolerance)
            differ |= total.absolute != 0
            self._record(self._comparison(each, total, shadows.get(each.name, ABSENT)))
        self._shadow.replace([each for each in meetings if each.name in shadows], differ=differ)
        self._compare_endings(meetings[0])

    def _comparison(self, meeting: Meeting, total: Difference, shadow: Any) -> ValueComparison:
        name, iterations, ours, theirs, *_ = meeting
        own: Difference | None = None
        inherited: Difference | None = None
        if shadow is ours:
            own, inherited = total, Difference()
        elif shadow is not ABSENT:
            own, inherited = difference(theirs, shadow, self._tolerance), difference(shadow, ours)
        is_slight = may_be_rounding(theirs, ours, total, self._tolerance)
        is_own, is_excused = None if own is None else not own.agrees, False
        if isinstance(self._other, RuntimeSide):
            # It runs the same graph, so what a node only inherits is rounding too, until the whole is past rtol.
            if own is not None and may_be_rounding(theirs, shadow, own, self._tolerance):
                is_own = False
            is_excused = is_slight or (is_own is False and total.relative <= self._tolerance.rtol)
        remarks = [*_remarks(meeting, total)]
        if not total.agrees and (is_slight or is_excused):
            remarks.append("rounding" if is_excused else "small enough to be rounding")
        node, pair = maker(self._network, name), self._pairs[name]
        assert node is not None
        return ValueComparison(
            node.name,
            name,
            pair.other,
            iterations,
            total.agrees or is_excused,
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
            is_own,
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

    def _compare_endings(self, meeting: Meeting) -> None:
        """Notes the first time that a loop makes other trips than its counterpart, or a branch goes the other way."""
        node, follower = self._network.producer(meeting.name), self._lockstep.follower
        if node is None or not node.bodies or follower is None or node in self._went_apart:
            return
        other = follower.run.network.producer(self._pairs[meeting.name].other)
        if other is None or not other.bodies or follower.run.machine.iterations != meeting.iterations:
            return
        ours, theirs = _ending(self._lockstep.run, node), _ending(follower.run, other)
        if ours is None or theirs is None or (ours.trips is None) != (theirs.trips is None):
            return
        if ours.trips != theirs.trips:
            how = f"made {ours.trips:,} trip{'s' * (ours.trips != 1)}, and the other's made {theirs.trips:,}"
        elif ours.trips is None and ours.body != theirs.body:
            roles = node.bodies[ours.body].role, other.bodies[theirs.body].role
            how = "took its {} branch, and the other's took its {} branch".format(*roles)
        else:
            return
        self._went_apart.add(node)
        self._outcome.notes.append(f"{node.title}{in_iteration(meeting.iterations, ' in')} {how}.")


def _badness(found: ValueComparison) -> tuple[bool, bool, float]:
    return not found.agrees, bool(found.beyond), found.relative or 0


def _ending(run: Run, node: Node) -> Ending | None:
    ending = run.machine.slots[run.machine.program.ending_slot(node)]
    return ending if isinstance(ending, Ending) else None


def _failure(run: Run) -> NodeError | None:
    machine = run.machine
    if machine.failure or machine.finished:
        return machine.failure
    loops = [frame.node for frame in machine.frames if frame.node and frame.iteration is not None]
    node = loops[-1] if loops else machine.node
    assert node is not None
    message = f"{node.title} had not ended after {machine.step:,} steps, and the run was stopped {machine.position}."
    return NodeError(message, node.name, machine.iterations[:-1])


def _remarks(meeting: Meeting, found: Difference) -> Iterator[str]:
    ours, theirs = meeting.ours, meeting.theirs
    if found.mismatch:
        yield found.mismatch
        return
    if meeting.layout:
        yield f"the other's is {meeting.layout}"
    if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray) and ours.dtype != theirs.dtype:
        yield f"{describe(ours)} against {describe(theirs)}"
    if found.nonfinite:
        yield f"NaN or infinity on one side in {found.nonfinite:,} of {found.size:,}"

"""Tells a node's own error from what it inherited.

The shadow is a second run of the model in which each value is replaced by the other side's as soon as it is made. So
what a node gives there is what it makes of the other side's operands, even if the other has fused it with others.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from explorer.analysis.compare.lockstep import ValuePair, in_dtype_of
from explorer.analysis.compare.runs import Run


class Shadow:
    def __init__(self, run: Run) -> None:
        self._original = run
        self._run: Run | None = None
        """Until the two sides differ at all, the model's own run will do."""

    def results(self, meetings: Sequence[ValuePair]) -> dict[str, Any]:
        """What the model makes here from the other side's values. Empty if it fails on them or goes another way."""
        run, (name, iterations, *_) = self._run, meetings[0]
        if run is None:
            return {meeting.name: meeting.ours for meeting in meetings}
        run.limit = 2 * self._original.moves + 10_000  # a loop may never end on values that are not its own
        made: dict[str, Any] = {}
        while not run.is_over and not run.has_reached(name, iterations):
            made = run.move()
        return made if name in made and run.machine.iterations == iterations else {}

    def replace(self, meetings: Sequence[ValuePair], *, differ: bool) -> None:
        if self._run is None and differ:
            self._run = self._original.fork()
        for meeting in meetings if self._run else ():
            assert self._run is not None
            self._run.write(meeting.name, in_dtype_of(meeting.ours, meeting.theirs))

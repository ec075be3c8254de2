"""Separates a node's own error from the error that it inherits, by teacher forcing.

In a second run of the model, each value is replaced by the other side's as soon as it is computed. A node's result in
that run comes from the other side's operands, even if the other side has fused the node with its neighbours.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from explorer.analysis.compare.lockstep import ValuePair, in_dtype_of
from explorer.analysis.compare.runs import Run


class TeacherForcedRun:
    def __init__(self, run: Run) -> None:
        self._original = run
        self._run: Run | None = None
        """None until the two sides first differ, since the model's own run is the same until then."""

    def results(self, value_pairs: Sequence[ValuePair]) -> dict[str, Any]:
        """The model's results on the other side's operands. Empty if that run fails or takes another path."""
        run, (name, iterations, *_) = self._run, value_pairs[0]
        if run is None:
            return {value_pair.name: value_pair.ours for value_pair in value_pairs}
        run.limit = 2 * self._original.moves + 10_000  # a loop may never end on values that are not its own
        made: dict[str, Any] = {}
        while not run.is_over and not run.has_reached(name, iterations):
            made = run.move()
        return made if name in made and run.machine.iterations == iterations else {}

    def replace(self, value_pairs: Sequence[ValuePair], *, differ: bool) -> None:
        if self._run is None and differ:
            self._run = self._original.fork()
        if self._run is not None:
            for value_pair in value_pairs:
                self._run.write(value_pair.name, in_dtype_of(value_pair.ours, value_pair.theirs))

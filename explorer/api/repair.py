"""The result of `Model.repair`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from explorer.errors import InputError
from explorer.formats.base import WritableFormat
from explorer.formats.registry import format_of
from explorer.phrases import count, listed
from explorer.views.display import Display, Displayed, Section
from explorer.views.summaries import ROWS

if TYPE_CHECKING:
    from explorer.analysis.repair.pipeline import Outcome
    from explorer.api.facts import Facts
    from explorer.api.model import Model

_NOTHING_BAKED = (
    "To free a size that the inputs declare as a number, give it a name, as in 'float32[batch, 3, 224, 224]'."
)


def may_be_repaired(facts: Facts) -> bool:
    """Returns whether it is worth calling `Model.repair`: the model can be saved, and a size seems to be baked in.

    Args:
        facts: The model's facts.
    """
    if not isinstance(format_of(facts.model.network), WritableFormat):
        return False
    return bool(facts.pinned_sizes or facts.baked_sizes)


class Repair(Displayed):
    """A checked repair of the sizes that an export has baked in, or the reasons why there is none.

    Attributes:
        model: The repaired Model, or None.
        freed: The symbols that can now take other sizes, each with the number that it had.
        changes: The nodes that get another target, each with `.node`, `.old` and `.new`.
        checks: A sentence for each check that the repaired model has passed.
        stuck: The symbols that are still held to a number, each with that number, or with None if it is not known.
        advice: Sentences on why they are, and on what to change in the export.

    >>> explorer.examples.load("scorer").repair().summary
    'no baked size was found'
    """

    def __init__(self, original: Model, outcome: Outcome) -> None:
        self._name = original.network.name
        self.model = None if outcome.network is None else original._derive(outcome.network)
        self.freed, self.stuck = dict(outcome.freed), dict(outcome.stuck)
        self.changes, self.checks = list(outcome.changes), list(outcome.checks)
        self.advice = list(outcome.advice) if self.freed or self.stuck else [_NOTHING_BAKED]

    @property
    def summary(self) -> str:
        """One line on what the repair frees, and what it does not."""
        if not self.freed and not self.stuck:
            return "no baked size was found"
        changed = count(len(self.changes), "node") if self.changes else "only declared shapes"
        outcome = "no repair was found"
        if self.freed:
            outcome = f"a checked repair frees {listed(list(self.freed))} by changing {changed}"
        remaining = [
            f"{name} can only be {number}" if number else f"{name} is baked in" for name, number in self.stuck.items()
        ]
        return "; ".join([outcome, *remaining])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the repaired model, as `Model.save` does. Raises InputError if there is none.

        Args:
            path: The file to write.
        """
        if self.model is None:
            raise InputError(f"There is nothing to save: {self.summary}.", details=self.advice)
        self.model.save(path)

    def _display(self) -> Display:
        sections = [
            Section.of("Changes", self.changes, lambda change: (change.node, str(change)), ROWS),
            Section("Checked on sample inputs", [(check,) for check in self.checks]),
            Section("What to do", [(sentence,) for sentence in self.advice], alarming=bool(self.stuck)),
        ]
        return Display(self._name, self.summary, sections)

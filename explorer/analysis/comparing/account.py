"""Draws the conclusions from a comparison's outcome."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from explorer.analysis.comparing.constants import constant_names, stored_tensor
from explorer.analysis.comparing.lockstep import Side
from explorer.analysis.comparing.matching import computed_names
from explorer.analysis.comparing.outcome import Outcome, Tally
from explorer.analysis.comparing.pairs import Basis, Pairs
from explorer.analysis.comparing.randomness import may_draw
from explorer.analysis.comparing.runs import maker
from explorer.analysis.comparing.sides import ModelSide, SavedSide
from explorer.analysis.differences import Difference, Tolerance, difference
from explorer.graph import Network, Origin

AGREE, DIVERGE, INCONCLUSIVE = "agree", "diverge", "inconclusive"


class WeightDifference(NamedTuple):
    name: str
    other_name: str
    difference: Difference


@dataclass(frozen=True)
class Account:
    network: Network
    other: Side
    pairs: Pairs
    tolerance: Tolerance
    outcome: Outcome
    preparations: Sequence[str]
    """What was done to the inputs for the other side."""

    @property
    def other_title(self) -> str:
        if isinstance(self.other, ModelSide):
            return "the other model" if self.other.network.name == self.network.name else self.other.network.name
        return "saved tensors" if isinstance(self.other, SavedSide) else "onnxruntime"

    @functools.cached_property
    def constants(self) -> set[str]:
        return constant_names(self.network)

    @functools.cached_property
    def unmatched(self) -> list[str]:
        """The model's values that were made, but never compared."""
        return [name for name in self.outcome.missed if name not in self.outcome.tallies]

    @functools.cached_property
    def other_unmatched(self) -> list[str]:
        pairs, outcome = self.pairs, self.outcome
        used = {pairs[name].other for name in (*outcome.tallies, *outcome.drawn)}
        if isinstance(self.other, SavedSide):
            used |= {pair.other for name, pair in pairs.items() if not maker(self.network, name)}
            return [name for name in self.other.values if name not in used]
        if isinstance(self.other, ModelSide):
            paired = {pair.other for pair in pairs.values()}
            return [name for name in computed_names(self.other.network) if name not in paired]
        return []

    @functools.cached_property
    def diverging(self) -> list[Tally]:
        return [tally for tally in self.outcome.tallies.values() if tally.first_diverging]

    @functools.cached_property
    def unchecked_outputs(self) -> list[str]:
        outcome = self.outcome
        made = (name for name in self.network.graph.outputs if maker(self.network, name))
        return [name for name in made if name not in outcome.tallies and name not in outcome.drawn]

    @functools.cached_property
    def doubt(self) -> str:
        """Why finding no divergence would not show that the two agree; or nothing."""
        outcome = self.outcome
        if outcome.failure or outcome.other_failure:
            return "a run did not finish"
        if not any(name not in self.constants or name in self.network.graph.outputs for name in outcome.tallies):
            return "no value was matched"
        results = self.other.network.graph.outputs if isinstance(self.other, ModelSide) else self.other_unmatched
        if self.unchecked_outputs and set(results).intersection(self.other_unmatched):
            return f"the output '{self.unchecked_outputs[0]}' has no match"
        return ""

    @property
    def verdict(self) -> str:
        return DIVERGE if self.outcome.first else INCONCLUSIVE if self.doubt else AGREE

    @functools.cached_property
    def weights(self) -> list[WeightDifference]:
        """The paired weights that differ beyond the tolerance."""
        found = []
        for name, pair in self.pairs.items():
            value = self.network.values[name]
            if value.origin is not Origin.WEIGHT or value.weight is None:
                continue
            if isinstance(self.other, SavedSide):
                theirs = self.other.values[pair.other]
            else:
                theirs = stored_tensor(self.other.network, pair.other) if isinstance(self.other, ModelSide) else None
            ours = value.weight.array
            # A converter may keep a weight's name and lay it out anew.
            is_comparable = getattr(theirs, "shape", None) == ours.shape or self._is_one_format
            if theirs is not None and is_comparable and not (gap := difference(theirs, ours, self.tolerance)).agrees:
                found.append(WeightDifference(name, pair.other, gap))
        return found

    @property
    def _is_one_format(self) -> bool:
        return isinstance(self.other, ModelSide) and self.other.network.format == self.network.format

    @functools.cached_property
    def notes(self) -> list[str]:
        outcome = self.outcome
        failures = (("The model", outcome.failure), ("The other side", outcome.other_failure))
        stops = [f"{side} stopped. {failure}" for side, failure in failures if failure]
        return [*stops, *outcome.notes, *self.preparations, *self._caveats()]

    def _caveats(self) -> Iterator[str]:
        outcome, network = self.outcome, self.network
        if outcome.drawn:
            yield f"The model went on with the other side's random values: {_listed([*outcome.drawn])}."
        random = [name for name in self.unmatched if (node := network.producer(name)) and may_draw(node)]
        if random := [name for name in random if not network.node(network.values[name].producer or "").bodies]:
            yield f"These random values have no match, so what follows may differ by chance: {_listed(random)}."
        if partly := [name for name in outcome.missed if name in outcome.tallies]:
            yield f"The other side has these values in only some of the iterations: {_listed(partly)}."
        first, outputs = outcome.first, [outcome.tallies.get(name) for name in network.graph.outputs]
        if first and first.matched_by == Basis.NAME and all(each and not each.first_diverging for each in outputs):
            yield (
                "The outputs agree all the same. If the two sides use one name for different things, "
                'as separate exports do with serial numbers, compare with match="content".'
            )


def _listed(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(f"'{name}'" for name in names[:most]) + (
        f" and {len(names) - most:,} more" if names[most:] else ""
    )

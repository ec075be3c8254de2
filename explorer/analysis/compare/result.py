"""Draws the conclusions from a comparison's outcome."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from explorer.analysis.compare.causes import recipe
from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.lockstep import Side
from explorer.analysis.compare.matching import computed_names
from explorer.analysis.compare.outcome import Outcome, Tally
from explorer.analysis.compare.pairs import Basis, Pairs
from explorer.analysis.compare.sides import ModelSide, SavedSide
from explorer.analysis.compare.weights import WeightComparison, compare_weights, quantised_on_one_side
from explorer.analysis.differences import Tolerance
from explorer.analysis.evidence import Content, content_of
from explorer.graph import Network
from explorer.graph.traversal import copy_chain
from explorer.phrases import listed

AGREE, DIVERGE, INCONCLUSIVE = "agree", "diverge", "inconclusive"


@dataclass(frozen=True)
class ComparisonResult:
    network: Network
    other: Side
    pairs: Pairs
    tolerance: Tolerance
    outcome: Outcome
    preparations: Sequence[str]
    """What was done to the inputs for the other side."""

    @property
    def other_network(self) -> Network | None:
        """If the other side is a second model."""
        return self.other.network if isinstance(self.other, ModelSide) else None

    @property
    def other_title(self) -> str:
        if isinstance(self.other, ModelSide):
            return "the other model" if self.other.network.name == self.network.name else self.other.network.name
        return "the saved tensors" if isinstance(self.other, SavedSide) else "onnxruntime"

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
            used |= {pair.other for name, pair in pairs.items() if not self.network.maker(name)}
            return [name for name in self.other.values if name not in used]
        if isinstance(self.other, ModelSide):
            return [name for name in computed_names(self.other.network) if name not in pairs.taken]
        return []

    def original_of(self, label: str) -> str | None:
        """For a saved tensor with no match, a matched one that it equals. A module gives what its last part gives."""
        saved = self.other.values if isinstance(self.other, SavedSide) else {}
        if not isinstance(tensor := saved.get(label), np.ndarray):
            return None
        matched = (name for name in saved if name in self.pairs.taken and isinstance(saved[name], np.ndarray))
        return next((name for name in matched if name != label and np.array_equal(saved[name], tensor)), None)

    @functools.cached_property
    def diverging(self) -> list[Tally]:
        return [tally for tally in self.outcome.tallies.values() if tally.first_diverging]

    @functools.cached_property
    def unchecked_outputs(self) -> list[str]:
        outcome = self.outcome
        made = (name for name in self.network.graph.outputs if self.network.maker(name))
        return [name for name in made if name not in outcome.tallies and name not in outcome.drawn]

    @functools.cached_property
    def doubt(self) -> str:
        """Why finding no divergence would not show that the two agree; or nothing."""
        outcome = self.outcome
        if outcome.failure or outcome.other_failure:
            return "a run did not finish"
        if not any(name not in self.constants or name in self.network.graph.outputs for name in outcome.tallies):
            return "no value was matched"
        if unlike := [name for name in self.network.graph.outputs if name in outcome.unlike_from_the_start]:
            return f"the output '{unlike[0]}' differs, but no node makes it"
        if outcome.lack_of_evidence:
            return f"{outcome.lack_of_evidence} on both sides"
        if unchecked := next(iter(outcome.unchecked_draws), None):
            return f"'{unchecked}' is random, and nothing shows that the other side makes it in the same way"
        if self.other_network is not None:
            return self._doubt_about_outputs(self.other_network)
        if self.unchecked_outputs and (self.other_unmatched or not isinstance(self.other, SavedSide)):
            return f"the output '{self.unchecked_outputs[0]}' has no match"
        return self._doubt_about_saved(self.other) if isinstance(self.other, SavedSide) else ""

    def _doubt_about_saved(self, saved: SavedSide) -> str:
        """Signs that the tensors are from another run: other inputs, or a body that the model never enters."""
        if unlike := sorted(self.outcome.unlike_from_the_start):
            return f"the saved tensors were made with another value for the input '{unlike[0]}'"
        made = self.outcome.tallies.keys() | self.outcome.drawn.keys()
        for name, pair in self.pairs.items():
            is_in_body = self.network.values[name].owner is not None and self.network.maker(name) is not None
            if is_in_body and name not in made and content_of(saved.values[pair.other]) is not Content.EMPTY:
                return f"'{pair.other}' is saved, but the model does not make it on these inputs"
        return ""

    def _doubt_about_outputs(self, theirs: Network) -> str:
        """One model may give more than the other. If each gives what the other does not, those two may differ."""
        ours, pairs = self.network, self.pairs
        outputs, results = ({name: set(copy_chain(net, name)) for name in net.graph.outputs} for net in (ours, theirs))
        missed = set(self.unmatched)
        partners = {
            name: {pairs[each].other for each in copies if each in pairs and each not in missed}
            for name, copies in outputs.items()
        }
        lone = [name for name in outputs if all(map(partners[name].isdisjoint, results.values()))]
        lone = [name for name in lone if not (partners[name] and name in pairs and pairs[name].basis is Basis.MAPPING)]
        spare = [name for name, copies in results.items() if all(map(copies.isdisjoint, partners.values()))]
        if lone and spare:
            return f"the output '{lone[0]}' has no match among the other's outputs, such as '{spare[0]}'"
        return ""

    @property
    def verdict(self) -> str:
        return DIVERGE if self.outcome.first else INCONCLUSIVE if self.doubt else AGREE

    @functools.cached_property
    def weights(self) -> list[WeightComparison]:
        theirs = self.other.values if isinstance(self.other, SavedSide) else self.other_network
        return [] if theirs is None else list(compare_weights(self.network, theirs, self.pairs, self.tolerance))

    @functools.cached_property
    def requantised(self) -> list[str]:
        """The model's float constants that one side stores as integers, and the other as floats."""
        ours, theirs = self.network, self.other_network
        return [] if theirs is None else list(quantised_on_one_side(ours, theirs, self.pairs))

    def recipes(self, name: str) -> tuple[str, str]:
        """The kinds of node that make a value from paired ones; and those in the other model, if they are others."""
        node, theirs = self.network.maker(name), self.other_network
        other = theirs and theirs.maker(self.pairs[name].other)
        assert node is not None
        here = recipe(self.network, node, self.pairs)
        there = recipe(theirs, other, self.pairs.taken) if theirs and other else here
        return here, "" if there == here else there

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
        if random := [name for name in self.unmatched if name in outcome.own_draws]:
            yield f"These random values have no match, so what follows may differ by chance: {_listed(random)}."
        if partly := [name for name in outcome.missed if name in outcome.tallies]:
            yield f"The other side has these values in only some of the iterations: {_listed(partly)}."
        if outcome.dropped:
            yield (
                "These values differ from what seemed to be their match, but that has no effect on what follows, "
                f"so they are left unmatched: {_listed(outcome.dropped)}."
            )
        if self.requantised:
            yield (
                f"Only one side stores these weights quantised: {_listed(self.requantised)}. A runtime may run them "
                "with integer kernels, and then gives other numbers than the files describe."
            )
        if excused := [name for name, tally in outcome.tallies.items() if tally.worst.agrees and tally.worst.beyond]:
            yield (
                "These values are beyond the tolerance in some elements, but count as agreeing, since the graph is "
                f"the same and rounding explains it: {_listed(excused)}."
            )
        first, outputs = outcome.first, [outcome.tallies.get(name) for name in network.graph.outputs]
        if first is None or not all(each and not each.first_diverging for each in outputs):
            return
        if first.name and all((each.worst.relative or 0) <= self.tolerance.rtol for each in self.diverging):
            yield (
                "The outputs agree all the same, and each value's relative error is within rtol. "
                "If it is only rounding in elements near 0, raise atol."
            )
        elif first.matched_by == Basis.NAME:
            yield (
                "The outputs agree all the same. If the two sides use one name for different things, "
                'as separate exports do with serial numbers, compare with match="content".'
            )


def _listed(names: Sequence[str], most: int = 3) -> str:
    return listed([f"'{name}'" for name in names], most + 1)

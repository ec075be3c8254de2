"""The outcome of a comparison, and the verdict and notes that follow from it."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.culprits import Culprit, rank_culprits
from explorer.analysis.compare.fusion import Fusion
from explorer.analysis.compare.lockstep import Side
from explorer.analysis.compare.matching.methods import computed_names
from explorer.analysis.compare.matching.node_diff import (
    WeightComparison,
    compare_weights,
    op_chain,
    quantised_on_one_side,
)
from explorer.analysis.compare.matching.pairs import Basis, Pairs
from explorer.analysis.compare.sides.base import ModelSide, SavedSide, UncachedSide
from explorer.analysis.compare.sides.module_side import ModuleSide
from explorer.analysis.compare.value_comparison import ValueComparison, ValueStats
from explorer.analysis.differences import Tolerance
from explorer.analysis.evidence import Content, content_of
from explorer.debugger.search import Iterations
from explorer.errors import NodeError
from explorer.graph import Network
from explorer.graph.traversal import copy_chain
from explorer.inputs.datasets import Sample
from explorer.io.writing import sources_of
from explorer.notes import Note
from explorer.phrases import quoted

Place: TypeAlias = tuple[str, Iterations]
"""A value in one iteration."""
AGREE, DIVERGE, INCONCLUSIVE = "agree", "diverge", "inconclusive"

_CAVEATS = {
    "random_values_taken": "The model went on with the other side's random values: {}.",
    "random_values_unmatched": "These random values have no match, so what follows may differ by chance: {}.",
    "iterations_missing": "The other side has these values in only some of the iterations: {}.",
    "match_dropped": "These values differ from what seemed to be their match, but that has no effect on what follows, "
    "so they are left unmatched: {}.",
    "quantised_on_one_side": "Only one side stores these weights quantised: {}. A runtime may run them with integer "
    "kernels, and then gives other numbers than the files describe.",
    "rounding": "These values are beyond the tolerance in some elements, but count as agreeing, since both sides "
    "compute the same and rounding explains it: {}.",
    "amplified_rounding": "Two correct engines round differently, and this model amplifies that, as quantisation and "
    'long loops do. It first shows in {}. To debug the numbers of one runtime, use model.with_engine("onnxruntime").',
    "beyond_rounding": "The own errors of these values are within the tolerance, but larger than rounding usually is. "
    "The model may amplify them too: {}.",
    "atol_too_low": "The outputs agree all the same, and each value's relative error is within rtol. "
    "If it is only rounding in elements near 0, raise atol.",
    "names_reused": "The outputs agree all the same. If the two sides use one name for different things, "
    'as separate exports do with serial numbers, compare with match="content".',
}


@dataclass
class Outcome:
    stats: dict[str, ValueStats] = field(default_factory=dict)
    """In order of execution."""
    missed: dict[str, None] = field(default_factory=dict)
    """The values that were made at least once with nothing to compare them with."""
    first: ValueComparison | None = None
    drawn: dict[str, None] = field(default_factory=dict)
    """The random values that were taken from the other side."""
    own_draws: set[str] = field(default_factory=set)
    """The values that the model drew itself."""
    unchecked_draws: dict[str, None] = field(default_factory=dict)
    """The values that were taken from the other side although it may have computed them in another way."""
    tiny: dict[Place, float] = field(default_factory=dict)
    """The largest difference in each value that differs wholly, but is small enough to pass `atol`."""
    lack_of_evidence: str = ""
    """Why the results that were compared cannot support a verdict, if so."""
    differing_inputs: set[str] = field(default_factory=set)
    """Inputs, and weights that are outputs too, in which the sides differ. No node is to blame for those."""
    dropped: list[str] = field(default_factory=list)
    """The values whose matches proved false."""
    failure: NodeError | None = None
    other_failure: NodeError | None = None
    other_got_past: bool = False
    """The other model ran the counterpart of the node at which the model failed."""
    notes: list[Note] = field(default_factory=list)
    source: ValueComparison | None = None
    """If the first divergence is inherited, the value that it most likely goes back to."""
    is_amplified_rounding: bool = False
    """Whether the first divergence comes from the two engines' rounding alone, so that no node is at fault."""
    beyond_rounding: list[str] = field(default_factory=list)
    """In a comparison of engines, the values whose own error is larger than rounding, even if within the tolerance."""
    causes: list[str] = field(default_factory=list)
    """How the node of that value, or else of the first divergence, differs from its counterpart."""
    fusions: list[Fusion] = field(default_factory=list)
    """The runtime's fusions in which the first divergence arises."""


@dataclass(frozen=True)
class ComparisonResult:
    network: Network
    other: Side
    pairs: Pairs
    tolerance: Tolerance
    outcome: Outcome
    input_notes: Sequence[Note]
    """What was done to the inputs for the other side."""
    is_matching_settled: bool = False
    """Whether matching found no new pair on these inputs, so that further samples can do without it."""
    samples: int = 1
    worst: tuple[Sample, ComparisonResult] | None = None
    """For a data set, the sample with the largest error at the outputs, and the result for it alone."""

    @property
    def other_network(self) -> Network | None:
        """The second model, or None if the other side is not a model."""
        return self.other.network if isinstance(self.other, ModelSide) else None

    @property
    def other_title(self) -> str:
        if isinstance(self.other, ModelSide):
            return "the other model" if self.other.network.name == self.network.name else self.other.network.name
        return self.other.title

    @property
    def source_files(self) -> frozenset[Path]:
        """The files of both models and of the inputs, which must not be overwritten."""
        return sources_of(self.network).union(sources_of(self.other_network) if self.other_network else ())

    @functools.cached_property
    def constants(self) -> set[str]:
        return constant_names(self.network)

    @functools.cached_property
    def unmatched(self) -> list[str]:
        """The model's values that were made, but never compared."""
        return [name for name in self.outcome.missed if name not in self.outcome.stats]

    @functools.cached_property
    def other_unmatched(self) -> list[str]:
        pairs, outcome = self.pairs, self.outcome
        used = {pairs[name].other for name in (*outcome.stats, *outcome.drawn)}
        if isinstance(self.other, ModuleSide):  # most of its tensors are steps inside what the model does in one node
            return self.other.outputs_without_match(pairs.taken)
        if isinstance(self.other, SavedSide):
            used |= {pair.other for name, pair in pairs.items() if not self.network.maker(name)}
            return [name for name in self.other.values if name not in used]
        if isinstance(self.other, ModelSide):
            return [name for name in computed_names(self.other.network) if name not in pairs.taken]
        return []

    def original_of(self, label: str) -> str | None:
        """A matched saved tensor that equals an unmatched one, as a module's output equals its last layer's."""
        return self.other.twin_of(label, self.pairs.taken) if isinstance(self.other, SavedSide) else None

    @functools.cached_property
    def diverging(self) -> list[ValueStats]:
        return [entry for entry in self.outcome.stats.values() if entry.first_diverging]

    @property
    def outputs(self) -> list[ValueComparison]:
        """The outputs that were compared."""
        stats = self.outcome.stats
        return [stats[name].worst for name in dict.fromkeys(self.network.graph.outputs) if name in stats]

    @functools.cached_property
    def culprits(self) -> list[Culprit]:
        outcome = self.outcome
        root_cause = None if outcome.is_amplified_rounding else outcome.source or outcome.first
        return rank_culprits(self.network, outcome.stats, root_cause, self.constants)

    @functools.cached_property
    def unchecked_outputs(self) -> list[str]:
        outcome = self.outcome
        made = (name for name in self.network.graph.outputs if self.network.maker(name))
        return [name for name in made if name not in outcome.stats and name not in outcome.drawn]

    @functools.cached_property
    def doubt(self) -> str:
        """Why the absence of a divergence does not show agreement, or "" if it does."""
        outcome = self.outcome
        if outcome.failure or outcome.other_failure:
            return "a run did not finish"
        if not any(name not in self.constants or name in self.network.graph.outputs for name in outcome.stats):
            return "no value was matched"
        if unlike := [name for name in self.network.graph.outputs if name in outcome.differing_inputs]:
            return f"the output '{unlike[0]}' differs, but no node makes it"
        if outcome.lack_of_evidence:
            return f"{outcome.lack_of_evidence} on both sides"
        if unchecked := next(iter(outcome.unchecked_draws), None):
            return f"'{unchecked}' is random, and nothing shows that the other side makes it in the same way"
        if self.other_network is not None:
            return self._doubt_about_outputs(self.other_network)
        if isinstance(self.other, UncachedSide):  # it need not have a counterpart of the cache
            return ""
        # Saved tensors need not hold every output. But one that is left over, and is no copy, may be a wrong output.
        saved = self.other if type(self.other) is SavedSide else None
        if self.unchecked_outputs and not (saved and all(map(self.original_of, self.other_unmatched))):
            return f"the output '{self.unchecked_outputs[0]}' has no match"
        return self._doubt_about_saved(saved) if saved else ""

    def _doubt_about_saved(self, saved: SavedSide) -> str:
        """Signs that the tensors are from another run: other inputs, or a body that the model never enters."""
        if unlike := sorted(self.outcome.differing_inputs):
            return f"the saved tensors were made with another value for the input '{unlike[0]}'"
        made = self.outcome.stats.keys() | self.outcome.drawn.keys()
        for name, pair in self.pairs.items():
            is_in_body = self.network.values[name].owner is not None and self.network.maker(name) is not None
            if is_in_body and name not in made and content_of(saved.values[pair.other]) is not Content.EMPTY:
                return f"'{pair.other}' is saved, but the model does not make it on these inputs"
        return ""

    def _doubt_about_outputs(self, theirs: Network) -> str:
        """One model may have extra outputs. If both have unmatched outputs, those may differ."""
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

    def op_chains(self, name: str) -> tuple[str, str]:
        """The op types that compute a value in the model, and in the other model ("" if they are the same)."""
        node, theirs = self.network.maker(name), self.other_network
        other = theirs and theirs.maker(self.pairs[name].other)
        assert node is not None
        here = op_chain(self.network, node, self.pairs)
        there = op_chain(theirs, other, self.pairs.taken) if theirs and other else here
        return here, "" if there == here else there

    @functools.cached_property
    def notes(self) -> list[Note]:
        outcome = self.outcome
        failures = (("The model", outcome.failure), ("The other side", outcome.other_failure))
        stops = [Note(f"{side} stopped. {error}", "run_failed", [error.node]) for side, error in failures if error]
        caveats = (Note(_CAVEATS[kind].format(quoted(names)), kind, names) for kind, names in self._caveats() if names)
        return [*stops, *outcome.notes, *self.input_notes, *caveats]

    def _caveats(self) -> Iterator[tuple[str, list[str]]]:
        """Each kind of caveat, with the values to which it applies."""
        outcome, theirs, first = self.outcome, self.other_network, self.outcome.first
        yield "random_values_taken", list(outcome.drawn)
        yield "random_values_unmatched", [name for name in self.unmatched if name in outcome.own_draws]
        yield "iterations_missing", [name for name in outcome.missed if name in outcome.stats]
        yield "match_dropped", outcome.dropped
        if theirs is not None:
            yield "quantised_on_one_side", list(quantised_on_one_side(self.network, theirs, self.pairs))
        yield "rounding", [name for name, each in outcome.stats.items() if each.worst.agrees and each.worst.beyond]
        if first and first.name and outcome.is_amplified_rounding:
            yield "amplified_rounding", [first.name]
            yield "beyond_rounding", [name for name in outcome.beyond_rounding if not outcome.stats[name].worst_own]
        outputs = [outcome.stats.get(name) for name in self.network.graph.outputs]
        if first and first.name and all(each and not each.first_diverging for each in outputs):
            if all((each.worst.relative or 0) <= self.tolerance.rtol for each in self.diverging):
                yield "atol_too_low", [first.name]
            elif first.matched_by == Basis.NAME:
                yield "names_reused", [first.name]

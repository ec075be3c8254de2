"""The stages of a sensitivity study: run both models, find the sites, measure each, and check the simulation."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.layouts import channel_moves
from explorer.analysis.compare.matching.methods import match_models
from explorer.analysis.compare.matching.pairs import Pairs
from explorer.analysis.compare.matching.sites import quantised_sites
from explorer.analysis.compare.matching.weights import quantised_layer_weights
from explorer.analysis.compare.sides.base import ModelSide
from explorer.analysis.differences import difference
from explorer.analysis.quantisation import quantised_values
from explorer.analysis.sensitivity.groups import SiteGroup, site_groups
from explorer.analysis.sensitivity.output_errors import Harm, cache_outputs, harm_of
from explorer.analysis.sensitivity.ranking import Measurement, RankedNode, measure_groups
from explorer.analysis.sensitivity.simulation import Reference, Simulation
from explorer.errors import InputError
from explorer.evaluator import Machine
from explorer.evaluator.runner import progress_stage
from explorer.graph import Array, Network
from explorer.inputs.datasets import Dataset, blamed_on
from explorer.notes import Note
from explorer.phrases import count, quoted

_DISAGREEMENT = 1.5  # rounding is chaotic, so the simulated error may differ from the real one by up to this factor
_NEGLIGIBLE = 1e-4
_NOT_MEASURED, _UNCHECKED, _DISAGREES = "sites_not_measured", "simulation_unchecked", "simulation_disagrees"


class Runs(NamedTuple):
    """Both models on one sample, each with the machine that has finished its run."""

    ours: ModelSide
    theirs: ModelSide
    our_end: Machine
    their_end: Machine


@dataclass(frozen=True)
class SensitivityResult:
    simulation: Simulation
    quantised: Network
    measurements: Sequence[Measurement]
    """One for each group of sites, the most harmful first."""
    simulated: Harm
    """The harm when every site rounds."""
    actual: Harm | None
    """The harm that the quantised model does."""
    notes: Sequence[Note]

    @functools.cached_property
    def ranking(self) -> list[RankedNode]:
        """Each node once, with its worst group."""
        return list(dict.fromkeys(map(RankedNode.of, self.measurements)))

    @property
    def doubts(self) -> list[Note]:
        """Why a simulation may not tell what the quantiser will give: it lacks sites, or has another error."""
        return [each for each in self.notes if each.kind in (_NOT_MEASURED, _UNCHECKED, _DISAGREES)]


def run_study(
    quantised: Network,
    run_both: Callable[[Mapping[str, Any]], Runs],
    dataset: Dataset,
    pairs: Pairs,
    outputs: Sequence[str],
    max_samples: int,
) -> SensitivityResult:
    """`pairs` holds the user's mapping, and `run_both` adds the inputs to it. With no `outputs`, it chooses."""
    groups: list[SiteGroup] = []
    notes: list[Note] = []
    judged: list[str] = []

    def references() -> Iterator[Reference]:
        for sample in dataset:
            total = f" of {dataset.size:,}" if dataset.size else ""
            with blamed_on(sample), progress_stage(f"both models, sample {sample.number + 1:,}{total}"):
                runs = run_both(sample.inputs)
                if not groups:
                    groups.extend(_find_groups(runs, pairs, notes))
                    judged.extend(outputs or _default_outputs(runs.our_end, notes))
            expected = {name: runs.our_end.read(name) for name in judged}
            yield Reference(sample.number, runs.ours, expected, _actual_harm(runs, expected, pairs))

    kept = _select(references(), max_samples, notes)
    simulation = Simulation(kept[0].side.network, groups, kept)
    simulated = simulation.harm_without(())
    harms = [each.actual for each in kept if each.actual is not None]
    actual = Harm.pooled(harms) if len(harms) == len(kept) else None
    if not _is_faithful(simulated, actual):
        notes.insert(0, _unfaithful_note(simulated, actual))
    return SensitivityResult(simulation, quantised, measure_groups(simulation), simulated, actual, notes)


def _find_groups(runs: Runs, pairs: Pairs, notes: list[Note]) -> list[SiteGroup]:
    plain, quantised = runs.ours.network, runs.theirs.network
    match_models(runs.ours, runs.theirs, pairs, "auto")
    sites = quantised_sites(plain, quantised, pairs)
    groups = site_groups(plain, quantised, pairs, sites)
    table = quantised_values(quantised)
    if not groups:
        raise InputError(
            f"No quantised value of {quantised.name} could be paired with a float value of {plain.name}.",
            advice="Give the float model that it was made from, or pair some values in `mapping`.",
        )
    found = {each.site.other for group in groups for each in group.roundings} | constant_names(quantised)
    missed = [name for _, each in table.roundings if (name := each.name or each.source) not in found]
    placed = {site.other for site in sites}
    if missed := [*missed, *(name for name in quantised_layer_weights(quantised) if name not in placed)]:
        sentence = (
            f"{count(len(missed), 'quantised value')} could not be placed in the float model, and went unmeasured: "
            f"{quoted(missed)}. If the model was preprocessed before it was quantised, study the preprocessed model."
        )
        notes.append(Note(sentence, _NOT_MEASURED, missed))
    if lost := [each.node.name for group in groups for each in group.roundings if each.skips_node]:
        sentence = f"The quantiser has removed {quoted(lost)}, although the codes there have a wider range."
        notes.append(Note(f"{sentence} Excluding such a node restores it.", "activation_removed", lost))
    return groups


def _default_outputs(end: Machine, notes: list[Note]) -> list[str]:
    network = end.program.network
    if caches := cache_outputs(network, {name: end.read(name) for name in network.graph.outputs}):
        sentence = f"{len(caches)} outputs, such as '{caches[0]}', count only through the outputs computed from them."
        notes.append(Note(f"{sentence} To judge them too, name them in `outputs`.", "outputs_not_judged", caches))
    return [name for name in network.graph.outputs if name not in caches]


def _actual_harm(runs: Runs, expected: Mapping[str, Any], pairs: Pairs) -> Harm | None:
    """The harm that the quantised model does, with its outputs as real numbers in the float model's layout."""
    plain, quantised = runs.ours.network, runs.theirs.network
    table, actual = quantised_values(quantised), {}
    for name, wanted in expected.items():
        if name not in pairs or (other := pairs[name].other) not in quantised.graph.outputs:
            return None
        data, quantisation = runs.their_end.read(other), table.get(other)
        if isinstance(data, np.ndarray) and isinstance(wanted, np.ndarray):
            data = quantisation.real(data) if quantisation else data
            data = data if plain.format == quantised.format else _in_layout_of(wanted, data)
        actual[name] = data
    return harm_of(actual, expected, plain)


def _in_layout_of(wanted: Array, data: Array) -> Array:
    """Another format may have the channel axis elsewhere."""
    return min([data, *map(data.transpose, channel_moves(data.ndim))], key=lambda each: difference(each, wanted).noise)


def _select(references: Iterable[Reference], limit: int, notes: list[Note]) -> list[Reference]:
    """At most `limit` samples: a uniform draw from the stream, and the one that the quantised model harms most."""
    kept: list[Reference] = []
    draw, worst, total = random.Random(0), None, 0
    for total, reference in enumerate(references, start=1):
        if reference.actual and (not (worst and worst.actual) or reference.actual.error > worst.actual.error):
            worst = reference
        if len(kept) < limit:
            kept.append(reference)
        elif (place := draw.randrange(total)) < limit:
            kept[place] = reference
    if worst is not None and worst not in kept:
        kept[0] = worst
    if total == 1:
        notes.append(Note("The study had one sample. Give more, so that it holds for other inputs.", "one_sample"))
    elif total > limit:
        sentence = f"The study used {limit:,} of the {total:,} samples: the worst one and a random draw."
        notes.append(Note(f"{sentence} To use more, raise `max_samples`.", "samples_drawn"))
    return sorted(kept, key=lambda each: each.number)


def _is_faithful(simulated: Harm, actual: Harm | None) -> bool:
    if actual is None:
        return False
    low, high = sorted((simulated.error, actual.error))
    return high <= _DISAGREEMENT * low + _NEGLIGIBLE


def _unfaithful_note(simulated: Harm, actual: Harm | None) -> Note:
    if actual is None:
        sentence = "Not every output is paired with one of the quantised model, so the simulation is unchecked."
        return Note(f"{sentence} Pair them in `mapping`.", _UNCHECKED)
    return Note(
        f"The quantised model has an error of {actual.error:.3g}, but rounding at its sites gives "
        f"{simulated.error:.3g}. So the models differ in something else too, such as an op or a float weight, and "
        "excluding nodes may not help. explorer.compare finds such a difference.",
        _DISAGREES,
    )

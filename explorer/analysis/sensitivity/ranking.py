"""Measures the harm of each group of sites alone: all groups on a few samples, and then the worst on all samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from explorer.analysis.sensitivity.groups import SiteGroup
from explorer.analysis.sensitivity.output_errors import Harm
from explorer.analysis.sensitivity.simulation import Reference, Simulation

_LEADERS = 16  # this many of the most harmful groups are measured on every sample
_EXHAUSTIVE = 500_000  # up to this many runs of a node, all groups are measured on every sample
_SURPRISE = 1.5  # a sample is screened too if the other groups harm it this many times more than those screened


class Measurement(NamedTuple):
    """What a group does to the outputs when nothing else is rounded."""

    group: SiteGroup
    error: float
    """If it was not measured on every sample, this is an estimate for all of them."""
    harm: Harm
    samples: int


class RankedNode(str):
    """The name of a node, with what the worst of its sites does to the outputs when nothing else is quantised.

    Attributes:
        error: The error of the output that suffers most, where 1 means that it is destroyed.
        kl: The mean KL divergence, or None if no output holds scores.
        output: The output that suffers most.
        sites: The weights and activations that were rounded.
        samples: On how many samples it was measured. If not on all, `error` is an estimate for all of them.
    """

    error: float
    kl: float | None
    output: str
    sites: list[str]
    samples: int

    @classmethod
    def of(cls, found: Measurement) -> Self:
        self = cls(found.group.node.name)
        self.error, self.kl, self.output, self.samples = found.error, found.harm.kl, found.harm.output, found.samples
        self.sites = [site.value for site in found.group.sites]
        return self

    @property
    def name(self) -> str:
        return str(self)


def measure_groups(simulation: Simulation) -> list[Measurement]:
    """One measurement for each group, the most harmful first."""
    groups, references = simulation.groups, simulation.references
    if len(groups) * len(references) * len(simulation.network.nodes) <= _EXHAUSTIVE or len(groups) <= 2 * _LEADERS:
        return _ranked(_measure(simulation, groups, references))
    found = _screen(simulation)
    while True:  # a group may rise among the leaders when others are measured on more samples
        leaders = [each.group for each in _ranked(found)[:_LEADERS] if each.samples < len(references)]
        if not leaders:
            return _ranked(found)
        found |= _measure(simulation, leaders, references)


def _screen(simulation: Simulation) -> dict[SiteGroup, Measurement]:
    """Measures each group on the worst samples, and on any other where the groups that seemed harmless are not."""
    references = simulation.references
    screened = _worst_samples(simulation)
    while True:
        found = _measure(simulation, simulation.groups, screened)
        rest = [frozenset(each.group for each in _ranked(found)[_LEADERS:])]
        (overall,), (seen,) = (simulation.harms(rest, each, "lesser sites") for each in (references, screened))
        errors = {reference: reference.trials[rest[0]].error for reference in references}
        worst = max(references, key=errors.__getitem__)
        if errors[worst] <= _SURPRISE * max(map(errors.__getitem__, screened)):
            factor = overall.error / seen.error if seen.error else 1
            return {group: each._replace(error=each.error * factor) for group, each in found.items()}
        screened.append(worst)


def _worst_samples(simulation: Simulation) -> list[Reference]:
    """The worst sample, or as many as it takes to judge the channels of an output that has one row in each."""
    everything = [frozenset(simulation.groups)]

    def with_channels(references: Sequence[Reference]) -> int:
        return sum(
            each.slices.worst is not None for each in simulation.harms(everything, references, "all sites")[0].values()
        )

    wanted = with_channels(simulation.references)
    ordered = sorted(simulation.references, key=lambda each: -each.trials[everything[0]].error)
    return next((ordered[:size] for size in range(1, len(ordered)) if with_channels(ordered[:size]) >= wanted), ordered)


def _measure(
    simulation: Simulation, groups: Sequence[SiteGroup], references: Sequence[Reference]
) -> dict[SiteGroup, Measurement]:
    harms = simulation.harms([frozenset([group]) for group in groups], references, "single sites")
    return {
        group: Measurement(group, harm.error, harm, len(references)) for group, harm in zip(groups, harms, strict=True)
    }


def _ranked(found: Mapping[SiteGroup, Measurement]) -> list[Measurement]:
    return sorted(found.values(), key=lambda each: (-each.error, each.group.node.index))

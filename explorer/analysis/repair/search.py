"""Searches for targets under which the solver finds no obstacle to other sizes.

Each site starts with its likeliest candidate. While an obstacle is left, the sites before it try their others, nearest
first, and a choice is kept if it moves the first obstacle on. Sites that look alike change together, so that the work
does not grow with the number of layers.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from explorer.analysis.repair.obstacles import obstacles
from explorer.analysis.repair.sites import Change, Site, with_choices
from explorer.graph import Network
from explorer.graph.rewriting import Target
from explorer.graph.traversal import ancestors
from explorer.solver.inference import Inference

_MAX_SOLVES = 40


class Trial:
    """One choice for each site, and what the solver makes of it."""

    def __init__(self, network: Network, traced: Mapping[str, int], choices: Mapping[Site, int]) -> None:
        self.choices = choices
        self.inference = Inference(with_choices(network, choices))
        self.obstacles = obstacles(self.inference, traced)

    @property
    def progress(self) -> tuple[float, int]:
        return (self.obstacles[0].node.index if self.obstacles else math.inf), -len(self.obstacles)

    def changes(self) -> dict[Change, Target | None]:
        return dict(filter(None, (site.change(choice, self.inference.sure) for site, choice in self.choices.items())))


class Search:
    def __init__(self, network: Network, traced: Mapping[str, int], sites: Sequence[Site]) -> None:
        self._network, self._traced, self._sites = network, traced, sites
        self._solves = 0
        self.best = Trial(network, traced, dict.fromkeys(sites, 0))
        """The trial that got furthest."""
        while self.best.obstacles and (better := next(filter(self._is_better, self._neighbours()), None)):
            self.best = better

    def solutions(self) -> Iterator[Trial]:
        """The trials without an obstacle, the likeliest first. Only a run can tell which of them is right."""
        if not self.best.obstacles:
            yield self.best
            yield from (trial for trial in self._neighbours() if not trial.obstacles)

    def _is_better(self, trial: Trial) -> bool:
        return trial.progress > self.best.progress

    def _neighbours(self) -> Iterator[Trial]:
        choices, tried = self.best.choices, []
        for site in reversed(self._suspects()):
            alike = [other for other in self._sites if other.kind == site.kind]
            for group in (alike, [site]):
                for choice in range(site.candidate_count):
                    other = {**choices, **dict.fromkeys(group, choice)}
                    if choice != choices[site] and other not in tried and self._solves < _MAX_SOLVES:
                        self._solves += 1
                        tried.append(other)
                        yield Trial(self._network, self._traced, other)

    def _suspects(self) -> Sequence[Site]:
        """The sites that the first obstacle depends on."""
        if not self.best.obstacles:
            return self._sites
        node = self.best.obstacles[0].node
        sources = ancestors(self._network, [*node.reads, *filter(None, node.outputs)])
        return [site for site in self._sites if site.node.outputs[0] in sources]

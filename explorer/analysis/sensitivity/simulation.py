"""Runs a float model in which only some sites round as the quantised model does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from explorer.analysis.compare.matching.sites import Site
from explorer.analysis.compare.sides.base import ModelSide
from explorer.analysis.sensitivity.groups import Rounding, SiteGroup
from explorer.analysis.sensitivity.output_errors import Harm, harm_of
from explorer.evaluator import Kernel, Machine, Program
from explorer.evaluator.runner import progress_stage, run
from explorer.graph import Array, Network, Node
from explorer.graph.dtypes import is_float
from explorer.graph.operation import as_results
from explorer.graph.prepared import budget

Trial: TypeAlias = frozenset[SiteGroup]
"""The groups that round in one run."""


@dataclass(frozen=True, eq=False)
class Reference:
    """The float model's run on one sample."""

    number: int
    """The sample's position in the data set."""
    side: ModelSide
    outputs: Mapping[str, Any]
    actual: Harm | None
    """The harm that the quantised model does. None if its outputs cannot be lined up with these."""
    trials: dict[Trial, Harm] = field(default_factory=dict)
    """The trials that have run."""


class Simulation:
    """Runs trials. Each starts from a checkpoint of the float run, just before the first node that it changes."""

    def __init__(self, network: Network, groups: Sequence[SiteGroup], references: Sequence[Reference]) -> None:
        self.network, self.groups, self.references = network, groups, references
        self.runs = 0
        self._changed = {each.node for group in groups for each in group.roundings}
        self._active: Mapping[Node, Collection[Rounding]] = {}
        self._programs: dict[Program, Program] = {}
        self._weights: dict[str, Array] = {}
        self._weight_bytes = 0

    def harms(self, trials: Sequence[Trial], references: Sequence[Reference], stage: str) -> list[Harm]:
        """The harm of each trial, pooled over the samples. `stage` is shown in the progress line."""
        for at, reference in enumerate(references, start=1):
            if missing := [trial for trial in dict.fromkeys(trials) if trial not in reference.trials]:
                self._run_trials(missing, reference, f"{stage}, sample {at} of {len(references)}")
        return [Harm.pooled(reference.trials[trial] for reference in references) for trial in trials]

    def harm_without(self, excluded: Iterable[Node]) -> Harm:
        """The harm on all samples when every site rounds, apart from those that only these nodes need."""
        nodes = frozenset(excluded)
        trial = frozenset(group for group in self.groups if not group.needed_by <= nodes)
        return self.harms([trial], self.references, f"with {len(nodes)} nodes excluded")[0]

    def _run_trials(self, trials: Sequence[Trial], reference: Reference, stage: str) -> None:
        side = reference.side
        if side.program not in self._programs:
            self._programs[side.program] = side.program.with_kernels(self._with_rounding)
        checkpoint = Machine(self._programs[side.program], side.inputs, side.memory.copy())
        nodes = checkpoint.program.main.nodes
        places = {inner: place for place, node in enumerate(nodes) for inner in node.walk()}
        starts = {
            trial: min((places.get(each.node, 0) for group in trial for each in group.roundings), default=len(nodes))
            for trial in trials
        }
        for at, trial in enumerate(sorted(trials, key=starts.__getitem__), start=1):
            with progress_stage(f"{stage}, trial {at} of {len(trials)}" if len(trials) > 1 else stage):
                while checkpoint.frames[0].pc < starts[trial] and not checkpoint.failure:
                    checkpoint.micro_step()
                machine = self._finish(checkpoint.copy(), trial, side.max_steps)
            outputs = {name: machine.read(name) for name in reference.outputs} if machine.finished else {}
            reference.trials[trial] = harm_of(outputs, reference.outputs, self.network)

    def _finish(self, machine: Machine, trial: Trial, max_steps: int) -> Machine:
        active: dict[Node, dict[tuple[str, bool], Rounding]] = defaultdict(dict)
        for group in sorted(trial, key=lambda group: group.node.index):
            for each in group.roundings:
                active[each.node][each.site.other, each.skips_node] = each
        self._active = {node: roundings.values() for node, roundings in active.items()}
        try:
            run(machine, max_steps)
        finally:
            self._active = {}
        if machine.failure and not machine.failure.is_model_fault:  # a limit says nothing about the sites
            raise machine.failure
        self.runs += 1
        return machine

    def _with_rounding(self, node: Node, kernel: Kernel) -> Kernel:
        def rounded(*operands: Any) -> Any:
            if not (roundings := self._active.get(node)):
                return kernel(*operands)
            names = ("", *node.inputs) if node.op.stateful else node.inputs  # a Context comes first
            given = self._round(names, operands, roundings)
            results = given[:1] if any(each.skips_node for each in roundings) else as_results(kernel(*given))
            return tuple(self._round(node.outputs, results, roundings))

        return rounded if node in self._changed else kernel

    def _round(self, names: Sequence[str], values: Sequence[Any], roundings: Iterable[Rounding]) -> list[Any]:
        found = list(values)
        for site, *_ in roundings:
            for at, (name, data) in enumerate(zip(names, found, strict=False)):
                if name == site.value and isinstance(data, np.ndarray | np.generic) and is_float(data.dtype):
                    found[at] = self._weight(site, data) if site.is_weight else site.round(np.asarray(data))
        return found

    def _weight(self, site: Site, data: Any) -> Array:
        """A rounded weight is kept if there is room, since an engine packs each new array again."""
        if site.value in self._weights:
            return self._weights[site.value]
        rounded = np.asarray(site.round(data), order="C")
        if self._weight_bytes + rounded.nbytes <= budget():
            self._weights[site.value] = rounded
            self._weight_bytes += rounded.nbytes
        return rounded

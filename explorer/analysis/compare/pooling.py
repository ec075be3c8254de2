"""Pools the comparisons of the samples of a data set, in memory that does not grow with their number."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeAlias

from explorer.analysis.compare.matching.pairs import Pairs
from explorer.analysis.compare.result import ComparisonResult, Outcome
from explorer.analysis.compare.value_comparison import ValueComparison, ValueStats
from explorer.evaluator.runner import progress_stage
from explorer.inputs.datasets import Dataset, Sample, blamed_on
from explorer.notes import Note

CompareSample: TypeAlias = Callable[[Sample, ComparisonResult | None], ComparisonResult]
"""Compares one sample. It is also given the result for the sample before, whose matches it may reuse."""


def compare_dataset(dataset: Dataset, compare: CompareSample) -> ComparisonResult:
    """The result has the statistics of all samples, and the sides of the worst one."""
    pool, result = _Pool(), None
    total = "" if dataset.size is None else f" of {dataset.size:,}"
    for sample in dataset:
        with blamed_on(sample), progress_stage(f"sample {sample.number + 1:,}{total}"):
            result = compare(sample, result)
        pool.add(sample, result)
    return pool.result()


class _PooledValue:
    """The comparisons of one value in all samples so far, as if the samples were one tensor."""

    def __init__(self, found: ValueComparison) -> None:
        self._worst = self.total = found

    def add(self, found: ValueComparison) -> None:
        total, self._worst = self.total, max(self._worst, found, key=lambda each: each.severity)
        norm, noise = math.hypot(total.norm, found.norm), math.hypot(total.noise, found.noise)

        def weighted(field: str) -> float | None:
            known = [(error, each.norm) for each in (total, found) if (error := getattr(each, field)) is not None]
            weight = math.hypot(*(size for _, size in known))
            if not weight or any(math.isinf(error) and size for error, size in known):
                return max((error for error, _ in known), default=None)
            return math.hypot(*(error * size for error, size in known if size)) / weight

        size = total.size + found.size
        clipped = [each.clipped * each.size for each in (total, found) if each.clipped is not None]
        self.total = replace(
            self._worst,
            absolute=_extreme(max, (total.absolute, found.absolute)),
            relative=noise / norm if norm else math.inf if noise else 0.0,
            cosine=_extreme(min, (total.cosine, found.cosine)),
            own=weighted("own"),
            inherited=weighted("inherited"),
            weight_error=weighted("weight_error"),
            activation_error=weighted("activation_error"),
            is_own=total.is_own or found.is_own,
            beyond=total.beyond + found.beyond,
            wrong_integers=total.wrong_integers + found.wrong_integers,
            size=size,
            clipped=sum(clipped) / size if clipped and size else None,
            range_used=_extreme(max, (total.range_used, found.range_used)),
            norm=norm,
            noise=noise,
            slices=total.slices + found.slices,
            own_slices=total.own_slices + found.own_slices,
            scores=total.scores + found.scores,
        )


def _add_to(totals: dict[str, _PooledValue], name: str, found: ValueComparison, sample: Sample) -> None:
    found = replace(found, sample=sample.number)
    if name in totals:
        totals[name].add(found)
    else:
        totals[name] = _PooledValue(found)


def _extreme(pick: Callable[..., float | None], numbers: Iterable[float | None]) -> float | None:
    return pick((number for number in numbers if number is not None), default=None)


class _Pool:
    def __init__(self) -> None:
        self._outcome = Outcome()
        self._totals: dict[str, _PooledValue] = {}
        self._own_totals: dict[str, _PooledValue] = {}
        """For a value in a loop, of the iteration with the largest own error, which need not be its worst."""
        self._first_diverging: dict[str, ValueComparison] = {}
        self._with_own_error: set[str] = set()
        self._notes: dict[tuple[str, tuple[str, ...]], Note] = {}
        self._samples = self._without_evidence = 0
        self._worst: tuple[Sample, ComparisonResult] | None = None
        self._pairs = Pairs()

    def add(self, sample: Sample, result: ComparisonResult) -> None:
        self._samples += 1
        self._pairs.extend(result.pairs)
        if self._worst is None or _badness(result) > _badness(self._worst[1]):
            self._worst = sample, result
        for name, entry in result.outcome.stats.items():
            _add_to(self._totals, name, entry.worst, sample)
            if entry.worst.iterations:
                _add_to(self._own_totals, name, entry.worst_own or entry.worst, sample)
            if entry.first_diverging:
                self._first_diverging.setdefault(name, entry.first_diverging)
            if entry.worst_own:
                self._with_own_error.add(name)
        self._add_first(sample, result)
        self._add_caveats(sample, result.outcome)

    def _add_first(self, sample: Sample, result: ComparisonResult) -> None:
        """Keeps the divergence that comes earliest in the model. One that rounding explains gives way to any other."""
        pooled, outcome = self._outcome, result.outcome

        def order(each: Outcome) -> tuple[bool, float]:
            return (
                (each.is_amplified_rounding, result.network.node(each.first.node).index)
                if each.first
                else (True, math.inf)
            )

        if outcome.first and order(outcome) < order(pooled):
            pooled.first = replace(outcome.first, sample=sample.number)
            pooled.source, pooled.causes, pooled.fusions = outcome.source, outcome.causes, outcome.fusions
            pooled.is_amplified_rounding = outcome.is_amplified_rounding

    def _add_caveats(self, sample: Sample, outcome: Outcome) -> None:
        pooled = self._outcome
        pooled.missed |= outcome.missed
        pooled.drawn |= outcome.drawn
        pooled.own_draws |= outcome.own_draws
        pooled.unchecked_draws |= outcome.unchecked_draws
        pooled.differing_inputs |= outcome.differing_inputs
        pooled.beyond_rounding = list(dict.fromkeys([*pooled.beyond_rounding, *outcome.beyond_rounding]))
        pooled.dropped = list(dict.fromkeys([*pooled.dropped, *outcome.dropped]))
        notes = list(outcome.notes)
        if outcome.failure or outcome.other_failure:
            pooled.failure = pooled.failure or outcome.failure
            pooled.other_failure = pooled.other_failure or outcome.other_failure
            notes.append(Note("A run did not finish.", "sample_failed"))
        if outcome.lack_of_evidence:
            self._without_evidence += 1
            pooled.lack_of_evidence = outcome.lack_of_evidence
            notes.append(Note(f"It shows nothing, since {outcome.lack_of_evidence}.", "sample_without_evidence"))
        for each in notes:
            sentence = f"First in {sample.title}: {each}"
            self._notes.setdefault((each.kind, each.names), Note(sentence, each.kind, each.names))

    def result(self) -> ComparisonResult:
        assert self._worst
        stats = {
            name: ValueStats(
                pooled.total,
                self._first_diverging.get(name),
                self._own_totals.get(name, pooled).total if name in self._with_own_error else None,
            )
            for name, pooled in self._totals.items()
        }
        outcome = replace(self._outcome, stats=stats, notes=list(self._notes.values()))
        if self._without_evidence < self._samples:
            outcome.lack_of_evidence = ""
        sample, worst = self._worst
        return replace(worst, pairs=self._pairs, outcome=outcome, samples=self._samples, worst=(sample, worst))


def _badness(result: ComparisonResult) -> tuple[bool, bool, float]:
    """A key that sorts samples by their failures, and then by the errors of their outputs."""
    outcome = result.outcome
    judged = result.outputs or [entry.worst for entry in outcome.stats.values()]
    error = max((each.balanced or 0 for each in judged), default=0)
    return bool(outcome.failure or outcome.other_failure), outcome.first is not None, error

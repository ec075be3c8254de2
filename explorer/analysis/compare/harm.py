"""The measures of a value that one norm cannot give: its channels and rows, scores, quantisation and weights."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from explorer.analysis.compare.lockstep import ValuePair
from explorer.analysis.compare.value_comparison import ValueComparison
from explorer.analysis.differences import difference
from explorer.analysis.scores import score_agreement
from explorer.analysis.slices import slice_errors
from explorer.graph import Array, Network, Quantisation


def with_harm_measures(found: ValueComparison, network: Network, pair: ValuePair, forced: Any) -> ValueComparison:
    """Completes a comparison. `forced` is the model's result on the other side's operands."""
    name, _, ours, theirs, *_ = pair
    measures: dict[str, Any] = {}
    is_output = name in network.graph.outputs
    if is_output:
        measures["scores"] = score_agreement(theirs, ours, network, name)
    if is_output or not found.agrees:
        measures["slices"] = slice_errors(theirs, ours)
    if found.is_own:
        measures["own_slices"] = (
            measures["slices"] if forced is ours and not found.agrees else slice_errors(theirs, forced)
        )
    if pair.quantisation and isinstance(ours, np.ndarray) and ours.size and np.shape(theirs) == ours.shape:
        before_rounding = forced if np.shape(forced) == ours.shape and isinstance(forced, np.ndarray) else ours
        measures["clipped"], measures["range_used"] = _range_use(before_rounding, pair.quantisation)
    return replace(found, **measures) if measures else found


def _range_use(numbers: Array, quantisation: Quantisation) -> tuple[float, float | None]:
    """The share of the numbers that are clipped, and the share of the representable range that they span."""
    low, high = quantisation.bounds(numbers.shape)
    with np.errstate(all="ignore"):
        positions = (numbers.astype(np.float32, copy=False) - low) / (high - low)
    first, last = quantisation.code_range or (0, np.inf)
    half_step = 0.5 / max(last - first, 1)  # what is that near to an end is only rounded
    clipped = np.count_nonzero((positions < -half_step) | (positions > 1 + half_step)) / numbers.size
    ends = np.clip([np.fmin.reduce(positions, None), np.fmax.reduce(positions, None)], 0, 1)
    return clipped, None if np.isnan(ends).any() else float(ends[1] - ends[0])


def with_weight_error(found: ValueComparison, theirs: Any, forced: Any, swapped: Any) -> ValueComparison:
    """Splits a node's own error. `swapped` is its result on the other side's operands and weights."""
    if not isinstance(forced, np.ndarray) or not (by_weights := _balanced_error(swapped, forced)):
        return found
    return replace(found, weight_error=by_weights, activation_error=_balanced_error(theirs, swapped))


def _balanced_error(actual: Any, expected: Any) -> float:
    relative = difference(actual, expected).relative
    return relative and max(relative, slice_errors(actual, expected).balanced)

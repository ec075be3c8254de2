"""The measures of a value that one norm cannot give: its channels and rows, its scores and its quantisation."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from explorer.analysis.compare.lockstep import ValuePair
from explorer.analysis.compare.value_comparison import ValueComparison
from explorer.analysis.scores import score_agreement
from explorer.analysis.slices import slice_errors
from explorer.graph import Network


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
            measures.get("slices", found.slices) if forced is ours else slice_errors(theirs, forced)
        )
    return replace(found, **measures) if measures else found

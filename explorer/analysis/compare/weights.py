"""Compares the weights of the two sides, without a run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.compare.constants import constant_names, stored_as, stored_tensor
from explorer.analysis.compare.layouts import align_layout
from explorer.analysis.compare.node_diff import same_op_kind
from explorer.analysis.compare.pairs import Pair
from explorer.analysis.differences import Difference, Tolerance, difference
from explorer.graph import Category, Network, Origin


class WeightComparison(NamedTuple):
    name: str
    other_name: str
    gap: Difference
    stored_as: str
    """The dtype in the other's file, if that is not the model's."""


def compare_weights(
    ours: Network, theirs: Network | Mapping[str, Any], pairs: Mapping[str, Pair], tolerance: Tolerance
) -> Iterator[WeightComparison]:
    """`theirs` is a model, or saved tensors."""
    for name, other in _partners(ours, theirs, pairs).items():
        value = ours.values[name]
        if value.origin is not Origin.WEIGHT or value.weight is None:
            continue
        weight = value.weight.array
        tensor = stored_tensor(theirs, other) if isinstance(theirs, Network) else theirs[other]
        if tensor is None:
            continue
        if isinstance(theirs, Network) and theirs.format == ours.format:
            gap = difference(tensor, weight, tolerance)
        else:
            gap = min(
                (difference(way, weight, tolerance) for way in _layouts(tensor, weight)), key=lambda d: d.relative
            )
            if gap.mismatch:  # a converter may keep a weight's name and lay it out anew
                continue
        dtype = stored_as(theirs, other) if isinstance(theirs, Network) else ""
        yield WeightComparison(name, other, gap, "" if dtype == stored_as(ours, name) else dtype)


def quantised_on_one_side(ours: Network, theirs: Network, pairs: Mapping[str, Pair]) -> Iterator[str]:
    """The model's constants that one side dequantises as it runs, and the other stores as floats."""
    constants, other_constants = constant_names(ours), constant_names(theirs)
    for name, other in _partners(ours, theirs, pairs).items():
        if name in constants and other in other_constants:
            nodes = ours.producer(name), theirs.producer(other)
            if sum(node is not None and node.op.category is Category.QUANTISATION for node in nodes) == 1:
                yield name


def _partners(ours: Network, theirs: Network | Mapping[str, Any], pairs: Mapping[str, Pair]) -> dict[str, str]:
    by_readers = dict(_by_readers(ours, theirs, pairs)) if isinstance(theirs, Network) else {}
    return by_readers | {name: pair.other for name, pair in pairs.items()}


def _by_readers(ours: Network, theirs: Network, pairs: Mapping[str, Pair]) -> Iterator[tuple[str, str]]:
    """Pairs the corresponding operands of nodes of one kind whose results are matched."""
    for name, pair in pairs.items():
        node, other = ours.producer(name), theirs.producer(pair.other)
        if node and other and not node.bodies and same_op_kind(ours, theirs, node, other):
            yield from filter(all, zip(node.inputs, other.inputs, strict=False))


def _layouts(tensor: Any, weight: Any) -> list[Any]:
    if not isinstance(tensor, np.ndarray):
        return [tensor]
    return [align_layout(tensor, weight)[0], *([tensor.T] if tensor.ndim == 2 else [])]

"""Runs the model with the other side's weights, to tell the error of weights from that of activations."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from explorer.analysis.compare.pairs import Pair
from explorer.analysis.compare.sides import ModelSide, Run
from explorer.analysis.compare.weights import weight_pairs
from explorer.analysis.stored_tensors import stored_tensor
from explorer.evaluator import Kernel
from explorer.graph import Array, Network, Node
from explorer.graph.dtypes import is_float


def run_with_other_weights(ours: ModelSide, theirs: Network, pairs: Mapping[str, Pair]) -> Run | None:
    """None if no weight is known to differ. A weight is dequantised when it is read, and is not kept."""
    weights: dict[str, Callable[[], Any]] = dict(_changed_floats(ours.network, theirs, pairs))
    weights |= {name: pair.tensor for name, pair in weight_pairs(ours.network, theirs, pairs).items()}

    def swapped(node: Node, kernel: Kernel) -> Kernel:
        places = {at: weights[name] for at, name in enumerate(node.inputs) if name in weights}

        def run(*operands: Array) -> Any:
            others = {at: read().astype(operands[at].dtype, copy=False) for at, read in places.items()}
            return kernel(*(others.get(at, operand) for at, operand in enumerate(operands)))

        return run if places else kernel

    return Run(ours.begin().with_kernels(swapped), ours.max_steps) if weights else None


def _changed_floats(
    ours: Network, theirs: Network, pairs: Mapping[str, Pair]
) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Between formats, weights of one name and shape may still differ in layout, so those are left out."""
    for name, pair in pairs.items() if ours.format == theirs.format else ():
        if (weight := ours.values[name].weight) is None or not is_float(weight.array.dtype):
            continue
        read = functools.partial(stored_tensor, theirs, pair.other)
        if (other := read()) is None or other.shape != weight.array.shape or not is_float(other.dtype):
            continue
        if not np.array_equal(other, weight.array):
            yield name, read

"""Runs the model with the other side's weights, to tell the error of weights from that of activations."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from explorer.analysis.compare.matching.pairs import Pair
from explorer.analysis.compare.matching.weights import weight_pairs
from explorer.analysis.compare.sides.base import ModelSide, Run
from explorer.analysis.stored_tensors import stored_tensor
from explorer.evaluator import Kernel
from explorer.graph import Array, Network, Node
from explorer.graph.dtypes import is_float


def run_with_other_weights(ours: ModelSide, theirs: Network, pairs: Mapping[str, Pair]) -> Run | None:
    """None unless the other side rounds some weights. Each is dequantised when it is read, and is not kept."""
    weights: dict[str, Callable[[], Any]] = dict(_narrowed_floats(ours.network, theirs, pairs))
    weights |= {name: pair.tensor for name, pair in weight_pairs(ours.network, theirs, pairs).items()}

    def swapped(node: Node, kernel: Kernel) -> Kernel:
        places = {at: weights[name] for at, name in enumerate(node.inputs) if name in weights}

        def run(*operands: Array) -> Any:
            others = {at: read().astype(operands[at].dtype, copy=False) for at, read in places.items()}
            return kernel(*(others.get(at, operand) for at, operand in enumerate(operands)))

        return run if places else kernel

    return Run(ours.begin().with_kernels(swapped), ours.max_steps) if weights else None


def _narrowed_floats(
    ours: Network, theirs: Network, pairs: Mapping[str, Pair]
) -> Iterator[tuple[str, Callable[[], Any]]]:
    """The weights that the other side stores as another float. Between formats, their layout is not certain."""
    for name, pair in pairs.items() if ours.format == theirs.format else ():
        weight, other = ours.values[name].weight, theirs.values[pair.other].weight
        if weight is not None and other is not None:
            one, two = weight.array, other.array
            if one.dtype != two.dtype and one.shape == two.shape and is_float(one.dtype) and is_float(two.dtype):
                yield name, functools.partial(stored_tensor, theirs, pair.other)

"""Generates the values of one input from its dtype, its name and how the model uses it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from explorer.dims import symbols_of
from explorer.graph import Array, Network
from explorer.graph.dtypes import BOOL, FLOAT32, STRING, DType, integer_range, is_float, is_integer
from explorer.graph.traversal import copy_chain
from explorer.inputs.indexing import indexed_sizes
from explorer.inputs.sampling.sizes import number_for
from explorer.io.texts import decode_string
from explorer.ops.array.creation import Constant
from explorer.ops.base.decoders import decoders_of
from explorer.solver import Fact
from explorer.solver.facts import is_symbolic
from explorer.solver.inference import Inference

_MAX_SETTING_SIZE = 4

PLAIN_FILLINGS: tuple[Callable[[Array], Array], ...] = (
    np.zeros_like,
    np.ones_like,
    lambda like: np.arange(like.size).reshape(like.shape).astype(like.dtype),
)
"""Fallback values for a numeric input whose first sample the model rejects."""


def likely_tensor(
    inference: Inference,
    name: str,
    fact: Fact,
    shape: tuple[int, ...],
    sizes: Mapping[str, int],
    rng: np.random.Generator,
) -> Array:
    dtype = FLOAT32 if fact.dtype is None else fact.dtype
    if dtype == STRING and (encoded := _encoded(inference.network, name, shape, rng)) is not None:
        return encoded
    if dtype == STRING:
        return np.asarray(rng.choice(np.array(["1", "2", "3"], object), shape), object)  # these also cast to numbers
    if fact.value is not None and _is_assumed(inference, fact.value):
        return _numbers(fact.value, sizes, dtype)
    if dtype == BOOL or re.search("mask", name, re.IGNORECASE):
        return np.ones(shape, dtype)
    if not is_integer(dtype):
        # A few numbers on their own are scales or rates more often than signals, and those must be positive.
        is_setting = (
            all(isinstance(size, int) for size in fact.shape or ())
            and len(shape) <= 1
            and np.prod(shape) <= _MAX_SETTING_SIZE
        )
        return np.asarray(rng.uniform(0.5, 1, shape) if is_setting else rng.standard_normal(shape)).astype(dtype)
    table_size = _table_size(inference, name, sizes)
    if table_size is None and fact.value is not None and is_symbolic(fact.value):
        return _numbers(fact.value, sizes, dtype)
    if table_size is None and re.search("len", name, re.IGNORECASE):
        return np.full(shape, _sequence_length(inference, sizes), dtype)
    if re.search("position", name, re.IGNORECASE) and shape:
        return np.broadcast_to(np.arange(shape[-1]) % (table_size or shape[-1] or 1), shape).astype(dtype)
    limit = table_size or (integer_range(dtype)[1] + 1 if dtype.itemsize == 1 else 2)
    return np.asarray(rng.integers(0, limit, shape)).astype(dtype)


def _encoded(network: Network, name: str, shape: tuple[int, ...], rng: np.random.Generator) -> Array | None:
    """Valid strings for the first op that decodes the input, such as JPEG files. None if no op does."""

    def constant(operand: str) -> Array | None:
        op = getattr(network.producer(copy_chain(network, operand)[-1]), "op", None)
        return op.weight.array if isinstance(op, Constant) else None

    for node, decoder in decoders_of(network, name):
        operands = list(map(constant, node.inputs))
        samples = [decode_string(decoder.sample(rng, *operands)) for _ in range(math.prod(shape))]
        return np.array(samples, STRING).reshape(shape)
    return None


def _is_assumed(inference: Inference, value: Array) -> bool:
    """Whether an assumption restricts the value of an input."""
    assumed = (each.condition for each in inference.sure.scope.store.constraints if each.reason.node is None)
    return any(condition.symbols & symbols_of(*value.flat) for condition in assumed)


def _numbers(value: Array, sizes: Mapping[str, int], dtype: DType) -> Array:
    """A symbolic value, with the numbers that were chosen for its symbols."""
    most = 1 if dtype == BOOL else integer_range(dtype)[1]
    numbers = (sizes.get(str(element), number_for(element, sizes)) for element in value.flat)
    return np.array([min(number, most) for number in numbers], dtype).reshape(value.shape)


def scaled_setting(sample: Any, scale: float) -> Array | None:
    """A sample of a few numbers, such as a limit or a tolerance, times `scale`. None for any other sample."""
    if not isinstance(sample, np.ndarray) or sample.size > _MAX_SETTING_SIZE:
        return None
    return np.asarray(sample * scale).astype(sample.dtype) if is_float(sample.dtype) else None


def _sequence_length(inference: Inference, sizes: Mapping[str, int]) -> int:
    seconds = [fact.shape[1] for fact in inference.sure.inputs.values() if fact.shape and len(fact.shape) > 1]
    return min((number_for(size, sizes) for size in seconds), default=1)


def _table_size(inference: Inference, name: str, sizes: Mapping[str, int]) -> int | None:
    """The smallest axis that the input, or a copy of it, is used to index."""
    return min((number_for(size, sizes) for size in indexed_sizes(inference, name)), default=None) or None

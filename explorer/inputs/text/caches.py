"""Finds a decoder's cache: the inputs that take what an output gave in the call before."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from explorer.dims import Size, evaluate, symbols_of
from explorer.graph import Array, Network
from explorer.graph.dtypes import FLOAT32, is_float
from explorer.inputs.indexing import copies_of
from explorer.solver import Fact
from explorer.solver.inference import Inference

_TENSE = re.compile(r"(past|present)_key_values?|(?<![a-z])(past|present|prev|next|new|updated|in|out)(put)?(?![a-z])")
_CACHE = re.compile(r"past|cache")
_CROSS_ATTENTION = re.compile(r"encoder|cross")
_LENGTH = re.compile(r"past|seq|len", re.IGNORECASE)


@dataclass(frozen=True)
class Cache:
    """One input that holds a part of the cache."""

    fact: Fact
    output: str | None
    """The output that gives its next value. None if another model fills it, once."""
    axis: int | None
    """The axis along which it grows. None if its size is fixed."""
    batch_axis: int | None
    is_cross: bool
    """Whether it is for cross-attention, and so stays as the first call leaves it."""

    def empty(self, batch: int, sizes: Mapping[str, int]) -> Array | None:
        """Its value before the first call, or None if a size is unknown. `sizes` are those of the other inputs."""
        if self.fact.shape is None:
            return None
        shape = [None if size is None else evaluate(size, sizes) for size in self.fact.shape]
        if self.batch_axis is not None and shape[self.batch_axis] is None:
            shape[self.batch_axis] = batch
        if self.axis is not None and not (self.is_cross and shape[self.axis]):
            shape[self.axis] = 0
        known = [size for size in shape if size is not None]
        return np.zeros(known, self.fact.dtype or FLOAT32) if len(known) == len(shape) else None


def find_caches(
    inference: Inference, candidates: Sequence[str], batch: Size | None, feedback: Mapping[str, str]
) -> dict[str, Cache]:
    """The caches among some inputs, by name. `feedback` holds the outputs and inputs that the user has paired."""
    network, fact = inference.network, inference.fact
    paired = {name: output for output, name in feedback.items()}
    for name in candidates:
        if name not in paired and (output := output_for(name, network.graph.outputs)) and output not in paired.values():
            paired[name] = output
    for name in candidates:
        if name not in paired and not _is_cross(name) and len(fact(name).shape or ()) > 1:
            free = [output for output in network.graph.outputs if output not in paired.values()]
            if output := _updated_version(
                network, name, [each for each in free if _may_follow(fact(each), fact(name))]
            ):
                paired[name] = output
    return {
        name: _describe(name, fact(name), paired.get(name), fact(paired[name]) if name in paired else Fact(), batch)
        for name in candidates
        if name in paired or (_is_cross(name) and _CACHE.search(name.lower()))
    }


def output_for(name: str, outputs: Iterable[str]) -> str | None:
    """The output that is named as the next value of the input `name`."""
    return next((output for output in outputs if _stem(name) and _stem(output) == _stem(name)), None)


@functools.lru_cache(maxsize=4096)
def _stem(name: str) -> tuple[str, ...]:
    """The words and numbers that `past_key_values.0.key` and `present.0.key` have in common."""
    words = re.findall(r"[a-z]+|\d+", _TENSE.sub(" ", name.lower().removesuffix(":0")))
    if any(word.isalpha() for word in words):
        return tuple(words)
    return ("cache", *words) if re.search("past|present", name.lower()) else ()  # `input_1` does not follow `output_1`


def _is_cross(name: str) -> bool:
    return _CROSS_ATTENTION.search(name.lower()) is not None


def _may_follow(output: Fact, cache: Fact) -> bool:
    if output.dtype != cache.dtype or cache.dtype is None or not is_float(cache.dtype):
        return False
    if output.shape is None or cache.shape is None:
        return True
    sizes = zip(output.shape, cache.shape, strict=False)
    return len(output.shape) == len(cache.shape) and all(new == old for new, old in sizes if isinstance(old, int))


def _updated_version(network: Network, name: str, outputs: Sequence[str]) -> str | None:
    """The output that an input is copied into, or that one node makes of it, as attention or a recurrent layer does."""
    copies = copies_of(network, name)
    if len(extended := [output for output in outputs if output in copies]) == 1:
        return extended[0]
    for node in (node for copy in copies for node in network.consumers[copy] if len(node.outputs) > 1):
        # Such a node returns its states after its result, in the order in which it takes them.
        states = {copy for each in network.required_inputs for copy in _states_like(network, each, name)}
        taken = [each for each in node.inputs if each in states]
        for old, new in zip(taken, node.outputs[1:], strict=False):
            if old in copies and new and len(found := set(outputs).intersection(copies_of(network, new))) == 1:
                return found.pop()
    return None


def _states_like(network: Network, other: str, name: str) -> list[str]:
    """The copies of the input `other`, if it has the dtype and rank of the input `name`."""
    one, two = network.values[other].declared, network.values[name].declared
    return copies_of(network, other) if (one.dtype, len(one.shape or ())) == (two.dtype, len(two.shape or ())) else []


def _describe(name: str, fact: Fact, output: str | None, after: Fact, batch: Size | None) -> Cache:
    shape = fact.shape or ()
    open_axes = [axis for axis, size in enumerate(shape) if not isinstance(size, int)]
    batch_axes = [axis for axis in open_axes if symbols_of(shape[axis]) & symbols_of(batch)]
    if not batch_axes and not _is_cross(name) and after.shape and len(after.shape) == len(shape):
        batch_axes = [axis for axis in open_axes if shape[axis] is not None and after.shape[axis] == shape[axis]]
    if not batch_axes and len(open_axes) > 1 and open_axes[0] == 0:
        batch_axes = [0]
    others = [axis for axis in open_axes if axis not in batch_axes[:1]]
    growing = [axis for axis in others if _LENGTH.search(str(shape[axis]))] or others
    return Cache(fact, output, next(iter(growing), None), next(iter(batch_axes), None), _is_cross(name))

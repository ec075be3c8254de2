"""The inputs on which a graph is judged: those that the exercise lists, and random ones at several sizes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from explorer.api.model import Model
from explorer.errors import ExplorerError
from explorer.graph import Array

Inputs: TypeAlias = Mapping[str, Any]

_SIZES = (2, 3, 1, 5, 4, 8, 17)
_MAGNITUDES = (4, 40, 1)
_CALLS_WITH_STATE = 4


def random_trials(
    model: Model, symbols: Mapping[str, Sequence[int]], ranges: Mapping[str, Sequence[float]], stateful: bool
) -> Iterator[list[Inputs]]:
    """For each choice of sizes that the model accepts, the inputs of the calls of one session. They are seeded."""
    random = np.random.default_rng(0)
    for number, sizes in enumerate(_size_choices(model, symbols)):
        magnitude = _MAGNITUDES[number % len(_MAGNITUDES)]
        with contextlib.suppress(ExplorerError):  # these sizes do not meet the model's requirements
            samples = model.sample_inputs(seed=number, sizes=sizes)
            yield [
                {name: _drawn(sample, ranges.get(name), magnitude, random) for name, sample in samples.items()}
                for _ in range(_CALLS_WITH_STATE if stateful else 1)
            ]


def _size_choices(model: Model, symbols: Mapping[str, Sequence[int]]) -> Iterator[dict[str, int]]:
    """Every symbol takes each of its sizes. Different symbols are out of step, so that a swap of axes shows."""
    pools = {name: symbols.get(name, _SIZES) for name in model.infer().input_symbols}
    for turn in range(max([len(_SIZES), *map(len, pools.values())])):
        yield {name: pool[(turn + at) % len(pool)] for at, (name, pool) in enumerate(pools.items())}


def _drawn(sample: Any, bounds: Sequence[float] | None, magnitude: float, random: np.random.Generator) -> Array:
    """Random elements in the form of the sample. Integers without bounds stay, since they may be indices."""
    if not isinstance(sample, np.ndarray):
        return sample
    if sample.dtype.kind == "f":
        low, high = bounds or (-magnitude, magnitude)
        return np.asarray(np.round(random.uniform(low, high, sample.shape), 2).clip(low, high), sample.dtype)
    if bounds is None:
        return sample
    return np.asarray(random.integers(int(bounds[0]), int(bounds[1]), sample.shape, endpoint=True), sample.dtype)

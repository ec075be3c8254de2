"""The ways in which converters lay one tensor out differently: channels first or last, and axes of size 1."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from explorer.analysis.differences import difference
from explorer.graph import Array

Order = tuple[int, ...]
_SAMPLE = 256


@functools.lru_cache(maxsize=256)
def sample_places(size: int) -> Array:
    """The flat indices at which every tensor of this size is sampled."""
    return np.arange(size) if size <= _SAMPLE else np.sort(np.random.default_rng(0).integers(size, size=_SAMPLE))


def squeezed(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def channel_moves(rank: int) -> Iterator[Order]:
    """From channels last to channels first, and back."""
    if rank >= 3:
        yield (0, rank - 1, *range(1, rank - 1))
    if rank >= 4:
        yield (0, *range(2, rank), 1)


def align_layout(theirs: Any, ours: Any, *, even_if_alike: bool = False) -> tuple[Any, str]:
    """Returns their tensor in our layout, and a phrase for the change. It is unchanged if no layout fits.

    Tensors of the same shape are assumed to have the same layout, unless `even_if_alike`.
    """
    if not (isinstance(theirs, np.ndarray) and isinstance(ours, np.ndarray)):
        return theirs, ""
    if theirs.shape == ours.shape and not even_if_alike:
        return theirs, ""
    ways: list[tuple[Array, str]] = [(theirs, "" if theirs.shape == ours.shape else "reshaped")]
    ways += [(theirs.transpose(order), f"transposed by {order}") for order in channel_moves(theirs.ndim)]
    ways = [(way.reshape(ours.shape), how) for way, how in ways if squeezed(way.shape) == squeezed(ours.shape)]
    if len(ways) < 2:
        return ways[0] if ways else (theirs, "")
    return min(ways, key=lambda way: difference(way[0], ours).relative)

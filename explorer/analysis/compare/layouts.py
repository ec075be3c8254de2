"""The ways in which converters lay one tensor out differently: channels first or last, axes of size 1, and maps."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from explorer.analysis.differences import difference
from explorer.graph import Array
from explorer.graph.persistent_list import ListValue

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


def table_shape(data: Any) -> tuple[int, ...] | None:
    """The shape of a value as scikit-learn gives it: `[N, 1]` is `[N]`, and ZipMap's maps are the rows of a matrix."""
    if _holds_maps(data):
        return len(data), len(data[0])
    shape = getattr(data, "shape", None)
    return shape[:1] if shape and shape[1:] == (1,) else shape


def _holds_maps(data: Any) -> bool:
    return isinstance(data, ListValue) and len(data) > 0 and all(isinstance(item, dict) for item in data)


def align_table(theirs: Any, ours: Any, *, may_reshape: bool) -> tuple[Any, str]:
    """Returns their value in the form of ours, if both have one `table_shape`, and a phrase for the change.

    ZipMap's keys are in the order of the classifier's `classes_`, and so are the columns of `predict_proba`.
    """
    if isinstance(theirs, np.ndarray) and _holds_maps(ours) and theirs.shape == table_shape(ours):
        maps = [dict(zip(keys, row, strict=False)) for keys, row in zip(ours, theirs.tolist(), strict=True)]
        return maps, "a matrix with a column for each key"
    if (
        isinstance(ours, np.ndarray)
        and _holds_maps(theirs)
        and all(ours.shape == (len(theirs), len(m)) for m in theirs)
    ):
        return np.array([list(each.values()) for each in theirs]), "a sequence of maps"
    are_tensors = isinstance(theirs, np.ndarray) and isinstance(ours, np.ndarray)
    if may_reshape and are_tensors and theirs.shape != ours.shape and table_shape(theirs) == table_shape(ours):
        return theirs.reshape(ours.shape), "reshaped"
    return theirs, ""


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

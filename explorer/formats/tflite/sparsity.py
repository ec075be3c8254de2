"""Where the stored elements of a pruned tensor belong. Each axis is dense or compressed, and may be cut into blocks."""

from __future__ import annotations

from typing import Any

import numpy as np
import tflite

from explorer.formats.tflite.fields import Damage, enum_names, numbers, tables
from explorer.graph import Array
from explorer.io.weight_files import check_unfolded


def sparse_layout(name: str, sparsity: Any, shape: tuple[int, ...]) -> Array:
    """The flat position in the dense tensor of each stored element."""
    order, blocked = numbers(sparsity, "TraversalOrder"), numbers(sparsity, "BlockMap")
    levels = tables(sparsity, "DimMetadata")
    if sorted(order) != list(range(len(shape) + len(blocked))) or len(levels) != len(order):
        raise Damage(f"the sparse tensor '{name}' does not describe each of its axes once")
    indices = dict(zip(order, _walk(name, levels), strict=True))
    for inner, axis in enumerate(blocked, len(shape)):
        indices[axis] = indices[axis] * levels[order.index(inner)].DenseSize() + indices[inner]
    return np.asarray(np.ravel_multi_index([indices[axis] for axis in range(len(shape))], shape))


def _walk(name: str, levels: list[Any]) -> list[Array]:
    """For each level of the storage tree, the index that each stored element has on it."""
    indices: list[Array] = []
    count = 1
    for level in levels:
        if level.Format() == tflite.DimensionType.DENSE:
            check_unfolded(name, (count, max(level.DenseSize(), 1), len(levels)), np.dtype(np.int64))
            children, own = np.full(count, level.DenseSize()), np.tile(np.arange(level.DenseSize()), count)
        else:
            children, own = np.diff(_index_vector(level, "ArraySegments")), _index_vector(level, "ArrayIndices")
        if len(children) != count or children.sum() != len(own):
            raise Damage(f"the segments of the sparse tensor '{name}' do not fit its indices")
        indices, count = [*(np.repeat(outer, children) for outer in indices), own], len(own)
    return indices


def _index_vector(level: Any, field: str) -> Array:
    vector = getattr(tflite, enum_names(tflite.SparseIndexVector)[getattr(level, f"{field}Type")()])()
    stored = getattr(level, field)()
    vector.Init(stored.Bytes, stored.Pos)
    return np.array(numbers(vector, "Values"), np.int64)

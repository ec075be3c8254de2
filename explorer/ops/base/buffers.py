"""Buffers that start at a cache line. In NumPy's own, every 64-byte vector straddles two lines, which is slower."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from explorer.graph import Array
from explorer.graph.dtypes import DType

_LINE = 64  # bytes
_SMALLEST = 1 << 13
"""In elements. For a smaller array, aligning takes more time than it saves."""


def aligned_empty(shape: Sequence[int], dtype: DType) -> Array:
    size = math.prod(shape)
    if size < _SMALLEST:
        return np.empty(shape, dtype)
    raw = np.empty(size + _LINE // dtype.itemsize, dtype)
    start = -raw.__array_interface__["data"][0] % _LINE // dtype.itemsize
    return raw[start : start + size].reshape(shape)

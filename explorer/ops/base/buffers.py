"""Buffers that start at a cache line. In NumPy's own, every 64-byte vector straddles two lines, which is slower."""

from __future__ import annotations

import ctypes
import math
import threading
from collections.abc import Sequence

import numpy as np

from explorer.graph import Array
from explorer.graph.dtypes import FLOAT32, DType

_LINE = 64  # bytes
_SMALLEST = 1 << 13
"""In elements. For a smaller array, aligning takes more time than it saves."""
SCRATCH_SIZE = 1 << 17
"""How many float32 elements stay in the cache."""

_of_thread = threading.local()


def aligned_empty(shape: Sequence[int], dtype: DType) -> Array:
    """Like `np.empty`. Only large arrays of floats are aligned."""
    size = math.prod(shape)
    if size < _SMALLEST or dtype.kind != "f":
        return np.empty(shape, dtype)
    raw = np.empty(size * dtype.itemsize + _LINE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(raw.data))  # NumPy's own ways to get it are slower
    return np.ndarray(shape, dtype, raw, -address % _LINE)


def scratch(shape: Sequence[int]) -> Array:
    """A float32 buffer of at most SCRATCH_SIZE elements, which is valid until this thread's next call.

    Each call gives the same memory, so it is likely to be in the cache already.
    """
    if not hasattr(_of_thread, "buffer"):
        _of_thread.buffer = aligned_empty([SCRATCH_SIZE], FLOAT32)
    return np.ndarray(shape, FLOAT32, _of_thread.buffer)

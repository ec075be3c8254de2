"""The error function, which NumPy lacks."""

from __future__ import annotations

import math

import numpy as np

from explorer.graph import Array
from explorer.graph.dtypes import FLOAT32

# erf(x) = tanh(x * P(x²)). P is a minimax fit to atanh(erf(x)) / x, highest power first, which in float32 is within
# 1.6e-7 of erf everywhere. It grows without bound, so tanh saturates and the tails need no special case.
_P = [
    np.array(coefficient, FLOAT32)  # a ufunc is faster with a 0-d array than with a scalar
    for coefficient in (1.5116974e-7, -5.8371306e-6, 8.869969e-5, -6.2263943e-4, -1.8862927e-4, 0.102767855, 1.1283793)
]
_BLOCK = 1 << 15  # elements; all fifteen passes over a block stay in the cache
_LINE = 64  # bytes in a cache line


def _scratch(count: int) -> Array:
    """A float32 buffer that is aligned to a cache line, so that no vector load straddles two lines."""
    raw = np.empty(count * FLOAT32.itemsize + _LINE, np.uint8)
    return raw[-raw.ctypes.data % _LINE :][: count * FLOAT32.itemsize].view(FLOAT32)


def erf(x: Array, out: Array | None = None) -> Array:
    """The error function of float32 or float64. `out` is a contiguous float32 buffer for the result, and may be `x`."""
    flat = x.ravel()
    if x.dtype != FLOAT32:
        return np.fromiter(map(math.erf, flat.tolist()), x.dtype, x.size).reshape(x.shape)
    result, size = np.empty_like(flat) if out is None else out.ravel(), min(x.size, _BLOCK)
    scratch = _scratch(2 * size).reshape(2, size)
    for start in range(0, x.size, _BLOCK):
        block = flat[start : start + _BLOCK]
        square, y = scratch[:, : len(block)]
        np.square(block, out=square)
        np.multiply(square, _P[0], out=y)
        for coefficient in _P[1:-1]:
            y += coefficient
            y *= square
        y += _P[-1]
        y *= block
        np.tanh(y, out=result[start : start + _BLOCK])
    return result.reshape(x.shape)

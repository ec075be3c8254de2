"""The error function, which NumPy lacks."""

from __future__ import annotations

import math

import numpy as np

from explorer.graph import Array
from explorer.graph.dtypes import FLOAT32

# erf(x) = tanh(x * P(x²)). P is a minimax fit to atanh(erf(x)) / x, highest power first, which in float32 is within
# 1.6e-7 of erf everywhere. It grows without bound, so tanh saturates and the tails need no case of their own.
_P = np.array(
    [1.5116974e-07, -5.8371306e-06, 8.869969e-05, -6.2263943e-04, -1.8862927e-04, 0.102767855, 1.1283793], FLOAT32
)
_BLOCK = 1 << 15  # elements; all fifteen passes over a block stay in the cache


def erf(x: Array) -> Array:
    """A new array of the same dtype, for float32 or float64."""
    flat = x.ravel()
    if x.dtype != FLOAT32:
        return np.fromiter(map(math.erf, flat.tolist()), x.dtype, x.size).reshape(x.shape)
    result = np.empty_like(flat)
    for start in range(0, x.size, _BLOCK):
        block, y = flat[start : start + _BLOCK], result[start : start + _BLOCK]
        square = block * block
        np.multiply(square, _P[0], out=y)
        for coefficient in _P[1:-1]:
            y += coefficient
            y *= square
        y += _P[-1]
        y *= block
        np.tanh(y, out=y)
    return result.reshape(x.shape)

"""Runs kernels of several steps in float32, so that float16 and bfloat16 are rounded only once, at the end."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from explorer.graph import Array
from explorer.graph.dtypes import FLOAT32, is_float
from explorer.graph.prepared import prepared

_BLOCK = 1 << 15  # elements that stay in the cache


@functools.cache
def _float16_table() -> Array:
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(FLOAT32)


def _as_float32(x: Array) -> Array:
    if x.size < _BLOCK or x.dtype != np.float16 or not x.flags.c_contiguous:
        return x.astype(FLOAT32)
    y = np.empty(x.shape, FLOAT32)  # NumPy converts float16 in software, and a table is faster
    bits, flat = x.reshape(-1).view(np.uint16), y.reshape(-1)
    for start in range(0, x.size, _BLOCK):
        _float16_table().take(bits[start : start + _BLOCK], out=flat[start : start + _BLOCK], mode="wrap")
    return y


def widened(x: Array) -> Array:
    """Converts floats of under 32 bits to float32, in which kernels accumulate. Other dtypes stay as they are."""
    return prepared(_as_float32, x) if x.dtype.itemsize < 4 and x.dtype.kind not in "biu" else x


def in_float32(kernel: Callable[..., Any], unrounded: Collection[int] = ()) -> Callable[..., Any]:
    """Wraps `kernel` so that no intermediate value overflows or is rounded in a float type of under 32 bits.

    If the first operand has such a type, all narrow floats are widened, and the float32 results are rounded to that
    type, except those at the positions in `unrounded`. Any other call goes straight to `kernel`.
    """

    @functools.wraps(kernel)
    def run(*operands: Any) -> Any:
        dtype = operands[0].dtype
        if dtype.itemsize >= 4 or not is_float(dtype):
            return kernel(*operands)

        def rounded(result: Any) -> Any:
            return result.astype(dtype) if result.dtype == FLOAT32 else result

        results = kernel(*(None if operand is None else widened(operand) for operand in operands))
        if type(results) is not tuple:
            return rounded(results)
        return tuple(result if at in unrounded else rounded(result) for at, result in enumerate(results))

    return run

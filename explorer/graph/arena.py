"""Memory for weights, in blocks that are large enough for huge pages."""

from __future__ import annotations

import numpy as np

from explorer.graph.operation import Array

BLOCK_BYTES = 32 << 20
_SMALLEST = 64 << 10
_ALIGNMENT = 64  # bytes in a cache line


class Arena:
    """Packs weights into large blocks, which NumPy backs with huge pages on Linux. That speeds up matrix products."""

    def __init__(self) -> None:
        self._free: Array = np.empty(0, np.uint8)

    def adopt(self, weight: Array) -> Array:
        if not _SMALLEST <= weight.nbytes <= BLOCK_BYTES // 4:
            return weight
        if len(self._free) < weight.nbytes + _ALIGNMENT:
            self._free = np.empty(BLOCK_BYTES, np.uint8)
        start = -self._free.ctypes.data % _ALIGNMENT
        place, self._free = self._free[start : start + weight.nbytes], self._free[start + weight.nbytes :]
        place.view(weight.dtype).reshape(weight.shape)[...] = weight
        # Not a plain view: a run copies small views of large arrays, so that it can free the large ones.
        return np.frombuffer(place.data.toreadonly(), weight.dtype).reshape(weight.shape)

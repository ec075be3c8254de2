"""A home for weights that have to be copied out of their file anyway."""

from __future__ import annotations

import numpy as np

from explorer.graph import Array

_BLOCK_BYTES = 32 << 20
_SMALLEST = 64 << 10
_LINE = 64  # bytes in a cache line


class Arena:
    """Packs them into large blocks, for which NumPy asks Linux for huge pages. Matrix products read those faster."""

    def __init__(self) -> None:
        self._free: Array = np.empty(0, np.uint8)

    def adopt(self, weight: Array) -> Array:
        if not _SMALLEST <= weight.nbytes <= _BLOCK_BYTES // 4:
            return weight
        if len(self._free) < weight.nbytes + _LINE:
            self._free = np.empty(_BLOCK_BYTES, np.uint8)
        start = -self._free.ctypes.data % _LINE
        place, self._free = self._free[start : start + weight.nbytes], self._free[start + weight.nbytes :]
        place.view(weight.dtype).reshape(weight.shape)[...] = weight
        # As a plain view, it would pass for a small slice of the block, which a run copies to let the block go.
        return np.frombuffer(place.data.toreadonly(), weight.dtype).reshape(weight.shape)

"""Two settings below the kernels that decide how fast they run."""

from __future__ import annotations

import numpy as np

UFUNC_BUFFER = 1024
"""In elements. To broadcast along runs shorter than this, NumPy copies the operand. Its default is 8,192, where
the copying takes a third of the time of a BatchNormalization."""


def keep_freed_memory() -> None:
    """Stops glibc from giving freed tensors' pages back to the system, only to fault them in again at the next node.

    It keeps twice the largest block that has been freed. This block is never touched, and other allocators ignore it.
    """
    np.empty(16 << 20, np.uint8)

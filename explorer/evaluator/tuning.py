"""Two settings of NumPy and the allocator that affect the speed of kernels."""

from __future__ import annotations

import numpy as np

UFUNC_BUFFER = 1024
"""In elements. To broadcast along runs shorter than this, NumPy copies the operand. Its default is 8,192, where
the copying takes a third of the time of a BatchNormalization."""


def keep_freed_memory() -> None:
    """Stops glibc from returning freed tensors' pages to the system, which costs page faults at the next node.

    glibc keeps up to twice the largest block freed so far, so this allocates and frees one without touching it.
    """
    np.empty(16 << 20, np.uint8)

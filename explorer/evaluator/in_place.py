"""In-place kernels: a result reuses the buffer of an operand that is no longer live, which keeps it in the cache."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.evaluator.instructions import Instruction, Slots
from explorer.graph.dtypes import FLOAT32

_WORTHWHILE_BYTES = 1 << 15


def is_worthwhile(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype == FLOAT32 and value.nbytes >= _WORTHWHILE_BYTES


def _references(slots: Slots, slot: int) -> tuple[int, int]:
    base = slots[slot].base
    return sys.getrefcount(slots[slot]), 0 if base is None else sys.getrefcount(base)


# The reference counts when only a slot holds a view, and only the view holds its base. They vary by Python version.
_ALONE, _BASE_ALONE = _references([np.empty(2)[:]], 0)


def _is_unshared(slots: Slots, slot: int) -> bool:
    """Whether the slot is the only way to reach the tensor's memory."""
    own, base = _references(slots, slot)
    tensor = slots[slot]
    if own != _ALONE or base not in (0, _BASE_ALONE) or tensor.dtype != FLOAT32 or not tensor.flags.carray:
        return False
    return type(tensor.base) is np.ndarray and tensor.base.flags.owndata if base else tensor.flags.owndata


def overwriting(
    kernel: Callable[..., Any],
    reads: Sequence[int],
    write: int,
    reused: int,
    release: Instruction | None,
    otherwise: Instruction,
    *,
    broadcasts: bool,
) -> Instruction:
    """An instruction that writes its result over the operand in slot `reused`, whose last reader is this node."""

    def instruction(slots: Slots) -> None:
        if release:
            release(slots)
        if type(slots[reused]) is not np.ndarray or not _is_unshared(slots, reused):
            return otherwise(slots)
        operands, out = [slots[slot] for slot in reads], slots[reused]
        if broadcasts and np.broadcast(*operands).shape != out.shape:
            return otherwise(slots)
        slots[write] = kernel(*operands, out=out)
        return None

    return instruction

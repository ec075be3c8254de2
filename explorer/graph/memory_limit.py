"""Memory limits, which a kernel checks before it allocates a result that can be far larger than its operands.

Linux grants almost any allocation and kills the process when the memory is used, so a check afterwards is too late.
"""

from __future__ import annotations

import datetime
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from explorer.graph.operation import Array, OperandError
from explorer.graph.persistent_list import ListValue
from explorer.settings import in_bytes, limits_in_force, over_limit

CAPSULE: Any = type(datetime.datetime_CAPI)  # `types.CapsuleType` needs Python 3.13
"""The type of the `base` of an array whose memory a runtime allocated."""


class TensorTooLargeError(OperandError):
    """A tensor would be over the limit."""


def is_adopted(array: Array) -> bool:
    """Whether the array owns memory that a runtime allocated, although NumPy's `owndata` flag is not set."""
    return array.base.__class__ is CAPSULE


def check_allocation(shape: Sequence[int], itemsize: int) -> None:
    """Checks a tensor's size. Axes of size 0 are ignored, since a reduction over them would leave the others."""
    size = math.prod(filter(None, shape)) * itemsize
    if size > limits_in_force().tensor_bytes:
        raise TensorTooLargeError(
            f"it needs a tensor of shape {list(map(int, shape))}, which takes {in_bytes(size)}, "
            f"{over_limit('tensor_bytes')}"
        )


def check_total(size: int) -> None:
    if size > limits_in_force().tensor_bytes:
        raise TensorTooLargeError(f"it puts together {in_bytes(size)}, {over_limit('tensor_bytes')}")


def check_live(size: int) -> None:
    if size > limits_in_force().live_bytes:
        raise TensorTooLargeError(f"the values that are live at once take {in_bytes(size)}, {over_limit('live_bytes')}")


def check_sequence(items: ListValue, newest: Any) -> None:
    """Checks a sequence that a loop may grow. It is summed only if as many copies of `newest` would be too large."""
    if len(items) * getattr(newest, "nbytes", 0) > limits_in_force().tensor_bytes:
        check_total(sum({id(item): getattr(item, "nbytes", 0) for item in items}.values()))


def check_results(results: Iterable[Any]) -> None:
    """Checks the results of a kernel that is not ours, so that later nodes do not compute on oversized tensors."""
    for result in results:
        if isinstance(result, ListValue):
            check_results(result)
        elif isinstance(result, np.ndarray):
            check_allocation(result.shape, result.itemsize)


def check_broadcast(operands: Iterable[Any]) -> None:
    arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
    if not 0 < math.prod([array.nbytes for array in arrays]) <= limits_in_force().tensor_bytes:
        try:
            shape = np.broadcast(*arrays).shape
        except ValueError:
            return  # the kernel aligns them in its own way, or reports the mismatch
        check_allocation(shape, max([array.itemsize for array in arrays]))

"""Kernels whose result can be far larger than their operands ask here first.

Linux grants almost any request for memory, and kills the process only as it is used. So it is too late to ask after.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from explorer.graph.operation import OperandError
from explorer.settings import in_bytes, limits_in_force, over_limit


class TensorTooLargeError(OperandError):
    """A tensor would be over the limit."""


def check_allocation(shape: Sequence[int], itemsize: int) -> None:
    """An axis of size 0 does not count, since a reduction over it would leave the others."""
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


def check_sequence(items: Sequence[Any], newest: Any) -> None:
    """A loop can grow one without end. It is added up only if elements like the newest would be too much."""
    if len(items) * getattr(newest, "nbytes", 0) > limits_in_force().tensor_bytes:
        check_total(sum({id(item): getattr(item, "nbytes", 0) for item in items}.values()))


def check_results(results: Iterable[Any]) -> None:
    """For a kernel that is not ours. It is too late for the result itself, but not for what is computed from it."""
    for result in results:
        if isinstance(result, list):
            check_results(result)
        elif isinstance(result, np.ndarray):
            check_allocation(result.shape, result.itemsize)


def check_broadcast(operands: Iterable[Any]) -> None:
    arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
    if not 0 < math.prod([array.nbytes for array in arrays]) <= limits_in_force().tensor_bytes:
        try:
            shape = np.broadcast(*arrays).shape
        except ValueError:
            return  # the kernel has its own way to align them, or its own words for the misfit
        check_allocation(shape, max([array.itemsize for array in arrays]))

"""Which elements of its operands an element of an op's result comes from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.graph.operation import Operation, as_results
from explorer.graph.persistent_list import ListValue, with_items


def element_origins(
    op: Operation, operands: Sequence[Any], output: int, shape: tuple[int, ...], index: int
) -> list[tuple[int, int | None]]:
    """(operand, flat index) for each source of the result's element at flat `index`.

    The index is None where any element of that operand may count.
    """
    present = [at for at, operand in enumerate(operands) if operand is not None]
    if copied := copied_from(op, operands, output, index):
        return [copied]
    if op.elementwise and all(isinstance(operands[at], np.ndarray) for at in present):
        position = np.unravel_index(index, shape)
        return [(at, _broadcast_index(position, operands[at].shape)) for at in present]
    return [(at, None) for at in present]


def element_at(data: Any, index: int) -> tuple[tuple[int, ...], Any]:
    """The position and the element at a flat index. In a sequence, it runs on from one tensor to the next."""
    if not isinstance(data, ListValue):
        data = np.asarray(data)
        return tuple(map(int, np.unravel_index(index, data.shape))), data.flat[index]
    for place, tensor in enumerate(data):
        if tensor is None:  # an unset element of a TensorList
            continue
        if index < tensor.size:
            position, element = element_at(tensor, index)
            return (place, *position), element
        index -= tensor.size
    raise IndexError(index)


def copied_from(op: Operation, operands: Sequence[Any], output: int, index: int) -> tuple[int, int] | None:
    """For an op that only moves elements, the source of the one at `index`. It runs the kernel on numbered tags."""
    tagged, starts, count = list(operands), {}, 1  # 0 is what an op pads with

    def tags(tensor: Any) -> Any:
        nonlocal count
        if tensor is None:
            return None
        if isinstance(tensor, ListValue):
            return with_items(tensor, map(tags, tensor))
        count += tensor.size
        return np.arange(count - tensor.size, count).reshape(tensor.shape)

    for at in (at for at in op.moved(len(operands)) if operands[at] is not None):
        tensors = operands[at] if isinstance(operands[at], ListValue) else [operands[at]]
        if not all(isinstance(tensor, np.ndarray | None) for tensor in tensors):
            return None
        starts[at] = count
        tagged[at] = tags(operands[at])
    if not starts:
        return None
    tag = int(element_at(as_results(op.kernel()(*tagged))[output], index)[1])
    return next(((at, tag - start) for at, start in reversed(starts.items()) if tag >= start), None)


def _broadcast_index(position: Sequence[Any], shape: tuple[int, ...]) -> int:
    own = [0 if size == 1 else at for at, size in zip(position[len(position) - len(shape) :], shape, strict=True)]
    return int(np.ravel_multi_index(own, shape)) if shape else 0

"""What sequences, TensorLists and TensorArrays share: positions, element shapes, cutting and joining."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from explorer.graph import Array, Category, OperandError, Shape, ValueType
from explorer.graph.dtypes import INT64, DType, dtype_name
from explorer.graph.memory_limit import check_allocation, check_total
from explorer.ops.array.padding import zero_value
from explorer.ops.op import Op, ints

_POINTER_BYTES = 8


class ContainerOp(Op):
    """The base of ops on containers that are values: sequences, TensorLists, optionals and maps."""

    category = Category.CONTAINER
    lost_axis = "stored"


def checked_length(length: Array | int) -> int:
    """The length of a new container, which must be possible and fit in memory."""
    if length < 0:
        raise OperandError(f"it cannot have {length} elements")
    check_allocation([int(length)], _POINTER_BYTES)
    return int(length)


def checked_position(position: int, length: int, *, from_end: bool = False, may_be_end: bool = False) -> int:
    """A position counted from the start. `from_end` allows a negative one, and `may_be_end` the one after the last."""
    if not (-length if from_end else 0) <= position < length + may_be_end:
        raise OperandError(f"position {position} is outside a sequence of {length}")
    return position + length if position < 0 else position


def merged(*shapes: Shape | None) -> Shape | None:
    """All that several partly known shapes of the same elements say."""
    return functools.reduce(_merged, shapes)


def _merged(one: Shape | None, other: Shape | None) -> Shape | None:
    if one is None or other is None or one == other:
        return other if one is None else one
    if len(one) != len(other) or any(None not in pair and pair[0] != pair[1] for pair in zip(one, other, strict=True)):
        raise OperandError(f"its elements cannot be both {ValueType(None, one)} and {ValueType(None, other)}")
    return tuple(second if first is None else first for first, second in zip(one, other, strict=True))


def completed(declared: Shape | None, written: Shape | None) -> Shape | None:
    """For a rule: the declared element shape, with its unknown sizes taken from the elements that are written."""
    if declared is None or written is None or len(declared) != len(written):
        return written if declared is None else declared
    return tuple(found if size is None else size for size, found in zip(declared, written, strict=True))


def check_dtype(used: DType, held: DType | None) -> None:
    if held is None or used != held:
        raise OperandError(f"it reads or writes {dtype_name(used)}, but the container holds {dtype_name(held)}")


def zeros(shape: Shape | None, dtype: DType) -> Array:
    """The value of an element that was never set."""
    if shape is None or None in shape:
        raise OperandError(
            f"it reads an unset element or an empty container, and the element type {ValueType(dtype, shape)} "
            "is not fully known"
        )
    check_allocation(shape, dtype.itemsize)  # type: ignore[arg-type]
    return np.broadcast_to(zero_value(dtype), shape)  # type: ignore[arg-type]


def unstacked(x: Array, axis: int = 0) -> list[Array]:
    """The slices along an axis, without that axis. They are copies, because one view would keep all of `x` alive."""
    rows = np.moveaxis(x, axis, 0)
    return [rows[at, ...].copy() for at in range(checked_length(len(rows)))]


def split(x: Array, lengths: Iterable[int], axis: int = 0) -> list[Array]:
    """Consecutive parts along an axis. They are copies, as in `unstacked`."""
    edges = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [x[(*[slice(None)] * axis, slice(*edge))].copy() for edge in edges]


def scattered(x: Array, indices: Array) -> list[tuple[int, Array]]:
    """Each row of `x`, with the position that it goes to."""
    if indices.shape != x.shape[:1] or not x.ndim:
        raise OperandError("it needs one index for each row")
    return list(zip(ints(indices), unstacked(x), strict=True))


def joined(tensors: Sequence[Array], axis: int = 0, *, new_axis: bool = False) -> Array:
    check_total(sum(tensor.nbytes for tensor in tensors))
    return np.stack(tensors, axis) if new_axis else np.concatenate(tensors, axis)


def stacked(tensors: Sequence[Array], shape: Shape | None, dtype: DType) -> Array:
    """The elements, which must all fit `shape`, as the rows of one tensor."""
    shape = merged(shape, *(tensor.shape for tensor in tensors))
    return joined(tensors, new_axis=True) if tensors else zeros(shape, dtype)[None][:0]


def concatenated(tensors: Sequence[Array], rest: Shape | None, dtype: DType) -> tuple[Array, Array]:
    """The elements joined along their first axis, and their lengths on it. `rest` is their shape after that axis."""
    rest = merged(rest, *(tensor.shape[1:] for tensor in tensors))
    whole = joined(tensors) if tensors else zeros(rest, dtype)[None][:0]
    return whole, np.array(list(map(len, tensors)), INT64)

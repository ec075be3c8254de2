"""Checks of operand shapes. Each check for a kernel stands beside the one that states the same in a rule."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from explorer.dims import Broadcastable
from explorer.graph import Array, OperandError, Ranks
from explorer.solver import Rules, Variable
from explorer.solver.engine.terms import given, peek


def check_rank(noun: str, rank: int, at_least: int, at_most: float = math.inf) -> None:
    if not at_least <= rank <= at_most:
        raise OperandError(f"its {noun} has rank {rank}, but must be {Ranks(at_least, at_most)}")


def check_shape(noun: str, operand: Array | None, shape: Sequence[int]) -> None:
    if operand is not None and operand.shape != tuple(shape):
        raise OperandError(f"its {noun} must have shape {list(shape)}, not {list(operand.shape)}")


def has_shape(s: Rules, operand: Variable | None, dims: Sequence[Any], why: str = "") -> None:
    if operand is not None:
        s.shaped(operand, dims, why)


def is_broadcastable(shape: Sequence[int], target: Sequence[int]) -> bool:
    """Whether `shape` broadcasts to exactly `target`."""
    if shape == target[-len(shape) :]:
        return True
    sizes = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(own in (1, size) for own, size in sizes)


def check_broadcasts_to(noun: str, operand: Array | None, shape: Sequence[int]) -> None:
    if operand is not None and not is_broadcastable(operand.shape, shape):
        raise OperandError(f"its {noun}, of shape {list(operand.shape)}, does not broadcast to {list(shape)}")


async def broadcasts_to(s: Rules, noun: str, operand: Variable | None, dims: Sequence[Any]) -> None:
    """Requires that the operand broadcasts to `dims`. A None among them allows any size."""
    if operand is None:
        return
    sizes = await operand.shape
    if len(sizes) > len(dims):
        raise OperandError(f"its {noun} has rank {len(sizes)}, so it does not broadcast to rank {len(dims)}")
    why = f"each size of its {noun} must be 1 or match what it is applied to"
    for size, target in zip(sizes[::-1], dims[::-1], strict=False):
        if target is None or peek(size) == 1:
            continue
        if s.is_certain(size >= 2):
            s.equals(size, target, why=why)
        else:
            s.require(given(Broadcastable, size, target), why)


def share_dtype(s: Rules, *operands: Variable | None) -> None:
    s.equals(*(operand.dtype for operand in operands if operand is not None))


def per_channel(values: Array, rank: int) -> Array:
    """A vector shaped to broadcast along axis 1 of a tensor of this rank."""
    return values.reshape(values.shape + (1,) * (rank - 1 - values.ndim))


def padded_to(operands: Sequence[Any], count: int) -> list[Any]:
    """Exactly `count` operands, padded with None for omitted trailing ones."""
    return [*operands, *[None] * count][:count]

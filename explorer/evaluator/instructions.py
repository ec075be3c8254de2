"""A node as a closure over the integer slots that it reads and writes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Final, TypeAlias

import numpy as np
from numpy import ndarray

from explorer.evaluator.memory import NodeContext
from explorer.graph import Misfit
from explorer.graph.room import check_broadcast
from explorer.settings import limits

Slots: TypeAlias = list[Any]
Instruction: TypeAlias = Callable[[Slots], None]

ABSENT: Final = object()
"""In a slot whose value is not made yet, or was freed. None is a value: the empty optional."""

# The slots after those of the values.
MEMORY: Final = -1
OMITTED_INPUT: Final = -2
OMITTED_OUTPUT: Final = -3
EXTRA_SLOTS: Final = 3


def as_value(result: Any) -> Any:
    """NumPy gives scalars where a graph has tensors of rank 0."""
    if isinstance(result, str):
        return np.array(result, object)
    return np.asarray(result) if isinstance(result, np.generic) else result


def _single(result: Any) -> Any:
    return as_value(result[0] if type(result) is tuple else result)


def releaser(dead: Sequence[int], keep_bytes: int) -> Instruction | None:
    """Frees these slots, but for tensors of up to `keep_bytes`."""

    def release_all(slots: Slots) -> None:
        for slot in dead:
            slots[slot] = ABSENT

    def release_large(slots: Slots) -> None:
        for slot in dead:
            value = slots[slot]
            if value.__class__ is not ndarray or value.nbytes > keep_bytes:
                slots[slot] = ABSENT

    return None if not dead else release_large if keep_bytes else release_all


def with_context(kernel: Callable[..., Any], node: str) -> Callable[..., Any]:
    return lambda memory, *operands: kernel(NodeContext(memory, node), *operands)


def bind_broadcasting(
    kernel: Callable[..., Any], reads: Sequence[int], writes: Sequence[int], release: Instruction | None
) -> Instruction:
    """For arrays that broadcast together, of which a row and a column can make a result beyond the limit."""

    def checked(*operands: Any) -> Any:
        check_broadcast(operands)
        return kernel(*operands)

    if len(reads) != 2 or len(writes) != 1:
        return bind(checked, reads, writes, release)
    (a, b), (out,) = reads, writes

    def binary(slots: Slots) -> None:
        if release:
            release(slots)
        x, y = slots[a], slots[b]
        if x.ndim and not 0 < x.nbytes * y.nbytes <= limits.tensor_bytes and x.shape != y.shape:
            check_broadcast((x, y))
        result = kernel(x, y)
        slots[out] = result if result.__class__ is ndarray else _single(result)

    return binary


def bind(
    kernel: Callable[..., Any], reads: Sequence[int], writes: Sequence[int], release: Instruction | None
) -> Instruction:
    """`release` frees what the previous node was the last to need, which kept that node's operands readable."""
    if len(writes) == 1 and not reads:
        (out,) = writes

        def nullary(slots: Slots) -> None:
            if release:
                release(slots)
            result = kernel()
            slots[out] = result if result.__class__ is ndarray else _single(result)

        return nullary

    if len(writes) == 1 and len(reads) == 1:
        (a,), (out,) = reads, writes

        def unary(slots: Slots) -> None:
            if release:
                release(slots)
            result = kernel(slots[a])
            slots[out] = result if result.__class__ is ndarray else _single(result)

        return unary

    if len(writes) == 1 and len(reads) == 2:
        (a, b), (out,) = reads, writes

        def binary(slots: Slots) -> None:
            if release:
                release(slots)
            result = kernel(slots[a], slots[b])
            slots[out] = result if result.__class__ is ndarray else _single(result)

        return binary

    def general(slots: Slots) -> None:
        if release:
            release(slots)
        results = kernel(*[slots[slot] for slot in reads])
        if type(results) is not tuple:
            results = (results,)
        if any(slot != OMITTED_OUTPUT for slot in writes[len(results) :]):
            raise Misfit(f"it has {len(writes)} outputs, but the op gives {len(results)}")
        for slot, result in zip(writes, results, strict=False):
            slots[slot] = as_value(result)
        slots[OMITTED_OUTPUT] = None

    return general

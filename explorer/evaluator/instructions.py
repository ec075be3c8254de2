"""A node as a closure over the integer slots that it reads and writes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, Final, TypeAlias

import numpy as np
from numpy import asarray, ndarray

from explorer.evaluator.memory import NodeContext
from explorer.graph import OperandError
from explorer.graph.memory_limit import check_broadcast
from explorer.settings import limits_in_force

Slots: TypeAlias = list[Any]
Instruction: TypeAlias = Callable[[Slots], None]
Admit: TypeAlias = Callable[[Slots, Any], Any]
"""Turns a kernel's result into the value that is stored: see `Meter.admit`."""

ABSENT: Final = object()
"""Marks a slot whose value is not made yet, or was freed. None is a real value: the empty optional."""

# The slots after those of the values.
MEMORY: Final = -1
OMITTED_INPUT: Final = -2
OMITTED_OUTPUT: Final = -3
FRAMES: Final = -4
"""The machine's stack."""
CREDIT: Final = -5
"""How many more bytes may be allocated before the live values are added up again."""
COUNTED: Final = -6
"""The large buffers that were live when they were last added up, as weak references by id."""
EXTRA_SLOTS: Final = 6

SMALL_BYTES: Final = 4096
"""A tensor of up to this size that owns its memory is not charged to the limit, unless a loop gathers it."""

SCALAR_OPERATORS: Final[dict[Any, Callable[[Any, Any], Any]]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.equal: operator.eq,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
"""For some ufuncs, the operator that gives the same result on two NumPy scalars in a third of the time."""


def as_value(result: Any) -> Any:
    """Turns a NumPy scalar or a string into a tensor of rank 0."""
    if isinstance(result, str):
        return np.array(result, object)
    return np.asarray(result) if isinstance(result, np.generic) else result


def releaser(dead: Sequence[int], keep_bytes: int) -> Instruction | None:
    """An instruction that frees these slots, except for tensors of up to `keep_bytes`."""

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


def bind_constant(value: Any, write: int, release: Instruction | None) -> Instruction:
    def constant(slots: Slots) -> None:
        if release:
            release(slots)
        slots[write] = value

    return constant


def bind_scalars(
    operate: Callable[[Any, Any], Any],
    reads: Sequence[int],
    write: int,
    release: Instruction | None,
    otherwise: Instruction,
) -> Instruction:
    """An instruction for two single numbers, such as a loop's counter and its bound."""
    a, b = reads

    def scalars(slots: Slots) -> None:
        x, y = slots[a], slots[b]
        if x.ndim or y.ndim:
            return otherwise(slots)
        if release:
            release(slots)
        slots[write] = asarray(operate(x[()], y[()]))
        return None

    return scalars


def bind_broadcasting(
    kernel: Callable[..., Any], reads: Sequence[int], writes: Sequence[int], release: Instruction | None, admit: Admit
) -> Instruction:
    """Like `bind`, but first checks that broadcasting, as of a row with a column, stays within the size limit."""

    def checked(*operands: Any) -> Any:
        check_broadcast(operands)
        return kernel(*operands)

    if len(reads) != 2 or len(writes) != 1:
        return bind(checked, reads, writes, release, admit)
    (a, b), (out,) = reads, writes

    def binary(slots: Slots) -> None:
        if release:
            release(slots)
        x, y = slots[a], slots[b]
        if x.ndim and not 0 < x.nbytes * y.nbytes <= limits_in_force().tensor_bytes and x.shape != y.shape:
            check_broadcast((x, y))
        result = kernel(x, y)
        slots[out] = result if result.__class__ is ndarray and result.nbytes <= SMALL_BYTES else admit(slots, result)

    return binary


def bind(
    kernel: Callable[..., Any], reads: Sequence[int], writes: Sequence[int], release: Instruction | None, admit: Admit
) -> Instruction:
    """The instruction that calls a kernel on slots, specialised for the common numbers of operands.

    It starts with `release`, which frees the previous node's operands. Until then a debugger can read them.
    """
    if len(writes) == 1 and len(reads) == 1:
        (a,), (out,) = reads, writes

        def unary(slots: Slots) -> None:
            if release:
                release(slots)
            result = kernel(slots[a])
            if (result.__class__ is ndarray and result.base is None and result.nbytes <= SMALL_BYTES) or (
                result is slots[a]  # as from Identity, which allocates nothing
            ):
                slots[out] = result
            else:
                slots[out] = admit(slots, result)

        return unary

    if len(writes) == 1 and len(reads) == 2:
        (a, b), (out,) = reads, writes

        def binary(slots: Slots) -> None:
            if release:
                release(slots)
            result = kernel(slots[a], slots[b])
            if result.__class__ is ndarray and result.base is None and result.nbytes <= SMALL_BYTES:
                slots[out] = result
            else:
                slots[out] = admit(slots, result)

        return binary

    if len(writes) == 1 and reads:
        read_all, (out,) = operator.itemgetter(*reads), writes

        def variadic(slots: Slots) -> None:
            if release:
                release(slots)
            slots[out] = admit(slots, kernel(*read_all(slots)))

        return variadic

    required = max((at + 1 for at, slot in enumerate(writes) if slot != OMITTED_OUTPUT), default=0)

    def general(slots: Slots) -> None:
        if release:
            release(slots)
        results = kernel(*[slots[slot] for slot in reads])
        if type(results) is not tuple:
            results = (results,)
        if len(results) < required:
            raise OperandError(f"it has {len(writes)} outputs, but the op gives {len(results)}")
        for slot, result in zip(writes, results, strict=False):
            slots[slot] = admit(slots, result)
        slots[OMITTED_OUTPUT] = None

    return general

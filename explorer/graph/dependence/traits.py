"""The dependence and the formula that follow from an op's traits: `moves` and `elementwise`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.graph.elements import Apply, Expression, Index, Noted, Number, Tensor
from explorer.graph.elements.links import Link, broadcast, copies
from explorer.graph.operation import Operation, as_results

Operands = Sequence[Tensor | None]


def default_dependence(op: Operation, y: Tensor, operands: Operands) -> list[Link] | None:
    if numbered := _numbered(op, y, operands):
        numbers, starts = numbered
        return [copies(x, y, numbers - start) for x, start in starts]
    if op.elementwise:
        return [broadcast(x, y) for x in operands if x and _broadcasts(x, y)]
    return None


def default_formula(op: Operation, y: Tensor, index: Index, operands: Operands) -> Expression | None:
    if numbered := _numbered(op, y, operands):
        numbers, starts = numbered
        number = int(numbers[index])
        read = (x.flat(number - start) for x, start in reversed(starts) if number >= start)
        return next(read, None) or Noted(Number(y.data[index]), "No element is copied to this place: it is padding.")
    if op.elementwise and not op.stateful and all(_broadcasts(x, y) or np.size(x.data) == 1 for x in operands if x):
        return _kernel_on_one(op, y, index, operands)
    return None


def _kernel_on_one(op: Operation, y: Tensor, index: Index, operands: Operands) -> Apply:
    """The op's own kernel, applied to the one element of each operand that lies at `index`."""
    reads = tuple(x.broadcast_at(index) if _broadcasts(x, y) else x.flat(0) for x in operands if x)

    def function(*numbers: Any) -> Any:
        given = iter(numbers)
        return as_results(op.kernel()(*(x and next(given) for x in operands)))[y.output]

    return Apply(op.notation(len(reads)), function, reads)


def _broadcasts(x: Tensor, y: Tensor) -> bool:
    sizes = zip(x.shape[::-1], y.shape[::-1], strict=False)
    return isinstance(x.data, np.ndarray) and x.ndim <= y.ndim and all(size in (1, full) for size, full in sizes)


def _numbered(op: Operation, y: Tensor, operands: Operands) -> tuple[Any, list[tuple[Tensor, int]]] | None:
    """Runs an op that only moves elements on their numbers. Gives the result, and each moved operand's first number."""
    moved = {at: x for at in op.moved(len(operands)) if (x := operands[at])}
    if op.stateful or not moved or not all(isinstance(x.data, np.ndarray) for x in (y, *moved.values())):
        return None
    given, starts, start = [x and x.data for x in operands], [], 1  # 0 is what an op pads with
    for at, x in moved.items():
        given[at] = np.arange(start, start + x.data.size).reshape(x.shape)
        starts.append((x, start))
        start += x.data.size
    numbers = np.asarray(as_results(op.kernel()(*given))[y.output])
    return (numbers, starts) if numbers.shape == y.shape else None

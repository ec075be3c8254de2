"""Tells a NaN or an infinity that a node creates from one that it was handed."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category, Control, Node
from explorer.graph.dtypes import is_float
from explorer.graph.operation import as_results

Test = Callable[[Array], Array]


def float_tensors(values: Sequence[Any]) -> list[Array]:
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in flat if isinstance(item, np.ndarray) and (is_float(item.dtype) or item.dtype.kind == "c")]


def created(node: Node, inputs: Sequence[Any], output: Any, infinities: bool) -> str | None:
    """ "a NaN" or "an infinity", if the node put one in `output` that its operands do not account for."""
    results = [tensor for tensor in float_tensors([output]) if not np.isfinite(tensor).all()]
    if not results or isinstance(node.op, Control) or node.op.category is Category.CONSTANT or node.op.state_key:
        return None
    if node.gate or node.op.category is Category.STATE:  # it only hands on what was made elsewhere
        return None
    attributes = [np.asarray(value) for value in node.attributes.values() if isinstance(value, float | np.ndarray)]
    operands = float_tensors([*inputs, *attributes])
    kinds: list[tuple[str, Test]] = [("a NaN", np.isnan), ("an infinity", np.isinf)]
    for noun, test in kinds[: 1 + infinities]:
        handed = [test(operand) for operand in operands]
        for result in results:
            # By position where that is possible, so that a mask's -inf does not excuse an overflow beside it.
            if node.op.elementwise and all(_fits(mask, result) for mask in handed):
                excused: Any = functools.reduce(operator.or_, handed, np.False_)
            else:
                excused = np.bool_(any(mask.any() for mask in handed))
            if (test(result) & ~excused).any():
                return noun
    return None


def _fits(mask: Array, result: Array) -> bool:
    sizes = zip(mask.shape[::-1], result.shape[::-1], strict=False)
    return mask.ndim <= result.ndim and all(own in (1, size) for own, size in sizes)


def handed_by(node: Node, operands: Sequence[Any], output: int, index: int, test: Test) -> tuple[int, int] | None:
    """The operand and flat index of a non-finite element that makes this one of the result so, if there is one.

    Found by experiment: the node is run again with ever more of those elements replaced by 1.
    """
    if isinstance(node.op, Control) or node.op.stateful:
        return None
    kernel = node.op.kernel()
    bad = {
        at: np.flatnonzero(test(operand))
        for at, operand in enumerate(operands)
        if isinstance(operand, np.ndarray) and float_tensors([operand])
    }

    def persists(kept: int) -> bool:
        """Whether the element is still bad with only the first `kept` bad elements left in."""
        cleaned = list(operands)
        for at, places in bad.items():
            cleaned[at] = operands[at].copy()
            cleaned[at].flat[places[max(kept, 0) :]] = 1
            kept -= len(places)
        with np.errstate(all="ignore"):
            result = np.asarray(as_results(kernel(*cleaned))[output])
        return index < result.size and bool(test(result.flat[index]))

    low, high = 0, sum(map(len, bad.values()))
    if high == 0 or persists(0):
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if persists(middle) else (middle, high)
    for at, places in bad.items():
        if low < len(places):
            return at, int(places[low])
        low -= len(places)
    return None

"""Sums of products, written in Einstein's notation."""

from __future__ import annotations

import collections
import functools
import operator
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.elements import Expression, Fold, Index, Link, Read, Tensor, along, as_dtype
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import share_dtype
from explorer.ops.base.precision import widened
from explorer.ops.op import Op
from explorer.solver import Rules, Variable

_TERM = r"[A-Za-z]*(?:\.\.\.)?[A-Za-z]*"
_EQUATION = re.compile(rf"({_TERM}(?:,{_TERM})*)(?:->({_TERM}))?")

Label = str | int
"""A letter, or a negative number for an axis under the ellipsis, counted from its end."""


def _labels(term: str, hidden: int) -> list[Label]:
    before, ellipsis, after = term.partition("...")
    return [*before, *(range(-hidden, 0) if ellipsis else ()), *after]


def _products(inputs: list[list[Label]], output: list[Label]) -> Iterator[set[Label]]:
    """The axes of each pairwise product, contracting from left to right and summing as early as possible."""
    left = set(inputs[0])
    for at, right in enumerate(inputs[1:], 2):
        later = set(output).union(*inputs[at:])
        yield (left & {*right}) | ((left | {*right}) & later)
        left = (left | {*right}) & later


class Einsum(Op):
    """Multiplies tensors along the axes that share a letter, and sums over the letters that the result lacks."""

    category = Category.LAYER
    lost_axis = "contracted"

    equation: str

    def _axes(self, ranks: Sequence[int]) -> tuple[list[list[Label]], list[Label]]:
        """The label of each axis of each operand, and of the result."""
        match = _EQUATION.fullmatch(self.equation.replace(" ", ""))
        if match is None:
            raise OperandError(f"{self.equation!r} is not an einsum equation")
        terms, result = match[1].split(","), match[2]
        if len(terms) != len(ranks):
            raise OperandError(f"its equation has {len(terms)} operands, but it is given {len(ranks)}")
        hidden = [rank - len(term.replace(".", "")) for term, rank in zip(terms, ranks, strict=True)]
        for term, rank, count in zip(terms, ranks, hidden, strict=True):
            if count < 0 or (count and "..." not in term):
                raise OperandError(f"{term!r} in its equation does not fit an operand of rank {rank}")
        uses = collections.Counter(filter(str.isalpha, match[1]))
        if result is None:
            result = "..." + "".join(sorted(letter for letter, count in uses.items() if count == 1))
        if any(letter not in uses or result.count(letter) > 1 for letter in result.replace(".", "")):
            raise OperandError(f"each letter of the result {result!r} must come from an operand, and appear once")
        return list(map(_labels, terms, hidden)), _labels(result, max(hidden))

    def run(self, *operands: Array) -> Array:
        inputs, output = self._axes([operand.ndim for operand in operands])
        numbers: dict[Label, int] = {}
        arguments: list[Any] = []
        sizes: dict[Label, int] = {}
        for operand, labels in zip(operands, inputs, strict=True):
            sizes |= {label: size for label, size in zip(labels, operand.shape, strict=True) if size != 1}
            arguments += [widened(operand), [numbers.setdefault(label, len(numbers)) for label in labels]]
        check_allocation([sizes.get(label, 1) for label in output], operands[0].itemsize)
        y = np.einsum(*arguments, [numbers[label] for label in output], optimize=len(operands) > 1)
        return np.asarray(y).astype(operands[0].dtype, copy=False)

    async def infer(self, s: Rules, *operands: Variable) -> None:
        share_dtype(s, *operands, s.output)
        shapes = [await operand.shape for operand in operands]
        inputs, output = self._axes(list(map(len, shapes)))
        uses: dict[Label, list[list[Any]]] = collections.defaultdict(list)
        for labels, dims in zip(inputs, shapes, strict=True):
            for label in dict.fromkeys(labels):
                diagonal = [dim for other, dim in zip(labels, dims, strict=True) if other == label]
                s.equals(*diagonal, why=f"the axes of one operand that are labelled {label!r} must agree")
                uses[label].append(diagonal[:1])
        sizes = {label: s.broadcast(*dims)[0] for label, dims in uses.items()}
        s.shaped(s.output, [sizes[label] for label in output])
        for axes in _products(inputs, output):
            s.count_macs(*map(sizes.get, axes))

    def dependence(self, y: Tensor, *operands: Tensor) -> list[Link]:
        inputs, output = self._axes([operand.ndim for operand in operands])
        return [_link(x, labels, y, output) for x, labels in zip(operands, inputs, strict=True)]

    def formula(self, y: Tensor, index: Index, *operands: Tensor) -> Expression:
        inputs, output = self._axes([operand.ndim for operand in operands])
        axes = [list(zip(labels, x.shape, strict=True)) for x, labels in zip(operands, inputs, strict=True)]
        summed = {label: size for each in axes for label, size in each if label not in output and size != 1}
        positions: dict[Label, Any] = dict(zip(output, index, strict=True))
        positions.update(zip(summed, np.indices(list(summed.values()), sparse=True), strict=True))
        factors: list[Expression] = [
            Read(x, tuple(0 if size == 1 else positions[label] for label, size in each))
            for x, each in zip(operands, axes, strict=True)
        ]
        return as_dtype(Fold("sum", functools.reduce(operator.mul, factors)), y.data.dtype)


def _link(x: Tensor, labels: list[Label], y: Tensor, output: list[Label]) -> Link:
    distinct, shape = list(dict.fromkeys(labels)), x.shape

    def diagonal(array: Array) -> Array:
        """A view with one axis for each label."""
        return np.einsum(array, list(map(distinct.index, labels)), range(len(distinct)))

    axes = [output.index(label) if label in output else None for label in distinct]
    if distinct == labels:
        return along(x, y, axes)
    _, to_diagonal, from_diagonal = along(Tensor(diagonal(x.data)), y, axes)

    def backward(mask: Array) -> Array:
        read = np.zeros(shape, bool)
        diagonal(read)[...] = to_diagonal(mask)
        return read

    return Link(x, backward, lambda mask: from_diagonal(diagonal(np.broadcast_to(mask, shape))))

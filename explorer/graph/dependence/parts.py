"""An op applied to tensors, and the steps into which it opens."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.graph.elements import Tensor
from explorer.graph.operation import Operation, as_results


class Fixed(Tensor):
    """A tensor that an op supplies to its own parts, such as an attribute."""


class Part:
    """One step of an op that is made of other ops. Its kernel runs only if a result's data is asked for."""

    def __init__(self, op: Operation, operands: Sequence[Tensor | None], settings: Sequence[Tensor]) -> None:
        self.op, self.operands, self.settings = op, operands, settings

    @functools.cached_property
    def results(self) -> tuple[Any, ...]:
        with np.errstate(all="ignore"):
            results = self.op.kernel()(*(operand and operand.data for operand in self.operands))
        return tuple(map(np.asarray, as_results(results)))


class Intermediate(Tensor):
    """A result of a part."""

    def __init__(self, part: Part, output: int, name: str) -> None:
        self.part, self.output, self.name = part, output, name

    @functools.cached_property
    def data(self) -> Any:
        return self.part.results[self.output]


class Computation(NamedTuple):
    """An op with its operands and one of its results."""

    op: Operation
    operands: Sequence[Tensor | None]
    result: Tensor

    @classmethod
    def of(cls, op: Operation, operands: Sequence[Any], result: Any, output: int = 0) -> Computation:
        """The computation on plain values, where None is an omitted operand."""
        return cls(op, [None if operand is None else Tensor(operand) for operand in operands], Tensor(result, output))

    @classmethod
    def behind(cls, tensor: Intermediate) -> Computation:
        return cls(tensor.part.op, tensor.part.operands, tensor)

    def opened(self) -> Tensor | None:
        """If the op has parts, the tensor among them that is the result."""
        results = self.op.parts(_do, *self.operands)
        if results is None:
            return None
        output = self.result.output
        result = results(output) if callable(results) else as_results(results)[output]
        if isinstance(result, Intermediate):
            result.data = self.result.data  # so the last part need not run
        return result


def _do(op: Operation, *operands: Any, outputs: int | None = 1, name: str = "", settings: Sequence[Tensor] = ()) -> Any:
    part = Part(op, [each if each is None or isinstance(each, Tensor) else Fixed(each) for each in operands], settings)
    if outputs is None:
        return lambda output: Intermediate(part, output, name)
    results = tuple(Intermediate(part, output, name) for output in range(outputs))
    return results[0] if outputs == 1 else results

"""The operands and results that an op is given when it states its elements, and the steps of an op that has parts."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from explorer.graph.elements.expressions import Index, Read

if TYPE_CHECKING:
    from explorer.graph.operation import Operation

Do: TypeAlias = Callable[..., Any]
"""`do(op, *operands, outputs=1, name="")` applies one part, and gives a Tensor or a tuple of them.

Formulas call the result by its `name`. With `outputs=None` it gives a function from an output's position to its Tensor,
which `parts` may return too. `settings=[...]` lists tensors whose numbers were used to build `op`.
"""


class Tensor:
    """An operand or a result. Indexing it as in NumPy gives an expression that reads those elements."""

    def __init__(self, data: Any, output: int = 0) -> None:
        self.data = data
        self.output = output
        """For a result, its position among the op's results."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape if isinstance(self.data, np.ndarray) else ()

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: Any) -> Read:
        grids = np.indices(self.shape, sparse=True)
        return Read(self, tuple(np.broadcast_to(grid, self.shape)[index] for grid in grids))

    def padded(self, index: Sequence[Any], padding: Any = 0) -> Read:
        """Reads positions that may lie outside the tensor. `index` has an integer or an array for each axis."""
        return Read(self, tuple(index), padding)

    def flat(self, position: int) -> Read:
        """Reads the element at a flat index."""
        return Read(self, tuple(map(int, np.unravel_index(position, self.shape))))

    def along(self, index: Index, axes: Sequence[int | None]) -> Read:
        """Reads what the link `along(self, y, axes)` gives the element of `y` at `index`."""
        sizes = zip(axes, self.shape, strict=True)
        return self[tuple(slice(None) if axis is None else 0 if size == 1 else index[axis] for axis, size in sizes)]

    def broadcast_at(self, index: Index) -> Read:
        """Reads the element that broadcasting puts at this index of the result."""
        own = index[len(index) - self.ndim :]
        return Read(self, tuple(0 if size == 1 else at for at, size in zip(own, self.shape, strict=True)))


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
        return tuple(map(np.asarray, results if type(results) is tuple else (results,)))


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
        result = results(output) if callable(results) else results[output] if type(results) is tuple else results
        if isinstance(result, Intermediate):
            result.data = self.result.data  # so the last part need not run
        return result


def _do(op: Operation, *operands: Any, outputs: int | None = 1, name: str = "", settings: Sequence[Tensor] = ()) -> Any:
    part = Part(op, [each if each is None or isinstance(each, Tensor) else Fixed(each) for each in operands], settings)
    if outputs is None:
        return lambda output: Intermediate(part, output, name)
    results = tuple(Intermediate(part, output, name) for output in range(outputs))
    return results[0] if outputs == 1 else results

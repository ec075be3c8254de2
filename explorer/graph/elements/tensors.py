"""The operands and results that an op is given when it states its elements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from explorer.graph.elements.expressions import Expression, Index, Number, pick, wide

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Earlier(Number):
    """A number that the op made at an earlier step, such as a previous state. Its formula is found only on request."""

    tensor: Tensor
    """The result of a part, which holds the numbers of all steps."""
    index: Index


@dataclass(frozen=True, eq=False)
class Read(Expression):
    """Elements of a tensor. Make one by indexing a `Tensor`."""

    tensor: Tensor
    index: tuple[Any, ...]
    """For each axis, a position or an array of them. The arrays broadcast together."""
    padding: Any = None
    """If not None, positions may lie outside the tensor, where they have this value."""
    has_effect: Any = True
    """Which of the elements can change the result. A formula shows the others as plain numbers."""

    def unless(self, is_multiplied_by_zero: Any) -> Read:
        """The same elements, of which these have no effect. A NaN or an infinity always has one."""
        return replace(self, has_effect=~(is_multiplied_by_zero & np.isfinite(self.value)))

    @functools.cached_property
    def inside(self) -> Any:
        """Which of the positions are elements of the tensor, and not padding."""
        tests = ((at >= 0) & (at < size) for at, size in zip(self.index, self.tensor.shape, strict=True))
        return functools.reduce(np.logical_and, tests, np.True_)

    @functools.cached_property
    def value(self) -> Any:
        data = self.tensor.data
        if self.padding is None:
            return data[(*self.index, ...)]
        if not data.size:
            return np.full(np.shape(self.inside), self.padding)
        nearest = (np.clip(at, 0, size - 1) for at, size in zip(self.index, data.shape, strict=True))
        return np.where(self.inside, wide(data[(*nearest, ...)]), self.padding)

    def term(self, shape: tuple[int, ...], at: Index) -> Expression:
        if self.padding is not None and not pick(self.inside, shape, at):
            return Number(self.padding, "padding")
        if not pick(self.has_effect, shape, at):
            return Number(pick(self.value, shape, at))
        return Read(self.tensor, tuple(int(pick(positions, shape, at)) for positions in self.index))

"""The base of all ops. An op's parameters, description, kernel and rule stand together in one class."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, dataclass_transform

import numpy as np

from explorer.graph import Operation
from explorer.graph.dependence.traits import default_dependence, default_formula
from explorer.graph.dtypes import DType
from explorer.graph.elements import Expression, Index, Link, Tensor
from explorer.solver.facts import is_symbolic


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
class Op(Operation):
    """A subclass is a frozen dataclass of its parameters. The first paragraph of its docstring is shown to users.

    `run(self, *operands)` is the kernel. It returns one value or a tuple, never changes its operands, and raises
    OperandError for operands that do not fit. An omitted operand is None.

    `async infer(self, s, *operands)` is the rule, in the vocabulary of `explorer.solver.engine.rules`. The input dims
    from which it computes an output dim are also the op's axis mapping. A rule states the op's cost too, with
    `s.count_macs`, so a composite op has the cost of its parts. The solver applies the dtypes in a node's schema
    itself, but the steps of a composite op have no schema, so their rules must state dtypes.

    `explorer.graph.operation` lists the traits and the methods that a subclass may override.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, frozen=True, eq=False)

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        """Runs the kernel on object arrays, if all the symbolic operands are ones that the op only copies."""
        moved = self.moved(len(values))
        if any(value is not None and is_symbolic(value) for at, value in enumerate(values) if at not in moved):
            return None
        operands = [
            value if value is None or at not in moved else value.astype(object) for at, value in enumerate(values)
        ]
        return self.kernel()(*operands)

    def dependence(self, y: Tensor, *operands: Any, **_: Any) -> Iterable[Link] | None:
        return default_dependence(self, y, operands)

    def formula(self, y: Tensor, index: Index, *operands: Any, **_: Any) -> Expression | None:
        return default_formula(self, y, index, operands)


class FunctionOp(Op):
    """The base of op families whose members differ in a function, such as Add and Exp among the elementwise ops."""

    function: Callable[..., Any]
    description: str
    computes: Hashable = dataclasses.field(default=None, kw_only=True)
    """The op's identity. By default, its class and `function`; state it if that is a closure made for each node.

    `dataclasses.replace` keeps it, so a variant with another function still counts as the same op.
    """

    def __post_init__(self) -> None:
        if self.computes is None:
            object.__setattr__(self, "computes", (type(self), self.function))

    @property
    def identity(self) -> Hashable:
        return self.computes

    @property
    def summary(self) -> str:
        return self.description


def ints(operand: Any) -> list[int]:
    """A small integer tensor as a flat list."""
    return operand.ravel().tolist()


def int64s(values: Any) -> np.ndarray[Any, Any] | None:
    """An optional list of integers, such as an attribute, as an int64 operand."""
    return None if values is None else np.array(values, np.int64)

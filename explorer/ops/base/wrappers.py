"""Wrappers: ops that adapt another op to the way in which a format passes, or restricts, its operands."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from explorer.graph import Array, Category, Encoding, OperandError
from explorer.graph.dtypes import DType
from explorer.graph.elements import Do, Tensor
from explorer.graph.operation import Traits
from explorer.ops.base.composites import Composite
from explorer.ops.op import FunctionOp, Op, ints
from explorer.solver import Rules, Variable
from explorer.solver.facts import is_symbolic


class Wrapper(Composite):
    """Behaves as `op`, and has its identity, traits and effects, except where a subclass overrides them.

    A subclass that moves or realigns the operands must override all that depends on their positions:
    `moved`, `symbolic`, `infer`, `parts`, `elementwise` and `keeps_order`.
    """

    op: Op

    def run(self, *operands: Any) -> Any:
        return self.op.kernel()(*operands)

    def moved(self, operand_count: int) -> Sequence[int]:
        return self.op.moved(operand_count)

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterable[Encoding]:
        """Only an elementwise wrapper is sure to keep the op's operands and axes in their places."""
        return self.op.encodings(inputs, outputs) if self.elementwise else ()

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        return self.op.symbolic(values, dtypes)

    async def infer(self, s: Rules, *operands: Any) -> None:
        await self.op.infer(s, *operands)

    def parts(self, do: Do, *operands: Any) -> Any:
        return do(self.op, *operands, outputs=None)


for _trait in vars(Traits):
    if not _trait.startswith("_"):
        setattr(Wrapper, _trait, property(operator.attrgetter(f"op.{_trait}")))


class Checked(Wrapper):
    """Rejects some operands that the op itself would accept: `check(*operands)` raises OperandError for those."""

    check: Callable[..., object]
    rule: Callable[..., None] | None = None
    """`rule(s, *operands)` tells the solver what `check` needs of the shapes."""

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        if self.rule:
            self.rule(s, *operands)
        await self.op.infer(s, *operands)

    def kernel(self) -> Callable[..., Any]:
        kernel, check = self.op.kernel(), self.check

        def run(*operands: Any) -> Any:
            check(*operands)
            return kernel(*operands)

        return run


class BoundOperands(Wrapper):
    """Fixes the op's last operands, such as attributes of an older opset that later became inputs."""

    fixed: tuple[Array | None, ...]

    def kernel(self) -> Callable[..., Any]:
        kernel, fixed = self.op.kernel(), self.fixed
        return lambda *operands: kernel(*operands, *fixed)

    def moved(self, operand_count: int) -> Sequence[int]:
        moved = self.op.moved(operand_count + len(self.fixed))
        pads_with_fixed = any(at >= operand_count and self.fixed[at - operand_count] is not None for at in moved)
        return () if pads_with_fixed else [at for at in moved if at < operand_count]

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        fixed_dtypes = [None if fixed is None else fixed.dtype for fixed in self.fixed]
        return self.op.symbolic([*values, *self.fixed], [*dtypes, *fixed_dtypes])

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        await self.op.infer(s, *operands, *map(s.constant, self.fixed))

    def parts(self, do: Do, *operands: Any) -> Any:
        return super().parts(do, *operands, *self.fixed)


class Reordered(Wrapper):
    """Passes the op the operands at the positions in `order`. None there stands for an omitted operand."""

    elementwise = False
    keeps_order = False

    order: tuple[int | None, ...]

    def _picked(self, operands: Sequence[Any]) -> list[Any]:
        return [None if at is None else operands[at] for at in self.order]

    def kernel(self) -> Callable[..., Any]:
        kernel = self.op.kernel()
        return lambda *operands: kernel(*self._picked(operands))

    def moved(self, operand_count: int) -> Sequence[int]:
        return [at for inner in self.op.moved(len(self.order)) if (at := self.order[inner]) is not None]

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        return self.op.symbolic(self._picked(values), self._picked(dtypes))

    async def infer(self, s: Rules, *operands: Variable) -> None:
        await self.op.infer(s, *self._picked(operands))

    def parts(self, do: Do, *operands: Any) -> Any:
        return super().parts(do, *self._picked(operands))


class Configured(Wrapper):
    """Builds an op with `make` from the integers in operand `at`, and applies it to the other operands."""

    keeps_order = False

    op: Op = dataclasses.field(init=False)
    """One op that `make` builds, which supplies the traits."""
    make: Callable[[list[int]], Op]
    at: int = -1

    def __post_init__(self) -> None:
        object.__setattr__(self, "op", self.make([0]))

    def _without(self, operands: Sequence[Any]) -> list[Any]:
        others = list(operands)
        del others[self.at]
        return others

    def kernel(self) -> Callable[..., Any]:
        kernel_for = functools.lru_cache(maxsize=8)(lambda *numbers: self.make(list(numbers)).kernel())
        return lambda *operands: kernel_for(*ints(operands[self.at]))(*self._without(operands))

    def moved(self, operand_count: int) -> Sequence[int]:
        places = self._without(range(operand_count))
        return [places[at] for at in self.op.moved(operand_count - 1)]

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        if is_symbolic(values[self.at]):
            return None
        return self.make(ints(values[self.at])).symbolic(self._without(values), self._without(dtypes))

    async def infer(self, s: Rules, *operands: Variable) -> None:
        await self.make(await operands[self.at].ints).infer(s, *self._without(operands))

    def parts(self, do: Do, *operands: Any) -> Any:
        setting = operands[self.at]
        return do(self.make(ints(setting.data)), *self._without(operands), outputs=None, settings=[setting])


class Sized(Configured):
    """A configured op whose integers are sizes, so that its rule also accepts symbolic ones."""

    async def infer(self, s: Rules, *operands: Variable) -> None:
        sizes: list[Any] = list(await operands[self.at].elements)
        await self.make(sizes).infer(s, *self._without(operands))


def with_axis(make: Callable[[int], Op], at: int) -> Configured:
    """The op that `make` builds for the axis which operand `at` holds."""

    def along(setting: list[int]) -> Op:
        if len(setting) != 1:
            raise OperandError(f"its axis must be one number, but is {setting}")
        return make(setting[0])

    return Configured(along, at)


class Parametrised(FunctionOp):
    """An activation whose parameters come as further operands. `function(*parameters)` builds the activation."""

    category = Category.ACTIVATION

    @property
    def identity(self) -> Hashable:
        return self.function(*[1.0] * len(inspect.signature(self.function).parameters)).identity

    def run(self, x: Array, *numbers: Array) -> Array:
        if any(number.size != 1 for number in numbers):
            raise OperandError("each of its parameters must be a single number")
        return self.function(*(float(number.item()) for number in numbers)).function(x)

    async def infer(self, s: Rules, x: Variable, *numbers: Variable) -> None:
        s.like(s.output, x)

    def parts(self, do: Do, x: Tensor, *numbers: Tensor) -> Any:
        return do(self.function(*(float(number.data.item()) for number in numbers)), x, settings=numbers)

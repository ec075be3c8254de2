"""Variables: tensors in the session's state that nodes find by a handle, or by a reference."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category, Container, Context, Handle, OperandError, ValueType, describe
from explorer.graph.dtypes import BOOL
from explorer.ops.base.effects import REPLACED, Cell, Source, StateOp, Transfer, copy
from explorer.ops.base.op import Op
from explorer.ops.base.wrappers import Wrapper
from explorer.solver import Fact, Rules, Variable


def fits(tensor: Any, expected: ValueType) -> bool:
    if not isinstance(tensor, np.ndarray) or (expected.dtype is not None and tensor.dtype != expected.dtype):
        return False
    shape = tensor.shape if expected.shape is None else expected.shape
    return len(shape) == tensor.ndim and all(size in (None, own) for size, own in zip(shape, tensor.shape, strict=True))


def as_handle(operand: Any) -> Handle:
    if not isinstance(operand, Handle):
        raise OperandError(f"its first input must be a handle, but is {describe(operand)}")
    return operand


def _stored(context: Context, handle: Handle) -> Array:
    if handle.key not in context.state:
        raise OperandError(
            f"the variable {handle.key!r} is not initialised. In a session, run its initialiser first, as in "
            f"session.run(outputs=[], targets=['init']), or set session.state[{handle.key!r}]"
        )
    tensor = context.state[handle.key]
    if not fits(tensor, handle.content):  # two nodes may declare one variable in two ways
        raise OperandError(f"the variable {handle.key!r} holds {describe(tensor)}, but is declared as {handle.content}")
    return tensor


def _sources(cell: Cell, content: Array, operands: Sequence[Any]) -> tuple[Source, ...]:
    """The sources of an op that takes a variable's tensor in place of the handle that is its first operand."""
    return Source(cell, content), *(Source(at, operands[at]) for at in range(1, len(operands)))


def infer_handle(s: Rules, output: Variable, content: ValueType) -> None:
    s.states(output, Fact(content.dtype, content.shape, Container.RESOURCE))


def _infer_content(s: Rules, handle: Variable) -> None:
    """Only the sizes that are declared: the others may differ from one reading to the next."""
    known = handle.fact()
    sizes = None if known.shape is None else tuple(size if isinstance(size, int) else None for size in known.shape)
    s.states(s.output, Fact(known.dtype, sizes), [handle])


class Declared(Op):
    """A handle to a variable."""

    category = Category.STATE

    handle: Handle

    def run(self) -> Handle:
        return self.handle

    async def infer(self, s: Rules) -> None:
        infer_handle(s, s.output, self.handle.content)


class _Access(StateOp):
    lost_axis = "stored"


class Reference(Declared, StateOp):
    """A variable. Each node that is handed it reads it anew, or changes it."""

    def run(self, context: Context) -> Any:  # type: ignore[override]
        return _stored(context, self.handle) if self.handle.key in context.state else self.handle

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        yield copy(Cell(self.handle.key))

    async def infer(self, s: Rules) -> None:
        s.states(s.output, Fact.of(self.handle.content))


class Read(_Access):
    """The tensor that a variable holds; or what `then` makes of it and the other operands."""

    then: Op | None = None

    @property
    def summary(self) -> str:
        return f"Reads a variable. {self.then.summary}" if self.then else "The tensor that a variable holds."

    def run(self, context: Context, handle: Handle, *operands: Any) -> Any:
        tensor = _stored(context, as_handle(handle))
        return self.then.kernel()(tensor, *operands) if self.then else tensor

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        cell = Cell(operands[0].key)
        yield Transfer(None, _sources(cell, context.state[cell.key], operands), self.then)

    async def infer(self, s: Rules, handle: Variable, *operands: Variable) -> None:
        if self.then is None:
            return _infer_content(s, handle)
        return await self.then.infer(s, s.apply(Read(), handle), *operands)


class IsInitialised(_Access):
    """Whether a variable holds a tensor yet."""

    def run(self, context: Context, handle: Handle) -> Array:
        return np.array(as_handle(handle).key in context.state)

    async def infer(self, s: Rules, handle: Variable) -> None:
        s.states(s.output, Fact(BOOL, ()))


class Assign(_Access):
    """Gives a variable a new tensor: the operand, or what `update` makes of the old tensor and the operands."""

    update: Op | None = None
    keeps_shape: bool = False

    @property
    def summary(self) -> str:
        return f"Updates a variable. {self.update.summary}" if self.update else "Stores a tensor in a variable."

    def run(self, context: Context, handle: Handle, *operands: Array) -> Array:
        key, new = as_handle(handle).key, operands[0]
        if self.update:
            old = _stored(context, handle)
            new = np.asarray(self.update.kernel()(old, *operands))
            context.scratch[REPLACED] = {Cell(key): old}
        if not fits(new, handle.content):
            raise OperandError(f"the variable {key!r} is declared as {handle.content}, and cannot take {describe(new)}")
        if self.keeps_shape and key in context.state and context.state[key].shape != new.shape:
            raise OperandError(
                f"the variable {key!r} is {describe(context.state[key])}, and cannot take {describe(new)}"
            )
        context.state[key] = new
        return new

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        cell = Cell(operands[0].key)
        if self.update is None:
            yield from (copy(1, cell), copy(1))
            return
        sources = _sources(cell, context.scratch[REPLACED][cell], operands)
        yield from (Transfer(target, sources, self.update, context.state[cell.key]) for target in (cell, None))

    async def infer(self, s: Rules, handle: Variable, *operands: Variable) -> None:
        content = s.apply(Read(), handle)
        new = s.apply(self.update, content, *operands) if self.update else operands[0]
        s.like(new, content)
        for output in s.outputs:
            s.like(output, new)


class ByReference(Wrapper, StateOp):
    """An op of which some operands refer to variables. It takes a handle for those in `handed`."""

    stateful = True
    elementwise = False
    keeps_order = False

    variables: Mapping[int, Handle]
    handed: range

    def kernel(self) -> Callable[..., Any]:
        kernel = self.op.kernel()

        def run(context: Context, *operands: Any) -> Any:
            current = list(operands)
            for at, handle in self.variables.items():
                current[at] = handle if at in self.handed else _stored(context, handle)
            return kernel(context, *current) if self.op.stateful else kernel(*current)

        return run

    def moved(self, operand_count: int) -> Sequence[int]:
        return ()  # `transfers` says what it copies

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        current = list(operands)
        cells: dict[int | Cell, Cell] = {}
        is_update = isinstance(self.op, Assign) and self.op.update is not None
        replaced = context.scratch[REPLACED] if is_update else {}
        for at, handle in self.variables.items():
            if at in self.handed:
                current[at] = handle
            else:
                cells[at] = Cell(handle.key)
                current[at] = replaced.get(cells[at], context.state[handle.key])
        whole = Transfer(None, tuple(Source(at, data) for at, data in enumerate(current)), self.op)
        for transfer in self.op.transfers(context, *current) if isinstance(self.op, StateOp) else [whole]:
            sources = (source._replace(place=cells.get(source.place, source.place)) for source in transfer.sources)
            yield transfer._replace(sources=tuple(sources))

    async def infer(self, s: Rules, *operands: Variable) -> None:
        current = list(operands)
        for at, handle in self.variables.items():
            current[at] = s.apply(Declared(handle) if at in self.handed else Reference(handle))
        await self.op.infer(s, *current)

"""Variables: tensors in the session's state, which outlive a run.

`ReadState` and `WriteState` serve every format. A TensorFlow node finds its variable through a handle, which is its
first operand. A tract node (Load, Store) or an OpenVINO one (ReadValue, Assign) names its variable itself.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from explorer.dims import Size, bounds
from explorer.graph import Array, Category, Container, Context, Handle, OperandError, ValueType, describe, type_of
from explorer.graph.dtypes import BOOL, dtype_name
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import UninitialisedStateError
from explorer.graph.types import UNKNOWN, static_shape
from explorer.ops.base.effects import REPLACED, Cell, Source, StateOp, Transfer, copy
from explorer.ops.base.wrappers import Wrapper
from explorer.ops.op import Op
from explorer.solver import Fact, Rules, Variable


def _limits(size: Size | None) -> tuple[Any, Any]:
    """The least and the greatest size that a declaration allows. A symbol in it only sets bounds."""
    return (0, math.inf) if size is None else bounds(size)


def fits(tensor: Any, declared: ValueType) -> bool:
    """Whether `tensor` is an array of the declared dtype, rank and sizes, as far as those are known."""
    if not isinstance(tensor, np.ndarray) or (declared.dtype is not None and tensor.dtype != declared.dtype):
        return False
    if declared.shape is None or declared.shape == tensor.shape:
        return True
    pairs = zip(map(_limits, declared.shape), tensor.shape, strict=True)
    return len(declared.shape) == tensor.ndim and all(low <= size <= high for (low, high), size in pairs)


def _declaration(variable: Handle) -> str:
    """The variable's type with its bounds, as in "float32[..8, 2]"."""
    if variable.content.shape is None:
        return str(variable.content)
    limits = map(_limits, variable.content.shape)
    sizes = (str(low) if low == high else f"{low or ''}..{high}".removesuffix("inf") for low, high in limits)
    return f"{dtype_name(variable.content.dtype)}[{', '.join('?' if size == '..' else size for size in sizes)}]"


def _checked(tensor: Array, variable: Handle, lead: str) -> Array:
    """Raises OperandError unless the tensor fits the variable. A variable of unknown type takes any value."""
    if variable.content is not UNKNOWN and not fits(tensor, variable.content):
        raise OperandError(f"{lead} {describe(tensor)}, but the variable {variable.key!r} is {_declaration(variable)}")
    return tensor


def as_handle(operand: Any) -> Handle:
    if not isinstance(operand, Handle):
        raise OperandError(f"its first input must be a handle, but is {describe(operand)}")
    return operand


def _stored(context: Context, variable: Handle) -> Array:
    if variable.key not in context.state:
        raise UninitialisedStateError(
            f"the variable {variable.key!r} is not initialised. In a session, run its initialiser first, as in "
            f"session.run(outputs=[], targets=['init']), or set session.state[{variable.key!r}]. "
            "In the widget, use the Debug tab; with tgx run or tgx report, --init"
        )
    # Two nodes may declare one variable in two ways.
    return _checked(context.state[variable.key], variable, "the state holds")


def _sources(cell: Cell, content: Array, operands: Sequence[Any]) -> tuple[Source, ...]:
    """The sources of an op that takes a variable's tensor in place of the handle that is its first operand."""
    return Source(cell, content), *(Source(at, operands[at]) for at in range(1, len(operands)))


def infer_handle(s: Rules, output: Variable, content: ValueType) -> None:
    s.states(output, Fact(content.dtype, content.shape, Container.RESOURCE))


def _require_fit(s: Rules, x: Variable, variable: Handle) -> None:
    dtype, shape = variable.content.dtype, variable.content.shape
    why = f"{x.title} must fit the variable {variable.key!r}, which is {_declaration(variable)}"
    if dtype is not None:
        s.equals(x.dtype, dtype, why=why)
    if shape is None:
        return
    for dim, (low, high) in zip(s.ranked(x, len(shape)), map(_limits, shape), strict=True):
        if low == high:
            s.equals(dim, low, why=why)
        else:
            s.require(dim >= low, why)
            if high < math.inf:
                s.require(dim <= high, why)


class Declared(Op):
    """A handle to a variable."""

    category = Category.STATE

    handle: Handle

    @property
    def state_key(self) -> str:
        return self.handle.key

    def run(self) -> Handle:
        return self.handle

    async def infer(self, s: Rules) -> None:
        infer_handle(s, s.output, self.handle.content)


class Reference(Declared, StateOp):
    """A variable, passed by reference: each node that takes it reads its current tensor, or changes it."""

    def run(self, context: Context) -> Any:  # type: ignore[override]
        return _stored(context, self.handle) if self.handle.key in context.state else self.handle

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        yield copy(Cell(self.handle.key))

    async def infer(self, s: Rules) -> None:
        s.states(s.output, Fact.of(self.handle.content))


class _Access(StateOp):
    lost_axis = "stored"

    variable: Handle | None = None
    """The variable that the op names. If None, the op's first operand is a handle to it."""

    @property
    def state_key(self) -> str | None:
        return self.variable.key if self.variable else None

    def _resolve(self, operands: Sequence[Any]) -> tuple[Handle, Sequence[Any]]:
        """The variable, and the operands other than its handle."""
        return (self.variable, operands) if self.variable else (as_handle(operands[0]), operands[1:])


class IsInitialised(_Access):
    """Whether a variable holds a tensor yet."""

    def run(self, context: Context, handle: Handle) -> Array:
        return np.array(as_handle(handle).key in context.state)

    async def infer(self, s: Rules, handle: Variable) -> None:
        s.states(s.output, Fact(BOOL, ()))


class ReadState(_Access):
    """Reads a variable. One that the op names starts as the op's operand, or as zeros if the op has none."""

    then: Op | None = None
    """An op to apply to the tensor and to the operands after the handle."""
    like_initial: bool = False
    """The variable must keep the dtype and the shape of the operand that it starts as."""

    @property
    def identity(self) -> Hashable:
        return ReadState, self.then and self.then.identity

    @property
    def summary(self) -> str:
        if self.variable:
            return "Gives the tensor that a variable holds. Until one is stored, gives its input, or else zeros."
        return f"Reads a variable. {self.then.summary}" if self.then else "The tensor that a variable holds."

    def run(self, context: Context, *operands: Any) -> Any:
        variable, others = self._resolve(operands)
        if self.variable:
            return self._stored_or_initial(context, variable, *others)
        tensor = _stored(context, variable)
        return self.then.kernel()(tensor, *others) if self.then else tensor

    def _stored_or_initial(self, context: Context, variable: Handle, initial: Array | None = None) -> Array:
        if initial is not None:
            _checked(initial, variable, "its input is")
        if variable.key not in context.state:
            return _zeros(variable) if initial is None else initial
        stored = _stored(context, variable)
        if self.like_initial and type_of(stored) != type_of(initial):
            raise OperandError(
                f"{variable.key!r} holds {describe(stored)}, but must be {describe(initial)} like its input"
            )
        return stored

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        cell = Cell(self._resolve(operands)[0].key)
        if cell.key in context.state:
            yield Transfer(None, _sources(cell, context.state[cell.key], operands), self.then)
        elif operands:
            yield copy(0)

    async def infer(self, s: Rules, first: Variable | None = None, *others: Variable) -> None:
        if self.then:
            await self.then.infer(s, s.apply(ReadState(), first), *others)
        elif self.variable:
            self._infer_named(s, self.variable, first)
        elif first is not None:
            # Only the declared sizes are known, since the others may differ from one read to the next.
            known = first.fact()
            s.states(s.output, Fact(known.dtype, static_shape(known.shape)), [first])

    def _infer_named(self, s: Rules, variable: Handle, initial: Variable | None) -> None:
        if initial is not None:
            _require_fit(s, initial, variable)
            if self.like_initial:
                s.like(s.output, initial)
                return
        if variable.content.dtype is not None:
            s.equals(s.output.dtype, variable.content.dtype)
        if variable.content.shape is not None:
            sizes = [
                s.data_dependent(f"dim{axis}", at_least=low, at_most=high if high < math.inf else None)
                for axis, (low, high) in enumerate(map(_limits, variable.content.shape))
            ]
            s.shaped(s.output, sizes)


def _zeros(variable: Handle) -> Array:
    """Zeros of the smallest shape that the variable allows."""
    if variable.content.dtype is None or variable.content.shape is None:
        raise UninitialisedStateError(
            f"the variable {variable.key!r} has no initial value, and no dtype and rank for zeros. "
            f"Set session.state[{variable.key!r}] first"
        )
    shape = [int(_limits(size)[0]) for size in variable.content.shape]
    check_allocation(shape, variable.content.dtype.itemsize)
    return np.zeros(shape, variable.content.dtype)


class WriteState(_Access):
    """Stores its last operand in a variable. Its output, if it has one, is its first operand that is not a handle."""

    update: Op | None = None
    """An op that computes what is stored and given, from the old tensor and the operands after the handle."""
    keeps_shape: bool = False
    """The new tensor must have the shape of the old one."""
    has_effect: bool = False
    is_sink: bool = False

    @property
    def identity(self) -> Hashable:
        return WriteState, self.update and self.update.identity

    @property
    def summary(self) -> str:
        if self.variable:
            return "Stores its last input in a variable, and passes its first input on."
        return f"Updates a variable. {self.update.summary}" if self.update else "Stores a tensor in a variable."

    def moved(self, operand_count: int) -> Sequence[int]:
        return (0,) if self.variable else ()

    def run(self, context: Context, *operands: Any) -> Array:
        variable, tensors = self._resolve(operands)
        key = variable.key
        if self.update:
            old = _stored(context, variable)
            tensors = [np.asarray(self.update.kernel()(old, *tensors))]
            context.scratch[REPLACED] = {Cell(key): old}
        new = tensors[-1]
        if self.keeps_shape and key in context.state and context.state[key].shape != new.shape:
            raise OperandError(
                f"the variable {key!r} is {describe(context.state[key])}, and cannot take {describe(new)}"
            )
        context.state[key] = _checked(new, variable, "it stores")
        return tensors[0]

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        cell = Cell(self._resolve(operands)[0].key)
        if self.update is None:
            yield copy(0 if self.variable else 1)
            yield copy(len(operands) - 1, cell)
            return
        sources = _sources(cell, context.scratch[REPLACED][cell], operands)
        for target in (cell, None):
            yield Transfer(target, sources, self.update, context.state[cell.key])

    async def infer(self, s: Rules, *operands: Variable) -> None:
        if self.variable:
            given = operands[0]
            _require_fit(s, operands[-1], self.variable)
        else:
            content = s.apply(ReadState(), operands[0])
            given = s.apply(self.update, content, *operands[1:]) if self.update else operands[1]
            s.like(given, content)
        for output in s.outputs:
            s.like(output, given)  # but not its value, because folding that would drop the write


class ByReference(Wrapper, StateOp):
    """Wraps an op of which some operands are references to variables, so that it reads them when it runs."""

    stateful = True
    elementwise = False
    keeps_order = False

    variables: Mapping[int, Handle]
    """By the position of the operand."""
    handed: range
    """The positions at which the op takes the variable's handle instead of its tensor."""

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
        is_update = isinstance(self.op, WriteState) and self.op.update is not None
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

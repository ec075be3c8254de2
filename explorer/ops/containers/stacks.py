"""Stacks, and the base of all resources that last for one run.

Resources live in the run's scratch memory. Entries there are replaced, never changed, so snapshots can share them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from explorer.graph import Array, Container, Context, Handle, OperandError, ValueType, describe
from explorer.graph.dtypes import DType
from explorer.graph.types import common_shape
from explorer.ops.base.effects import Cell, StateOp, Transfer, copy
from explorer.ops.op import Op
from explorer.ops.state.variables import as_handle, infer_handle
from explorer.solver import Fact, Rules, Variable

RESOURCE_COUNT = "resources"
"""The entry of the scratch memory that counts the resources created so far."""

_Header = TypeVar("_Header")


class ResourceOp(StateOp):
    """The base of ops on stacks and TensorArrays."""

    lost_axis = "stored"

    def stores(self, operands: Sequence[Fact]) -> list[Fact]:
        """The facts of the elements that the op puts into its resource, given those of its operands."""
        return []


def create(context: Context, noun: str, content: ValueType, header: Any) -> Handle:
    """Creates a resource under a new key, so a node in a loop gets a separate one in each iteration."""
    number = context.scratch[RESOURCE_COUNT] = context.scratch.get(RESOURCE_COUNT, 0) + 1
    handle = Handle(f"{noun} {number}", content)
    context.scratch[handle.key] = header
    return handle


def header_of(context: Context, handle: Any, kind: type[_Header]) -> _Header:
    header = context.scratch.get(as_handle(handle).key)
    if not isinstance(header, kind):
        raise OperandError(f"{handle.key!r} has been closed, or is not the kind of resource that it needs")
    return header


def stored_in(s: Rules, maker: type[Op]) -> Fact:
    """The fact that holds for every element that any node puts into this node's resource."""
    found = s.accesses()
    if not found or not isinstance(found[0].op, maker) or not all(isinstance(op, ResourceOp) for op, _ in found):
        return Fact()
    facts = [fact for op, operands in found if isinstance(op, ResourceOp) for fact in op.stores(operands)]
    return facts[0] if len(facts) == 1 else Fact(None, common_shape([fact.shape for fact in facts]))


class _Stack(NamedTuple):
    limit: int
    size: int = 0
    top: Any = None
    """A linked list of pairs: the newest tensor, and the rest of the stack."""


class NewStack(ResourceOp):
    """A stack of tensors that lasts until the end of the run."""

    dtype: DType | None

    def run(self, context: Context, limit: Array) -> Handle:
        return create(context, "stack", ValueType(self.dtype), _Stack(int(limit)))

    async def infer(self, s: Rules, limit: Variable) -> None:
        infer_handle(s, s.output, ValueType(self.dtype))


class Push(ResourceOp):
    """Puts a tensor on a stack, and passes it on."""

    fills_container = True

    def stores(self, operands: Sequence[Fact]) -> list[Fact]:
        return [operands[1]]

    def run(self, context: Context, handle: Handle, tensor: Any) -> Any:
        limit, size, top = header_of(context, handle, _Stack)
        if size == limit:
            raise OperandError(f"the stack is full, with {size} tensors")
        context.scratch[handle.key] = _Stack(limit, size + 1, (tensor, top))
        return tensor

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        key = operands[0].key
        yield copy(1)
        yield copy(1, Cell(key, context.scratch[key].size - 1))

    async def infer(self, s: Rules, handle: Variable, tensor: Variable) -> None:
        s.routes(tensor, s.resource())
        s.alias(s.output, tensor)


class Pop(ResourceOp):
    """Takes the newest tensor off a stack."""

    dtype: DType | None
    """None for a stack of handles."""

    def run(self, context: Context, handle: Handle) -> Any:
        limit, size, top = header_of(context, handle, _Stack)
        if not size:
            raise OperandError("the stack is empty")
        if self.dtype is not None and getattr(top[0], "dtype", None) != self.dtype:
            raise OperandError(f"it reads {self.dtype}, but the stack holds {describe(top[0])}")
        context.scratch[handle.key] = _Stack(limit, size - 1, top[1])
        return top[0]

    def transfers(self, context: Context, *operands: Any) -> Iterator[Transfer]:
        key = operands[0].key
        yield copy(Cell(key, context.scratch[key].size))

    async def infer(self, s: Rules, handle: Variable) -> None:
        if self.dtype is None:
            s.contains(s.output, Container.RESOURCE)
        else:
            s.routes(s.resource(), s.output)
            known = stored_in(s, NewStack)
            s.states(s.output, Fact(self.dtype, known.shape, value=known.value))


class Close(ResourceOp):
    """Closes a stack or a TensorArray."""

    def run(self, context: Context, handle: Handle) -> tuple[()]:
        context.scratch.pop(as_handle(handle).key, None)
        return ()

    async def infer(self, s: Rules, handle: Variable) -> None:
        pass

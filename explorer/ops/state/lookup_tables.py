"""Lookup tables. Each is a Map in the session's state, and ops find it through a handle, their first operand."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.graph import Array, Category, Context, Handle, OperandError, describe
from explorer.graph.dtypes import INT64, DType, dtype_name
from explorer.graph.elements import Link, Tensor, along, broadcast
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import CannotRun, UninitialisedStateError
from explorer.graph.types import Map
from explorer.ops.base.checks import check_shape
from explorer.ops.op import Op
from explorer.ops.state.variables import Declared
from explorer.solver import Fact, Rules, Variable


@dataclass(frozen=True, repr=False)
class TableHandle(Handle):
    """A handle to a lookup table. Its `content` has the dtype and the shape of one value."""

    key_dtype: DType
    is_mutable: bool
    """A mutable table starts empty. Any other is filled once, and cannot be read before that."""
    markers: tuple[Any, ...] = ()
    """The keys that stand for unused buckets, in a table with open addressing."""

    @property
    def value_shape(self) -> Any:
        return self.content.shape

    def entries(self, context: Context) -> Map:
        if self.key not in context.state and not self.is_mutable:
            raise UninitialisedStateError(
                f"the table {self.key!r} is not initialised. In a session, run its initialiser first, as in "
                f"session.run(outputs=[], targets=['init_all_tables']), or set session.state[{self.key!r}] to a dict. "
                "In the widget, use the Debug tab; with tgx run or tgx report, --init"
            )
        return context.state[self.key] if self.key in context.state else Map({}, self.content.dtype)

    def listed_keys(self, keys: Array) -> list[Any]:
        self._check_dtype("keys", keys, self.key_dtype)
        return keys.ravel().tolist()

    def listed_values(self, values: Array, count: int) -> list[Any]:
        self._check_dtype("values", values, self.content.dtype)
        if values.size != count * math.prod(self.value_shape):
            raise OperandError(f"its values are {describe(values)}, but there are {count} keys")
        rows = values.reshape(count, *self.value_shape)
        return list(rows.copy()) if self.value_shape else rows.tolist()

    def stacked(self, values: list[Any], shape: tuple[int, ...]) -> Array:
        check_allocation((*shape, *self.value_shape), np.dtype(self.content.dtype).itemsize)
        return np.array(values, self.content.dtype).reshape((*shape, *self.value_shape))

    def _check_dtype(self, noun: str, operand: Array, dtype: DType | None) -> None:
        if operand.dtype != dtype:
            raise OperandError(f"its {noun} are {describe(operand)}, but those of {self.key!r} are {dtype_name(dtype)}")


def as_table(operand: Any) -> TableHandle:
    if not isinstance(operand, TableHandle):
        raise OperandError(f"its first input must be a lookup table, but is {describe(operand)}")
    return operand


class DeclaredTable(Declared):
    """A handle to a lookup table."""

    handle: TableHandle

    def run(self, *markers: Array) -> Handle:
        if any(marker.size != 1 for marker in markers):
            raise CannotRun("a table whose keys are vectors is not implemented")
        return replace(self.handle, markers=tuple(marker.item() for marker in markers))

    async def infer(self, s: Rules, *markers: Variable) -> None:
        await super().infer(s)


class TableOp(Op):
    """The base of ops that use a lookup table."""

    category = Category.STATE
    stateful = True
    lost_axis = "stored"


class _WriteTable(TableOp):
    async def infer(self, s: Rules, *operands: Variable) -> None:
        """It has no outputs."""


class ReadTable(TableOp):
    """The base of ops that do not change their table."""


class Find(ReadTable):
    """The value of each key in a lookup table, or the default for a key that is not there."""

    def run(self, context: Context, handle: Handle, keys: Array, default: Array) -> Array:
        table = as_table(handle)
        entries, wanted = table.entries(context), table.listed_keys(keys)
        if default.shape == table.value_shape:
            defaults = table.listed_values(default, 1) * len(wanted)
        else:
            check_shape("default", default, keys.shape + table.value_shape)
            defaults = table.listed_values(default, len(wanted))
        return table.stacked(list(map(entries.get, wanted, defaults)), keys.shape)

    def dependence(self, y: Tensor, table: Tensor, keys: Tensor, default: Tensor) -> list[Link]:
        return [along(keys, y, range(keys.ndim)), broadcast(default, y)]

    async def infer(self, s: Rules, table: Variable, keys: Variable, default: Variable) -> None:
        s.equals(s.output.dtype, default.dtype)
        value_shape = [] if default.rank.content == 0 else await table.shape
        s.shaped(s.output, [*await keys.shape, *value_shape])


class TableSize(ReadTable):
    """The number of keys in a lookup table."""

    def run(self, context: Context, handle: Handle) -> Array:
        return np.array(len(context.state.get(as_table(handle).key, ())), INT64)

    async def infer(self, s: Rules, table: Variable) -> None:
        s.states(s.output, Fact(INT64, ()))


class Export(ReadTable):
    """All keys of a lookup table, and their values. Their order is not specified."""

    def run(self, context: Context, handle: Handle) -> tuple[Array, Array]:
        table = as_table(handle)
        if table.markers:
            raise CannotRun("exporting the buckets of a dense table is not implemented")
        entries = table.entries(context)
        return np.array(list(entries), table.key_dtype), table.stacked(list(entries.values()), (len(entries),))

    async def infer(self, s: Rules, table: Variable) -> None:
        keys, values = s.outputs_up_to(2)
        s.shaped(keys, [count := s.data_dependent()])
        s.shaped(values, [count, *await table.shape])


class FillTable(_WriteTable):
    """Replaces the contents of a lookup table with keys and their values."""

    def run(self, context: Context, handle: Handle, *operands: Array) -> tuple[()]:
        table = as_table(handle)
        keys, values = self.contents(table, *operands)
        pairs = list(zip(table.listed_keys(keys), table.listed_values(values, keys.size), strict=True))
        entries = Map([pair for pair in pairs if pair[0] not in table.markers], table.content.dtype)
        if not table.is_mutable:
            for key, value in pairs:
                if value is not entries[key] and value != entries[key]:
                    raise OperandError(f"the key {key!r} has two values, {value!r} and {entries[key]!r}")
            if context.state.get(table.key, entries).keys() != entries.keys():
                raise OperandError(f"the table {table.key!r} is already initialised with other keys")
            entries = context.state.get(table.key, entries)
        context.state[table.key] = entries
        return ()

    def contents(self, table: TableHandle, *operands: Array) -> tuple[Array, ...]:
        """The keys and the values."""
        return operands


class UpdateTable(_WriteTable):
    """Sets the values of some keys in a lookup table. Without values, it removes those keys."""

    def run(self, context: Context, handle: Handle, keys: Array, values: Array | None = None) -> tuple[()]:
        table = as_table(handle)
        if not table.is_mutable:
            raise OperandError(f"the table {table.key!r} is not mutable")
        entries, changed = Map(table.entries(context), table.content.dtype), table.listed_keys(keys)
        if values is None:
            for key in changed:
                entries.pop(key, None)
        else:
            entries.update(zip(changed, table.listed_values(values, keys.size), strict=True))
        context.state[table.key] = entries
        return ()

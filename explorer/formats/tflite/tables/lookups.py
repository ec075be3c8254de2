"""Hash tables, on the lookup tables that TensorFlow's ops use too."""

from __future__ import annotations

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tflite.nodes import LiteNode
from explorer.graph import Array, Container, Context, Handle, OperandError, ValueType
from explorer.graph.dtypes import INT64
from explorer.graph.elements import Link, Tensor, along
from explorer.graph.types import Map
from explorer.ops.op import Op
from explorer.ops.state import lookup_tables
from explorer.ops.state.lookup_tables import DeclaredTable, TableHandle, as_table
from explorer.solver import Fact, Rules, Variable


class Find(lookup_tables.Find):
    """The value of each key in a hash table, or the default for a key that is not there."""

    def run(self, context: Context, handle: Handle, keys: Array, default: Array) -> Array:
        if default.size != 1:
            raise OperandError(f"its default must be one value, not {default.size}")
        return super().run(context, handle, keys, default.reshape(()))

    def dependence(self, y: Tensor, table: Tensor, keys: Tensor, default: Tensor) -> list[Link]:
        return [along(keys, y, range(keys.ndim)), along(default, y, [None] * default.ndim)]

    async def infer(self, s: Rules, table: Variable, keys: Variable, default: Variable) -> None:
        s.equals(s.output.dtype, default.dtype)
        s.shaped(s.output, await keys.shape)


class Import(lookup_tables.FillTable):
    """Fills a hash table, unless it is filled already. A repeated key keeps its first value."""

    has_effect = is_sink = True

    def run(self, context: Context, handle: Handle, *operands: Array) -> tuple[()]:
        table, (keys, values) = as_table(handle), operands
        if table.key not in context.state:
            pairs = list(zip(table.listed_keys(keys), table.listed_values(values, keys.size), strict=True))
            context.state[table.key] = Map(pairs[::-1], table.content.dtype)
        return ()


class Size(lookup_tables.TableSize):
    """The number of keys in a hash table, as a vector of one element."""

    def run(self, context: Context, handle: Handle) -> Array:
        return super().run(context, handle).reshape(1)

    async def infer(self, s: Rules, table: Variable) -> None:
        s.states(s.output, Fact(INT64, (1,)))


def _table(node: LiteNode) -> Op:
    content = ValueType(node.dtype("value_dtype"), (), Container.MAP)
    return DeclaredTable(TableHandle(f"table {node.integer('table_id')}", content, node.dtype("key_dtype"), False))


TABLE: Entries = {
    "HASHTABLE": OpSchema("-> resource", _table),
    "HASHTABLE_FIND": OpSchema("resource keys:any default:T -> T", Find()),
    "HASHTABLE_IMPORT": OpSchema("resource keys:any values:any ->", Import()),
    "HASHTABLE_SIZE": OpSchema("resource -> int64", Size()),
}

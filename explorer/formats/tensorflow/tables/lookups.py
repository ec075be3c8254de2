"""Lookup tables. The op types without "V2" pass the handle as a reference to a string, which here is a handle too."""

from __future__ import annotations

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tensorflow.assets import Assets
from explorer.formats.tensorflow.tensors import TfNode
from explorer.formats.tensorflow.vocabularies import FillFromText
from explorer.graph import Container, OperandError, ValueType
from explorer.io.files import GivenData
from explorer.ops.op import Op
from explorer.ops.state.lookup_tables import DeclaredTable, Export, FillTable, Find, TableHandle, TableSize, UpdateTable


def _table(node: TfNode) -> Op:
    name, container = node.text("shared_name", "") or node.name, node.text("container", "")
    shape = node.shape("value_shape") or ()
    if None in shape:
        raise OperandError("the shape of its values must be known")
    content = ValueType(node.dtype("value_dtype"), shape, Container.MAP)
    key = f"{container}/{name}" if container else name
    return DeclaredTable(TableHandle(key, content, node.dtype("key_dtype"), is_mutable="Mutable" in node.op_type))


def from_text_file(assets: Assets) -> dict[str, OpSchema]:
    """The entry that needs the files of the model that is being read."""

    def make(node: TfNode) -> Op:
        columns, size = (node.integer("key_index"), node.integer("value_index")), node.integer("vocab_size", -1)
        return FillFromText(assets, *columns, size, node.text("delimiter", "\t"), node.integer("offset", 0))

    return {"InitializeTableFromTextFile InitializeTableFromTextFileV2": OpSchema("resource string(0) ->", make)}


TABLE: Entries = {
    **from_text_file(Assets(GivenData())),
    "HashTable HashTableV2 MutableHashTable MutableHashTableV2": OpSchema("-> resource", _table),
    "InitializeTable InitializeTableV2": OpSchema("resource Tkey(1) Tval(1) ->", FillTable()),
    "LookupTableExport LookupTableExportV2": OpSchema("resource -> keys:Tkeys values:Tvalues", Export()),
    "LookupTableFind LookupTableFindV2": OpSchema("resource Tin Tout -> Tout", Find()),
    "LookupTableImport LookupTableImportV2": OpSchema("resource Tin Tout ->", FillTable()),
    "LookupTableInsert LookupTableInsertV2": OpSchema("resource Tin Tout ->", UpdateTable()),
    "LookupTableRemoveV2": OpSchema("resource Tin ->", UpdateTable()),
    "LookupTableSize LookupTableSizeV2": OpSchema("resource -> int64", TableSize()),
    "MutableDenseHashTableV2": OpSchema("key_dtype key_dtype -> resource", _table),
    "MutableHashTableOfTensors MutableHashTableOfTensorsV2": OpSchema("-> resource", _table),
}

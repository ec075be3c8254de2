"""Sequences and optionals."""

from __future__ import annotations

import dataclasses

from explorer.dims import SymbolTable
from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.onnx.tensors import read_type
from explorer.formats.op_schema import Entries, OpSchema
from explorer.graph.dtypes import FLOAT32
from explorer.ops.base.op import Op
from explorer.ops.containers import optionals, sequences


def _optional(node: OnnxNode) -> Op:
    if node.has_input(0):
        return optionals.WrapOptional()
    content = read_type(node["type"], SymbolTable(()))
    # Named sizes in this type are not symbols of the model.
    shape = content.shape and tuple(size if isinstance(size, int) else None for size in content.shape)
    return optionals.EmptyOptional(dataclasses.replace(content, shape=shape))


TABLE: Entries = {
    "ConcatFromSequence": lambda node: sequences.ConcatFromSequence(node["axis"], bool(node["new_axis"])),
    "Optional": _optional,
    "OptionalGetElement": optionals.UnwrapOptional(),
    "OptionalHasElement": optionals.HasElement(),
    "SequenceAt": sequences.SequenceAt(),
    "SequenceConstruct": sequences.SequenceConstruct(),
    "SequenceEmpty": lambda node: sequences.SequenceEmpty(node.optional_dtype("dtype") or FLOAT32),
    "SequenceErase": sequences.SequenceErase(),
    "SequenceInsert": sequences.SequenceInsert(),
    "SequenceLength": sequences.SequenceLength(),
    "SplitToSequence": OpSchema(
        "split:(0-1)", lambda node: sequences.SplitToSequence(node["axis"], bool(node["keepdims"]))
    ),
}

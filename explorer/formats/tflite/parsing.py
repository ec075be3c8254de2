"""Parses a whole flatbuffer into records, so that any damage is found as the model is loaded."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

import tflite

from explorer.errors import ExplorerError, ModelError
from explorer.formats.tflite.fields import Damage, enum_names, numbers, outside_bytes, pick, tables, text
from explorer.formats.tflite.options import builtin_options, custom_options
from explorer.formats.tflite.records import Model, Operator, Signature, Subgraph, Tensor
from explorer.formats.tflite.tensors import read_tensor
from explorer.io.files import AGAIN, File
from explorer.io.spool import Spool

_SCHEMA_VERSION = 3
_SMALLEST_TABLE = 8  # bytes, with the offset that points to it
_BAD_OFFSET = (struct.error, TypeError, ValueError, LookupError, AttributeError, OverflowError)
"""What the accessors raise when an offset leads outside the file, or to something else than the schema says."""


def parse(file: File) -> Model:
    with file.open() as stream:
        data = Spool().copy(stream, 0, file.size(stream))
    try:
        return _model(tflite.Model.GetRootAs(data), data)
    except ExplorerError:
        raise
    except Damage as damage:
        raise damaged(file, str(damage)) from None
    except _BAD_OFFSET:
        raise damaged(file, f"it refers to data that its {len(data):,} bytes do not hold") from None


def damaged(file: File, how: str) -> ModelError:
    return ModelError(f"{file} is a damaged or truncated TFLite file: {how}. {AGAIN}")


def _model(root: Any, data: memoryview) -> Model:
    if root.Version() != _SCHEMA_VERSION:
        raise Damage(f"it states the schema version {root.Version()}, and only version {_SCHEMA_VERSION} exists")
    graphs = tables(root, "Subgraphs")
    if not graphs:
        raise Damage("it has no subgraph")
    if sum(graph.TensorsLength() + graph.OperatorsLength() for graph in graphs) * _SMALLEST_TABLE > len(data):
        raise Damage(f"it lists more tensors and operators than its {len(data):,} bytes can hold")
    buffers = [_buffer(buffer, data) for buffer in tables(root, "Buffers")]
    codes = list(map(_op_type, tables(root, "OperatorCodes")))
    subgraphs = [_subgraph(graph, buffers, codes, data) for graph in graphs]
    signatures = {text(each.SignatureKey()): _signature(each, subgraphs) for each in tables(root, "SignatureDefs")}
    return Model(text(root.Description()), subgraphs, signatures)


def _buffer(buffer: Any, data: memoryview) -> memoryview:
    if buffer.Offset() > 1:  # 1 is the converter's placeholder
        return outside_bytes(data, buffer.Offset(), buffer.Size())
    return buffer.DataAsNumpy().data if buffer.DataLength() else data[:0]


def _op_type(code: Any) -> tuple[str, bool]:
    """The name of an op type, and whether it is a custom one."""
    number = code.BuiltinCode()
    if number == tflite.BuiltinOperator.CUSTOM:
        return text(code.CustomCode()) or "CUSTOM", True
    return enum_names(tflite.BuiltinOperator).get(number, f"BUILTIN_{number}"), False


def _subgraph(
    graph: Any, buffers: Sequence[memoryview], codes: Sequence[tuple[str, bool]], data: memoryview
) -> Subgraph:
    stored, fed = tables(graph, "Tensors"), set(numbers(graph, "Inputs"))
    states_ranks = any(table.HasRank() for table in stored)
    tensors = [
        read_tensor(table, buffers, states_ranks=states_ranks, is_input=at in fed) for at, table in enumerate(stored)
    ]

    def operands(operator: Any, field: str) -> list[Tensor | None]:
        return [None if at == -1 else pick(tensors, at, "tensor") for at in numbers(operator, field)]

    operators = []
    for each in tables(graph, "Operators"):
        op_type, is_custom = pick(codes, each.OpcodeIndex(), "operator code")
        options = custom_options(each, data) if is_custom else builtin_options(each)
        inputs, outputs, intermediates = (operands(each, field) for field in ("Inputs", "Outputs", "Intermediates"))
        operators.append(Operator(op_type, is_custom, inputs, outputs, intermediates, options))
    fed_tensors, results = (
        [pick(tensors, at, "tensor") for at in numbers(graph, end)] for end in ("Inputs", "Outputs")
    )
    return Subgraph(tensors, fed_tensors, results, operators)


def _signature(signature: Any, subgraphs: Sequence[Subgraph]) -> Signature:
    tensors = pick(subgraphs, signature.SubgraphIndex(), "subgraph").tensors
    inputs, outputs = (
        {text(entry.Name()): pick(tensors, entry.TensorIndex(), "tensor") for entry in tables(signature, end)}
        for end in ("Inputs", "Outputs")
    )
    return Signature(signature.SubgraphIndex(), inputs, outputs)

"""Writes small TFLite files, so that tests need no converter."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
import tflite
from flatbuffers import flexbuffers


@dataclass(eq=False)
class Tensor:
    """A tensor with `data` is an input of the model, unless it `is_stored`."""

    dtype: object
    shape: tuple = ()
    data: object = None
    is_stored: bool = False
    scale: object = None
    zero: object = 0
    axis: int = 0
    name: str = ""
    fields: dict = field(default_factory=dict)


def fed(data, **details):
    data = np.asarray(data)
    return Tensor(data.dtype, data.shape, data, **details)


def stored(data, dtype=None, **details):
    return fed(np.asarray(data, dtype), is_stored=True, **details)


@dataclass
class Operator:
    op_type: str
    inputs: list
    outputs: list
    options: object = None
    """A `Table` for a builtin op, or a dict or bytes for a custom one."""
    intermediates: tuple = ()


class Table:
    """A table of the schema. Fields have the accessors' names, and vectors of numbers are arrays."""

    def __init__(self, kind, **fields):
        self.kind, self.fields = kind, fields


def _written(builder, value):
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [_written(builder, each) for each in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    if not isinstance(value, Table):
        return value
    fields = {name: _written(builder, each) for name, each in value.fields.items() if each is not None}
    getattr(tflite, f"{value.kind}Start")(builder)
    for name, each in fields.items():
        getattr(tflite, f"{value.kind}Add{name}")(builder, each)
    return getattr(tflite, f"{value.kind}End")(builder)


def _bytes(tensor):
    if np.dtype(tensor.dtype).name == "int4":
        halves = np.append(tensor.data.astype(np.int8).ravel(), np.zeros(tensor.data.size % 2, np.int8)) & 15
        return (halves[::2] | halves[1::2] << 4).tobytes()
    return tensor.data.tobytes()


class _File:
    def __init__(self):
        self.buffers, self.op_types = [b""], []

    def tensor(self, tensor, name):
        quantisation = None
        if tensor.scale is not None:
            scales = np.atleast_1d(np.float32(tensor.scale))
            zeros = np.full(scales.shape, tensor.zero, np.int64)
            quantisation = Table(
                "QuantizationParameters", Scale=scales, ZeroPoint=zeros, QuantizedDimension=tensor.axis
            )
        if tensor.is_stored:
            self.buffers.append(_bytes(tensor))
        kind = tensor.dtype if isinstance(tensor.dtype, str) else np.dtype(tensor.dtype).name
        fields = {
            "Name": tensor.name or name,
            "Type": getattr(tflite.TensorType, kind.upper()),
            "Shape": np.int32(tensor.shape),
            "Buffer": (len(self.buffers) - 1) * tensor.is_stored,
            "Quantization": quantisation,
        }
        return Table("Tensor", **fields | tensor.fields)

    def operator(self, operator, places):
        self.op_types.append(operator.op_type)
        fields = {"OpcodeIndex": len(self.op_types) - 1, "Intermediates": places(operator.intermediates)}
        if isinstance(options := operator.options, Table):
            second = "" if hasattr(tflite.BuiltinOptions, options.kind) else "2"
            number = getattr(getattr(tflite, f"BuiltinOptions{second}"), options.kind)
            fields |= {f"BuiltinOptions{second}Type": number, f"BuiltinOptions{second}": options}
        elif options is not None:
            fields["CustomOptions"] = np.frombuffer(
                options if isinstance(options, bytes) else flexbuffers.Dumps(options), np.uint8
            )
        return Table("Operator", Inputs=places(operator.inputs), Outputs=places(operator.outputs), **fields)

    def subgraph(self, inputs, outputs, operators):
        used = (tensor for each in operators for tensor in (*each.inputs, *each.outputs, *each.intermediates))
        tensors = list(dict.fromkeys(filter(None, (*inputs, *outputs, *used))))

        def places(some):
            return np.int32([-1 if tensor is None else tensors.index(tensor) for tensor in some])

        return Table(
            "SubGraph",
            Tensors=[self.tensor(tensor, f"t{at}") for at, tensor in enumerate(tensors)],
            Inputs=places(inputs),
            Outputs=places(outputs),
            Operators=[self.operator(each, places) for each in operators],
        )


def _code(op_type):
    number = getattr(tflite.BuiltinOperator, op_type, tflite.BuiltinOperator.CUSTOM)
    custom = op_type if number == tflite.BuiltinOperator.CUSTOM else None
    return Table(
        "OperatorCode",
        DeprecatedBuiltinCode=min(number, 127),
        BuiltinCode=number,
        CustomCode=custom,
        Version=2 if op_type == "BROADCAST_TO" else 1,
    )


def model_bytes(*subgraphs, outside_at=None):
    """Each subgraph is its inputs, outputs and operators. With `outside_at`, the weights follow at that offset."""
    file, builder, tail = _File(), flatbuffers.Builder(), b""
    graphs, buffers = [file.subgraph(*each) for each in subgraphs], []
    for data in file.buffers:
        if outside_at and data:
            buffers.append(Table("Buffer", Offset=outside_at + len(tail), Size=len(data)))
            tail += data
        else:
            buffers.append(Table("Buffer", Data=np.frombuffer(data, np.uint8) if data else None))
    root = Table("Model", Version=3, OperatorCodes=list(map(_code, file.op_types)), Subgraphs=graphs, Buffers=buffers)
    builder.Finish(_written(builder, root), b"TFL3")
    return bytes(builder.Output()).ljust(outside_at or 0, b"\0") + tail


def one_operator(operator, **options):
    """A model of one operator, and its inputs in order."""
    inputs = [each for each in operator.inputs if each and each.data is not None and not each.is_stored]
    return model_bytes((inputs, operator.outputs, [operator]), **options), [each.data for each in inputs]

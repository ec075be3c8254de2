"""One value stored as a protobuf message: ONNX's tensor, sequence or optional, or TensorFlow's tensor."""

from __future__ import annotations

from typing import Any

import onnx
from google.protobuf.message import DecodeError

from explorer.errors import InputError
from explorer.formats.files import File
from explorer.formats.onnx.tensors import Weights, text
from explorer.formats.tensorflow import schema
from explorer.formats.tensorflow.tensors import weight_of
from explorer.graph import Container, ValueType

_LAST_HEADER = 3  # the fields of TensorFlow's tensor after this one hold its elements


def read_proto(file: File, expected: ValueType) -> tuple[str, Any] | None:
    """Its name and value; None if it is no such message. The wire does not say which kind a message is."""
    data = file.read()
    tensor = _parsed(onnx.TensorProto(), data)
    is_tensor = tensor is not None and tensor.data_type and not tensor.HasField("segment")
    if expected.optional and (optional := _parsed(onnx.OptionalProto(), data)) and optional.ListFields():
        if optional.HasField("sequence_value"):
            return text(optional.name), _sequence(optional.sequence_value, file)
        if optional.HasField("tensor_value"):
            return text(optional.name), Weights(file).dense(optional.tensor_value).array
        if optional.ByteSize() == onnx.OptionalProto(name=optional.name, elem_type=optional.elem_type).ByteSize():
            return text(optional.name), None
    if is_tensor and expected.container is not Container.SEQUENCE:
        return text(tensor.name), Weights(file).dense(tensor).array
    if (sequence := _parsed(onnx.SequenceProto(), data)) and sequence.elem_type:
        return text(sequence.name), _sequence(sequence, file)
    theirs = _parsed(schema.new("Tensor"), data)
    if (
        theirs
        and theirs.HasField("tensor_shape")
        and any(field.number > _LAST_HEADER for field, _ in theirs.ListFields())
    ):
        weight = weight_of(theirs, file.name)
        return None if isinstance(weight, str) else ("", weight.array)
    return None


def _parsed(message: Any, data: bytes) -> Any:
    try:
        message.MergeFromString(data)
    except DecodeError:
        return None
    return message


def _sequence(proto: onnx.SequenceProto, file: File) -> list[Any]:
    known = onnx.SequenceProto(name=text(proto.name), elem_type=proto.elem_type, tensor_values=proto.tensor_values)
    if proto.ByteSize() > known.ByteSize():
        raise InputError(f"{file} is not a sequence of tensors, though one is expected there. Check the path.")
    return [Weights(file).dense(tensor).array for tensor in proto.tensor_values]

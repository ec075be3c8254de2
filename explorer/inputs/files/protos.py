"""One value stored as a protobuf message: ONNX's tensor, sequence or optional, or TensorFlow's tensor."""

from __future__ import annotations

import re
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from explorer.errors import InputError
from explorer.formats.onnx.tensors import Weights
from explorer.formats.tensorflow import schema
from explorer.formats.tensorflow.tensors import weight_of
from explorer.graph import Array, Container, ValueType
from explorer.io.files import File
from explorer.io.protobuf import read_json_proto, read_textproto, text
from explorer.io.texts import leading_text

_LAST_HEADER = 3  # the fields of TensorFlow's tensor after this one hold its elements
_TEXTPROTO_START = re.compile(r"(?:dims: \d+\s+)*+data_type:")
_JSON_KEYS = re.compile(r'"data_?type"\s*:', re.IGNORECASE), re.compile(r'"(?:dims|raw_?data)"\s*:', re.IGNORECASE)


def read_proto(file: File, expected: ValueType) -> tuple[str, Any] | None:
    """The name and value in the file, or None. Protobuf does not store a message's type, so each is tried."""
    data = _from_text(file) if is_text_proto(file.head) else file.read()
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
    tf_tensor = _parsed(schema.new("Tensor"), data)
    if (
        tf_tensor
        and tf_tensor.HasField("tensor_shape")
        and any(field.number > _LAST_HEADER for field, _ in tf_tensor.ListFields())
    ):
        weight = weight_of(tf_tensor, file.name)
        return None if isinstance(weight, str) else ("", weight.array)
    return None


def is_text_proto(head: bytes) -> bool:
    """Whether the file is a TensorProto in textproto or JSON, as onnx.save_tensor writes them."""
    start = leading_text(head).lstrip()
    if start.startswith("{"):
        return all(key.search(start) for key in _JSON_KEYS)
    return _TEXTPROTO_START.match(start) is not None


def _from_text(file: File) -> bytes:
    read = read_json_proto if leading_text(file.head).lstrip().startswith("{") else read_textproto
    return read(file, "text of a TensorProto", onnx.TensorProto()).SerializeToString()


def array_in(message: Any) -> Array | None:
    """The array in an ONNX or TensorFlow TensorProto object; None for any other object."""
    match getattr(getattr(message, "DESCRIPTOR", None), "full_name", None):
        case "onnx.TensorProto":
            return Weights(None).dense(message).array
        case "tensorflow.TensorProto":
            weight = weight_of(schema.new("Tensor").FromString(message.SerializeToString()), "the input")
            return None if isinstance(weight, str) else weight.array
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

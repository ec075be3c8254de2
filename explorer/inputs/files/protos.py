"""One value stored as a protobuf message: ONNX's tensor, sequence or optional, or TensorFlow's tensor."""

from __future__ import annotations

import re
from typing import Any

import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from explorer.errors import InputError
from explorer.formats.onnx.tensors import Weights, text
from explorer.formats.tensorflow import schema
from explorer.formats.tensorflow.tensors import weight_of
from explorer.graph import Array, Container, ValueType
from explorer.io.files import File
from explorer.io.protobuf_errors import text_error
from explorer.io.texts import decode, glimpse

_LAST_HEADER = 3  # the fields of TensorFlow's tensor after this one hold its elements
_TEXTPROTO_START = re.compile(r"(?:dims: \d+\s+)*+data_type:")
_JSON_KEYS = re.compile(r'"data_?type"\s*:', re.IGNORECASE), re.compile(r'"(?:dims|raw_?data)"\s*:', re.IGNORECASE)


def read_proto(file: File, expected: ValueType) -> tuple[str, Any] | None:
    """Its name and value; None if it is no such message. The wire does not say which kind a message is."""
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
    theirs = _parsed(schema.new("Tensor"), data)
    if (
        theirs
        and theirs.HasField("tensor_shape")
        and any(field.number > _LAST_HEADER for field, _ in theirs.ListFields())
    ):
        weight = weight_of(theirs, file.name)
        return None if isinstance(weight, str) else ("", weight.array)
    return None


def is_text_proto(head: bytes) -> bool:
    """As onnx.save_tensor writes textproto and JSON."""
    start = glimpse(head).lstrip()
    if start.startswith("{"):
        return all(key.search(start) for key in _JSON_KEYS)
    return _TEXTPROTO_START.match(start) is not None


def _from_text(file: File) -> bytes:
    written = decode(file.read(), file)
    parser: Any = json_format if written.lstrip().startswith("{") else text_format
    try:
        return parser.Parse(written, onnx.TensorProto()).SerializeToString()
    except (parser.ParseError, ValueError, RecursionError) as error:
        raise text_error(file, "text of a TensorProto", written, error) from None


def array_in(message: Any) -> Array | None:
    """If it is a TensorProto in memory, of ONNX or of TensorFlow."""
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

"""Converts TensorFlow's types, shapes, tensors and attributes to Python values, for the op table."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explorer.errors import InputError, ModelError
from explorer.formats.attributes import SourceNode
from explorer.formats.op_schema import Unsupported
from explorer.formats.tensorflow.schema import REFERENCE, TYPE_NAMES
from explorer.graph import Array, OperandError, Shape, Weight
from explorer.graph.dtypes import STRING, DType, parse_dtype
from explorer.io.protobuf import text, varint
from explorer.io.texts import decode_string
from explorer.io.weight_files import as_array, check_unfolded
from explorer.ops.array.padding import zero_value

_LISTS = {
    "float32": "float_val",
    "float64": "double_val",
    "complex64": "scomplex_val",
    "complex128": "dcomplex_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
    "bool": "bool_val",
}


class Function(NamedTuple):
    """An attribute that names a function of the library."""

    name: str
    attributes: Mapping[str, Any]

    def __repr__(self) -> str:
        return self.name


def type_of(code: int) -> DType | str:
    """The dtype with this code; or the name of a type that has no dtype, such as "resource" or "variant"."""
    name = TYPE_NAMES.get(code % REFERENCE, "invalid").lower()
    try:
        return parse_dtype(name)
    except InputError:
        return name


def shape_of(proto: Any) -> Shape | None:
    return None if proto.unknown_rank else tuple(dim.size if dim.size >= 0 else None for dim in proto.dim)


def weight_of(proto: Any, owner: str) -> Weight | str:
    """The tensor as a weight; or the name of its type, if that has no dtype."""
    dtype, shape = type_of(proto.dtype), tuple(dim.size for dim in proto.tensor_shape.dim)
    if isinstance(dtype, str):
        return dtype
    damaged = f"The tensor in the node '{owner}' is damaged: %s. Download or export the model again."
    if min(shape, default=0) < 0:
        raise ModelError(damaged % f"it has the shape {list(shape)}")

    def read() -> Array:
        if 0 in shape or not proto.HasField("tensor_content"):
            check_unfolded(owner, shape, dtype)
        try:
            return _contents(proto, dtype, shape)
        except (ValueError, OverflowError, MemoryError):
            raise ModelError(damaged % f"its data do not make {dtype.name}{list(shape)}") from None

    return Weight(dtype, shape, read)


def _contents(proto: Any, dtype: DType, shape: tuple[int, ...]) -> Array:
    if content := proto.tensor_content:
        return strings(content, shape, 0) if dtype == STRING else as_array(memoryview(content), dtype, shape)
    listed, size = _listed(proto, dtype), math.prod(shape)
    if listed.size <= 1:  # a tensor whose elements are all equal stores just one
        return np.broadcast_to(listed.reshape(()) if listed.size else zero_value(dtype), shape)
    return np.concatenate([listed, np.repeat(listed[-1:], size - listed.size)]).reshape(shape)


def _listed(proto: Any, dtype: DType) -> Array:
    if dtype == STRING:
        return np.array(list(map(decode_string, proto.string_val)), STRING)
    if dtype.name in ("float16", "bfloat16"):
        return np.array(proto.half_val, np.int64).astype(np.uint16).view(dtype)
    if dtype.name.startswith(("float8", "float4")):
        return np.frombuffer(proto.float8_val, dtype)
    numbers = getattr(proto, _LISTS.get(dtype.name, "int_val"))
    if dtype.kind == "c":
        return np.array(numbers, np.finfo(dtype).dtype).view(dtype)
    return np.array(numbers, dtype if dtype.name in _LISTS else np.int32).astype(dtype)


def strings(data: bytes | memoryview, shape: tuple[int, ...], gap: int) -> Array:
    """Decodes a string tensor, which holds all the lengths, then `gap` bytes, then all the contents."""
    lengths, at = [], 0
    for _ in range(math.prod(shape)):
        length, at = varint(data, at)
        lengths.append(length)
    at += gap
    if at + sum(lengths) != len(data):
        raise ValueError("the strings do not have the stated lengths")
    return np.array([decode_string(bytes(data[at : (at := at + length)])) for length in lengths], STRING).reshape(shape)


def attributes_of(pairs: Any, owner: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Decodes a node's attributes. In a function, placeholders take their values from the call's `arguments`."""

    def decode(kind: str, value: Any) -> Any:
        match kind:
            case "s":
                return decode_string(value)
            case "type":
                return type_of(value)
            case "shape":
                return shape_of(value)
            case "tensor":
                return weight_of(value, owner)
            case "func":
                return Function(text(value.name), attributes_of(value.attr, owner, arguments))
            case "list":
                return [decode(field.name, item) for field, items in value.ListFields() for item in items]
        return value

    attributes = {}
    for pair in pairs:
        for field, value in pair.value.ListFields():
            if field.name != "placeholder":
                attributes[text(pair.key)] = decode(field.name, value)
            elif value in arguments:
                attributes[text(pair.key)] = arguments[value]
    return attributes


@dataclass(eq=False, kw_only=True)
class TfNode(SourceNode):
    """The file does not list a node's outputs, so the reader fills them in from the op's schema."""

    name: str

    def convert(self, value: Any, kind: type[Any]) -> Any:
        if kind is np.dtype and isinstance(value, str):
            raise Unsupported(f"{self.op_type} on the type {value}")
        return value

    def shape(self, name: str) -> Shape | None:
        """A shape attribute. Its default is a shape of unknown rank."""
        return None if self.get(name) is None else self.typed(name, tuple)

    def schema_arguments(self, variables: Sequence[str]) -> tuple[Hashable, ...]:
        return tuple([self._schema_argument(name) for name in variables])

    def _schema_argument(self, name: str) -> Hashable:
        value = self.attributes.get(name)
        if isinstance(value, list):
            return tuple([each if isinstance(each, np.dtype | str) else None for each in value])
        if not isinstance(value, np.dtype | str | int | None):
            raise OperandError(f"its attribute '{name}' is {value!r}, which is neither a type nor a count")
        return value

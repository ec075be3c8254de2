"""Saves a Network that was read from ONNX, in the format that the file's suffix names."""

from __future__ import annotations

import contextlib
import itertools
import mmap
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError, Message
from onnx import numpy_helper

from explorer.errors import InputError
from explorer.formats.onnx.rewriting import model_proto
from explorer.graph import Network, ValueType, Weight
from explorer.graph.rewriting import Rewrite
from explorer.io.writing import Target, Writer, sources_of

_PROTOBUF_LIMIT = 2**31 - 2**26
_SMALLEST_EXTERNAL = 1024  # bytes; runtimes need small tensors, such as shapes, in the model itself
_ALIGNMENT = 4096  # so that a runtime can map each tensor
_BINARY = "protobuf"
_FORMATS = {
    **dict.fromkeys((".onnx", ".pb"), _BINARY),
    **dict.fromkeys((".onnxtxt", ".onnxtext"), "onnxtxt"),
    **dict.fromkeys((".textproto", ".txtpb", ".pbtxt", ".prototxt"), "textproto"),
    **dict.fromkeys((".json", ".onnxjson"), "json"),
}
_TEXT_ERRORS = (ValueError, RuntimeError, DecodeError, onnx.parser.ParseError, text_format.Error, json_format.Error)


def save(network: Network, type_of: Callable[[str], ValueType], path: Any, companions: Mapping[Target, Writer]) -> None:
    """Saves the model with its `companions`. Weights over protobuf's limit of 2 GB go into a data file."""
    target = Target(path, sources_of(network))
    form = _FORMATS[target.suffix_among(_FORMATS, "A model")]
    model = model_proto(network, Rewrite(type_of))
    model.training_info.extend(network.source.model.training_info)  # a folded or extracted model has none
    if _stored_bytes(network) > _PROTOBUF_LIMIT:
        name = _data_name(target.path)
        companions = {**companions, target.beside(name): lambda draft: _move_weights(model, draft, name)}
    target.write(lambda draft: draft.write_bytes(_serialised(model, form, target)), companions)


def write_with_data_file(network: Network, path: Path) -> None:
    """Writes a temporary copy for a runtime to open. It holds only one weight in memory at a time."""
    location = f"{path.name}.data"
    with path.with_name(location).open("wb") as stream:

        def store(name: str, weight: Weight) -> onnx.TensorProto:
            _move_data(tensor := numpy_helper.from_array(weight.read(), name), stream, location)
            return tensor

        model = model_proto(network, Rewrite(lambda name: network.values[name].declared), store)
    path.write_bytes(model.SerializeToString())


def _stored_bytes(network: Network) -> int:
    weights = [value.weight for value in network.values.values()]
    weights += [attribute for node in network.nodes for attribute in node.attributes.values()]
    return sum(weight.array.nbytes for weight in {each for each in weights if isinstance(each, Weight)})


def _data_name(model: Path) -> str:
    """`<model>.data`, or a numbered name if that file holds anything but the weights of the model being replaced."""

    def is_free(name: str) -> bool:
        if not os.path.lexists(model.with_name(name)):
            return True
        others = (file for file in model.parent.iterdir() if file.suffix.lower() in _FORMATS and file != model)
        return _mentions(model, name) and not any(_mentions(file, name) for file in others)

    numbered = (f"{model.name}.{number}.data" for number in itertools.count(2))
    return next(filter(is_free, itertools.chain([f"{model.name}.data"], numbered)))


def _mentions(file: Path, name: str) -> bool:
    if os.path.isfile(file):
        with contextlib.suppress(OSError, ValueError), file.open("rb") as stream:
            return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ).find(os.fsencode(name)) >= 0
    return False


def _move_weights(model: onnx.ModelProto, file: Path, location: str) -> None:
    """Moves the data of the large tensors into `file`, which the model will know as `location`."""
    with file.open("wb") as stream:
        for tensor in _tensors(model):
            _move_data(tensor, stream, location)


def _move_data(tensor: onnx.TensorProto, stream: BinaryIO, location: str) -> None:
    if len(data := tensor.raw_data) >= _SMALLEST_EXTERNAL:
        stream.write(bytes(-stream.tell() % _ALIGNMENT))
        onnx.external_data_helper.set_external_data(tensor, location, stream.tell(), len(data))
        stream.write(data)
        tensor.ClearField("raw_data")


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, content in message.ListFields():
        if field.message_type is not None:
            for part in [content] if isinstance(content, Message) else content:
                yield from _tensors(part)


def _serialised(model: onnx.ModelProto, form: str, target: Target) -> bytes:
    """The bytes of the model. Text formats can lose information, so text is parsed again and compared."""
    serializer = onnx.serialization.registry.get(form)
    if form == _BINARY:
        return bytes(serializer.serialize_proto(model))
    lost = "its contents"
    with contextlib.suppress(*_TEXT_ERRORS), warnings.catch_warnings(action="ignore"):  # "onnxtxt is experimental"
        text = serializer.serialize_proto(model)
        if not (lost := _first_difference(model, serializer.deserialize_proto(text, onnx.ModelProto()), "model")):
            return bytes(text)
    raise InputError(
        f"The '{target.path.suffix}' format cannot hold this model: {lost} would be lost or changed. "
        f"Save it as '{target.path.stem}.onnx'."
    )


def _first_difference(ours: Any, theirs: Any, place: str) -> str:
    """The path of the first field in which two messages differ in meaning, or ""."""
    if isinstance(ours, Message):
        ours, theirs = _fields(ours), _fields(theirs)
        pairs = [(ours.get(name), theirs.get(name), f"{place}.{name}") for name in ours | theirs]
    elif isinstance(ours, list) and len(ours) == len(theirs or ()):
        pairs = [(*pair, f"{place}[{at}]") for at, pair in enumerate(zip(ours, theirs, strict=True))]
    else:
        return "" if repr(ours) == repr(theirs) else place  # repr tells -0.0 from 0.0, and takes NaN to equal NaN
    return next(filter(None, itertools.starmap(_first_difference, pairs)), "")


def _fields(message: Message | None) -> dict[str, Any]:
    """The fields that say something. A tensor's elements are compared as bytes, however it stores them."""
    if isinstance(message, onnx.TensorProto) and message.data_location != onnx.TensorProto.EXTERNAL:
        plain = numpy_helper.from_array(numpy_helper.to_array(message), message.name)
        plain.MergeFrom(onnx.TensorProto(doc_string=message.doc_string, metadata_props=message.metadata_props))
        message = plain
    return {
        field.name: content if isinstance(content, Message | str | bytes | int | float) else list(content)
        for field, content in (message.ListFields() if message is not None else ())
        if content not in ("", b"") and (field.name, content) != ("model_version", 0)
    }

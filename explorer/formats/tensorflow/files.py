"""Opens a GraphDef, a MetaGraph or a SavedModel."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from explorer.errors import InputError, ModelError
from explorer.formats.tensorflow import schema
from explorer.formats.tensorflow.checkpoint import Checkpoint
from explorer.graph import Network
from explorer.io import detect
from explorer.io.files import AGAIN, File, GivenData
from explorer.io.protobuf_errors import text_error, undecodable
from explorer.io.resolve import SAVED_MODEL_NAMES
from explorer.io.texts import decode

_UNKNOWN_FIELD = re.compile(r'Message type "(\w+)" has no field named "(\w+)"')
_FULLY_KNOWN = ("Node", "NamedAttribute", "Attribute", "List", "Shape", "Dim")


def is_message(source: Any) -> bool:
    """Whether it is one of TensorFlow's own objects for a graph."""
    name = getattr(getattr(source, "DESCRIPTOR", None), "full_name", None)
    return name in ("tensorflow.GraphDef", "tensorflow.MetaGraphDef", "tensorflow.SavedModel")


def read_message(source: Any, signature: str | None, tags: Iterable[str] | None) -> Network:
    file, kind = GivenData(), source.DESCRIPTOR.name.removesuffix("Def")
    return _read(_from_binary(kind, source.SerializeToString(), file), file, signature, tags)


def read_file(file: File, signature: str | None, tags: Iterable[str] | None) -> Network:
    return _read(_parse(file), file, signature, tags)


def _read(message: Any, file: File, signature: str | None, tags: Iterable[str] | None) -> Network:
    from explorer.formats.tensorflow.reader import read_meta_graph  # with its tables, which other files do not need

    is_saved_model = message.DESCRIPTOR.name == "SavedModel"
    meta = _choose_meta_graph(message.meta_graphs if is_saved_model else [message], tags, file)
    if not meta.graph_def.node:
        raise ModelError(f"{file} holds no nodes: it is not a TensorFlow graph, or is a truncated file. {AGAIN}")
    checkpoint = None
    if file.name and (is_saved_model or meta.HasField("saver_def") or meta.HasField("meta_info_def")):
        index = "variables/variables.index" if is_saved_model else file.companion(".index")
        # A SavedModel with a saver is nothing without its variables, so it is an error to run it if they are missing.
        if (is_saved_model and meta.saver_def.restore_op_name) or file.has_beside(index):
            checkpoint = Checkpoint(file, index)
    name = file.folder_name if file.plain_name.name in SAVED_MODEL_NAMES else file.name
    return read_meta_graph(meta, name or "model", checkpoint, signature)


def _filled(kind: str, fill: Callable[[Any], object]) -> Any:
    """A message of that kind; but a graph comes inside a MetaGraph that has nothing else."""
    message = schema.new("MetaGraph" if kind == "Graph" else kind)
    fill(message.graph_def if kind == "Graph" else message)
    return message


def _parse(file: File) -> Any:
    data = file.read()
    if file.kind is detect.Format.TENSORFLOW_TEXT:
        return _from_text(decode(data, file), file)
    if detect.BINARY_SAVED_MODEL.match(data):
        return _from_binary("SavedModel", data, file)
    # Where a MetaGraph has its graph, a graph has its functions, and those do not pass for nodes.
    try:
        meta = schema.new("MetaGraph").FromString(data)
    except DecodeError:
        return _from_binary("Graph", data, file)
    return meta if meta.graph_def.node and meta.graph_def.node[0].op else _from_binary("Graph", data, file)


def _from_binary(kind: str, data: bytes, file: File) -> Any:
    try:
        return _filled(kind, lambda message: message.MergeFromString(data))
    except DecodeError as error:
        raise undecodable(file, "a TensorFlow model", data, error) from None


def _from_text(text: str, file: File) -> Any:
    """The schema leaves out fields that do not matter here, but a slip in one that does must not pass as such."""
    start = detect.TENSORFLOW_TEXT_START.match(text)
    kind = detect.TENSORFLOW_TEXT_KINDS[start[1]] if start else "Graph"
    try:
        try:
            return _filled(kind, lambda message: text_format.Parse(text, message))
        except text_format.ParseError as error:
            unknown = _UNKNOWN_FIELD.search(str(error))
            if not unknown or (unknown[1] in _FULLY_KNOWN and not unknown[2].startswith("experimental")):
                raise
        return _filled(kind, lambda message: text_format.Parse(text, message, allow_unknown_field=True))
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise text_error(file, "TensorFlow text", text, error) from None


def _choose_meta_graph(metas: Any, tags: Iterable[str] | None, file: File) -> Any:
    if tags is None and len(metas) == 1:
        return metas[0]
    wanted = {"serve"} if tags is None else {tags} if isinstance(tags, str) else set(tags)
    found = [sorted(map(schema.text, meta.meta_info_def.tags)) for meta in metas]
    for meta, own in zip(metas, found, strict=True):
        if set(own) == wanted:
            return meta
    advice = f"Give one of {', '.join(map(str, found))} as `tags`." if any(found) else "It has no tags."
    raise InputError(f"{file} has no graph with the tags {sorted(wanted)}. {advice}")

"""Tells TensorFlow's kinds of file apart by their content, and opens them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from explorer.errors import InputError, ModelError
from explorer.formats.tensorflow import schema
from explorer.formats.tensorflow.checkpoint import Checkpoint
from explorer.formats.tensorflow.reader import read_meta_graph
from explorer.graph import Network

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_TEXT_KINDS = {
    **dict.fromkeys((b"node", b"library", b"versions"), "Graph"),
    **dict.fromkeys((b"meta_info_def", b"graph_def"), "MetaGraph"),
    **dict.fromkeys((b"saved_model_schema_version", b"meta_graphs"), "SavedModel"),
}
_TEXT_START = re.compile(rb"(?:\s|#[^\n]*+)*+(%b)\s*[:{<]" % b"|".join(_TEXT_KINDS))
# ONNX starts with its version, which is never 1 in practice. A graph starts with a node, and that with its name.
_BINARY_SAVED_MODEL = re.compile(rb"\x08\x01\x12[\x80-\xff]*[\x00-\x7f][\x0a\x12]")
_BINARY_GRAPH = re.compile(
    rb"\x0a[\x80-\xff]*[\x00-\x7f][\x0a\x12\x22\x2a]|\x0a\x00\x12|\x12[\x80-\xff]*[\x00-\x7f]\x0a"
)
_PLAIN_TEXT = re.compile(rb"[\t\n\r -~]*")
_UNKNOWN_FIELD = re.compile(r'Message type "(\w+)" has no field named "(\w+)"')
_FULLY_KNOWN = ("Node", "NamedAttribute", "Attribute", "List", "Shape", "Dim")
_CURE = "Download or export it again."


def _is_message(source: Any) -> bool:
    """Whether it is one of TensorFlow's own objects for a graph."""
    name = getattr(getattr(source, "DESCRIPTOR", None), "full_name", None)
    return name in ("tensorflow.GraphDef", "tensorflow.MetaGraphDef", "tensorflow.SavedModel")


def model_file(path: Path) -> Path:
    """The file that a SavedModel's folder stands for; any other path as it is."""
    return next((path / name for name in _SAVED_MODEL_FILES if (path / name).is_file()), path)


def recognises(data: Any, path: Path | None) -> bool:
    if not isinstance(data, bytes):
        return _is_message(data)
    is_binary = _BINARY_SAVED_MODEL.match(data) or (_BINARY_GRAPH.match(data) and not _PLAIN_TEXT.fullmatch(data[:256]))
    return bool(is_binary or _TEXT_START.match(data) or (path and path.suffix in (".pbtxt", ".meta")))


def read(source: Any, path: Path | None, signature: str | None, tags: Iterable[str] | None) -> Network:
    """`source` is bytes or a message."""
    where = f"'{path}'" if path else "The given data"
    if _is_message(source):
        kind = source.DESCRIPTOR.name.removesuffix("Def")
        message = _from_binary(kind, source.SerializeToString(), where)
    else:
        message = _parse(source, where)
    name, index = path.name if path else "model", None
    if message.DESCRIPTOR.name == "SavedModel":
        meta = _choose_meta_graph(message.meta_graphs, tags, where)
        if path is not None:
            name = path.absolute().parent.name if path.name in _SAVED_MODEL_FILES else name
            index = path.parent / "variables" / "variables.index"
    else:
        meta = _choose_meta_graph([message], tags, where)
        index = path.with_suffix(".index") if path and path.suffix == ".meta" else None
    if not meta.graph_def.node:
        raise ModelError(f"{where} holds no nodes: it is not a TensorFlow graph, or is truncated. {_CURE}")
    # A SavedModel with a saver is nothing without its variables, so it is an error to run it if they are missing.
    is_expected = message.DESCRIPTOR.name == "SavedModel" and meta.saver_def.restore_op_name
    checkpoint = Checkpoint(index) if index and (is_expected or index.is_file()) else None
    return read_meta_graph(meta, name, checkpoint, signature)


def _filled(kind: str, fill: Callable[[Any], object]) -> Any:
    """A message of that kind; but a graph comes inside a MetaGraph that has nothing else."""
    message = schema.new("MetaGraph" if kind == "Graph" else kind)
    fill(message.graph_def if kind == "Graph" else message)
    return message


def _parse(data: bytes, where: str) -> Any:
    if start := _TEXT_START.match(data):
        return _from_text(_TEXT_KINDS[start[1]], data, where)
    if _BINARY_SAVED_MODEL.match(data):
        return _from_binary("SavedModel", data, where)
    # Where a MetaGraph has its graph, a graph has its functions, and those do not pass for nodes.
    try:
        meta = schema.new("MetaGraph").FromString(data)
    except DecodeError:
        return _from_binary("Graph", data, where)
    return meta if meta.graph_def.node and meta.graph_def.node[0].op else _from_binary("Graph", data, where)


def _from_binary(kind: str, data: bytes, where: str) -> Any:
    try:
        return _filled(kind, lambda message: message.MergeFromString(data))
    except DecodeError:
        raise ModelError(f"{where} is not a TensorFlow model, or is damaged or truncated. {_CURE}") from None


def _from_text(kind: str, data: bytes, where: str) -> Any:
    """The schema leaves out fields that do not matter here, but a slip in one that does must not pass as such."""
    try:
        try:
            return _filled(kind, lambda message: text_format.Parse(data.decode(), message))
        except text_format.ParseError as error:
            unknown = _UNKNOWN_FIELD.search(str(error))
            if not unknown or (unknown[1] in _FULLY_KNOWN and not unknown[2].startswith("experimental")):
                raise
        return _filled(kind, lambda message: text_format.Parse(data.decode(), message, allow_unknown_field=True))
    except (text_format.ParseError, UnicodeDecodeError, RecursionError) as error:
        raise ModelError(
            f"{where} is not a TensorFlow model in text form: {str(error)[:300]}. Mend it there."
        ) from None


def _choose_meta_graph(metas: Any, tags: Iterable[str] | None, where: str) -> Any:
    if tags is None and len(metas) == 1:
        return metas[0]
    wanted = {"serve"} if tags is None else {tags} if isinstance(tags, str) else set(tags)
    found = [sorted(map(schema.text, meta.meta_info_def.tags)) for meta in metas]
    for meta, own in zip(metas, found, strict=True):
        if set(own) == wanted:
            return meta
    cure = f"Give one of {', '.join(map(str, found))} as `tags`." if any(found) else "It has no tags."
    raise InputError(f"{where} has no graph with the tags {sorted(wanted)}. {cure}")

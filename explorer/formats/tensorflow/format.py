"""TensorFlow's GraphDef, MetaGraph and SavedModel as a Format."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from explorer.errors import InputError, ModelError
from explorer.formats.base import Format
from explorer.formats.tensorflow import schema
from explorer.formats.tensorflow.assets import Assets
from explorer.formats.tensorflow.checkpoint import Checkpoint
from explorer.graph import Network
from explorer.io import protobuf
from explorer.io.files import File, GivenData
from explorer.io.texts import BLANKS, decode, is_binary, leading_text

_MESSAGE_BY_FIRST_FIELD = {
    **dict.fromkeys(("node", "library", "versions"), "Graph"),
    **dict.fromkeys(("meta_info_def", "graph_def", "saver_def", "object_graph_def"), "MetaGraph"),
    **dict.fromkeys(("collection_def", "signature_def", "asset_file_def"), "MetaGraph"),
    **dict.fromkeys(("saved_model_schema_version", "meta_graphs"), "SavedModel"),
}
_TEXT_START = re.compile(rf"{BLANKS}({'|'.join(_MESSAGE_BY_FIRST_FIELD)})\s*[:{{<]")
_UNKNOWN_FIELD = re.compile(r'Message type "(\w+)" has no field named "(\w+)"')
_SPELT_OUT_ANY = re.compile(r"\[type\.googleapis\.com/(?:\w+\.)*(\w+)\](?=\s*:?\s*[{<])")
_DEBUG_INFO = "debug/saved_model_debug_info.pb"
_FULLY_KNOWN = ("Node", "NamedAttribute", "Attribute", "List", "Shape", "Dim")


class TensorFlow(Format):
    name = "TensorFlow"
    options = ("signature", "tags")
    folder_files = ("saved_model.pb", "saved_model.pbtxt")
    channels_last = True
    text_start = "GraphDef text with 'node {'"

    def sniff(self, head: bytes) -> bool:
        if _TEXT_START.match(leading_text(head)):
            return True
        return is_binary(head) and bool(_possible_kinds(head))

    def read(self, file: File, **options: Any) -> Network:
        return _read(_parse(file), file, **options)

    def accepts(self, source: object) -> bool:
        name = getattr(getattr(source, "DESCRIPTOR", None), "full_name", None)
        return name in ("tensorflow.GraphDef", "tensorflow.MetaGraphDef", "tensorflow.SavedModel")

    def read_object(self, source: Any, **options: Any) -> Network:
        file, kind = GivenData(), source.DESCRIPTOR.name.removesuffix("Def")
        return _read(_from_binary(kind, source.SerializeToString(), file), file, **options)

    def diagnose(self, file: File) -> None:
        if re.fullmatch(r"\.(index|data-\d+-of-\d+)", file.plain_name.suffix):
            raise ModelError(
                f"{file} is not a model, but seems to hold the weights of one. Give the .meta or saved_model.pb."
            )


def _read(message: Any, file: File, signature: str | None = None, tags: Iterable[str] | None = None) -> Network:
    from explorer.formats.tensorflow.reader import read_meta_graph  # its op tables are slow to import

    is_saved_model = message.DESCRIPTOR.name == "SavedModel"
    meta = _choose_meta_graph(message.meta_graphs if is_saved_model else [message], tags, file)
    if not meta.graph_def.node:
        raise file.lacks("nodes", "not a TensorFlow graph")
    checkpoint = None
    if file.name and (is_saved_model or meta.HasField("saver_def") or meta.HasField("meta_info_def")):
        index = "variables/variables.index" if is_saved_model else file.companion(".index")
        # A SavedModel with a saver needs its variables, so running it is an error if they are missing.
        if (is_saved_model and meta.saver_def.restore_op_name) or file.has_beside(index):
            checkpoint = Checkpoint(file, index)
    name = file.folder_name if file.plain_name.name in TensorFlow.folder_files else file.name
    return read_meta_graph(
        meta, name or "model", checkpoint, Assets(file), signature, _debug_info(file, is_saved_model)
    )


def _debug_info(file: File, is_saved_model: bool) -> Any:
    """The stack traces in a SavedModel's folder. The model works without them, so damaged ones count as none."""
    if file.name and is_saved_model and file.has_beside(_DEBUG_INFO):
        with contextlib.suppress(DecodeError, ModelError):
            return schema.new("DebugInfo").FromString(file.beside(_DEBUG_INFO).read())
    return schema.new("DebugInfo")


def _filled(kind: str, fill: Callable[[Any], object]) -> Any:
    """A new message, filled by `fill`. A Graph is wrapped in an otherwise empty MetaGraph."""
    message = schema.new("MetaGraph" if kind == "Graph" else kind)
    fill(message.graph_def if kind == "Graph" else message)
    return message


def _parse(file: File) -> Any:
    data = file.read()
    if start := _TEXT_START.match(leading_text(file.head)):
        return _from_text(_MESSAGE_BY_FIRST_FIELD[start[1]], decode(data, file), file)
    *others, last = _possible_kinds(file.head) or ["Graph"]
    # The three kinds use the same field numbers, so the right one is that in which the nodes have ops.
    for kind in others:
        with contextlib.suppress(DecodeError):
            message = schema.new(kind).FromString(data)
            metas = message.meta_graphs if kind == "SavedModel" else [message]
            if any(node.op for meta in metas for node in meta.graph_def.node[:1]):
                return message
    return _from_binary(last, data, file)


def _possible_kinds(head: bytes) -> list[str]:
    kinds = ("SavedModel", "MetaGraph", "Graph")
    return [kind for kind in kinds if protobuf.starts_as(head, schema.new(kind).DESCRIPTOR)]


def _from_binary(kind: str, data: bytes, file: File) -> Any:
    try:
        return _filled(kind, lambda message: message.MergeFromString(data))
    except DecodeError as error:
        raise protobuf.binary_error(file, "a TensorFlow model", data, error) from None


def _from_text(kind: str, text: str, file: File) -> Any:
    """Parses strictly first, so that a misspelt field of a node is an error. Our schema omits other fields."""
    text = _SPELT_OUT_ANY.sub(
        lambda found: found[1].ljust(len(found[0])), text
    )  # as a plain field, in the same columns
    try:
        try:
            return _filled(kind, lambda message: text_format.Parse(text, message))
        except text_format.ParseError as error:
            unknown = _UNKNOWN_FIELD.search(str(error))
            if not unknown or (unknown[1] in _FULLY_KNOWN and not unknown[2].startswith("experimental")):
                raise
        return _filled(kind, lambda message: text_format.Parse(text, message, allow_unknown_field=True))
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise protobuf.text_error(file, "TensorFlow text", text, error) from None


def _choose_meta_graph(metas: Any, tags: Iterable[str] | None, file: File) -> Any:
    if tags is None and len(metas) == 1:
        return metas[0]
    wanted = {"serve"} if tags is None else {tags} if isinstance(tags, str) else set(tags)
    found = [sorted(map(protobuf.text, meta.meta_info_def.tags)) for meta in metas]
    for meta, own in zip(metas, found, strict=True):
        if set(own) == wanted:
            return meta
    advice = f"Give one of {', '.join(map(str, found))} as `tags`." if any(found) else "It has no tags."
    raise InputError(f"{file} has no graph with the tags {sorted(wanted)}. {advice}")

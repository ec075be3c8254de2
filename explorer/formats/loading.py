"""From a path, bytes or a parsed model to a Network."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx

from explorer.errors import InputError, ModelError
from explorer.formats import tract
from explorer.formats.onnx.parsing import parse_model
from explorer.formats.onnx.reader import read_model
from explorer.formats.tensorflow import files as tensorflow
from explorer.graph import Network
from explorer.graph.gc_pause import collector_paused
from explorer.io.detect import Format, UnsupportedFile
from explorer.io.files import File, GivenData
from explorer.io.resolve import model_at, model_in

_DOMAINS = {tract.DOMAIN: tract.find_op}


@collector_paused()
def load_network(source: Any, signature: str | None = None, tags: Iterable[str] | None = None) -> Network:
    if tensorflow.is_message(source):
        return tensorflow.read_message(source, signature, tags)
    file = GivenData() if isinstance(source, onnx.ModelProto) else _model_file(source)
    network = _read(source, file, signature, tags)
    return replace(network, files=file.model_paths)


def _read(source: Any, file: File, signature: str | None, tags: Iterable[str] | None) -> Network:
    if file.kind in (Format.TENSORFLOW, Format.TENSORFLOW_TEXT):
        return tensorflow.read_file(file, signature, tags)
    if signature is not None or tags is not None:
        raise InputError("Only a TensorFlow model has a `signature` or `tags`. Leave them out.")
    if file.kind in (Format.IR, Format.XML):
        from explorer.formats.openvino.reader import read_ir  # with its tables, which other files do not need

        return read_ir(file)
    if isinstance(source, onnx.ModelProto):
        model = onnx.ModelProto()
        model.CopyFrom(source)  # weights are read lazily, and the caller may go on changing theirs
    else:
        model = parse_model(file)
    return read_model(model, file.name or model.graph.name or "model", file, _DOMAINS)


def _model_file(source: Any) -> File:
    if isinstance(source, bytes | bytearray | memoryview):
        file = model_in(GivenData(bytes(source)))
    elif not isinstance(source, str | os.PathLike):
        raise ModelError(f"Cannot load a {type(source).__name__}. Give a path, bytes, a ModelProto or a GraphDef.")
    elif not (path := os.fsdecode(source)):
        raise ModelError("The path is empty. Give that of a model.")
    elif ("\n" in path or "://" in path) and not os.path.exists(path):
        advice = "Download the model first" if "\n" not in path else "To load a model's text, give text.encode()"
        raise ModelError(f"{path[:60]!r} is not a path. {advice}.")
    else:
        file = model_at(Path(os.path.expanduser(path)))
    if isinstance(file.kind, UnsupportedFile):
        raise ModelError(file.kind.about(file))
    return file

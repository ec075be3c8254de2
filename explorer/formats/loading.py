"""From a path, bytes or a parsed model to a Network."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx

from explorer.errors import InputError, ModelError, suggestion
from explorer.formats import tract
from explorer.formats.onnx.reader import parse_model, read_model
from explorer.formats.openvino.document import is_ir
from explorer.formats.openvino.reader import read_ir
from explorer.formats.tensorflow import files as tensorflow
from explorer.graph import Network
from explorer.graph.collector import collector_paused

_DOMAINS = {tract.DOMAIN: tract.find_op}


@collector_paused()
def load_network(source: Any, signature: str | None = None, tags: Iterable[str] | None = None) -> Network:
    path = None
    if isinstance(source, str | os.PathLike):
        path = tensorflow.model_file(Path(os.path.expanduser(source)))
        if path.suffix == ".bin" and path.with_suffix(".xml").is_file():
            raise ModelError(f"'{path}' holds only the constants of a model. Load '{path.with_suffix('.xml')}'.")
        source = _read_file(path)
    elif isinstance(source, bytearray | memoryview):
        source = bytes(source)
    if tensorflow.recognises(source, path):
        return tensorflow.read(source, path, signature, tags)
    if signature is not None or tags is not None:
        raise InputError("Only a TensorFlow model has a `signature` or `tags`. Leave them out.")
    if isinstance(source, onnx.ModelProto):
        own = onnx.ModelProto()
        own.CopyFrom(source)  # weights are read lazily, and the caller may go on changing theirs
        return read_model(own, source.graph.name or "model", None, _DOMAINS)
    if not isinstance(source, bytes):
        raise ModelError(f"Cannot load a {type(source).__name__}. Give a path, bytes, a ModelProto or a GraphDef.")
    if is_ir(source):
        return read_ir(source, path)
    model = parse_model(source, f"'{path}'" if path else "The given data")
    return read_model(model, path.name if path else model.graph.name or "model", path, _DOMAINS)


def _read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        neighbours = os.listdir(path.parent) if path.parent.is_dir() else []
        where = "" if path.is_absolute() else f" in {Path.cwd()}"
        raise ModelError(
            f"There is no file '{path}'{where}.{suggestion(path.name, neighbours) or ' Check the path.'}"
        ) from None
    except IsADirectoryError:
        raise ModelError(f"'{path}' is a folder. Give the path of the model file in it.") from None
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot read '{path}': {getattr(error, 'strerror', error)}. Check the path and its permissions."
        ) from None

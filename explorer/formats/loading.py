"""Loads a Network from a path, from bytes or from a parsed model."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from explorer.errors import InputError, ModelError
from explorer.formats import registry
from explorer.formats.base import Format
from explorer.formats.resolve import model_at, model_in
from explorer.graph import Network
from explorer.graph.gc_pause import collector_paused
from explorer.io.files import File, GivenData


@collector_paused()
def load_network(source: Any, signature: str | None = None, tags: Iterable[str] | None = None) -> Network:
    file = _model_file(source)
    format = _format_of_object(source) if file is None else registry.identify(file.head)
    if not isinstance(format, Format):
        assert file is not None
        raise registry.unrecognised(file)
    options = {name: value for name, value in (("signature", signature), ("tags", tags)) if value is not None}
    for name in options:
        if name not in format.options:
            others = registry.names(other for other in registry.formats() if name in other.options)
            raise InputError(f"Only a {others} model takes `{name}`. Leave it out.")
    with registry.calling(format):
        network = format.read_object(source, **options) if file is None else format.read(file, **options)
        if network.format != format.name:
            raise ValueError(f"its network has the format {network.format!r}, not {format.name!r}")
    return network if file is None else replace(network, files=file.model_paths)


def _format_of_object(source: Any) -> Format:
    for format in registry.formats():
        with registry.calling(format):
            if format.accepts(source):
                return format
    raise registry.with_plugin_failures(
        f"Cannot load a {type(source).__name__}. Give a path, bytes, a ModelProto or a GraphDef."
    )


def _model_file(source: Any) -> File | None:
    """The file that holds the graph; None if `source` is neither a path nor bytes."""
    if isinstance(source, GivenData):
        return model_in(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return model_in(GivenData(bytes(source)))
    if not isinstance(source, str | os.PathLike):
        return None
    if not (path := os.fsdecode(source)):
        raise ModelError("The path is empty. Give the path of a model.")
    if ("\n" in path or "://" in path) and not os.path.exists(path):
        advice = "Download the model first" if "\n" not in path else "To load a model's text, give text.encode()"
        raise ModelError(f"{path[:60]!r} is not a path. {advice}.")
    return model_at(Path(os.path.expanduser(path)))

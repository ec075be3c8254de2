"""Loads a Network from a parsed model, from bytes, or from the path of a file, a folder or an archive."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from explorer.errors import InputError, ModelError, suggestion
from explorer.formats import registry, unsupported
from explorer.formats.base import Format
from explorer.formats.exporting import is_keras_model
from explorer.graph import Network
from explorer.graph.gc_pause import collector_paused
from explorer.io.archives import MOST_FILES, Archive, is_archive
from explorer.io.downloads import EMPTY, HTML, UnsupportedFile
from explorer.io.files import DiskFile, File, GivenData
from explorer.phrases import quoted

_MOST_LISTED = 8
_Kind = Format | UnsupportedFile | None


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
    return network if file is None else replace(network, files=file.model_paths, file=file if file.path else None)


def load_export(
    source: Any, example: Any, dynamic_shapes: Any, signature: str | None, tags: Iterable[str] | None
) -> Network:
    """Exports an object of PyTorch or Keras, and loads the export. Only this imports either framework."""
    if is_keras_model(source):
        from explorer.formats.tensorflow.keras_export import export_keras

        export = export_keras(source, example)
    else:
        from explorer.formats.torch.export import export_torch

        export = export_torch(source, example, dynamic_shapes)
    network, tensors = load_network(export.source, signature, tags), export.example
    names = network.required_inputs
    by_name = tensors if isinstance(tensors, Mapping) else dict(zip(names, tensors, strict=False))
    is_complete = len(tensors) == len(names) and by_name.keys() == set(names)
    about = {"graph": export.description, **network.about}
    return replace(network, name=export.name, about=about, example=by_name if is_complete else None)


def _format_of_object(source: Any) -> Format:
    for format in registry.formats():
        with registry.calling(format):
            if format.accepts(source):
                return format
    raise registry.with_plugin_failures(
        f"Cannot load a {type(source).__name__}. Give a path, bytes, a ModelProto or a GraphDef; "
        "or a PyTorch module, an ExportedProgram, an ONNXProgram or a Keras model."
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


def model_at(path: Path) -> File:
    """The path may lead into an archive, as `models.zip/encoder.onnx` does."""
    if os.path.isdir(path):
        return _model_in_folder(path)
    file = DiskFile(path)
    if file.exists():
        return model_in(file)
    if os.path.exists(path):
        raise ModelError(f"{file} is a pipe, a device or a socket, not a file. Save the model to a file first.")
    outer = next((DiskFile(parent) for parent in path.parents if os.path.isfile(parent)), None)
    if outer is None or not is_archive(outer):
        raise ModelError(file.absence())
    return _model_in_archive(outer, PurePosixPath(file.path.relative_to(outer.path).as_posix()))


def model_in(file: File) -> File:
    file = _graph_file(file)
    return _model_in_archive(file) if is_archive(file) and registry.identify(file.head) is None else file


def _graph_file(file: File) -> File:
    """The graph's file of the pair that `file` holds the weights of; otherwise `file` itself."""
    # Raw weights may start with any bytes, even those of a model.
    for format in registry.BUILT_IN if registry.identify(file.head) in registry.BUILT_IN else registry.formats():
        if format.suffixes and file.plain_name.suffix == format.suffixes[1]:
            name = file.companion(format.suffixes[0])
            graph = DiskFile(file.given.with_name(name)) if isinstance(file, DiskFile) else file.beside(name)
            if graph.exists() and registry.identify(graph.head) is format:
                return graph
    return file


def _model_in_archive(file: File, location: PurePosixPath | None = None) -> File:
    archive = Archive(file, registry.identify)
    if location and (member := archive.members.get(str(location))):
        return _graph_file(member)
    members = [each for each in archive.members.values() if not location or each.location.is_relative_to(location)]
    if location and not members:
        advice = suggestion(str(location), archive.members) or " Check the path."
        raise ModelError(f"There is no file '{location}' in {file}.{advice}")
    holder = f"The folder '{location}' in {file}" if location else str(file)
    for names, kind in unsupported.ARCHIVES.items():
        if {member.name for member in members}.issuperset(names):
            raise ModelError(kind.about(holder))
    place = _only_model({member.location: member.kind for member in members}, holder)
    return archive.members[str(place)]


def _model_in_folder(folder: Path) -> File:
    known = (DiskFile(folder / name) for format in registry.formats() for name in format.folder_files)
    if file := next(filter(DiskFile.exists, known), None):
        return file
    kinds = {PurePath(path.relative_to(folder)): _kind(DiskFile(path)) for path in _files_under(folder)}
    return DiskFile(folder / _only_model(kinds, f"The folder '{folder}'"))


def _files_under(folder: Path) -> Iterator[Path]:
    count = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        if (count := count + len(names) + 1) > MOST_FILES:
            raise ModelError(f"The folder '{folder}' holds over {MOST_FILES:,} files. Give the path of the model.")
        yield from filter(os.path.isfile, (Path(parent, name) for name in sorted(names)))


def _kind(file: File) -> _Kind:
    try:
        return registry.identify(file.head)
    except ModelError:
        return None


def _is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != "..")


def _only_model(kinds: Mapping[PurePath, _Kind], holder: str) -> PurePath:
    """The path of the one model among the files of a folder or an archive, which messages call `holder`."""
    kinds = {path: kind for path, kind in kinds.items() if not any(map(_is_hidden, path.parts))}
    found = {path: kind for path, kind in kinds.items() if isinstance(kind, Format)}
    paired = {path: path.with_suffix(kind.suffixes[1]) for path, kind in found.items() if kind.suffixes}
    weights = set(paired.values()) - paired.keys()
    folders = {path.parent for path, kind in found.items() if path.name in kind.folder_files}
    models = [path for path in found if path not in weights and folders.isdisjoint(path.parent.parents)]
    if len(models) == 1:
        return models[0]
    if models:
        paths = quoted(models, _MOST_LISTED, last=", ")
        raise ModelError(f"{holder} holds {len(models)} models. Add one of these to the path: {paths}.")
    for path, kind in kinds.items():
        if isinstance(kind, UnsupportedFile) and (kind not in (EMPTY, HTML) or len(kinds) == 1):
            raise ModelError(f"{holder} holds no model that can be opened: {kind.about(repr(str(path)))}")
    contents = f"only {quoted(kinds, _MOST_LISTED, last=', ')}" if kinds else "and no other file"
    has_archive = any(str(path).lower().endswith((".zip", ".tar", ".tgz", ".tar.gz")) for path in kinds)
    advice = "Archives within it are not searched: open one by itself." if has_archive else "Check the path."
    formats = registry.names(registry.formats())
    raise registry.with_plugin_failures(f"{holder} holds no {formats} model, {contents}. {advice}")

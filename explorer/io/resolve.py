"""From what a user points at, be it a folder, an archive or a file of weights, to the file that holds the graph."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath, PurePosixPath

from explorer.errors import ModelError, suggestion
from explorer.io.archives import MOST_FILES, Archive, is_archive
from explorer.io.detect import EMPTY, HTML, KERAS, PYTORCH, Format, UnsupportedFile
from explorer.io.files import DiskFile, File, GivenData

SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt")
_MOST_LISTED = 8
_UNSUPPORTED_ARCHIVES = {
    ("data.pkl",): PYTORCH,
    ("archive_format", "archive_version"): PYTORCH,
    ("config.json", "metadata.json", "model.weights.h5"): KERAS,
}


def model_at(path: Path) -> File:
    """The path may lead into an archive, as `models.zip/encoder.onnx` does."""
    if os.path.isdir(path):
        return _saved_model_in(path) or _only_model(dict(_files_under(path)), f"The folder '{path}'")
    file = DiskFile(path)
    if file.exists():
        return model_in(file)
    if os.path.exists(path):
        return model_in(_piped(file))
    outer = next((DiskFile(parent) for parent in path.parents if os.path.isfile(parent)), None)
    if outer is None or not is_archive(outer):
        raise ModelError(file.absence())
    return _inside(Archive(outer), PurePosixPath(file.path.relative_to(outer.path).as_posix()))


def model_in(file: File) -> File:
    file = _graph_of(file)
    if file.kind is not None or not is_archive(file):
        return file
    members = Archive(file).members
    names = {member.name for member in members.values()}
    for telltales, unsupported in _UNSUPPORTED_ARCHIVES.items():
        if names.issuperset(telltales):
            raise ModelError(unsupported.about(file))
    return _only_model({member.location: member for member in members.values()}, str(file))


def _graph_of(file: File) -> File:
    """IR's .bin stands for its .xml."""
    if file.plain_name.suffix.lower() != ".bin":
        return file
    name = file.companion(".xml")
    graph = DiskFile(file.given.with_name(name)) if isinstance(file, DiskFile) else file.beside(name)
    return graph if graph.exists() and graph.kind in (Format.IR, Format.XML) else file


def _piped(file: DiskFile) -> File:
    if not file.path.is_fifo():
        raise ModelError(f"{file} is a device or a socket, not a file. Check the path.")
    return GivenData(file.path.read_bytes())


def _inside(archive: Archive, location: PurePosixPath) -> File:
    if member := archive.members.get(str(location)):
        return _graph_of(member)
    under = {each.location: each for each in archive.members.values() if each.location.is_relative_to(location)}
    if not under:
        advice = suggestion(str(location), archive.members) or " Check the path."
        raise ModelError(f"There is no file '{location}' in {archive.file}.{advice}")
    return _only_model(under, f"The folder '{location}' in {archive.file}")


def _saved_model_in(folder: Path) -> File | None:
    return next((file for name in SAVED_MODEL_NAMES if (file := DiskFile(folder / name)).exists()), None)


def _files_under(folder: Path) -> Iterator[tuple[PurePath, File]]:
    count = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _is_litter(name))
        if (count := count + len(names) + 1) > MOST_FILES:
            raise ModelError(f"The folder '{folder}' holds over {MOST_FILES:,} files. Give the path of the model.")
        for path in (Path(parent, name) for name in sorted(names)):
            if os.path.isfile(path):
                yield path.relative_to(folder), DiskFile(path)


def _is_litter(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != "..")


def _only_model(files: Mapping[PurePath, File] | Mapping[PurePosixPath, File], holder: str) -> File:
    kinds = {place: _kind(file) for place, file in files.items() if not any(map(_is_litter, place.parts))}
    listed: dict[PurePath, File] = dict(files.items())
    models = [place for place, kind in kinds.items() if isinstance(kind, Format) and kind is not Format.XML]
    # Raw weights may start with any bytes.
    graphs = {place.with_suffix("") for place in models if kinds[place] is Format.IR}
    models = [place for place in models if kinds[place] is Format.IR or place.with_suffix("") not in graphs]
    saved = {place.parent for place in models if listed[place].plain_name.name.lower() in SAVED_MODEL_NAMES}
    models = [place for place in models if saved.isdisjoint(place.parent.parents)]
    if len(models) == 1:
        return listed[models[0]]
    if models:
        raise ModelError(f"{holder} holds {len(models)} models. Add one of these to the path: {_listing(models)}.")
    for place, kind in kinds.items():
        if isinstance(kind, UnsupportedFile) and (kind not in (EMPTY, HTML) or len(kinds) == 1):
            raise ModelError(f"{holder} holds no model that can be opened: {kind.about(repr(str(place)))}")
    found = f"only {_listing(list(kinds))}" if kinds else "and no other file"
    has_archive = any(str(place).lower().endswith((".zip", ".tar", ".tgz", ".tar.gz")) for place in kinds)
    advice = "Archives within it are not searched: open one by itself." if has_archive else "Check the path."
    raise ModelError(f"{holder} holds no ONNX, TensorFlow or OpenVINO model, {found}. {advice}")


def _kind(file: File) -> Format | UnsupportedFile | None:
    try:
        return file.kind
    except ModelError:
        return None


def _listing(places: list[PurePath]) -> str:
    return ", ".join(f"'{place}'" for place in places[:_MOST_LISTED]) + (", …" if len(places) > _MOST_LISTED else "")

"""The files that are published with a model, such as `tokenizer.json` and `config.json`."""

from __future__ import annotations

from typing import Any

from explorer.errors import ModelError
from explorer.io.files import DiskFile, File
from explorer.io.texts import parse_json

_EXPORT_FOLDERS = ("onnx", "openvino")  # the Hugging Face hub keeps exports one level below their companions


def companion(file: File | None, name: str) -> File | None:
    """The file of that name which lies beside `file`, or None."""
    if not isinstance(file, DiskFile):
        return file.beside(name) if file is not None and name in file.neighbours() else None
    folder = file.path.parent
    folders = (folder, folder.parent) if folder.name in _EXPORT_FOLDERS else (folder,)
    return next(filter(DiskFile.exists, (DiskFile(each / name) for each in folders)), None)


def read_object(file: File) -> dict[str, Any]:
    """Reads a JSON file that holds one object."""
    if file.failed_download:
        raise ModelError(file.failed_download.about(file))
    if not isinstance(found := parse_json(file.read(), file), dict):
        raise ModelError(f"{file} does not hold a JSON object. Download it again.")
    return found


def companion_settings(file: File | None, name: str) -> dict[str, Any]:
    """The entries of the JSON file of that name beside `file`. Empty if there is no such file."""
    return read_object(found) if (found := companion(file, name)) else {}

"""The files that a model brings along, such as vocabularies. Only files in the model's own folder are read."""

from __future__ import annotations

import contextlib
from pathlib import PureWindowsPath
from typing import Any

from google.protobuf.message import DecodeError

from explorer.errors import ModelError
from explorer.formats.tensorflow import schema
from explorer.graph.operation import CannotRun
from explorer.io.files import File
from explorer.io.protobuf import text
from explorer.io.weight_files import WeightFiles


def _unpacked(packed: Any) -> Any:
    return packed.AssetFileDef if packed.HasField("AssetFileDef") else schema.new("Asset").FromString(packed.value)


def asset_paths(meta: Any) -> dict[str, str]:
    """For each tensor of a MetaGraph that names an asset, the path of that asset in the model's folder."""
    assets = list(meta.asset_file_def)
    for entry in meta.collection_def:
        if entry.key == "saved_model_assets":  # where TensorFlow 1 lists them
            with contextlib.suppress(DecodeError):
                assets += map(_unpacked, entry.value.any_list.value)
    return {text(asset.tensor_info.name): f"assets/{text(asset.filename)}" for asset in assets}


class Assets:
    """The files of one model, by the paths that its graph gives them."""

    def __init__(self, model: File) -> None:
        self._model, self._files = model, WeightFiles(model)
        self._locations: dict[str, str] = {}

    def pin(self, path: str) -> None:
        """Finds a file while the model is loaded. The path may be from another machine, so its last part is enough."""
        name = PureWindowsPath(path).name
        for location in (path, f"assets/{name}", name) if name else ():
            with contextlib.suppress(ModelError):
                if self._model.beside(location).exists():
                    self._files.pin(location)
                    self._locations[path] = location
                    return

    def read(self, path: str) -> bytes:
        if path not in self._locations:
            name = PureWindowsPath(path).name
            raise CannotRun(
                f"it needs the file {path!r}, which is not among the model's assets. "
                f"Put {name!r} beside the model or in its folder 'assets', and load the model again"
            )
        return bytes(self._files.whole(self._locations[path]))

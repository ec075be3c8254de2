"""Files of weights that lie beside a model. They are mapped rather than read, and only from the model's folder."""

from __future__ import annotations

import mmap
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np

from explorer.errors import ModelError
from explorer.graph import Array
from explorer.graph.dtypes import DType


class WeightFiles:
    """Each file is named by its `location` relative to the model, and opened when it is first needed."""

    def __init__(self, model_path: Path | None) -> None:
        self.model_path = model_path and model_path.absolute()
        self._maps: dict[str, mmap.mmap | bytes] = {}

    def read(self, location: str, tensor: str, offset: int, length: int | None) -> memoryview:
        """The bytes of one tensor; with no `length`, up to the end of the file."""
        if location not in self._maps:
            self._maps[location] = self._map(location)
        data = self._maps[location]
        length = len(data) - offset if length is None else length
        if min(offset, length) < 0 or offset + length > len(data):
            raise ModelError(
                f"The weights file '{location}' has {len(data)} bytes, but '{tensor}' lies at {offset} to "
                f"{offset + length}. It is cut short or belongs to another model: download or export it again."
            )
        return memoryview(data)[offset : offset + length]

    def _map(self, location: str) -> mmap.mmap | bytes:
        path = self._locate(location)
        try:
            with path.open("rb") as file:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""
        except OSError as error:
            raise ModelError(
                f"Cannot read the weights file '{path}': {error.strerror}. Put it beside the model."
            ) from None

    def _locate(self, location: str) -> Path:
        if self.model_path is None:
            raise ModelError(
                f"The weights lie in the file '{location}'. Load the model from its path, so that it can be found."
            )
        forms = (PurePosixPath(location), PureWindowsPath(location))
        path = (self.model_path.parent / location).resolve()
        # The second folder is where the Hugging Face cache keeps what its links point to.
        homes = (self.model_path.parent.resolve(), self.model_path.resolve().parent)
        if any(form.anchor or ".." in form.parts for form in forms) or not any(map(path.is_relative_to, homes)):
            raise ModelError(
                f"The model asks for weights from '{location}', which is outside its folder, and that is refused. "
                "Put the file beside the model and save the model again with that location."
            )
        return path


def as_array(data: memoryview, dtype: DType, shape: tuple[int, ...]) -> Array:
    """Without copying, where the elements are aligned. Raises ValueError if there are too few or too many."""
    array = np.frombuffer(data, dtype).reshape(shape)
    return array if array.flags.aligned else array.copy()  # or BLAS would copy it at every call

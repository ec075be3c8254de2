"""Files of weights that lie beside a model. They are mapped rather than read, and only from the model's folder."""

from __future__ import annotations

import numpy as np

from explorer.errors import ModelError
from explorer.formats.files import File
from explorer.formats.kinds import HTML, LFS_POINTER
from explorer.graph import Array
from explorer.graph.dtypes import DType
from explorer.graph.room import NoRoom, check_room

_MOST_MAPPED = 64  # each holds a file open, and some models have a file for every tensor


class WeightFiles:
    """Each file is named by its `location` relative to the model, and opened when it is first needed."""

    def __init__(self, model: File) -> None:
        self._model = model
        self._maps: dict[str, memoryview] = {}

    def read(self, location: str, tensor: str, offset: int, length: int | None) -> memoryview:
        """The bytes of one tensor; with no `length`, up to the end of the file."""
        data = self.whole(location)
        length = len(data) - offset if length is None else length
        if min(offset, length) < 0 or offset + length > len(data):
            raise ModelError(
                f"The weights file '{location}' has {len(data)} bytes, but '{tensor}' lies at {offset} to "
                f"{offset + length}. It is cut short or belongs to another model: download or export it again."
            )
        return data[offset : offset + length]

    def whole(self, location: str) -> memoryview:
        if location not in self._maps:
            file = self._model.beside(location)
            if not file.exists():
                raise ModelError(f"The weights file {file} is missing. Put it beside the model.")
            if file.kind in (LFS_POINTER, HTML):  # their text would pass for the first few weights
                raise ModelError(file.kind.about(f"The weights file {file}"))
            data = file.mapped()
            self._maps[location] = data if len(self._maps) < _MOST_MAPPED else memoryview(bytes(data))
        return self._maps[location]


def check_unfolded(name: str, shape: tuple[int, ...], dtype: DType) -> None:
    """For a tensor whose file does not hold each element, and so can claim any size."""
    try:
        check_room(shape, dtype.itemsize)
    except NoRoom as error:
        raise ModelError(f"The stored tensor '{name}' cannot be unfolded: {error}.") from None


def as_array(data: memoryview, dtype: DType, shape: tuple[int, ...]) -> Array:
    """Without copying, where the elements are aligned. Raises ValueError if there are too few or too many."""
    array = np.frombuffer(data, dtype).reshape(shape)
    return array if array.flags.aligned else array.copy()  # or BLAS would copy it at every call

"""Reads the weight files in a model's folder.

A loaded model never changes. Each file is pinned at load time, and a tensor is copied from it to the model's
spool when it is first needed. That copy is the only time that the file is read, so nothing else has to check it.
"""

from __future__ import annotations

import contextlib
import threading

import numpy as np

from explorer.errors import ModelError
from explorer.graph import Array
from explorer.graph.dtypes import DType
from explorer.graph.memory_limit import TensorTooLargeError, check_allocation
from explorer.io.downloads import HTML, LFS_POINTER
from explorer.io.files import File, has_random_access
from explorer.io.spool import Spool

_KEPT_BYTES = 16 << 20
"""How much of a model's weight files is read as it is loaded, so that a small model no longer needs them."""


class _Contents:
    """The bytes of one file. A file that has to be unpacked is copied whole, and any other a part at a time."""

    def __init__(self, file: File, spool: Spool) -> None:
        self._file, self._spool = file, spool
        self._parts: dict[tuple[int, int], memoryview] = {}
        with file.open() as stream:
            self.size = file.size(stream)
            self._whole = None if has_random_access(stream) else spool.copy(stream, 0, self.size)

    def read(self, offset: int, length: int) -> memoryview:
        if self._whole is not None:
            return self._whole[offset : offset + length]
        if (offset, length) not in self._parts:
            with self._file.open() as stream:
                part = self._spool.copy(stream, offset, length)
            self._parts[offset, length] = part  # only now is the file known to be unchanged
        return self._parts[offset, length]


class WeightFiles:
    """The weight files of one model, each named by its `location` relative to the model."""

    def __init__(self, model: File) -> None:
        self._model = model
        self._pinned: dict[str, File] = {}
        self._allowance = _KEPT_BYTES
        self._contents: dict[File, _Contents] = {}
        self._spool = Spool()
        self._lock = threading.Lock()  # the widget runs a model on a thread of its own

    def pin(self, location: str) -> None:
        """Freezes a file while the model is loaded. Problems with the file are reported only when it is read."""
        if location not in self._pinned:
            with contextlib.suppress(ModelError):
                file = self._pinned[location] = self._model.beside(location)
                self._allowance -= file.pin(self._allowance)
                if file.path:
                    self._model.weight_paths.add(file.path)

    def read(self, location: str, tensor: str, offset: int, length: int | None) -> memoryview:
        """The bytes of one tensor; with no `length`, up to the end of the file."""
        with self._lock:
            holder, start, size = self._usable(location).span()
            if holder not in self._contents:
                self._contents[holder] = _Contents(holder, self._spool)
            contents = self._contents[holder]
            size = contents.size if size is None else min(size, contents.size - start)
            length = size - offset if length is None else length
            if min(offset, length) < 0 or offset + length > size:
                raise ModelError(
                    f"The weights file '{location}' has {size} bytes, but '{tensor}' lies at {offset} to "
                    f"{offset + length}. It is cut short or belongs to another model: download or export it again."
                )
            return contents.read(start + offset, length)

    def whole(self, location: str) -> memoryview:
        return self.read(location, location, 0, None)

    def _usable(self, location: str) -> File:
        file = self._pinned.get(location) or self._model.beside(location)
        if location not in self._pinned or not file.exists():
            packed = f"{file.name}.gz"
            advice = f"Unpack '{packed}' with gunzip" if packed in file.neighbours() else "Put it beside the model"
            raise ModelError(f"The weights file {file} is missing. {advice}, and load the model again.")
        if (kind := file.failed_download) in (LFS_POINTER, HTML):  # their text would be read as weights
            raise ModelError(kind.about(f"The weights file {file}"))
        return file


def check_unfolded(name: str, shape: tuple[int, ...], dtype: DType) -> None:
    """Checks the memory limit for a sparse or repeated tensor, which can claim any size in a few bytes."""
    try:
        check_allocation(shape, dtype.itemsize)
    except TensorTooLargeError as error:
        raise ModelError(f"The stored tensor '{name}' cannot be unfolded: {error}.") from None


def as_array(data: memoryview, dtype: DType, shape: tuple[int, ...]) -> Array:
    """Views bytes as an array, copying only if they are misaligned. Raises ValueError if the size is wrong."""
    array = np.frombuffer(data, dtype).reshape(shape)
    return array if array.flags.aligned else array.copy()  # or BLAS would copy it at every call

"""A model's private copies of its weights, in nameless, mapped temporary files.

A map of the user's own file would show whatever is written there later, and would kill the process with SIGBUS if the
file were truncated. Nothing else can reach these files, so an array that views them never changes.
"""

from __future__ import annotations

import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

from explorer.errors import ModelError
from explorer.settings import in_bytes, limits

_SMALLEST_MAPPED = 4096
_SMALLEST_SEGMENT = 32 << 20
_CHUNK_BYTES = 1 << 20
_ALIGNMENT = 64  # bytes in a cache line
_FOLDER_ON_DISK = "/var/tmp"  # many systems keep /tmp in memory


class _CannotWrite(Exception):
    """The temporary file failed, as opposed to the file that is being read."""


def _folder() -> str:
    if "TMPDIR" not in os.environ and tempfile.gettempdir() == "/tmp" and os.access(_FOLDER_ON_DISK, os.W_OK):
        return _FOLDER_ON_DISK
    return tempfile.gettempdir()


def _chunks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    while size:
        if not (chunk := stream.read(min(size, _CHUNK_BYTES))):
            raise EOFError(f"it ends {size} bytes early")
        size -= len(chunk)
        yield chunk


class _Segment:
    """One sparse file, mapped once and filled from its start. It is written through the file, where a full disk is an
    error, and not through the map, where it is a signal."""

    def __init__(self, size: int) -> None:
        try:
            self._file = tempfile.TemporaryFile(dir=_folder(), buffering=0)  # noqa: SIM115 - closed with the segment
            weakref.finalize(self, self._file.close)
            self._file.truncate(size)
            self._map = memoryview(mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ))
        except OSError as error:
            raise _CannotWrite(error.strerror or error) from None
        self._end = 0
        self._process = os.getpid()

    def can_take(self, size: int) -> bool:
        """After a fork, the parent goes on filling the file, so the child must start its own."""
        return self._end + size <= len(self._map) and self._process == os.getpid()

    def append(self, stream: IO[bytes], size: int) -> memoryview:
        start = self._file.seek(self._end)
        for chunk in _chunks(stream, size):
            try:
                while chunk:
                    chunk = chunk[self._file.write(chunk) :]
            except OSError as error:
                raise _CannotWrite(error.strerror or error) from None
        self._end += size + -size % _ALIGNMENT
        return self._map[start : start + size]


class Spool:
    """Each segment is as large as all before it, so any number of tensors takes few maps and file descriptors."""

    def __init__(self) -> None:
        self._segment: _Segment | None = None
        self._mapped_bytes = 0
        self._unmapped_bytes = 0

    def copy(self, stream: IO[bytes], offset: int, size: int) -> memoryview:
        """A read-only copy of a part of the stream. It is made in memory if no temporary file can be written."""
        stream.seek(offset)
        if size >= _SMALLEST_MAPPED:
            try:
                return self._append(stream, size)
            except _CannotWrite as error:
                if self._unmapped_bytes + size > limits.tensor_bytes:
                    raise ModelError(
                        f"Cannot copy {in_bytes(size)} of weights to a temporary file: {error}. "
                        "Free some disk space, or set TMPDIR to a folder that has space for the model's weights."
                    ) from None
                self._unmapped_bytes += size
                stream.seek(offset)
        return memoryview(b"".join(_chunks(stream, size)))

    def _append(self, stream: IO[bytes], size: int) -> memoryview:
        if self._segment is None or not self._segment.can_take(size):
            self._segment = _Segment(max(size, self._mapped_bytes, _SMALLEST_SEGMENT))
        data = self._segment.append(stream, size)
        self._mapped_bytes += size
        return data

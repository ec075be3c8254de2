"""A file on disk or in memory, and the files beside it. Any of them may be compressed."""

from __future__ import annotations

import bz2
import contextlib
import functools
import gzip
import io
import lzma
import math
import mmap
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any, NamedTuple

from explorer.errors import FileChangedError, ModelError, suggestion
from explorer.io.downloads import UnsupportedFile, failed_download
from explorer.io.stamps import Stamp
from explorer.settings import limits, over_limit

HEAD_BYTES = 1 << 16
"""How much of a file is read to recognise its format."""
AGAIN = "Download or export it again."
DAMAGE = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
"""The exceptions that reading and decompressing can raise."""

_LARGEST_WHOLE = 2**31  # protobuf holds no more
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b\x08[\0-\x1f](?s:....)[\0\2\4][\0-\x13\xff]": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_COMPRESSED_SUFFIX = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)


class Span(NamedTuple):
    """A range of a file's contents; the whole file if `size` is None."""

    file: File
    offset: int = 0
    size: int | None = None


class File:
    """A file on disk, in an archive or in memory. `read()` gives its contents, and `str(file)` its name in messages."""

    name = ""
    folder_name = ""
    path: Path | None = None
    """The path on disk of the file, or of the archive that holds it."""
    is_typed = False
    """Whether the user has just typed it. It then cannot be truncated, and there is nothing to download again."""

    def raw(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        """Opens the file without decompressing it."""
        raise NotImplementedError

    def exists(self) -> bool:
        raise NotImplementedError

    def _relative(self, location: PurePosixPath) -> File | None:
        """The file at a relative path; None if the path leads out of the model's folder."""
        raise NotImplementedError

    def neighbours(self) -> list[str]:
        """The names of the files in its folder."""
        return []

    def pin(self, allowance: int) -> int:
        """Freezes the file: later reads give its present contents or raise FileChangedError.

        A file of at most `allowance` bytes is copied to memory. Returns the number of bytes copied.
        """
        return 0

    def span(self) -> Span:
        """The file and range from which the contents can be read most cheaply."""
        return Span(self)

    @functools.cached_property
    def weight_paths(self) -> set[Path]:
        """The paths of the weight files that the reader of this model has found."""
        return set()

    @property
    def model_paths(self) -> frozenset[Path]:
        """The real paths of this model's file and of its weight files."""
        return frozenset(Path(os.path.realpath(path)) for path in (self.path, *self.weight_paths) if path)

    @property
    def plain_name(self) -> PurePosixPath:
        """The file's name without a compression suffix such as `.gz`."""
        return PurePosixPath(_COMPRESSED_SUFFIX.sub("", self.name))

    def beside(self, location: str) -> File:
        """The file at a relative path that the model names. It need not exist, but must be in the model's folder."""
        written = PureWindowsPath(location)  # which takes either kind of slash
        is_inside = not written.anchor and ".." not in written.parts and "\0" not in location
        file = self._relative(PurePosixPath(*written.parts)) if is_inside else None
        if file is None:
            raise ModelError(
                f"The model asks for weights from '{location}', which is outside its folder, and that is refused. "
                "Put the file itself beside the model, and save the model again with that location."
            )
        return file

    def has_beside(self, location: str) -> bool:
        """Whether the file exists. True also for a refused location, so that reading it reports the refusal."""
        try:
            return self.beside(location).exists()
        except ModelError:
            return True

    def companion(self, suffix: str) -> str:
        """The name of the file that differs from this one only by its suffix."""
        return self.plain_name.stem + suffix

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Opens the decompressed contents. Errors in reading them become a ModelError."""
        try:
            with self.raw() as stream:
                yield decompressed(stream)
        except DAMAGE as error:
            raise self.unreadable(error) from None

    def lacks(self, what: str, otherwise: str) -> ModelError:
        """The error for a model without an essential part. `otherwise` says what a stored file may be instead."""
        if self.is_typed:
            return ModelError(f"{self} holds no {what}. Add what is missing.")
        return ModelError(f"{self} holds no {what}: it is {otherwise}, or is a truncated file. {AGAIN}")

    def unreadable(self, error: Exception) -> ModelError:
        if cause := getattr(error, "strerror", None):
            return ModelError(f"Cannot read {self}: {cause}. Check the path and its permissions.")
        return ModelError(f"Cannot unpack {self}: it is a damaged or truncated file ({error}). {AGAIN}")

    @functools.cached_property
    def head(self) -> bytes:
        return self._read_head()

    def _read_head(self) -> bytes:
        with self.open() as stream:
            return stream.read(HEAD_BYTES)

    @functools.cached_property
    def failed_download(self) -> UnsupportedFile | None:
        return failed_download(self._read_head())  # not cached, as a model may have thousands of weight files

    def read(self) -> bytes:
        with self.open() as stream:
            self._check_whole(stream)
            return stream.read()

    def view(self) -> bytes | memoryview:
        """The contents, memory-mapped if possible. Only for a parser that copies what it keeps."""
        with self.open() as stream:
            self._check_whole(stream)
            if _is_on_disk(stream):
                with contextlib.suppress(OSError, ValueError):  # not every file system can map
                    return memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
            return stream.read()

    def _check_whole(self, stream: IO[bytes]) -> None:
        if self.size(stream, _LARGEST_WHOLE) > _LARGEST_WHOLE:
            raise ModelError(
                f"{self} holds over 2 GiB, which is more than one file of a model can. "
                "Export the model again with its weights in a separate file."
            )

    def size(self, stream: IO[bytes], enough: float = math.inf) -> int:
        """The decompressed size. Counting stops early once the size exceeds `enough`."""
        if not isinstance(stream, gzip.GzipFile | bz2.BZ2File | lzma.LZMAFile):
            size = stream.seek(0, os.SEEK_END)
        else:
            size = 0
            while size <= enough and (chunk := stream.read(1 << 20)):
                size += len(chunk)
                self.check_unpacked(size)
        stream.seek(0)
        return size

    def check_unpacked(self, size: int) -> None:
        if size > limits.unpacked_bytes:
            raise ModelError(f"Unpacked, {self} is {over_limit('unpacked_bytes')}.")


def _is_on_disk(stream: IO[bytes]) -> bool:
    return isinstance(stream, io.BufferedReader) and isinstance(stream.raw, io.FileIO)


def has_random_access(stream: IO[bytes]) -> bool:
    """False for a stream that is decompressed as it is read, where a seek may restart from the beginning."""
    return isinstance(stream, io.BytesIO) or _is_on_disk(stream)


def decompressed(stream: IO[bytes]) -> IO[bytes]:
    start = stream.read(10)
    stream.seek(0)
    return next((opener(stream) for magic, opener in _COMPRESSIONS.items() if re.match(magic, start)), stream)


class DiskFile(File):
    def __init__(self, path: Path) -> None:
        self.name, self.given = path.name, path
        self.path: Path = path.absolute()
        self.folder_name = self.path.parent.name
        self._is_pinned = False
        self._stamp: Stamp | None = None
        self._kept: bytes | None = None

    def __str__(self) -> str:
        return f"'{self.given}'"

    def pin(self, allowance: int) -> int:
        if self._is_pinned:
            return 0
        self._is_pinned, self._stamp = True, Stamp.of(self.path) if self.exists() else None
        if self._stamp is None:
            return 0
        if self._stamp.size > allowance:
            self._stamp.wait_for_next_tick()
            return 0
        with contextlib.suppress(OSError), self.raw() as stream:  # an unreadable file stops a run, not the loading
            self._kept = stream.read()
        return self._stamp.size

    @contextlib.contextmanager
    def raw(self) -> Iterator[IO[bytes]]:
        if self._kept is not None:
            yield io.BytesIO(self._kept)
            return
        self._check_unchanged(self.path)
        with self.path.open("rb") as stream:
            try:
                yield stream
            finally:  # another process may have written it meanwhile, and that is then the cause of any other error
                self._check_unchanged(stream.fileno())

    def _check_unchanged(self, file: Path | int) -> None:
        if self._is_pinned and (stamp := Stamp.of(file)) != self._stamp:
            how = ""
            if stamp is None or self._stamp is None:
                how = ": it was moved or deleted" if stamp is None else ": it was missing then"
            raise FileChangedError(
                f"The file {self} has changed since the model was loaded{how}. Load the model again."
            )

    def exists(self) -> bool:
        """Whether the file exists, or existed when it was pinned."""
        return self._stamp is not None or os.path.isfile(self.path)

    def _relative(self, location: PurePosixPath) -> File | None:
        file = DiskFile(self.path.parent / location)
        file.given = self.given.parent / location
        # The second folder is where the Hugging Face cache keeps what its links point to.
        homes = (os.path.realpath(self.path.parent), os.path.dirname(os.path.realpath(self.path)))
        return file if any(map(Path(os.path.realpath(file.path)).is_relative_to, homes)) else None

    def neighbours(self) -> list[str]:
        try:
            return sorted(os.listdir(self.path.parent))
        except (OSError, ValueError):
            return []

    def absence(self) -> str:
        """The error message for a file that does not exist."""
        if os.path.islink(self.path):
            return f"{self} is a link to '{os.readlink(self.path)}', which does not exist. Download the file again."
        where = "" if self.given.is_absolute() else f" in {Path.cwd()}"
        return f"There is no file {self}{where}.{suggestion(self.name, self.neighbours()) or ' Check the path.'}"


class GivenData(File):
    """A file given as bytes, with no folder around it."""

    def __init__(self, data: bytes = b"", title: str = "The given data") -> None:
        self._data, self._title = data, title

    def __str__(self) -> str:
        return self._title

    def raw(self) -> IO[bytes]:
        return io.BytesIO(self._data)

    def exists(self) -> bool:
        return True

    def companion(self, suffix: str) -> str:
        return f"model{suffix}"

    def _relative(self, location: PurePosixPath) -> File:
        raise ModelError(
            f"The weights lie in the file '{location}'. Load the model from its path, so that it can be found."
        )

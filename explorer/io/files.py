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
from explorer.io.detect import Format, UnsupportedFile, kind_of
from explorer.io.stamps import Stamp
from explorer.settings import limits, over_limit

HEAD_BYTES = 1 << 16
"""How much of a file is looked at to tell what it is."""
AGAIN = "Download or export it again."
DAMAGE = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
"""What reading and unpacking raise."""

_LARGEST_WHOLE = 2**31  # protobuf holds no more
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b\x08[\0-\x1f](?s:....)[\0\2\4][\0-\x13\xff]": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_COMPRESSED_SUFFIX = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)


class Span(NamedTuple):
    """Some of the contents of a file. With no `size`, all of them."""

    file: File
    offset: int = 0
    size: int | None = None


class File:
    """`str(file)` is how messages speak of it."""

    name = ""
    folder_name = ""
    path: Path | None = None
    """Where it is on disk, or the archive that it is in."""

    def raw(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        """Opens it as it is stored."""
        raise NotImplementedError

    def exists(self) -> bool:
        raise NotImplementedError

    def _relative(self, location: PurePosixPath) -> File | None:
        """None if that leads out of the model's folder."""
        raise NotImplementedError

    def neighbours(self) -> list[str]:
        """The names of the files in its folder."""
        return []

    def pin(self, allowance: int) -> int:
        """From now on, it reads as it is now, or raises a FileChangedError.

        If it has no more than `allowance` bytes, it is kept in memory and outlasts any change. Gives the bytes kept.
        """
        return 0

    def span(self) -> Span:
        """Where its contents are best read from."""
        return Span(self)

    @functools.cached_property
    def weight_paths(self) -> set[Path]:
        """For a model's file: where on disk its reader has found that its weights lie."""
        return set()

    @property
    def model_paths(self) -> frozenset[Path]:
        """For a model's file: the real paths of it and of its weights."""
        return frozenset(Path(os.path.realpath(path)) for path in (self.path, *self.weight_paths) if path)

    @property
    def plain_name(self) -> PurePosixPath:
        """Without the `.gz`."""
        return PurePosixPath(_COMPRESSED_SUFFIX.sub("", self.name))

    def beside(self, location: str) -> File:
        """The file that a model names, or else its gzipped form. It need not exist."""
        written = PureWindowsPath(location)  # which takes either kind of slash
        is_inside = not written.anchor and ".." not in written.parts and "\0" not in location
        file = self._relative(PurePosixPath(*written.parts)) if is_inside else None
        if file is None:
            raise ModelError(
                f"The model asks for weights from '{location}', which is outside its folder, and that is refused. "
                "Put the file itself beside the model, and save the model again with that location."
            )
        packed = None if file.exists() else self._relative(PurePosixPath(f"{written.as_posix()}.gz"))
        return packed if packed and packed.exists() else file

    def has_beside(self, location: str) -> bool:
        """True also for one that is refused, so that reading it can say why."""
        try:
            return self.beside(location).exists()
        except ModelError:
            return True

    def companion(self, suffix: str) -> str:
        """The name of the file that differs from this one by its suffix, in whatever case that has."""
        wanted = self.plain_name.stem + suffix
        names = self.neighbours()
        alike = (name for name in names if _COMPRESSED_SUFFIX.sub("", name).lower() == wanted.lower())
        return wanted if wanted in names else next(alike, wanted)

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Opens its contents. What goes wrong in reading them becomes a ModelError."""
        try:
            with self.raw() as stream:
                yield decompressed(stream)
        except DAMAGE as error:
            raise self.unreadable(error) from None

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
    def kind(self) -> Format | UnsupportedFile | None:
        return kind_of(self._read_head())  # without keeping it, as a model may have thousands of weight files

    def read(self) -> bytes:
        with self.open() as stream:
            self._check_whole(stream)
            return stream.read()

    def view(self) -> bytes | memoryview:
        """For a parser that copies what it keeps. Not reading a large file first halves the time that it takes."""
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
        """Or any number above `enough`. Only unpacking tells a compressed file's, so that is done without keeping."""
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
    """False for what is unpacked as it is read, where a seek may start again from the beginning."""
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
            how = ": it was moved or deleted" if stamp is None else ": it was missing then" if not self._stamp else ""
            raise FileChangedError(
                f"The file {self} has changed since the model was loaded{how}. Load the model again."
            )

    def exists(self) -> bool:
        """Or did when it was pinned."""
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
        """Sentences for a file that does not exist."""
        if os.path.islink(self.path):
            return f"{self} is a link to '{os.readlink(self.path)}', which does not exist. Download the file again."
        where = "" if self.given.is_absolute() else f" in {Path.cwd()}"
        return f"There is no file {self}{where}.{suggestion(self.name, self.neighbours()) or ' Check the path.'}"


class GivenData(File):
    """Bytes that come from no folder."""

    def __init__(self, data: bytes = b"") -> None:
        self._data = data

    def __str__(self) -> str:
        return "The given data"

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

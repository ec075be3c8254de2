"""The files in a zip or a tar. They are read where they lie: nothing is ever extracted under its name."""

from __future__ import annotations

import contextlib
import posixpath
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO, Any

from explorer.errors import ModelError
from explorer.io.detect import kind_of
from explorer.io.files import DAMAGE, HEAD_BYTES, File, Span, decompressed

MOST_FILES = 20_000
"""How many files of an archive or a folder are looked at."""

_ENCRYPTED = 1
_LARGEST_TAR_HEADER = 1 << 20


def is_archive(file: File) -> bool:
    return _is_zip(file) or file.head[257:262] == b"ustar" or _is_old_tar(file)


def _is_old_tar(file: File) -> bool:
    """It has no magic, but its header has a checksum."""
    try:
        tarfile.TarInfo.frombuf(file.head[: tarfile.BLOCKSIZE], "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


def _is_zip(file: File) -> bool:
    return file.head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


class _SmallReads:
    """tarfile reads a long name whole, however long its header says that it is."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek, self.seekable, self.tell = stream.seek, stream.seekable, stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LARGEST_TAR_HEADER:
            raise ValueError(f"a header takes {size} bytes")
        return self._stream.read(size)


class Archive:
    def __init__(self, file: File) -> None:
        self.file = file
        self.stored: list[Member] = []
        with file.open() as stream:
            for count, member in enumerate(self._list_zip(stream) if _is_zip(file) else self._list_tar(stream)):
                if count > MOST_FILES:
                    raise ModelError(f"{file} holds over {MOST_FILES:,} files. Unpack it, and give the one you mean.")
                self.stored += [member] if member else []
        self.members = {str(member.location): member for member in self.stored}

    def _list_zip(self, stream: IO[bytes]) -> Iterator[Member | None]:
        self.file.size(stream)  # the zip may itself be compressed
        with _refusals(), zipfile.ZipFile(stream) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            self.file.check_unpacked(sum(entry.file_size for entry in entries))
            for entry in entries:
                # zipfile unpacks the other methods without a bound.
                if entry.flag_bits & _ENCRYPTED or entry.compress_type not in (
                    zipfile.ZIP_STORED,
                    zipfile.ZIP_DEFLATED,
                ):
                    raise ModelError(
                        f"{self.file} is encrypted, or packed by a method other than deflate. Unpack it yourself."
                    )
                with archive.open(entry) as contents:
                    yield Member(self, entry.filename, entry, contents)

    def _list_tar(self, stream: IO[bytes]) -> Iterator[Member | None]:
        unpacked = 0
        with _refusals(), tarfile.TarFile(fileobj=_SmallReads(stream)) as archive:  # type: ignore[arg-type]
            for entry in archive:
                unpacked += entry.size
                self.file.check_unpacked(max(unpacked, entry.offset_data))
                contents = archive.extractfile(entry) if entry.isfile() else None
                yield None if contents is None else Member(self, entry.name, entry, contents)

    @contextlib.contextmanager
    def open(self, entry: Any) -> Iterator[IO[bytes]]:
        with self.file.open() as stream:
            if isinstance(entry, zipfile.ZipInfo):
                with zipfile.ZipFile(stream) as archive, archive.open(entry) as contents:
                    yield contents
            else:
                with tarfile.TarFile(fileobj=stream) as tar:
                    yield tar.extractfile(entry)  # type: ignore[misc]


@contextlib.contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (NotImplementedError, OverflowError, RecursionError) as error:
        raise ValueError(error) from None


class Member(File):
    def __init__(self, archive: Archive, location: str, entry: Any = None, contents: IO[bytes] | None = None) -> None:
        self.stored_name = location
        self.location = PurePosixPath(posixpath.normpath(location.replace("\\", "/")))
        self.name, self.path = self.location.name, archive.file.path
        self.folder_name = self.location.parent.name or archive.file.name
        self._archive, self._entry = archive, entry
        self._is_compressed = False
        if contents is not None:  # now, since coming back would unpack a tar again from its start
            try:
                unpacked = decompressed(contents)
                self._is_compressed = unpacked is not contents
                self.kind = kind_of(unpacked.read(HEAD_BYTES))
            except DAMAGE:
                self.kind = None

    def __str__(self) -> str:
        return f"'{self.location}' in {str(self._archive.file).replace('The given', 'the given', 1)}"

    def raw(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        return self._archive.open(self._entry)

    def pin(self, allowance: int) -> int:
        return self._archive.file.pin(allowance)

    def span(self) -> Span:
        """A tar holds its files as they are. Opening each of many would unpack a compressed one again for each."""
        entry = self._entry
        if isinstance(entry, tarfile.TarInfo) and not entry.issparse() and not self._is_compressed:
            return Span(self._archive.file, entry.offset_data, entry.size)
        return super().span()

    def exists(self) -> bool:
        return self._entry is not None

    def _relative(self, location: PurePosixPath) -> File:
        name = str(self.location.parent / location)
        return self._archive.members.get(name) or Member(self._archive, name)

    def neighbours(self) -> list[str]:
        return [each.name for each in self._archive.members.values() if each.location.parent == self.location.parent]

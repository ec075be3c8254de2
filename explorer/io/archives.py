"""Reads the members of a zip or tar archive in place. Nothing is extracted to disk under a member's name."""

from __future__ import annotations

import contextlib
import posixpath
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import IO, Any

from explorer.errors import ModelError
from explorer.io.downloads import failed_download
from explorer.io.files import DAMAGE, HEAD_BYTES, File, Span, decompressed

MOST_FILES = 20_000
"""How many files of an archive or a folder are examined at most."""

_ENCRYPTED = 1
_LARGEST_TAR_HEADER = 1 << 20


def is_archive(file: File) -> bool:
    return _is_zip(file) or file.head[257:262] == b"ustar"


def _is_zip(file: File) -> bool:
    return file.head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


class _SmallReads:
    """Bounds each read, because tarfile reads a long name in one piece, whatever size its header claims."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek, self.seekable, self.tell = stream.seek, stream.seekable, stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LARGEST_TAR_HEADER:
            raise ValueError(f"a header takes {size} bytes")
        return self._stream.read(size)


class Archive:
    """`classify` gets the first bytes of each member as the archive is listed. Its result is the member's `kind`."""

    def __init__(self, file: File, classify: Callable[[bytes], Any] = lambda head: None) -> None:
        self.file, self.classify = file, classify
        self.stored: list[Member] = []
        with file.open() as stream:
            for count, member in enumerate(self._list_zip(stream) if _is_zip(file) else self._list_tar(stream)):
                if count > MOST_FILES:
                    raise ModelError(f"{file} holds over {MOST_FILES:,} files. Unpack it, and give the one you mean.")
                self.stored += [member] if member else []
        self.members = {str(member.location): member for member in self.stored}

    def _list_zip(self, stream: IO[bytes]) -> Iterator[Member | None]:
        self.file.size(stream)  # the zip may itself be compressed
        with _as_value_error(), zipfile.ZipFile(stream) as archive:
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
        with _as_value_error(), tarfile.TarFile(fileobj=_SmallReads(stream)) as archive:  # type: ignore[arg-type]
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
def _as_value_error() -> Iterator[None]:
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
        self.kind = self.failed_download = None
        if contents is not None:  # read now, since coming back would decompress a tar again from its start
            with contextlib.suppress(*DAMAGE):
                unpacked = decompressed(contents)
                self._is_compressed = unpacked is not contents
                head = unpacked.read(HEAD_BYTES)
                self.kind, self.failed_download = archive.classify(head), failed_download(head)

    def __str__(self) -> str:
        return f"'{self.location}' in {str(self._archive.file).replace('The given', 'the given', 1)}"

    def raw(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        return self._archive.open(self._entry)

    def pin(self, allowance: int) -> int:
        return self._archive.file.pin(allowance)

    def span(self) -> Span:
        """A range of the tar itself, so that a compressed tar is decompressed once and not once for each member."""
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

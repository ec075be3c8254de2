"""Writes files atomically, and never over a file that the model or its inputs came from."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from explorer.errors import InputError
from explorer.graph import Network

Writer: TypeAlias = Callable[[Path], object]
"""Writes a file's contents to the given path, which is a temporary draft."""

_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_FORMAT_SUFFIXES = {
    *(".onnx", ".onnxtxt", ".ort", ".pb", ".pbtxt", ".textproto", ".meta", ".tflite", ".xml", ".mlmodel", ".engine"),
    *(".pt", ".pth", ".pt2", ".h5", ".hdf5", ".keras", ".safetensors", ".gguf", ".pkl", ".pickle"),
    *(".npy", ".npz", ".json", ".csv", ".tsv", ".mat", ".parquet", ".xlsx", ".yaml", ".wav"),
    *(".svg", ".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".pdf", ".eps", ".ps", ".dot", ".gv"),
    *(".html", ".htm", ".md", ".txt", ".py", ".ipynb", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz"),
}
"""Suffixes that promise a format. Others, as in `model.v2` or `model.tmp`, are only part of the name."""
_IN_A_DATA_FOLDER = ("*.[nN][pP][yY]", "*.[pP][bB]", "test_data_set_*/*.[nN][pP][yY]", "test_data_set_*/*.[pP][bB]")

_input_files: WeakKeyDictionary[Network, set[Path]] = WeakKeyDictionary()


class Target:
    """A checked path to write to. Create it before long work, so that a bad path is refused early.

    `sources` are the real paths of the files that must stay as they are.
    """

    def __init__(self, path: Any, sources: Collection[Path] = ()) -> None:
        if not isinstance(path, str | os.PathLike) or not (text := os.fsdecode(path)) or "\0" in text:
            raise InputError(f"Give a path to save to, not {path!r}.")
        self.path, self._sources = Path(os.path.expanduser(text)), sources
        self._real = Path(os.path.realpath(self.path))
        self._descriptor = _descriptor(self.path)
        """The number of the open file that a path such as /dev/stdout stands for."""
        if text.endswith(("/", os.sep)) or os.path.isdir(self.path):
            raise InputError(f"'{self.path}' is a folder. Give the path of a file in it.")
        with _write_errors(self.path):
            self._check()

    def _check(self) -> None:
        if self._real in self._sources or _is_one_of(self.path, self._sources):
            raise InputError(
                f"'{self.path}' is the model, or another file that the model or its inputs were loaded from, "
                "and saving would overwrite it. Save under another name."
            )
        if self.is_stream:
            return
        if not self._real.parent.is_dir():
            folder = self._real.parent if self.path.is_symlink() else self.path.parent
            raise InputError(f"Cannot write '{self.path}', as there is no folder '{folder}'. Make it first.")
        with contextlib.suppress(FileNotFoundError):
            # Renaming a draft would replace even a read-only file, so check for that here.
            if not self._real.stat().st_mode & 0o222 or not os.access(self._real, os.W_OK):
                raise InputError(f"'{self.path}' is read-only. Make it writable, or save under another name.")

    @property
    def is_stream(self) -> bool:
        """Whether it is a pipe, a device or an open file. Those are written into, and never replaced."""
        return self._descriptor is not None or (os.path.exists(self.path) and not os.path.isfile(self.path))

    @property
    def is_stdout(self) -> bool:
        return self._descriptor == 1

    def suffix_among(self, suffixes: Collection[str], what: str) -> str:
        """The suffix that chooses the format; the first of `suffixes` if the name gives no format.

        `what` names the thing being saved, for the error.
        """
        suffix, default = self.path.suffix.lower(), next(iter(suffixes))
        if suffix in _FORMAT_SUFFIXES and suffix not in suffixes:
            raise InputError(
                f"{what} cannot be saved as '{self.path.suffix}', only as {', '.join(suffixes)}. "
                f"Give a name like '{self.path.stem}{default}'."
            )
        return suffix if suffix in suffixes else default

    def beside(self, name: str) -> Target:
        """The target for a companion file in the same folder."""
        if self.is_stream:
            raise InputError(f"'{self.path}' takes one file, but '{name}' must go beside it. Give the path of a file.")
        return Target(self.path.with_name(name), self._sources)

    def write_text(self, text: str) -> None:
        self.write(lambda draft: draft.write_bytes(text.encode()))

    def write(self, writer: Writer, companions: Mapping[Target, Writer] | None = None) -> None:
        """Writes drafts of the `companions` and of this file, then moves all of them into place, or none."""
        with _write_errors(self.path), contextlib.ExitStack() as scratch:
            drafts = {}
            for target, write in {**(companions or {}), self: writer}.items():
                # A move is atomic only within one file system.
                folder = scratch.enter_context(_scratch_in(None if target.is_stream else target._real.parent))
                write(draft := folder / "draft")
                drafts[target] = draft
                if not target.is_stream:
                    _sync(draft)
                    _copy_permissions(target._real if target._real.exists() else self._real, draft)
            with contextlib.ExitStack() as rollback:
                for target, draft in drafts.items():
                    if target.is_stream:
                        target._copy_to_stream(draft)
                        continue
                    if target is not self:
                        rollback.callback(_undoing(target._real, draft.with_name("old")))
                    draft.replace(target._real)
                rollback.pop_all()

    def _copy_to_stream(self, draft: Path) -> None:
        place = self.path if self._descriptor is None else os.dup(self._descriptor)
        with draft.open("rb") as contents, open(place, "wb") as stream:
            shutil.copyfileobj(contents, stream)


def write_new(path: Path, content: bytes) -> bool:
    """Writes a file whole or not at all, unless its name is taken. Returns whether it did, and raises OSError."""
    if os.path.lexists(path):
        return False
    with _scratch_in(path.parent) as folder:
        (draft := folder / "draft").write_bytes(content)
        try:
            os.link(draft, path)  # unlike a move, it fails if another process has taken the name meanwhile
        except FileExistsError:
            return False
        except OSError:  # the file system has no hard links
            draft.rename(path)
    return True


def _descriptor(path: Path) -> int | None:
    absolute = os.path.abspath(path)
    return int(match[1]) if (match := _DESCRIPTOR.fullmatch(absolute)) else _STANDARD_STREAMS.get(absolute)


def _is_one_of(path: Path, files: Iterable[Path]) -> bool:
    """Whether `path` is one of the `files`, also through a hard link or in another letter case."""
    return os.path.isfile(path) and any(os.path.exists(file) and path.samefile(file) for file in files)


@contextlib.contextmanager
def _write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write '{path}': {error.strerror or error}. Check the folder, its permissions and its free space."
        ) from None


@contextlib.contextmanager
def _scratch_in(folder: Path | None) -> Iterator[Path]:
    """A temporary folder that only its owner can enter, so the draft of a private file is private too."""
    with tempfile.TemporaryDirectory(prefix=".tgx-", dir=folder) as scratch:
        yield Path(scratch)


def _sync(draft: Path) -> None:
    """Flushes to disk, so that a full disk is reported and a power cut cannot leave an empty file."""
    with draft.open("rb+") as stream:
        os.fsync(stream.fileno())


def _copy_permissions(old: Path, draft: Path) -> None:
    """Gives the draft the owner, group, mode and access list of the old file, if there is one."""
    if not old.exists():
        return
    was = old.stat()
    mode = stat.S_IMODE(was.st_mode)
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):  # only root may give a file away
            os.chown(draft, was.st_uid, -1)
        with contextlib.suppress(OSError):
            os.chown(draft, -1, was.st_gid)
        if draft.stat().st_gid != was.st_gid:
            mode &= ~stat.S_IRWXG  # those rights were given to another group
    with contextlib.suppress(OSError):
        shutil.copystat(old, draft)  # for the extended attributes, which hold the access list
    os.utime(draft)
    if stat.S_IMODE(draft.stat().st_mode) != mode:
        draft.chmod(mode)


def _undoing(file: Path, backup: Path) -> Callable[[], object]:
    """Keeps `file` as `backup`, and returns the function that puts things back as they are now."""
    if not file.exists():
        return lambda: file.unlink(missing_ok=True)
    try:
        os.link(file, backup)
    except OSError:  # the file system has no hard links
        file.rename(backup)
    return lambda: backup.replace(file)


def sources_of(network: Network) -> frozenset[Path]:
    """The real paths of the model's files, and of the files that it has been given as inputs."""
    return network.files.union(_input_files.get(network, ()))


def remember_input(network: Network, given: Any) -> None:
    """Records the files behind an input: a path, or an object from `numpy.load` or `PIL.Image.open`."""
    if isinstance(given, np.lib.npyio.NpzFile):
        given = given.zip
    path = given if isinstance(given, str | os.PathLike) else getattr(given, "filename", None)
    if path and isinstance(path, str | os.PathLike):
        _input_files.setdefault(network, set()).update(Path(os.path.realpath(file)) for file in _files_at(path))


def inherit_inputs(derived: Network, source: Network) -> None:
    """Passes the input files of `source` on to a model that was derived from it."""
    _input_files[derived] = set(_input_files.get(source, ()))


def _files_at(path: str | os.PathLike[str]) -> Iterable[Path]:
    place = Path(os.path.expanduser(os.fsdecode(path)))
    return [file for pattern in _IN_A_DATA_FOLDER for file in place.glob(pattern)] if os.path.isdir(place) else [place]

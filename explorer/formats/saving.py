"""Writes files whole or not at all, and tells when one would overwrite another."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path


@contextlib.contextmanager
def drafting(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Gives a place to write these files. Once all are written, they move into `folder` in this order."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:  # on the same file system, so that a move is atomic
        yield Path(scratch)
        for name in names:
            Path(scratch, name).replace(folder / name)


def is_one_of(path: Path, files: Iterable[Path]) -> bool:
    """Also through a link, or under another spelling where the file system ignores case."""
    return os.path.exists(path) and any(os.path.exists(file) and path.samefile(file) for file in files)

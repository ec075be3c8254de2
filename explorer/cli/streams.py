"""Writes to stdout and stderr, either of which may be closed, full, or unable to encode some characters."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import TextIO


def open_closed_streams() -> None:
    """Points each closed standard stream at the null device, or the next file to be opened would take its place."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:  # a new file gets the lowest free number, so the order matters
            setattr(sys, name, open(os.devnull, "w" if number else "r", encoding="utf-8"))  # noqa: SIM115


def write_stdout(text: str) -> None:
    """Raises OSError if the text cannot be delivered."""
    _write(sys.stdout, text)


def write_stderr(text: str) -> None:
    """A remark that cannot be delivered is dropped, since there is nowhere else to say so."""
    with contextlib.suppress(OSError):
        _write(sys.stderr, text)


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    try:
        stream.writelines(text.encode(encoding, "backslashreplace").decode(encoding).splitlines(keepends=True))
        stream.flush()
    except OSError:
        # Python flushes the stream again as it exits, and would then print an error and change the exit code.
        with contextlib.suppress(OSError), open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), stream.fileno())
        raise

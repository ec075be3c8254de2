"""Tells whether a file on disk is still the one that was seen earlier."""

from __future__ import annotations

import os
import time
from typing import NamedTuple

_CLOCK_TICK_NS = 16_000_000  # file times come from a coarse clock


class Stamp(NamedTuple):
    """A file's identity, size and times. A program can reset the modification time, but not the change time."""

    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, file: os.PathLike[str] | int) -> Stamp | None:
        """The stamp of a path or a file descriptor; None if there is no such file."""
        try:
            status = os.stat(file)
        except (OSError, ValueError):
            return None
        return cls(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def wait_for_next_tick(self) -> None:
        """Waits until a new write would change the stamp. One in the same clock tick as the last would not."""
        age = time.time_ns() - max(self.modified_ns, self.changed_ns)
        if 0 <= age < _CLOCK_TICK_NS:
            time.sleep((_CLOCK_TICK_NS - age) / 1e9)

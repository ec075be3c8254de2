"""What an axis of a tensor stands for."""

from __future__ import annotations

import enum
from typing import TypeAlias


class AxisRole(enum.StrEnum):
    """The meaning that an op gives to an axis of its operand or result."""

    BATCH = "batch"
    CHANNEL = "channel"
    HEIGHT = "height"
    WIDTH = "width"
    TIME = "time"
    """The steps or tokens of a sequence."""
    HEAD = "head"
    FREQUENCY = "frequency"

    def __repr__(self) -> str:
        return repr(self.value)


AxisRoles: TypeAlias = tuple[AxisRole | None, ...]
"""One role for each axis, or None where it is unknown."""

"""Codes of a few bits that are packed into bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.graph.elements import Do
from explorer.ops.base.elements import Move
from explorer.ops.base.elementwise import Elementwise


def unpack_last_axis(do: Do, packed: Any, bits: int, count: int) -> Any:
    """The first `count` codes of each row of bytes, in steps that can be explained. The lowest bits come first."""
    if bits == 8:
        return packed
    byte, place = np.divmod(np.arange(count), 8 // bits)
    code = Elementwise(lambda x, at: x >> at * bits & 2**bits - 1, "One code of a byte.", written="unpack({}, {})")
    return do(code, do(Move(lambda x: x.take(byte, -1)), packed), place.astype(np.uint8))

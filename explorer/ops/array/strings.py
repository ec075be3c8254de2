"""Ops on strings."""

from __future__ import annotations

import numpy as np

from explorer.graph import Array
from explorer.graph.memory_limit import check_total
from explorer.ops.base.elementwise import Elementwise


def _join(a: Array, b: Array) -> Array:
    """Checks the memory limit against the lengths of the strings, because an object array holds only pointers."""
    count = np.broadcast(a, b).size
    check_total(sum(sum(map(len, x.flat)) * count // max(x.size, 1) for x in (a, b)))
    return np.add(a, b)


JOIN = Elementwise(_join, "Joins strings, element by element.")

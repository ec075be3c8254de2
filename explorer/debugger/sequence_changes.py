"""What changed between two versions of a sequence, found without a Python call for each tensor that stayed."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable
from typing import Any


def changed_part(old: list[Any], new: list[Any]) -> tuple[slice, slice]:
    """The stretch of `old` that was replaced, and the stretch of `new` that replaced it.

    Tensors count as unchanged only if they are the same objects, as they are along one run.
    """
    shorter = min(len(old), len(new))
    head = _shared_length(old, new, shorter)
    tail = _shared_length(reversed(old), reversed(new), shorter - head)
    return slice(head, len(old) - tail), slice(head, len(new) - tail)


def added_items(old: Any, new: list[Any]) -> list[Any]:
    """The items of `new` that are not known to be in `old`, which may be any value."""
    if not isinstance(old, list):
        return new
    removed, added = changed_part(old, new)
    moved = set(map(id, old[removed]))
    return list(itertools.compress(new[added], map(operator.not_, map(moved.__contains__, map(id, new[added])))))


def _shared_length(one: Iterable[Any], other: Iterable[Any], most: int) -> int:
    return next(itertools.compress(range(most), map(operator.is_not, one, other)), most)

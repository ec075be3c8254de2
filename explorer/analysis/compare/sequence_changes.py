"""Finds the new items of a sequence that a loop changes, so that each item is compared only once."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable
from typing import Any


class SequenceChanges:
    def __init__(self) -> None:
        self._previous: dict[str, tuple[list[Any], list[Any]]] = {}

    def changed(self, name: str, ours: list[Any], theirs: list[Any]) -> slice:
        """The part of two lists of one length that is not as it was when this value was last compared."""
        earlier, self._previous[name] = self._previous.get(name), (ours, theirs)
        if earlier is None:
            return slice(0, len(ours))
        sides = list(zip(earlier, (ours, theirs), strict=True))
        common = min(len(earlier[0]), len(ours))
        head = min(_shared_items(old, new, common) for old, new in sides)
        tail = min(_shared_items(reversed(old), reversed(new), common - head) for old, new in sides)
        return slice(head, len(ours) - tail)

    def forget(self) -> None:
        self._previous.clear()


def _shared_items(old: Iterable[Any], new: Iterable[Any], most: int) -> int:
    """How many leading items are the same objects. No Python code runs for an item."""
    return next(itertools.compress(range(most), map(operator.is_not, old, new)), most)

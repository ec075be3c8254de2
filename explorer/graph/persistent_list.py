"""An immutable list whose versions share structure: the run-time form of a sequence that a loop changes.

It is a B-tree with the items in its leaves. A change copies one path from the root, so it takes logarithmic time
however many older versions the debugger keeps, and two versions are compared by skipping the subtrees that they share.
"""

from __future__ import annotations

import itertools
import operator
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self, TypeAlias

_WIDTH = 64
"""The most items in a leaf, and the most children of a branch."""

_Tree: TypeAlias = tuple[Any, ...]
"""A `_Branch`, or a leaf, which is a plain tuple of items."""


class _Branch(NamedTuple):
    ends: tuple[int, ...]
    """For each child, the number of items up to its end."""
    children: tuple[_Tree, ...]


class PersistentList:
    """Is read like a list, and a slice of it is a plain list. Its new versions keep the attributes of a subclass."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self.tree = _root(_chunks(tuple(items)))
        self.tail: tuple[Any, ...] = ()
        """The last items that were appended, which join the tree a leaf at a time. That keeps appending cheap."""
        self._length = _size(self.tree)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(_leaves(self._whole()))

    def __getitem__(self, index: Any) -> Any:
        place, tree = range(self._length)[index], self.tree
        if isinstance(place, range):
            return _between(self._whole(), place.start, place.stop) if place.step == 1 else self[:][index]
        if place >= self._length - len(self.tail):
            return self.tail[place - self._length]
        while isinstance(tree, _Branch):
            at = bisect_right(tree.ends, place)
            place, tree = place - (tree.ends[at - 1] if at else 0), tree.children[at]
        return tree[place]

    def __repr__(self) -> str:
        return repr(self[:])

    def inserted(self, place: int, *items: Any) -> Self:
        """A version with the items before `place`, which lies between 0 and the length."""
        length = self._length + len(items)
        if place == self._length and len(self.tail) + len(items) <= _WIDTH:
            return self._version(self.tree, self.tail + items, length)
        return self._version(_root(_spliced(self._flushed(), place, 0, items)), (), length)

    def replaced(self, place: int, *items: Any) -> Self:
        """A version with any number of items instead of the one at `place`, which must exist and not be negative."""
        return self._version(_root(_spliced(self._flushed(), place, 1, items)), (), self._length + len(items) - 1)

    def _flushed(self) -> _Tree:
        """The tree with the tail moved into it."""
        return _root(_spliced(self.tree, _size(self.tree), 0, self.tail)) if self.tail else self.tree

    def _whole(self) -> _Branch:
        """The tree and the tail under one branch, for reading."""
        return _Branch((self._length - len(self.tail), self._length), (self.tree, self.tail))

    def _version(self, tree: _Tree, tail: tuple[Any, ...], length: int) -> Self:
        version = object.__new__(type(self))
        version.__dict__ = self.__dict__.copy()
        version.tree, version.tail, version._length = tree, tail, length
        return version


ListValue: TypeAlias = list | PersistentList  # type: ignore[type-arg]  # isinstance refuses list[Any]
"""A sequence in a run. Users only ever get plain lists."""


def with_items(like: ListValue, items: Iterable[Any]) -> ListValue:
    """A list of the same class and attributes as `like`, with other items."""
    if isinstance(like, PersistentList):
        return like._version((), (), 0).inserted(0, *items)
    return list(items)


def changed_part(old: ListValue, new: ListValue) -> tuple[slice, slice]:
    """The part of `old` that was replaced, and the part of `new` that replaced it.

    Items count as unchanged only if they are the same objects, as they are along one run.
    """
    shorter, head, tail = min(len(old), len(new)), 0, 0
    if isinstance(old, PersistentList) and isinstance(new, PersistentList):
        head = _in_shared_subtrees(old._whole(), new._whole(), 1)
        tail = min(_in_shared_subtrees(old._whole(), new._whole(), -1), shorter - head)
    one, other = old[head : len(old) - tail], new[head : len(new) - tail]
    head += _shared_length(one, other, shorter - head - tail)
    tail += _shared_length(reversed(one), reversed(other), shorter - head - tail)
    return slice(head, len(old) - tail), slice(head, len(new) - tail)


def added_items(old: Any, new: ListValue) -> list[Any]:
    """The items of `new` that are not known to be in `old`, which may be any value."""
    if not isinstance(old, ListValue):
        return list(new)
    removed, added = changed_part(old, new)
    moved, items = set(map(id, old[removed])), new[added]
    return list(itertools.compress(items, map(operator.not_, map(moved.__contains__, map(id, items)))))


def _shared_length(one: Iterable[Any], other: Iterable[Any], most: int) -> int:
    """How many leading items are the same objects, up to `most`. No Python code runs for an item."""
    return next(itertools.compress(range(most), map(operator.is_not, one, other)), most)


def _in_shared_subtrees(one: _Tree, other: _Tree, step: int) -> int:
    """How many items lie in subtrees that both trees have at their start (`step` is 1) or at their end (-1)."""
    count = 0
    while isinstance(one, _Branch) and isinstance(other, _Branch):
        ours, theirs = one.children[::step], other.children[::step]
        shared = _shared_length(ours, theirs, min(len(ours), len(theirs)) - 1)
        if shared:
            count += one.ends[shared - 1] if step == 1 else one.ends[-1] - one.ends[-shared - 1]
        one, other = ours[shared], theirs[shared]
    return count


def _size(tree: _Tree) -> int:
    return tree.ends[-1] if isinstance(tree, _Branch) else len(tree)


def _chunks(parts: tuple[Any, ...]) -> list[_Tree]:
    """The parts, shared out evenly among as few tuples as can hold them."""
    if len(parts) <= _WIDTH:
        return [parts] if parts else []
    count = -(-len(parts) // _WIDTH)
    return [parts[at * len(parts) // count : (at + 1) * len(parts) // count] for at in range(count)]


def _branches(children: tuple[_Tree, ...]) -> list[_Tree]:
    return [_Branch(tuple(itertools.accumulate(map(_size, chunk))), chunk) for chunk in _chunks(children)]


def _root(trees: list[_Tree]) -> _Tree:
    while len(trees) > 1:
        trees = _branches(tuple(trees))
    return trees[0] if trees else ()


def _spliced(tree: _Tree, place: int, removed: int, items: tuple[Any, ...]) -> list[_Tree]:
    """The trees that replace this one when `items` replace `removed` (0 or 1) items: several if it overflows."""
    if not isinstance(tree, _Branch):
        return _chunks(tree[:place] + items + tree[place + removed :])
    ends, children = tree
    at = bisect_right(ends, place, 0, len(ends) - 1)
    parts = _spliced(children[at], place - (ends[at - 1] if at else 0), removed, items)
    children = (*children[:at], *parts, *children[at + 1 :])
    if len(parts) != 1:
        return _branches(children)
    if growth := len(items) - removed:
        ends = (*ends[:at], *map(growth.__add__, ends[at:]))
    return [_Branch(ends, children)]


def _leaves(tree: _Tree) -> Iterable[_Tree]:
    return itertools.chain.from_iterable(map(_leaves, tree.children)) if isinstance(tree, _Branch) else [tree]


def _between(tree: _Tree, start: int, stop: int) -> list[Any]:
    if not isinstance(tree, _Branch):
        return list(tree[start:stop])
    items = []
    for at in range(bisect_right(tree.ends, start), len(tree.ends)):
        before = tree.ends[at - 1] if at else 0
        if before >= stop:
            break
        items += _between(tree.children[at], max(start - before, 0), stop - before)
    return items

"""Links: relations between the elements of an operand and those of a result, applied to masks in either direction.

A mask is a bool array with the rank of its tensor. An axis of size 1 stands for the whole axis, as in broadcasting, so
the mask of a window through all channels is no larger than one channel.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from explorer.graph.elements.tensors import Tensor

Mask: TypeAlias = Any
"""A bool array. NumPy's stubs would type every reduction of one as possibly a scalar."""
Shape: TypeAlias = tuple[int, ...]


class Link(NamedTuple):
    """How a result depends on one operand. The functions must not change their masks, or hold on to tensors."""

    operand: Tensor
    backward: Callable[[Mask], Mask]
    """From elements of the result to the elements of the operand that they depend on."""
    forward: Callable[[Mask], Mask]
    """From elements of the operand to the elements of the result that depend on them."""

    def where(self, chosen: Mask) -> Link:
        """The link for only some elements of the result. `chosen` broadcasts to the result's shape."""
        backward, forward = self.backward, self.forward
        return Link(self.operand, lambda mask: backward(mask & chosen), lambda mask: forward(mask) & chosen)


def uniform(truth: Any, rank: int) -> Mask:
    """The mask of all elements, or of none."""
    return np.array(truth, bool, ndmin=rank)


def _whole_axis(mask: Mask, at: int, size: int) -> Mask:
    return mask if mask.shape[at] == size else np.broadcast_to(mask, (*mask.shape[:at], size, *mask.shape[at + 1 :]))


def _spread(mask: Mask, at: int, starts: Any, ends: Any, size: int) -> Mask:
    """Along one axis, marks each position in `ends` whose partner in `starts` is marked."""
    result = np.zeros((*mask.shape[:at], size, *mask.shape[at + 1 :]), bool)
    marked = list(mask.take(starts, at).nonzero())
    marked[at] = ends[marked[at]]
    result[tuple(marked)] = True
    return result


class Table(NamedTuple):
    """Position `i` on the result's `axis` reads the positions `sources[i]`. Those outside the operand are padding."""

    axis: int
    sources: Any
    """Integers, of shape [the result's size, any number]."""

    def _pairs(self, size: int) -> tuple[Any, Any]:
        inside = (self.sources >= 0) & (self.sources < size)
        return inside.nonzero()[0], self.sources[inside]

    def backward(self, mask: Mask, at: int, size: int, result_size: int) -> Mask:
        readers, read = self._pairs(size)
        return _spread(_whole_axis(mask, at, result_size), at, readers, read, size)

    def forward(self, mask: Mask, at: int, size: int, result_size: int) -> Mask:
        readers, read = self._pairs(size)
        return _spread(_whole_axis(mask, at, size), at, read, readers, result_size)


class Groups(NamedTuple):
    """Both axes are cut into the same `number` of equal blocks, and each block of the result reads its own."""

    axis: int
    number: int

    def _blocks(self, mask: Mask, at: int, size: int) -> Mask:
        if mask.shape[at] == 1:
            return mask
        blocks = mask.reshape(*mask.shape[:at], self.number, -1, *mask.shape[at + 1 :]).any(at + 1)
        return blocks if self.number == 1 else blocks.repeat(size // self.number, at)

    def backward(self, mask: Mask, at: int, size: int, result_size: int) -> Mask:
        return self._blocks(mask, at, size)

    def forward(self, mask: Mask, at: int, size: int, result_size: int) -> Mask:
        return self._blocks(mask, at, result_size)


class Prefix(NamedTuple):
    """Each position on the result's `axis` reads those before it, or after it, and itself unless `exclusive`."""

    axis: int
    reverse: bool = False
    exclusive: bool = False

    def _running(self, mask: Mask, at: int, step: int) -> Mask:
        running = np.logical_or.accumulate(np.moveaxis(mask, at, 0)[::step])
        if self.exclusive:
            running = np.concatenate([np.zeros_like(running[:1]), running[:-1]])
        return np.moveaxis(running[::step], 0, at)

    def backward(self, mask: Mask, at: int, size: int, result_size: int) -> Mask:
        return self._running(_whole_axis(mask, at, size), at, 1 if self.reverse else -1)

    def forward(self, mask: Mask, at: int, size: int, result_size: int) -> Mask:
        return self._running(_whole_axis(mask, at, size), at, -1 if self.reverse else 1)


AxisLink: TypeAlias = int | Table | Groups | Prefix | None


def _realigned(mask: Mask, places: dict[int, int], rank: int) -> Mask:
    """Moves axes of a mask to their `places` in a mask of this rank, and reduces the others."""
    if others := tuple(at for at, size in enumerate(mask.shape) if size != 1 and at not in places):
        mask = mask.any(others, keepdims=True)
    shape = [1] * rank
    for at, place in places.items():
        shape[place] = mask.shape[at]
    order = sorted(range(mask.ndim), key=lambda at: places.get(at, -1))
    return mask.transpose(order).reshape(shape)


def along(x: Tensor, y: Tensor, axes: Sequence[AxisLink]) -> Link:
    """The link that treats each axis on its own. For each axis of `x`, `axes` says what an element of `y` reads.

    That is None for the whole axis; an axis of `y` for the same position as there, or position 0 if `x` has size 1;
    or a `Table`, `Groups` or `Prefix`. No axis of `y` may be named twice.
    """
    shape, result_shape = x.shape, y.shape
    to_result: dict[int, int] = {}
    mapped = []
    for at, link in enumerate(axes):
        if isinstance(link, Table | Groups | Prefix):
            to_result[at] = link.axis
            mapped.append((link, (at, shape[at], result_shape[link.axis])))
        elif link is not None and shape[at] != 1:
            to_result[at] = link

    def backward(mask: Mask) -> Mask:
        mask = _realigned(mask, {axis: at for at, axis in to_result.items()}, len(shape))
        for link, where in mapped:
            mask = link.backward(mask, *where)
        return mask

    def forward(mask: Mask) -> Mask:
        mask = _realigned(mask, {at: at for at in to_result}, len(shape))
        for link, where in mapped:
            mask = link.forward(mask, *where)
        return _realigned(mask, to_result, len(result_shape))

    return Link(x, backward, forward)


def same(mask: Mask) -> Mask:
    return mask


def broadcast(x: Tensor, y: Tensor) -> Link:
    """Each element of `y` reads the element of `x` that broadcasting puts in its place."""
    return Link(x, same, same) if x.shape == y.shape else along(x, y, range(y.ndim - x.ndim, y.ndim))


def everywhere(x: Tensor, y: Tensor) -> Link:
    """Each element of `y` reads all of `x`."""
    return along(x, y, [None] * x.ndim)


def unread(x: Tensor, y: Tensor) -> Link:
    """`y` depends on the shape or dtype of `x`, but on none of its elements."""
    return everywhere(x, y).where(uniform(False, y.ndim))


def _reshape(mask: Mask, old: Shape, new: Shape) -> Mask:
    return mask.reshape([1] * len(new)) if mask.size == 1 else np.broadcast_to(mask, old).reshape(new)


def reshaped(x: Tensor, y: Tensor) -> Link:
    """`y` has the elements of `x` in the same order."""
    shape, result_shape = x.shape, y.shape
    return Link(x, lambda mask: _reshape(mask, result_shape, shape), lambda mask: _reshape(mask, shape, result_shape))


def carry(mask: Mask, old: Shape, starts: Any, new: Shape, ends: Any) -> Mask:
    """The mask of shape `new` that marks each of the flat indices `ends` whose partner in `starts` is marked."""
    result, marked = np.zeros(new, bool), np.broadcast_to(mask, old).reshape(-1)[starts]
    if isinstance(ends, slice):
        result.reshape(-1)[ends] = marked
    else:
        result.reshape(-1)[ends[marked]] = True
    return result


def pairs(x: Tensor, y: Tensor, read: Any, readers: Any) -> Link:
    """The elements of `y` at the flat indices `readers` read those of `x` at `read`. Either may be a slice."""
    shape, result_shape = x.shape, y.shape
    return Link(
        x,
        lambda mask: carry(mask, result_shape, readers, shape, read),
        lambda mask: carry(mask, shape, read, result_shape, readers),
    )


def copies(x: Tensor, y: Tensor, sources: Any) -> Link:
    """Each element of `y` reads the element of `x` whose flat index is in `sources`, or none if that is outside `x`."""
    flat = np.reshape(sources, -1)
    inside = (flat >= 0) & (flat < x.data.size)
    return pairs(x, y, flat, slice(None)) if inside.all() else pairs(x, y, flat[inside], np.flatnonzero(inside))


def indexed(x: Tensor, y: Tensor, index: Sequence[Any]) -> Link:
    """`y` is `x[index]`, with an array for each axis. Positions outside `x` read nothing."""
    if not x.data.size:
        return unread(x, y)
    sources = np.where(x.padded(index).inside, np.ravel_multi_index(index, x.shape, "clip") if index else 0, -1)
    return copies(x, y, np.broadcast_to(sources, y.shape))

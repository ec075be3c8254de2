"""Ways to compute a convolution as matrix products. Each forms the same products, and only adds them in its own order.

An algorithm takes the input `[batch, channels, *spatial]`, weights `[groups, filters, channels / groups, *taps]` and
the geometry. It returns a new contiguous array with the elements of `[batch, groups * filters, *counts]`.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from explorer.dims import ceil_div
from explorer.graph import Array
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.buffers import aligned_empty
from explorer.ops.nn.windows import Geometry, box

_BLOCK = 1 << 17  # elements that stay in the cache
_MIN_COLUMNS = 400  # with fewer, BLAS spends its time packing the weights
_MIN_CHANNELS = 32
_SHORT_ROW = 16  # elements
_LARGEST_TABLE = 1 << 13  # indices


def choose_algorithm(x: Array, w: Array, geometry: Geometry) -> Callable[[Array, Array, Geometry], Array]:
    """The fastest algorithm for an input and weights `[filters, channels / groups, *taps]`."""
    taps = math.prod(w.shape[2:])
    if not x.size or not w.size:
        return im2col
    if taps == 1 and geometry.counts == geometry.padded == x.shape[2:]:
        return pointwise
    if w.shape[1] == 1 < x.shape[1] and taps * math.prod(geometry.padded) <= 8 * _BLOCK:
        return depthwise
    if _suits_shifted_sums(x, w, geometry):
        return shifted_sums
    return gathered if _suits_gathering(x, w, geometry) else im2col


def _suits_shifted_sums(x: Array, w: Array, geometry: Geometry) -> bool:
    """Whether it is a 3 × 3 convolution that keeps the size, on an image that fits the cache but outweighs the weights.

    The padding of a row is never multiplied, so an infinite weight would not give NaN there.
    """
    keeps_size = geometry.counts == x.shape[2:] and geometry.starts == (1, 1)
    is_dense = w.shape[1:] == (x.shape[1], 3, 3) and all(dim.stride == dim.dilation == 1 for dim in geometry.dims)
    pays = len(w) <= x.shape[1] >= _MIN_CHANNELS and w.size / 2 <= x[0].size <= 4 * _BLOCK
    return keeps_size and is_dense and pays and bool(np.isfinite(w).all())


def _suits_gathering(x: Array, w: Array, geometry: Geometry) -> bool:
    """Whether it has many small channels, and the rows of its windows are too short or too sparse to copy quickly."""
    table = math.prod((*w.shape[2:], *geometry.counts))
    is_small = max(table, math.prod(geometry.padded)) <= _LARGEST_TABLE and table * x.shape[1] <= 8 * _BLOCK
    is_slow_to_copy = geometry.counts[-1] <= _SHORT_ROW or geometry.dims[-1].stride > 1
    return is_small and is_slow_to_copy and x.shape[1] >= _MIN_CHANNELS


def pointwise(x: Array, w: Array, geometry: Geometry) -> Array:
    """With one tap, the input is already a matrix."""
    groups, filters, depth = w.shape[:3]
    columns = x.reshape(len(x), groups, depth, -1)
    y = aligned_empty((len(x), groups, filters, columns.shape[-1]), np.result_type(x, w))
    return np.matmul(w.reshape(groups, filters, depth), columns, out=y)


def im2col(x: Array, w: Array, geometry: Geometry) -> Array:
    """Makes each window a column of a matrix.

    That copies the input once per tap, so a few rows at a time are copied, and multiplied while they are in the cache.
    """
    windows, (count, *others) = geometry.slide(x), geometry.counts
    (groups, filters, channels), depth, row = w.shape[:3], math.prod(w.shape[2:]), math.prod(others)
    matrices = w.reshape(groups, filters, depth)
    y = aligned_empty((len(x), groups, filters, count * row), np.result_type(x, w))
    columns = max(_BLOCK // (depth * groups), _MIN_COLUMNS) if depth > channels else y.shape[-1]
    rows = max(columns // max(row, 1), 1)
    check_allocation((groups * depth, min(rows, count) * row), x.itemsize)
    for sample, start in itertools.product(range(len(x)), range(0, count, rows)):
        part = y[sample, :, :, start * row : (start + rows) * row]
        block = windows[sample][(slice(None),) * (x.ndim - 1) + (slice(start, start + rows),)]
        np.matmul(matrices, block.reshape(groups, depth, part.shape[-1]), out=part)
    return y


def gathered(x: Array, w: Array, geometry: Geometry) -> Array:
    """im2col by a table of indices, which all channels share."""
    (groups, filters), channels, size = w.shape[:2], x.shape[1], math.prod(geometry.counts)
    table, matrices = _window_table(geometry, x.shape[2:]), w.reshape(groups, filters, -1)
    y = aligned_empty((len(x), groups, filters, size), np.result_type(x, w))
    columns = aligned_empty((channels, table.size), x.dtype)
    images = x.reshape(len(x), channels, -1)
    if geometry.padded != x.shape[2:]:
        images = np.concatenate([images, np.zeros((len(x), channels, 1), x.dtype)], 2)
    for image, result in zip(images, y, strict=True):
        image.take(table, 1, columns, "wrap")  # the default mode would go through a buffer
        np.matmul(matrices, columns.reshape(groups, -1, size), out=result)
    return y


@functools.lru_cache(maxsize=64)
def _window_table(geometry: Geometry, lengths: tuple[int, ...]) -> Array:
    """For each tap of each window, its flat index in a channel. The padding has the index after the last element."""
    size = math.prod(lengths)
    return geometry.slide(np.arange(size).reshape(1, 1, *lengths), size).flatten()


def depthwise(x: Array, w: Array, geometry: Geometry) -> Array:
    """im2col for filters that each read one channel. A few channels at a time are padded, copied and multiplied.

    With strides of 1, the windows run on through the padding at the end of each row, so that the copy for a tap is one
    contiguous run. The results of those extra windows are dropped.
    """
    (channels, filters), taps, counts = w.shape[:2], math.prod(w.shape[3:]), geometry.counts
    computed = (counts[0], *geometry.padded[1:])
    if any(dim.stride > 1 for dim in geometry.dims) or math.prod(computed) > 2 * math.prod(counts):
        computed = counts
    step = min(max(_BLOCK // (taps * math.prod(computed)), 1), channels)
    padded = np.zeros((1, step + 1, *geometry.padded), x.dtype)  # the extra windows run into one more channel
    interior = box(padded, geometry.starts, x.shape[2:])[0]
    windows = geometry._replace(counts=computed).windows(padded)[0]
    x, matrices = np.ascontiguousarray(x), w.reshape(channels, filters, taps)
    y = np.empty((len(x), channels, filters, *counts), np.result_type(x, w))
    kept = (..., *map(slice, counts))
    for sample, start in itertools.product(range(len(x)), range(0, channels, step)):
        part, size = slice(start, start + step), min(step, channels - start)
        interior[:size] = x[sample, part]
        sums = np.matmul(matrices[part], windows[:size].reshape(size, taps, -1))
        y[sample, part] = sums.reshape(size, filters, *computed)[kept]
    return y


def shifted_sums(x: Array, w: Array, geometry: Geometry) -> Array:
    """For 3 × 3 filters: im2col for the vertical taps only, which copies a third as much.

    Each of a filter's three columns gives its own image, and those are added with a shift of one element.
    """
    (_, channels, height, width), filters = x.shape, w.shape[1]
    matrix = w[0].transpose(3, 0, 1, 2).reshape(3 * filters, 3 * channels)
    y = aligned_empty((len(x), filters, height * width), np.result_type(x, w))
    step = ceil_div(height, ceil_div(x[0].size, _BLOCK))  # rows
    for sample, start in itertools.product(range(len(x)), range(0, height, step)):
        image, stop = x[sample], min(start + step, height)
        rows = aligned_empty((channels, 3, stop - start, width), x.dtype)
        rows[:, 0, 0], rows[:, 0, 1:] = image[:, start - 1] if start else 0, image[:, start : stop - 1]
        rows[:, 1] = image[:, start:stop]
        rows[:, 2, :-1], rows[:, 2, -1] = image[:, start + 1 : stop], image[:, stop] if stop < height else 0
        products = aligned_empty((3 * filters, (stop - start) * width), y.dtype)
        left, total, right = np.matmul(matrix, rows.reshape(3 * channels, -1), out=products).reshape(3, -1)
        left[width - 1 :: width] = right[::width] = 0  # these would be shifted into the next row
        total[1:] += left[:-1]
        total[:-1] += right[1:]
        y[sample, :, start * width : stop * width] = total.reshape(filters, -1)
    return y

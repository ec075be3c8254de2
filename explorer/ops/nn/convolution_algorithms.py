"""Ways to compute a convolution as matrix products. Each forms the same products, and only adds them in its own order.

An algorithm takes the input `[batch, channels, *spatial]`, weights `[groups, filters, channels / groups, *taps]` and
the geometry. It returns a new contiguous array with the elements of `[batch, groups * filters, *counts]`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np

from explorer.graph import Array
from explorer.graph.memory_limit import check_allocation
from explorer.ops.nn.windows import Geometry, box

_BLOCK = 1 << 17  # elements that stay in the cache
_MIN_COLUMNS = 400  # with fewer, BLAS spends its time packing the weights
_MIN_CHANNELS = 32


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
    return im2col


def _suits_shifted_sums(x: Array, w: Array, geometry: Geometry) -> bool:
    """Whether it is a 3 × 3 convolution that keeps the size, on an image that fits the cache but outweighs the weights.

    The padding of a row is never multiplied, so an infinite weight would not give NaN there.
    """
    keeps_size = geometry.counts == x.shape[2:] and geometry.starts == (1, 1)
    is_dense = w.shape[1:] == (x.shape[1], 3, 3) and all(dim.stride == dim.dilation == 1 for dim in geometry.dims)
    pays = len(w) <= x.shape[1] >= _MIN_CHANNELS and w.size / 2 <= x[0].size <= 4 * _BLOCK
    return keeps_size and is_dense and pays and bool(np.isfinite(w).all())


def pointwise(x: Array, w: Array, geometry: Geometry) -> Array:
    """With one tap, the input is already a matrix."""
    groups, filters, depth = w.shape[:3]
    return np.matmul(w.reshape(groups, filters, depth), x.reshape(len(x), groups, depth, -1), order="C")


def im2col(x: Array, w: Array, geometry: Geometry) -> Array:
    """Makes each window a column of a matrix.

    That copies the input once per tap, so a few rows at a time are copied, and multiplied while they are in the cache.
    """
    windows, (count, *others) = geometry.slide(x), geometry.counts
    (groups, filters, channels), depth, row = w.shape[:3], math.prod(w.shape[2:]), math.prod(others)
    matrices = w.reshape(groups, filters, depth)
    y = np.empty((len(x), groups, filters, count * row), np.result_type(x, w))
    columns = max(_BLOCK // (depth * groups), _MIN_COLUMNS) if depth > channels else y.shape[-1]
    rows = max(columns // max(row, 1), 1)
    check_allocation((groups * depth, min(rows, count) * row), x.itemsize)
    for sample, start in itertools.product(range(len(x)), range(0, count, rows)):
        part = y[sample, :, :, start * row : (start + rows) * row]
        block = windows[sample][(slice(None),) * (x.ndim - 1) + (slice(start, start + rows),)]
        np.matmul(matrices, block.reshape(groups, depth, part.shape[-1]), out=part)
    return y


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
    y = np.empty((len(x), filters * height * width), np.result_type(x, w))
    rows = np.empty((channels, 3, height, width), x.dtype)
    rows[:, 0, 0] = rows[:, 2, -1] = 0
    for image, total in zip(x, y, strict=True):
        rows[:, 0, 1:], rows[:, 1], rows[:, 2, :-1] = image[:, :-1], image, image[:, 1:]
        left, middle, right = np.matmul(matrix, rows.reshape(3 * channels, -1)).reshape(3, -1)
        left[width - 1 :: width] = right[::width] = 0  # these would be shifted into the next row
        total[0] = middle[0]
        np.add(middle[1:], left[:-1], out=total[1:])
        total[:-1] += right[1:]
    return y

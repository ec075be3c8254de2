"""Heatmaps, images and channel grids as cells, few enough that each gets a pixel."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from explorer.graph import Array
from explorer.views.tensors.cuts import Cut
from explorer.views.tensors.extremes import Extremes, blocks
from explorer.views.tensors.scales import Scale, ScaleSpec
from explorer.views.tensors.summary import Summary, as_real

_MAX_RINGS = 12
_MAX_CELLS = 2**16
_LARGEST_USUAL_BLOCK = 24


@dataclass(frozen=True)
class Raster:
    cells: Array
    """Indexed by layer, row and column. The layers are a grid's tiles or an image's colours; a heatmap has one."""
    block: tuple[int, ...]
    """How many elements a cell stands for, along each axis of `cells`."""
    across: int
    """The number of tiles in a row of the grid."""
    scale: Scale
    rings: list[list[int]]
    """The cells of rare NaNs, infinities and outliers, which are too small to be noticed by their colour."""

    @classmethod
    def of(cls, cut: Cut, height: int, width: int, scale_spec: ScaleSpec = None) -> Raster:
        """Reduces the cut to at most `height` × `width` cells, counting the gaps between tiles."""
        summary, part = cut.summary, cut.part
        part = part[(np.newaxis,) * (3 - part.ndim)]
        block, across = _BLOCKS[cut.kind](part.shape, height, width)
        extremes = Extremes.of(part, block)
        cells = extremes.furthest_from(summary.middle)
        if cut.kind == "image":
            cells = _as_photo(part, block, cells, summary)
            scale = Scale.of(summary, scale_spec or _photo_range(summary), extremes.bounds)
        else:
            # The extremes of large blocks all lie beyond the usual range, and would all get the colours of its ends.
            margin = 0.5 if math.prod(block) > _LARGEST_USUAL_BLOCK else 0
            scale = Scale.of(summary, scale_spec or "usual", extremes.bounds, margin).centred(summary)
        return cls(cells, block, across, scale, _rings(extremes, summary, scale))


def _plane(shape: tuple[int, ...], height: int, width: int) -> tuple[tuple[int, ...], int]:
    _, rows, columns = shape
    is_crowded = min(rows, height) * min(columns, width) > _MAX_CELLS
    height //= 2 if is_crowded or rows > height else 1  # a lone pixel is easily missed
    width //= 2 if is_crowded or columns > width else 1
    return (1, blocks(rows, height), blocks(columns, width)), 1


def _photo(shape: tuple[int, ...], height: int, width: int) -> tuple[tuple[int, ...], int]:
    _, rows, columns = shape
    step = max(blocks(rows, height), blocks(columns, width), math.ceil(math.sqrt(rows * columns / _MAX_CELLS)))
    return (1, step, step), 1


def _grid(shape: tuple[int, ...], height: int, width: int) -> tuple[tuple[int, ...], int]:
    """Tiles are made coarser until they fit; only when each is one cell do several channels share one."""
    channels, rows, columns = shape
    merged = blocks(channels, (height // 2) * (width // 2))
    tiles, step = blocks(channels, merged), 1
    while True:
        tall, wide = blocks(rows, step) + 1, blocks(columns, step) + 1
        is_few = tiles * (tall - 1) * (wide - 1) <= _MAX_CELLS or tall * wide == 4
        if (height // tall) * (width // wide) >= tiles and is_few:
            break
        step += 1 + step // 8

    def zoom(across: int) -> float:
        return min(width / (across * wide), height / (blocks(tiles, across) * tall))

    across = max(range(1, min(tiles, width // wide) + 1), key=zoom)
    return (merged, min(step, rows), min(step, columns)), across


_BLOCKS = {"heatmap": _plane, "image": _photo, "channels": _grid}


def _as_photo(part: Array, block: tuple[int, ...], furthest: Array, summary: Summary) -> Array:
    """Downsamples an image. A block shows its first pixel, unless it holds an outlier or a non-finite value."""
    low, high = map(np.float64, summary.fences)
    first = as_real(part[:, :: block[1], :: block[2]]).astype(furthest.dtype)
    return np.where((furthest >= low) & (furthest <= high), first, furthest)


def _photo_range(summary: Summary) -> str | tuple[float, float]:
    if summary.array.dtype == np.uint8 and summary.high > 1:
        return 0.0, 255.0
    return (0.0, 1.0) if summary.low >= 0 and 0.5 < summary.high <= 1 else "usual"


def _rings(extremes: Extremes, summary: Summary, scale: Scale) -> list[list[int]]:
    """The cells to circle. If outliers are many, only the tensor's minimum and maximum are circled."""
    low, high = map(np.float64, summary.fences)
    unusual = [extremes.nan, extremes.infinite] if summary.nan or summary.infinite else []
    slack = scale.high / 4 - scale.low / 4
    if summary.low < max(low, scale.low - slack):
        unusual += [extremes.low < low, extremes.low == np.float64(summary.low)]
    if summary.high > min(high, scale.high + slack):
        unusual += [extremes.high > high, extremes.high == np.float64(summary.high)]
    rare = (np.flatnonzero(each) for each in unusual if np.count_nonzero(each) <= _MAX_RINGS)
    cells = np.unique(np.concatenate([np.empty(0, np.intp), *rare]))
    return np.transpose(np.unravel_index(cells, extremes.low.shape)).tolist()

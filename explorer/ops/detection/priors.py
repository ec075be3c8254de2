"""Prior boxes, or anchors: a few boxes that are repeated at each cell of a feature map."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_rank, check_shape
from explorer.ops.detection.boxes import around, padded_rows
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable


def at_each_cell(boxes: Array, grid: Sequence[int], steps: Sequence[float], offset: float) -> Array:
    """`[rows, columns, boxes, 4]`: the boxes, moved to each cell. `grid` and `steps` list the vertical axis first."""
    check_allocation((*grid, *boxes.shape), boxes.itemsize)
    y, x = ((at + offset) * step for at, step in zip(np.indices(grid, boxes.dtype), steps, strict=True))
    return np.stack([x, y, x, y], -1)[:, :, None] + boxes


def _centred(width: float, height: float, x: float = 0, y: float = 0) -> Array:
    return around(np.array([x, y], FLOAT32), np.array([width, height], FLOAT32))


class _Priors(Op):
    """The base of ops that give a row of boxes and a row of variances, from the sizes of a feature map and an image."""

    category = Category.LAYER

    offset: float
    clips: bool
    variances: Sequence[float]

    def __post_init__(self) -> None:
        if len(self.variances) not in (1, 4):
            raise OperandError(f"it needs 1 or 4 variances, not {len(self.variances)}")

    def _per_cell(self) -> int:
        raise NotImplementedError

    def _boxes(self, grid: list[int], image: list[int]) -> Array:
        """The boxes of each cell, in pixels."""
        raise NotImplementedError

    def run(self, grid: Array, image: Array) -> Array:
        check_shape("feature map size", grid, [2])
        check_shape("image size", image, [2])
        if min(*ints(grid), *ints(image)) < 1:
            raise OperandError(f"its feature map size {ints(grid)} and image size {ints(image)} must be positive")
        boxes = self._boxes(ints(grid), ints(image)) / np.tile(image[::-1], 2).astype(FLOAT32)
        variances = np.broadcast_to(np.array(self.variances, FLOAT32), boxes.shape)
        return np.stack([boxes.clip(0, 1) if self.clips else boxes, variances]).reshape(2, boxes.size)

    async def infer(self, s: Rules, grid: Variable, image: Variable) -> None:
        s.equals(s.output.dtype, FLOAT32)
        s.shaped(s.output, [2, None])
        for size in (grid, image):
            s.shaped(size, [2], why="a size is a height and a width")
        sizes = await grid.elements
        s.shaped(s.output, [2, math.prod(sizes) * 4 * self._per_cell()])


class ClusteredPriors(_Priors):
    """Prior boxes of listed widths and heights at each cell of a feature map, and their variances."""

    sizes: Sequence[tuple[float, float]]
    steps: tuple[float, float]
    """The distances between cells, down and across. If both are 0, the cells divide the image evenly."""

    def _per_cell(self) -> int:
        return len(self.sizes)

    def _boxes(self, grid: list[int], image: list[int]) -> Array:
        steps = self.steps if any(self.steps) else (image[0] / grid[0], image[1] / grid[1])
        boxes = np.array([_centred(*size) for size in self.sizes], FLOAT32).reshape(-1, 4)
        return at_each_cell(boxes, grid, steps, self.offset)


class SsdPriors(_Priors):
    """Prior boxes of several sizes and aspect ratios at each cell of a feature map, and their variances."""

    min_sizes: Sequence[float]
    max_sizes: Sequence[float]
    ratios: Sequence[float]
    """The distinct aspect ratios other than 1."""
    step: float
    relative: bool
    """As in MXNet: sizes and the step are fractions of the image's height, and only the first size has all ratios."""
    squares_first: bool
    dense_sizes: Sequence[tuple[float, int]]
    """Sizes whose boxes are repeated on a small grid within each cell, with the side of that grid."""
    dense_ratios: Sequence[float]

    def _dense_boxes(self) -> Iterator[Array]:
        for size, density in self.dense_sizes:
            check_allocation((density, density), 256)
            places = [(at + 0.5) * int(size / density) - int(size) // 2 for at in range(density)]
            for root in map(math.sqrt, self.dense_ratios or [1, *self.ratios]):
                yield from (_centred(size * root, size / root, x, y) for y in places for x in places)

    def _plain_boxes(self, unit: float) -> Iterator[Array]:
        sizes = [size * unit for size in self.min_sizes]
        for at, size in enumerate(sizes):
            larger = [_centred(*[math.sqrt(size * most)] * 2) for most in self.max_sizes[at : at + 1]]
            base, has_ratios = (sizes[0], at == len(sizes) - 1) if self.relative else (size, True)
            oblong = [_centred(base * root, base / root) for root in map(math.sqrt, self.ratios) if has_ratios]
            yield from (_centred(size, size), *(larger + oblong if self.squares_first else oblong + larger))

    def _per_cell(self) -> int:
        dense = sum(density**2 for _, density in self.dense_sizes) * len(self.dense_ratios or [1, *self.ratios])
        return dense + len(list(self._plain_boxes(1)))

    def _boxes(self, grid: list[int], image: list[int]) -> Array:
        unit = image[0] if self.relative else 1
        step = image[0] / grid[0] if self.relative and self.step == -1 else self.step * unit
        steps, offset = ((step, step), self.offset) if step else ((image[0] / grid[0], image[1] / grid[1]), 0.5)
        own = np.array([*self._dense_boxes(), *self._plain_boxes(unit)], FLOAT32).reshape(-1, 4)
        boxes = at_each_cell(own, grid, steps, offset)
        inside = np.array([0, 0, -np.inf, -np.inf], FLOAT32), np.array([np.inf, np.inf, *image[::-1]], FLOAT32)
        return boxes.clip(*inside) if self.dense_sizes else boxes


class PriorGrid(Op):
    """Moves the given boxes to the centre of each cell of a feature map."""

    category = Category.LAYER

    flat: bool
    grid: tuple[int, int]
    """How many rows and columns of cells are filled. 0 stands for those of the feature map."""
    steps: tuple[float, float]
    """The distances between cells, down and across. With 0, the cells divide the image evenly."""

    def _shape(self, rows: Any, columns: Any, count: Any) -> list[Any]:
        return [rows * columns * count, 4] if self.flat else [rows, columns, count, 4]

    def run(self, priors: Array, features: Array, image: Array) -> Array:
        check_shape("priors", priors, (*priors.shape[:1], 4))
        check_rank("feature map", features.ndim, 4, at_most=4)
        check_rank("image", image.ndim, 4, at_most=4)
        rows, columns = features.shape[2:]
        grid = self.grid[0] or rows, self.grid[1] or columns
        steps = [step or size / max(n, 1) for step, size, n in zip(self.steps, image.shape[2:], grid, strict=True)]
        boxes = at_each_cell(priors.astype(FLOAT32), grid, steps, 0.5).reshape(-1, 4).astype(priors.dtype)
        return padded_rows(boxes, rows * columns * len(priors)).reshape(self._shape(rows, columns, len(priors)))

    async def infer(self, s: Rules, priors: Variable, features: Variable, image: Variable) -> None:
        s.equals(s.output.dtype, priors.dtype)
        s.shaped(priors, [None, 4], why="a box has four coordinates")
        s.ranked(image, 4)
        _, _, rows, columns = s.ranked(features, 4)
        s.shaped(s.output, self._shape(rows, columns, priors.dims[0]))

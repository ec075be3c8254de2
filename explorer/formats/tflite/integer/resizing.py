"""Bilinear resizing of codes: with 10-bit positions for signed codes, and in float32 for uint8."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.formats.tflite.integer.fixed_point import shift_right
from explorer.formats.tflite.integer.steps import step
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32, INT64
from explorer.graph.elements import Do, Tensor
from explorer.graph.memory_limit import check_allocation
from explorer.ops.array.indexing import Gather
from explorer.ops.base.composites import Composite, run_op
from explorer.ops.op import ints
from explorer.solver import Rules, Variable


class BilinearOnCodes(Composite):
    """Resizes images by interpolating between the codes of the four nearest pixels."""

    category = Category.LAYER

    corners: bool
    centres: bool

    def _neighbours(self, old: int, new: int, in_floats: bool) -> tuple[Array, Array, Array]:
        """For each new pixel, the old pixels before and after it, and its distance from the one before."""
        ends, at = int(self.corners and new > 1), np.arange(new)
        if in_floats:
            shift = 0.5 * self.centres
            places = (at.astype(FLOAT32) + shift) * (np.float32(old - ends) / np.float32(new - ends)) - shift
            before = np.maximum(np.floor(places), 0)
            return before.astype(INT64), np.ceil(places).astype(INT64).clip(0, old - 1), places - before
        scale = (1024 * (old - ends) + (new - ends) // 2) // (new - ends)
        places = at * scale + self.centres * (scale // 2 - 512)
        before = np.maximum(places >> 10, 0)
        return before.clip(0, old - 1), ((places + 1023) >> 10).clip(0, old - 1), places - 1024 * before

    def _resized(self, do: Any, x: Any, image: Array, sizes: Array) -> Any:
        if sizes.shape != (2,) or min(*ints(sizes), *image.shape[1:3]) < 1:
            raise OperandError(f"an image of {list(image.shape[1:3])} pixels cannot be resized to {ints(sizes)}")
        check_allocation((len(image), *ints(sizes), image.shape[3]), INT64.itemsize)
        in_floats = image.dtype == np.uint8
        (*rows, down), (*columns, across) = map(self._neighbours, image.shape[1:3], ints(sizes), [in_floats] * 2)
        pixels = [do(Gather(2), do(Gather(1), x, row), column) for column in columns for row in rows]
        whole = 1 if in_floats else 1024

        def blend(a: Array, b: Array, c: Array, d: Array, down: Array, across: Array) -> Array:
            up, back = whole - down, whole - across
            mixed = a * up * back + b * down * back + c * up * across + d * down * across
            return mixed + 0.5 if in_floats else shift_right(mixed, 20)

        mix = step(blend, "blend({}, {}, {}, {}, by {} and {})", image.dtype)
        return do(mix, *pixels, down[:, None, None], across[:, None])

    def run(self, x: Array, sizes: Array) -> Array:
        return self._resized(run_op, x, x, sizes)

    def parts(self, do: Do, x: Tensor, sizes: Tensor) -> Any:
        return self._resized(lambda *operands: do(*operands, settings=[sizes]), x, x.data, sizes.data)

    async def infer(self, s: Rules, x: Variable, sizes: Variable) -> None:
        s.equals(s.output.dtype, x.dtype)
        batch, *lengths, channels = s.ranked(x, 4)
        s.shaped(sizes, [2], why="it needs a height and a width")
        s.shaped(s.output, [batch, None, None, channels])
        for dim, size, length in zip(s.output.dims[1:3], await sizes.elements, lengths, strict=True):
            s.equals(dim, size)
            s.follows(dim, length)

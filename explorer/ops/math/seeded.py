"""Uniform random numbers that a file's seeds fix bit for bit, with the generators of TensorFlow and PyTorch."""

from __future__ import annotations

import math
from typing import Any

import ml_dtypes
import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import DType, is_float
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import Context
from explorer.ops.op import Op, ints
from explorer.solver import Rules, Variable

_WORD = 2**32 - 1


def philox(key: int, stream: int, start: int, count: int) -> Array:
    """`count` 32-bit words of Philox 4x32-10, from the block numbered `start` on."""
    blocks: Any = np.arange(-(-count // 4), dtype=np.uint64) + start % 2**64
    a, b = blocks & _WORD, blocks >> 32
    c, d = (np.full_like(blocks, half & _WORD) for half in (stream, stream >> 32))
    for turn in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        low_key, high_key = (key + turn * 0x9E3779B9) & _WORD, ((key >> 32) + turn * 0xBB67AE85) & _WORD
        a, b, c, d = (second >> 32) ^ b ^ low_key, second & _WORD, (first >> 32) ^ d ^ high_key, first & _WORD
    return np.stack([a, b, c, d], -1).ravel()[:count]


class SeededUniform(Op):
    """Random numbers spread evenly from a lower limit up to, but not including, an upper one."""

    category = Category.RANDOM
    stateful = True

    seeds: tuple[int, int] | None
    """The global seed and the op's seed. None uses the seed of the run."""
    dtype: DType
    like_pytorch: bool
    """Use a Mersenne Twister as PyTorch does, rather than Philox as TensorFlow does."""

    def _bits(self, context: Context, count: int, words_each: int) -> Array:
        if self.seeds is None:
            words = context.random().integers(2**32, size=count * words_each, dtype=np.uint64)
        elif self.like_pytorch:
            twister = np.random.RandomState(self.seeds[0] & _WORD)
            words = twister.randint(2**32, size=count * words_each, dtype=np.uint32).astype(np.uint64)
        else:  # each draw skips 256 blocks for each number of the draw before
            words = philox(*self.seeds, (context.next_draw() - 1) * count * 256, count * words_each)
        if words_each == 1:
            return words
        first, second = words[::2], words[1::2]
        return first << 32 | second if self.like_pytorch or is_float(self.dtype) else second << 32 | first

    def run(self, context: Context, shape: Array, low: Array, high: Array) -> Array:
        sizes, low, high = ints(shape), low.reshape(()), high.reshape(())
        check_allocation(sizes, 16)
        count, words_each = math.prod(sizes), 1 + (self.dtype.itemsize == 8)
        if is_float(self.dtype):
            steps = 2 ** (ml_dtypes.finfo(self.dtype).nmant + self.like_pytorch)
            fractions = (self._bits(context, count, words_each) % steps / steps).astype(self.dtype)
            return (fractions * (high - low) + low).astype(self.dtype).reshape(sizes)
        if (span := int(high) - int(low)) < 1:
            raise OperandError(f"its lower limit, {low}, must be below its upper limit, {high}")
        bits = self._bits(context, count, 1 + (span > _WORD) if self.like_pytorch else words_each)
        return ((bits % span).astype(self.dtype) + low).astype(self.dtype).reshape(sizes)

    async def infer(self, s: Rules, shape: Variable, low: Variable, high: Variable) -> None:
        s.equals(s.output.dtype, self.dtype)
        s.shaped(s.output, await shape.elements)

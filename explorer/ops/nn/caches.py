"""Key and value caches `[batch, heads, tokens, size]` that are buffers of a fixed capacity, and may be quantised."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.graph import Array, OperandError, Quantisation
from explorer.graph.dtypes import FLOAT32, DType
from explorer.graph.elements import Do
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_shape
from explorer.ops.base.elements import Move
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.packing import unpack_last_axis

_PACK = Elementwise(lambda low, high: low | high << 4, "Packs two codes into a byte.", written="pack({}, {})")


def updated_cache(past: Array | None, new: Array, starts: Sequence[int], capacity: int) -> Array:
    """A cache for `capacity` tokens, in which each sample's new tokens are written from its position in `starts`."""
    batch, heads, tokens, size = new.shape
    past = new[:, :, :0] if past is None else past
    check_shape("cache", past, (batch, heads, *past.shape[2:3], size))
    check_allocation((batch, heads, capacity, size), new.itemsize)
    if starts == [past.shape[2]] * batch and past.shape[2] + tokens == capacity:
        return np.concatenate([past, new], 2, dtype=new.dtype)
    cache = np.zeros((batch, heads, capacity, size), new.dtype)
    for sample, start in enumerate(starts):
        if not 0 <= start <= min(past.shape[2], capacity - tokens):
            raise OperandError(f"sample {sample} would need {start} cached tokens, but the cache has {past.shape[2]}")
        cache[sample, :, :start] = past[sample, :, :start]
        cache[sample, :, start : start + tokens] = new[sample]
    return cache


def evicted_count(tokens: int, capacity: int, window: int) -> int:
    """How many of its first tokens a sliding cache has dropped. When it is full, it drops all outside the window."""
    if capacity < window:
        raise OperandError(f"its cache has room for {capacity} tokens, fewer than its window of {window}")
    step = capacity - window + 1
    return max(-((capacity - tokens) // step), 0) * step


def slid_cache(cache: Array, starts: Sequence[int], ends: Sequence[int], capacity: int) -> Array:
    """A cache for `capacity` tokens, which holds each sample's tokens from its start to its end."""
    slid = np.zeros((*cache.shape[:2], capacity, cache.shape[3]), cache.dtype)
    for sample, (start, end) in enumerate(zip(starts, ends, strict=True)):
        slid[sample, :, : end - start] = cache[sample, :, start:end]
    return slid


@dataclass(frozen=True)
class CacheCodes:
    """How a cache is quantised, with one scale or one for each channel. Codes of 4 bits are packed two to a byte."""

    dtype: DType
    is_packed: bool

    @property
    def _unit(self) -> Quantisation:
        """The quantisation of numbers that are already divided by their scale."""
        return Quantisation(1, 8, None, 0, self.dtype, (0, 15)) if self.is_packed else Quantisation(1, dtype=self.dtype)

    def _scales(self, do: Do, scales: Any, heads: int, size: int) -> Any:
        def aligned(x: Array) -> Array:
            if x.size not in (1, heads * size):
                raise OperandError(f"its cache needs 1 or {heads * size} scales, not {x.size}")
            return x.reshape((heads, 1, size) if x.size > 1 else ())

        return do(Move(aligned), scales)

    def encode(self, do: Do, x: Any, scales: Any) -> Any:
        def rounded(real: Array, scale: Array) -> Array:
            return self._unit.encode(real.astype(FLOAT32) / np.where(scale == 0, np.inf, scale))

        quantise = Elementwise(rounded, "The nearest code.", written="quantise({} / {})")
        codes = do(quantise, x, self._scales(do, scales, x.shape[1], x.shape[3]))
        if not self.is_packed:
            return codes
        return do(_PACK, *do(Move(lambda x: (x[..., ::2], x[..., 1::2])), codes, outputs=2))

    def decode(self, do: Do, cache: Any, scales: Any) -> Any:
        codes = unpack_last_axis(do, cache, 4, 2 * cache.shape[3]) if self.is_packed else cache
        written = "({} - 8) * {}" if self.is_packed else "{} * {}"
        real = Elementwise(lambda code, scale: self._unit.decode(code) * scale, "Dequantises.", written=written)
        return do(real, codes, self._scales(do, scales, codes.shape[1], codes.shape[3]))

"""Embeddings: the first layer of a BERT-like model, and rotary position embeddings."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT32
from explorer.graph.elements import (
    Do,
    Tensor,
)
from explorer.ops.array.indexing import Gather
from explorer.ops.base.checks import (
    broadcasts_to,
    check_broadcasts_to,
    check_rank,
    check_shape,
    has_shape,
    padded_to,
    share_dtype,
)
from explorer.ops.base.elements import (
    Move,
    widen,
)
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import widened
from explorer.ops.math.arithmetic import ADD
from explorer.ops.math.reductions import reduce_sum
from explorer.ops.nn.attention_core import infer_split, merge_heads, split_heads
from explorer.ops.nn.normalisation import LayerNorm
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


def look_up(noun: str, table: Array, rows: Array) -> Array:
    """Looks up rows of an embedding table. A negative index is an error."""
    check_rank(f"table of {noun}s", table.ndim, 2, at_most=2)
    is_one_valid_row = rows.size == 1 and 0 <= rows.item() < len(table)  # as for each new token, and quick to check
    if not is_one_valid_row and (wrong := rows[(rows < 0) | (rows >= len(table))]).size:
        raise OperandError(f"it asks for {noun} {wrong[0]}, but its table has {len(table)}")
    return table[rows]


def _pair_members(pairs: int, interleaved: bool) -> tuple[slice, slice]:
    """Where the first and the second features of the pairs lie in a head."""
    return (slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)) if interleaved else (slice(pairs), slice(pairs, 2 * pairs))


def rotate(x: Array, cos: Array, sin: Array, interleaved: bool) -> Array:
    """Rotates the first pairs of each head of `[batch, heads, tokens, size]` by angles `[batch, tokens, pairs]`."""
    check_shape("sines", sin, cos.shape)
    if cos.ndim != 3 or 2 * cos.shape[2] > x.shape[3]:
        raise OperandError(f"angles of shape {list(cos.shape)} do not fit heads of size {x.shape[3]}")
    pairs = cos.shape[2]
    check_broadcasts_to("cosines", cos, (len(x), x.shape[2], pairs))
    first, second = _pair_members(pairs, interleaved)
    real, imaginary = widened(x[..., first]), widened(x[..., second])
    cos, sin = widened(cos)[:, None], widened(sin)[:, None]
    y = np.array(x)
    y[..., first] = real * cos - imaginary * sin
    y[..., second] = real * sin + imaginary * cos
    return y


_DIFFERENCE = Elementwise(lambda a, b, c, d: a * b - c * d, "A difference of products.", written="{}·{} - {}·{}")
_SUM = Elementwise(lambda a, b, c, d: a * b + c * d, "A sum of products.", written="{}·{} + {}·{}")


def rotate_in_parts(do: Do, x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool, name: str = "") -> Tensor:
    """What `rotate` gives. Formulas call a rotated feature by `name`."""
    first, second = _pair_members(cos.shape[2], interleaved)

    def joined(whole: Array, *members: Array) -> Array:
        y = np.array(whole)
        y[..., first], y[..., second] = members
        return y

    real, imaginary = do(Move(lambda x: (x[..., first], x[..., second])), widen(do, x), outputs=2)
    cos, sin = (do(Move(lambda angles: angles[:, None]), widen(do, table)) for table in (cos, sin))
    members = do(_DIFFERENCE, real, cos, imaginary, sin), do(_SUM, real, sin, imaginary, cos)
    return do(Move(joined), x, *members, name=name)


class Rotary(Op):
    """Encodes each token's position by rotating pairs of its features through angles that depend on the position."""

    category = Category.LAYER

    interleaved: bool = False
    """A pair is two neighbours, rather than an element of each half."""
    heads: int | None = None
    """The number of heads in an input of rank 3. By default, a head has two features for each angle."""
    rotated: int | None = None
    """How many features of each head are rotated; by default all."""
    packed_rows: bool = False
    """Read the tables as if each row held only the angles that are used, as onnxruntime's own op does."""

    def _heads(self, x: Array, cos: Array) -> int | None:
        return self.heads or (x.shape[-1] // (2 * cos.shape[-1]) if x.ndim and cos.ndim and cos.shape[-1] else None)

    def _used(self, table: Array, pairs: int) -> Array:
        """The cosines or the sines without the angles that no pair uses."""
        if self.packed_rows and table.ndim == 2:
            return table.ravel()[: len(table) * pairs].reshape(len(table), pairs)
        return table[..., :pairs]

    def run(self, x: Array, cos: Array, sin: Array, positions: Array | None = None) -> Array:
        split = split_heads(x, self._heads(x, cos))
        rotated = self.rotated or split.shape[3]
        if rotated % 2 or cos.ndim == 0 or cos.shape[-1] < rotated // 2:
            raise OperandError(f"it cannot rotate {rotated} features in pairs with angles of shape {list(cos.shape)}")
        check_shape("sines", sin, cos.shape)
        cos, sin = self._used(cos, rotated // 2), self._used(sin, rotated // 2)
        if positions is not None:
            if positions.ndim < 2 and positions.size == 1:  # only the first token's
                positions = positions.reshape(1, 1) + np.arange(split.shape[2])
            cos, sin = look_up("position", cos, positions), look_up("position", sin, positions)
        y = rotate(split, cos, sin, self.interleaved)
        return y if x.ndim == 4 else merge_heads(y)

    async def infer(
        self, s: Rules, x: Variable, cos: Variable, sin: Variable, positions: Variable | None = None
    ) -> None:
        share_dtype(s, x, cos, sin)
        s.like(s.output, x)
        for table in (cos, sin):
            s.ranked(table, 3 if positions is None else 2)
        s.same_shape(sin, cos)
        dims, angles = await x.shape, await cos.shape
        if not self.heads and len(dims) != 4:
            return
        split = infer_split(s, dims, self.heads)
        rotated = self.rotated or split.size
        s.require(rotated // 2 <= angles[-1], "there must be an angle for each pair of features")
        if positions is None:
            await broadcasts_to(s, "cosines", cos, [split.batch, split.tokens, None])
        elif await positions.rank == 2:
            await broadcasts_to(s, "positions", positions, [split.batch, split.tokens])

    def parts(self, do: Do, x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None = None) -> Tensor:
        heads = self._heads(x.data, cos.data)
        split = do(Move(lambda x: split_heads(x, heads)), x)
        used = Move(lambda table: self._used(table, (self.rotated or split.shape[3]) // 2))
        cos, sin = do(used, cos), do(used, sin)
        if positions:
            if positions.ndim < 2 and positions.data.size == 1:
                positions = do(ADD, positions, np.arange(split.shape[2])[None])
            cos, sin = do(Gather(), cos, positions), do(Gather(), sin, positions)
        y = rotate_in_parts(do, split, cos, sin, self.interleaved)
        return y if x.ndim == 4 else do(Move(merge_heads), y)


class EmbedAndNormalise(Op):
    """Adds up the embeddings of each token's word, position and segment, and normalises the sum.

    It also gives how many tokens of each sample the mask keeps, and the sum itself.
    """

    category = Category.LAYER

    epsilon: float

    def run(
        self,
        words: Array,
        segments: Array | None,
        word_table: Array,
        position_table: Array,
        segment_table: Array | None,
        scale: Array,
        bias: Array,
        mask: Array | None = None,
        positions: Array | None = None,
    ) -> tuple[Array, ...]:
        check_rank("tensor of word ids", words.ndim, 2, at_most=2)
        check_shape("segment ids", segments, words.shape)
        check_shape("mask", mask, words.shape)
        check_broadcasts_to("position ids", positions, words.shape)
        total = widened(look_up("word", word_table, words))
        others = [look_up("position", position_table, np.arange(words.shape[1]) if positions is None else positions)]
        if segments is not None and segment_table is not None:
            others.append(look_up("segment", segment_table, segments))
        for embedding in others:
            check_shape("embeddings", embedding, (*embedding.shape[:-1], total.shape[2]))
            total += widened(embedding)
        y = LayerNorm(self.epsilon).run(total, scale, bias)[0]
        kept = np.zeros(len(words), INT32) if mask is None else (mask == 1).sum(1, INT32)
        return y.astype(word_table.dtype, copy=False), kept, total.astype(word_table.dtype, copy=False)

    async def infer(self, s: Rules, words: Variable, segments: Variable | None, *others: Any) -> None:
        word_table, position_table, _, scale, bias, mask, positions = padded_to(others, 7)
        y, kept, total = s.outputs_up_to(3)
        share_dtype(s, word_table, position_table, scale, bias, y, total)
        (batch, tokens), (_, hidden) = s.ranked(words, 2), s.ranked(word_table, 2)
        has_shape(s, segments, [batch, tokens], "there must be a segment id for each token")
        has_shape(s, mask, [batch, tokens], "the mask must have a flag for each token")
        s.shaped(position_table, [None, hidden], why="the embeddings must have one size")
        if positions is None:
            s.require(tokens <= position_table.dims[0], "there must be a position embedding for each token")
        for output in (y, total):
            s.shaped(output, [batch, tokens, hidden])
        s.equals(kept.dtype, INT32)
        s.shaped(kept, [batch])

    def parts(self, do: Do, words: Tensor, segments: Tensor | None, *others: Any) -> tuple[Tensor, ...]:
        word_table, position_table, segment_table, scale, bias, mask, positions = padded_to(others, 7)
        total = widen(do, do(Gather(), word_table, words))
        total = do(ADD, total, do(Gather(), position_table, positions or np.arange(words.shape[1])))
        if segments and segment_table:
            total = do(ADD, total, do(Gather(), segment_table, segments))
        is_kept = Elementwise(lambda flags: (flags == 1).astype(INT32), "Whether a token is kept.", written="{} == 1")
        kept = do(reduce_sum(False), do(is_kept, mask or np.zeros(words.shape, INT32)), np.array([1]))
        return do(LayerNorm(self.epsilon), total, scale, bias), kept, total

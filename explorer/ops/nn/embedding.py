"""The first layer of a BERT-like model, as one op."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT32
from explorer.ops.base.checks import check_broadcasts_to, check_shape, filled, has_shape, share_dtype
from explorer.ops.base.op import Op
from explorer.ops.base.precision import widened
from explorer.ops.nn.normalisation import LayerNorm
from explorer.ops.nn.rotary import look_up
from explorer.solver import Rules, Variable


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
        if words.ndim != 2:
            raise OperandError(f"its word ids must have rank 2, not {words.ndim}")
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
        word_table, position_table, _, scale, bias, mask, positions = filled(others, 7)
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

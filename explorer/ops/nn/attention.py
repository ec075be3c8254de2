"""Scaled dot-product attention."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.axis_roles import AxisRole
from explorer.graph.dtypes import DType, dtype_name
from explorer.graph.elements import (
    Do,
    Tensor,
)
from explorer.graph.operation import CannotRun
from explorer.ops.base.checks import broadcasts_to, check_rank, check_shape, has_shape, padded_to, share_dtype
from explorer.ops.base.elements import (
    Move,
    widen,
)
from explorer.ops.base.precision import widened
from explorer.ops.nn.attention_core import (
    Stage,
    attend,
    extend,
    infer_attended,
    infer_extended,
    infer_split,
    merge_heads,
    merged,
    split_heads,
    window_mask,
)
from explorer.ops.nn.attention_parts import attend_in_parts, derived
from explorer.ops.nn.roles import state_attention_roles
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


def _padded_mask(mask: Array, keys: int) -> Array:
    """Pads a mask that is too short, so that it hides the remaining keys."""
    if mask.ndim == 0 or mask.shape[-1] >= keys:
        return mask
    shape = (*mask.shape[:-1], keys - mask.shape[-1])
    return np.concatenate([widened(mask), np.full(shape, False if mask.dtype == bool else -np.inf)], -1)


class Attention(Op):
    """Scaled dot-product attention: for each query, a mean of the values, weighted by how well their keys match it.

    Further outputs are the keys and the values appended to their caches, and the scores.
    """

    category = Category.LAYER
    lost_axis = "contracted"

    heads: int | None = None
    key_heads: int | None = None
    """The numbers of heads in operands of rank 3."""
    scale: float | None = None
    cap: float = 0
    behind: int | None = None
    ahead: int | None = None
    """The sliding window: how many keys before and after its position a query sees. Causal attention has 0 ahead."""
    shown: Stage | None = None
    """The stage at which the scores are taken for the last output."""
    precision: DType | None = None
    """The dtype to which the scores are rounded before the softmax."""

    def _position_masks(self, queries: int, keys: int, past: Array | None, lengths: Array | None) -> list[Array]:
        """The masks of the samples' lengths and of the sliding window."""
        masks = [] if lengths is None else [np.arange(keys) < lengths.reshape(len(lengths), 1, 1, 1)]
        if self.behind is not None or self.ahead is not None:
            first = past.shape[2] if past is not None else 0 if lengths is None else lengths - queries
            masks.append(window_mask(queries, keys, first, self.behind, self.ahead))
        return masks

    def run(
        self,
        query: Array,
        key: Array,
        value: Array,
        mask: Array | None = None,
        past_key: Array | None = None,
        past_value: Array | None = None,
        lengths: Array | None = None,
    ) -> tuple[Array, ...]:
        if not query.ndim == key.ndim == value.ndim:
            raise OperandError(f"its query, key and value have the ranks {query.ndim}, {key.ndim} and {value.ndim}")
        q, new = split_heads(query, self.heads), split_heads(key, self.key_heads)
        k, v = extend(past_key, new), extend(past_value, split_heads(value, self.key_heads))
        masks = [] if mask is None else [_padded_mask(mask, k.shape[2])]
        check_shape("key lengths", lengths, [len(q)])
        masks += self._position_masks(q.shape[2], k.shape[2], past_key, lengths)
        y, scores = attend(q, k, v, masks, self.scale, self.cap, precision=self.precision)
        shown = [] if self.shown is None else [scores[self.shown].astype(q.dtype, copy=False)]
        return y if query.ndim == 4 else merge_heads(y), k, v, *shown

    async def infer(
        self,
        s: Rules,
        query: Variable,
        key: Variable,
        value: Variable,
        mask: Variable | None = None,
        past_key: Variable | None = None,
        past_value: Variable | None = None,
        lengths: Variable | None = None,
    ) -> None:
        y, all_keys, all_values, scores = s.outputs_up_to(4)
        s.equals(query.rank, key.rank, value.rank, y.rank)
        q = infer_split(s, await query.shape, self.heads)
        k = infer_extended(s, past_key, infer_split(s, await key.shape, self.key_heads))
        v = infer_extended(s, past_value, infer_split(s, await value.shape, self.key_heads))
        attended = infer_attended(s, q, k, v)
        s.shaped(y, attended if await query.rank == 4 else merged(attended))
        s.shaped(all_keys, k)
        s.shaped(all_values, v)
        s.shaped(scores, q._replace(size=k.tokens))
        state_attention_roles(s, query, key, value, past_key, past_value, y, all_keys, all_values)
        s.roles(scores, AxisRole.BATCH, AxisRole.HEAD, AxisRole.TIME, AxisRole.TIME)
        has_shape(s, lengths, [q.batch], "there must be a key length for each sample")
        await broadcasts_to(s, "mask", mask, q._replace(size=None))
        if mask is not None and mask.dims and s.is_certain(mask.dims[-1] >= 2):
            s.require(mask.dims[-1] <= k.tokens, "its mask cannot be longer than its keys")

    def parts(self, do: Do, query: Tensor, key: Tensor, value: Tensor, *others: Tensor | None) -> tuple[Tensor, ...]:
        mask, past_key, past_value, lengths = padded_to(others, 4)
        cached = Move(lambda past, new: extend(past, split_heads(new, self.key_heads)))
        q = do(Move(lambda x: split_heads(x, self.heads)), query)
        k, v = do(cached, past_key, key), do(cached, past_value, value)
        if mask and (padded := _padded_mask(mask.data, k.shape[2])).shape != mask.shape:
            mask = do(Move(lambda *both: np.concatenate(both, -1)), widen(do, mask), padded[..., mask.shape[-1] :])
        by_position = self._position_masks(q.shape[2], k.shape[2], past_key and past_key.data, lengths and lengths.data)
        masks = [*filter(None, [mask]), *(derived(do, each, lengths) for each in by_position)]
        y, scores = attend_in_parts(do, q, k, v, masks, self.scale, self.cap, precision=self.precision)
        shown = [] if self.shown is None else [scores[self.shown]]
        return y if query.ndim == 4 else do(Move(merge_heads), y), k, v, *shown


class ScaledDotProductAttention(Op):
    """Scaled dot-product attention: for each query, a mean of the values, weighted by how well their keys match it.

    The axes before the last two broadcast. A boolean mask says which keys count, and any other is added to the
    scores. A sink is a further score that takes part in the softmax but has no value.
    """

    identity = Attention
    category = Category.LAYER
    lost_axis = "contracted"

    causal: bool
    """Query i sees the keys up to i, whatever the mask says."""

    def run(self, q: Array, k: Array, v: Array, mask: Any = None, scale: Any = None, sink: Any = None) -> Array:
        for noun, operand in (("query", q), ("key", k), ("value", v)):
            check_rank(noun, operand.ndim, 2)
            if operand.dtype != q.dtype:
                raise CannotRun(f"a {noun} of {dtype_name(operand.dtype)} is not implemented")
        batch = q.shape[:-2]
        if not batch or not batch == k.shape[:-2] == v.shape[:-2]:
            batch = np.broadcast_shapes(batch, k.shape[:-2], v.shape[:-2])
            q, k, v = (np.broadcast_to(x, (*(batch or [1]), *x.shape[-2:])) for x in (q, k, v))
        mask = np.tri(q.shape[-2], k.shape[-2], dtype=bool) if self.causal else mask
        factor = None if scale is None else float(scale.item())
        y, _ = attend(q, k, v, [] if mask is None else [mask], factor, sinks=sink, zeroes_masked=False)
        return y if batch else y[0]

    async def infer(self, s: Rules, q: Variable, k: Variable, v: Variable, mask: Any = None, *numbers: Any) -> None:
        share_dtype(s, q, s.output)
        shapes = [await operand.shape for operand in (q, k, v)]
        for noun, shape in zip(("query", "key", "value"), shapes, strict=True):
            check_rank(noun, len(shape), 2)
        (queries, size), (keys, key_size), (values, value_size) = (shape[-2:] for shape in shapes)
        s.equals(size, key_size, why="the queries and keys must have one head size")
        s.equals(keys, values, why="there must be a value for each key")
        batch = s.broadcast(*(shape[:-2] for shape in shapes))
        s.shaped(s.output, [*batch, queries, value_size])
        for tokens in (q, k, v, s.output):  # one leading axis may be the batch, the heads or both
            rank = len(tokens.dims)
            leading = [AxisRole.BATCH, AxisRole.HEAD] if rank == 4 else [None] * (rank - 2)
            s.roles(tokens, *leading, AxisRole.TIME, None)
        s.count_macs(*batch, queries, keys, size + value_size)
        await broadcasts_to(s, "mask", None if self.causal else mask, [*batch, queries, keys])

    def parts(self, do: Do, q: Tensor, k: Tensor, v: Tensor, *others: Tensor | None) -> Tensor:
        mask, scale, sink = padded_to(others, 3)
        batch = np.broadcast_shapes(q.shape[:-2], k.shape[:-2], v.shape[:-2])
        spread = Move(lambda x: np.broadcast_to(x, (*(batch or [1]), *x.shape[-2:])))
        q, k, v = (do(spread, x) for x in (q, k, v))
        masks = [derived(do, np.tri(q.shape[-2], k.shape[-2], dtype=bool))] if self.causal else [mask] if mask else []
        factor = scale and widen(do, do(Move(np.squeeze), scale))
        y, _ = attend_in_parts(do, q, k, v, masks, factor, sinks=sink, zeroes_masked=False)
        return y if batch else do(Move(lambda x: x[0]), y)

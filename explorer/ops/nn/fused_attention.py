"""Attention together with the steps around it: biases, padding masks, rotation and caches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.dims import Equal, maximum
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT64
from explorer.graph.elements import (
    Do,
    Tensor,
)
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import CannotRun
from explorer.ops.array.indexing import Gather
from explorer.ops.base.checks import check_rank, check_shape, has_shape, padded_to, share_dtype
from explorer.ops.base.elements import (
    Move,
    widen,
)
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import in_float32
from explorer.ops.math.arithmetic import ADD
from explorer.ops.nn.attention_core import (
    Heads,
    attend,
    extend,
    infer_attended,
    infer_extended,
    infer_split,
    merge_heads,
    merged,
    split_heads,
    split_packed,
    window_mask,
)
from explorer.ops.nn.attention_parts import attend_in_parts, derived
from explorer.ops.nn.roles import state_attention_roles
from explorer.ops.nn.rotary import look_up, rotate, rotate_in_parts
from explorer.ops.op import Op
from explorer.solver import Rules, Variable
from explorer.solver.engine.terms import given


def _unpadded(mask: Array, batch: int, keys: int) -> Array:
    """The keys that are not padding. `mask` holds a flag for each key, each sample's end, or all ends then all starts.

    In a mask of length `3 * batch + 2`, the ends are followed by offsets that only GPU kernels read.
    """
    if mask.ndim in (2, 3):
        return np.expand_dims(mask > 0, (1, 2) if mask.ndim == 2 else 1)
    if mask.shape not in ((batch,), (2 * batch,), (3 * batch + 2,)):
        raise CannotRun(f"a padding mask of shape {list(mask.shape)} does not fit a batch of {batch}")
    places, limits = np.arange(keys), mask.reshape(-1, 1, 1, 1)
    return (places < limits[:batch]) & (places >= (limits[batch:] if len(mask) == 2 * batch else 0))


class MultiHeadAttention(Op):
    """Adds biases to queries, keys and values, and attends with several heads.

    Further outputs are the keys and the values appended to their caches.
    """

    category = Category.LAYER
    lost_axis = "contracted"

    heads: int
    scale: float | None = None
    causal: bool = False
    penalty: float = -10000.0
    """The value that is added to the scores of keys that are padding."""

    def kernel(self) -> Callable[..., Any]:
        return in_float32(self.run)

    def _penalties(self, flags: Array) -> Array:
        return np.where(flags > 0, 0, self.penalty)

    def _causal_masks(self, queries: int, keys: int, past: int) -> list[Array]:
        if not self.causal or queries <= 1:
            return []
        visible = window_mask(queries, keys, past, None, 0)
        visible[..., -1, :] = True  # onnxruntime never masks the last query, even if there are keys beyond it
        return [visible]

    def _attend(self, q: Array, k: Array, v: Array, past: int, padding: Array | None, bias: Array | None) -> Array:
        masks = [] if bias is None else [bias]
        if padding is not None:
            masks.append(self._penalties(_unpadded(padding, len(q), k.shape[2])))
        masks += self._causal_masks(q.shape[2], k.shape[2], past)
        return merge_heads(attend(q, k, v, masks, self.scale)[0])

    def run(
        self,
        query: Array,
        key: Array,
        value: Array,
        bias: Array | None = None,
        padding: Array | None = None,
        score_bias: Array | None = None,
        past_key: Array | None = None,
        past_value: Array | None = None,
    ) -> tuple[Array, ...]:
        check_rank("query", query.ndim, 3, at_most=3)
        q, k, v = (split_heads(operand, self.heads) for operand in (query, key, value))
        if bias is not None:
            check_shape("bias", bias, [bias.size])
            parts = split_packed(bias, [x.shape[1] * x.shape[3] for x in (q, k, v)])
            # Keys and values that come split are from an earlier step, which added their biases.
            q, k, v = (
                x + part.reshape(self.heads, 1, x.shape[3]) if operand.ndim == 3 else x
                for x, part, operand in zip((q, k, v), parts, (query, key, value), strict=True)
            )
        keys, values = extend(past_key, k), extend(past_value, v)
        return self._attend(q, keys, values, keys.shape[2] - k.shape[2], padding, score_bias), keys, values

    async def infer(self, s: Rules, query: Variable, key: Variable, value: Variable, *others: Variable | None) -> None:
        bias, _, _, past_key, past_value = padded_to(others, 5)
        y, all_keys, all_values = s.outputs_up_to(3)
        share_dtype(s, query, key, value, bias, past_key, past_value, y, all_keys, all_values)
        q = infer_split(s, s.ranked(query, 3), self.heads)
        k = infer_extended(s, past_key, infer_split(s, await key.shape, self.heads))
        v = infer_extended(s, past_value, infer_split(s, await value.shape, self.heads))
        s.shaped(y, merged(infer_attended(s, q, k, v)))
        s.shaped(all_keys, k)
        s.shaped(all_values, v)
        state_attention_roles(s, query, key, value, past_key, past_value, y, all_keys, all_values)

    def parts(self, do: Do, *operands: Any) -> tuple[Tensor, ...]:
        *given, bias, padding, score_bias, past_key, past_value = padded_to(operands, 8)
        split = [do(Move(lambda x: split_heads(x, self.heads)), widen(do, x)) for x in given]
        if bias:
            widths = [x.shape[1] * x.shape[3] for x in split]
            cut = Move(lambda whole: tuple(part.reshape(self.heads, 1, -1) for part in split_packed(whole, widths)))
            addends = zip(split, do(cut, bias, outputs=3), given, strict=True)
            split = [do(ADD, x, part) if operand.ndim == 3 else x for x, part, operand in addends]
        q, k, v = split[0], do(Move(extend), past_key, split[1]), do(Move(extend), past_value, split[2])
        masks = [score_bias] if score_bias else []
        if padding:
            if padding.ndim == 1:
                flags = derived(do, _unpadded(padding.data, q.shape[0], k.shape[2]), padding)
            else:
                flags = do(Move(lambda x: np.expand_dims(x, (1, 2) if x.ndim == 2 else 1)), padding)
            masks.append(do(Elementwise(self._penalties, "The penalty for padding.", written="penalty"), flags))
        causal = self._causal_masks(q.shape[2], k.shape[2], past_key.shape[2] if past_key else 0)
        y, _ = attend_in_parts(do, q, k, v, [*masks, *(derived(do, mask) for mask in causal)], self.scale)
        return do(Move(merge_heads), y), k, v


class GroupQueryAttention(Op):
    """Attention in which several query heads share a key head, and each sample has a cache of its own length.

    Without a key and a value, the query holds all three side by side. With a key and a value of no tokens, it reads
    the caches that another layer has filled. It also gives the updated caches.
    """

    category = Category.LAYER
    lost_axis = "contracted"

    heads: int
    key_heads: int
    scale: float | None = None
    cap: float = 0
    behind: int | None = None
    ahead: int | None = 0
    rotates: bool = False
    interleaved: bool = False
    smooth: bool = False
    """The softmax has one more score, of 0, so that its weights may add up to less than 1."""

    def _split(self, query: Array, key: Array | None, value: Array | None) -> list[Array]:
        counts = (self.heads, self.key_heads, self.key_heads)
        if any(operand is not None and operand.ndim != 3 for operand in (query, key, value)):
            raise OperandError("its query, key and value must have rank 3")
        if key is None or value is None:
            query, key, value = split_packed(query, [count * (query.shape[2] // sum(counts)) for count in counts])
        check_shape("key", key, (len(query), query.shape[1] if key.shape[1] else 0, key.shape[2]))
        check_shape("value", value, key.shape)
        q, k, v = map(split_heads, (query, key, value), counts)
        check_shape("key", k, (*k.shape[:3], q.shape[3]))
        return [q, k, v]

    def _visible(self, starts: list[int], ends: list[int], tokens: int, total: int, is_plain: bool) -> Array:
        """Which keys each query sees.

        For a query that is padding, onnxruntime stops the local window at the last real token, unless the softmax
        `is_plain`: without a cap or a sink.
        """
        if any(start < 0 for start in starts):
            raise OperandError(f"its samples have {ends} tokens in all, fewer than its {tokens} queries")
        places, limits = _places(starts, tokens), np.array(ends, INT64)
        if not is_plain:
            places = np.minimum(places, limits[:, None] - 1)
        near = window_mask(1, total, places, self.behind, self.ahead).reshape(len(ends), 1, tokens, total)
        return near & (np.arange(total) < limits.reshape(-1, 1, 1, 1))

    def run(self, query: Array, key: Array | None, value: Array | None, *others: Any) -> tuple[Array, ...]:
        past_key, past_value, lasts, longest, cos, sin, positions, bias, sinks = padded_to(others, 9)
        q, k, v = self._split(query, key, value)
        batch, _, tokens, _ = q.shape
        starts, ends, total, capacity = _extents(batch, tokens, past_key, lasts, longest)
        shares_cache = k.shape[2] == 0
        if self.rotates:
            positions = _rotary_positions(positions, starts, tokens, total)
            angles = look_up("position", cos, positions), look_up("position", sin, positions)
            if shares_cache:
                q = rotate(q, *angles, self.interleaved)
            else:  # one call is faster than two
                both = rotate(np.concatenate([q, k], 1), *angles, self.interleaved)
                q, k = both[:, : self.heads], both[:, self.heads :]
        cached = ends if shares_cache else starts
        k, v = _updated_cache(past_key, k, cached, capacity), _updated_cache(past_value, v, cached, capacity)
        if sinks is None and self.smooth:
            sinks = np.zeros(self.heads)
        sees_all = tokens == 1 and total > 0 and self.behind is None and ends == [total] * batch
        masks = [] if sees_all else [self._visible(starts, ends, tokens, total, sinks is None and not self.cap)]
        if bias is not None:
            masks.append(bias[..., :total])
        if any(end > total for end in ends):
            raise OperandError(f"its samples have {ends} tokens, more than the stated total of {total}")
        sinks = None if sinks is None else sinks[:, None, None]
        y, _ = attend(q, k[:, :, :total], v[:, :, :total], masks, self.scale, self.cap, sinks)
        return merge_heads(y), k, v

    async def infer(
        self, s: Rules, query: Variable, key: Variable | None, value: Variable | None, *others: Any
    ) -> None:
        past_key, past_value, _, longest = others[:4]
        y, *caches = s.outputs_up_to(3)
        share_dtype(s, query, key, value, past_key, past_value, y, *caches)
        packed = key is None or value is None
        q = infer_split(s, s.ranked(query, 3), self.heads + 2 * self.key_heads * packed)._replace(heads=self.heads)
        s.shaped(y, merged(q))
        s.count_macs(2, *q, longest.scalar)
        cache = Heads(q.batch, self.key_heads, None, q.size)
        for past in (past_key, past_value):
            has_shape(s, past, cache, "the cache must match the new tokens in all but length")
        capacity = given(maximum, longest.scalar, 0 if past_key is None else past_key.dims[2])
        for present in caches:
            s.shaped(present, cache._replace(tokens=capacity))
        state_attention_roles(s, query, key, value, past_key, past_value, y, *caches)
        if key is not None and value is not None:
            s.shaped(key, [q.batch, None, self.key_heads * q.size], "the keys and values must match the queries")
            s.shaped(value, key.dims, "there must be a value for each key")
            tokens, why = (await key.shape)[1], "there must be a key for each query, or none if the cache is shared"
            if s.is_certain(tokens >= 1):
                s.equals(tokens, q.tokens, why=why)
            else:
                s.require(given(Equal, tokens * (tokens - q.tokens), 0), why)

    def parts(
        self, do: Do, query: Tensor, key: Tensor | None, value: Tensor | None, *others: Any
    ) -> tuple[Tensor, ...]:
        past_key, past_value, lasts, longest, cos, sin, positions, bias, sinks = padded_to(others, 9)
        q, k, v = do(Move(lambda *given: tuple(self._split(*given))), query, key, value, outputs=3)
        (batch, _, tokens, _), lengths, shares_cache = q.shape, [lasts, longest], k.shape[2] == 0
        starts, ends, total, capacity = _extents(batch, tokens, past_key and past_key.data, lasts.data, longest.data)
        if self.rotates:
            places = _rotary_positions(positions and positions.data, starts, tokens, total)
            rows = derived(do, places, positions, *lengths)
            cos, sin = do(Gather(), cos, rows), do(Gather(), sin, rows)
            q = rotate_in_parts(do, q, cos, sin, self.interleaved, "rotated_query")
            k = k if shares_cache else rotate_in_parts(do, k, cos, sin, self.interleaved, "rotated_key")
        update = Move(lambda past, new: _updated_cache(past, new, ends if shares_cache else starts, capacity))
        k, v = do(update, past_key, k, settings=lengths), do(update, past_value, v, settings=lengths)
        if self.smooth and not sinks:
            sinks = derived(do, np.zeros(self.heads, np.float32))
        masks = [derived(do, self._visible(starts, ends, tokens, total, not sinks and not self.cap), *lengths)]
        if bias:
            masks.append(do(Move(lambda x: x[..., :total]), bias))
        sinks = sinks and do(Move(lambda x: x[:, None, None]), sinks)
        filled = Move(lambda cache: cache[:, :, :total])
        y, _ = attend_in_parts(do, q, do(filled, k), do(filled, v), masks, self.scale, self.cap, sinks)
        return do(Move(merge_heads), y), k, v


def _places(starts: list[int], tokens: int) -> Array:
    """`[batch, tokens]`: the position of each new token."""
    return np.array(starts, INT64)[:, None] + np.arange(tokens)


def _extents(
    batch: int, tokens: int, past: Array | None, lasts: Array, longest: Array
) -> tuple[list[int], list[int], int, int]:
    """Where each sample's new tokens start and end, the stated total of tokens, and the capacity of the new caches."""
    total, ends = int(longest.item()), [int(last) + 1 for last in lasts.reshape(batch).tolist()]
    starts = [0 if tokens == total else end - tokens for end in ends]  # a first prompt is padded at its end
    return starts, ends, total, max(total, 0 if past is None else past.shape[2])


def _rotary_positions(stated: Array | None, starts: list[int], tokens: int, total: int) -> Array:
    if stated is None:
        return _places(starts, tokens)
    if tokens == total:  # in a first prompt, every sample counts on from the very first position
        return stated.ravel()[:1, None] + np.arange(tokens)
    if stated.size > len(starts) * tokens:  # onnxruntime reads only as many as there are queries
        return stated.ravel()[: len(starts) * tokens].reshape(len(starts), tokens)
    return stated


def _updated_cache(past: Array | None, new: Array, starts: list[int], capacity: int) -> Array:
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

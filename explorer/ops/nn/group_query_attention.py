"""onnxruntime's attention for decoders, with caches in which each sample has a length of its own."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from explorer.dims import Equal, maximum
from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import INT64
from explorer.graph.elements import (
    Do,
    Tensor,
)
from explorer.ops.array.indexing import Gather
from explorer.ops.base.checks import check_shape, has_shape, padded_to, share_dtype
from explorer.ops.base.composites import run_op
from explorer.ops.base.elements import (
    Move,
)
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.nn.attention_core import (
    Heads,
    Stage,
    attend,
    infer_split,
    merge_heads,
    merged,
    split_heads,
    split_packed,
    window_mask,
)
from explorer.ops.nn.attention_parts import attend_in_parts, derived
from explorer.ops.nn.caches import CacheCodes, evicted_count, slid_cache, updated_cache
from explorer.ops.nn.normalisation import RmsNorm
from explorer.ops.nn.roles import state_attention_roles
from explorer.ops.nn.rotary import look_up, rotate, rotate_in_parts
from explorer.ops.op import Op
from explorer.solver import Rules, Variable
from explorer.solver.engine.terms import given

_SEEN_SCORES = Elementwise(lambda x, seen: np.where(seen, x, 0), "Zeroes the scores of masked keys.", written="{} * {}")


class _Extents(NamedTuple):
    """Where each sample's new tokens lie in the cache that the queries read."""

    starts: list[int]
    ends: list[int]
    dropped: list[int]
    """How many tokens a sliding cache has already evicted. A token's position is that plus its place in the cache."""
    total: int
    """How many places of the cache take part."""
    capacity: int
    is_first_prompt: bool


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
    epsilons: tuple[float, float] = (1e-6, 1e-6)
    """For the RMS normalisation of the queries and of the keys, if there are weights for that."""
    cache_bits: int | None = None
    """The size of the codes, if the caches are quantised."""
    slides: bool = False
    """The caches keep their size, and evict the tokens that have left the window."""
    shown: Stage | None = None
    """The stage at which the scores are a fourth result."""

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

    def _extents(
        self, batch: int, tokens: int, past: Array | None, lasts: Array, longest: Array, counts: Array | None
    ) -> _Extents:
        total, ends = int(longest.item()), [int(last) + 1 for last in lasts.reshape(batch).tolist()]
        room, is_first_prompt = 0 if past is None else past.shape[2], counts is None and tokens == total
        if counts is None:  # a first prompt is padded at its end
            starts = [0 if is_first_prompt else end - tokens for end in ends]
        else:
            check_shape("numbers of queries", counts, [batch])
            if ((counts < 0) | (counts > tokens)).any():
                raise OperandError(f"its samples have {counts.tolist()} queries, but there are {tokens} rows for each")
            starts = list(map(operator.sub, ends, counts.tolist()))
        if any(end > total for end in ends):
            raise OperandError(f"its samples have {ends} tokens, more than the stated total of {total}")
        if not self.slides:
            return _Extents(starts, ends, [0] * batch, total, max(total, room), is_first_prompt)
        dropped = [evicted_count(start, room, self._window) for start in starts]
        starts, ends = (list(map(operator.sub, places, dropped)) for places in (starts, ends))
        return _Extents(starts, ends, dropped, room + tokens, room + tokens, is_first_prompt)

    @property
    def _window(self) -> int:
        return (self.behind or 0) + 1

    def _normalised(self, do: Do, q: Any, k: Any, q_weight: Any, k_weight: Any) -> tuple[Any, Any]:
        if q_weight is None:
            return q, k
        return do(RmsNorm(self.epsilons[0]), q, q_weight), do(RmsNorm(self.epsilons[1]), k, k_weight)

    def _codes(self, past: Array) -> CacheCodes | None:
        return CacheCodes(past.dtype, self.cache_bits == 4) if self.cache_bits else None

    def _kept(self, cache: Array, extents: _Extents, room: int) -> Array:
        """What a sliding cache keeps of the tokens that the queries have read."""
        spans = zip(extents.ends, extents.dropped, strict=True)
        firsts = [evicted_count(end + dropped, room, self._window) - dropped for end, dropped in spans]
        return slid_cache(cache, firsts, extents.ends, room)

    def _scores(self, do: Do, stages: dict[Stage, Any], visible: Any) -> Any:
        return (
            stages[Stage.NORMALISED]
            if self.shown is Stage.NORMALISED
            else do(_SEEN_SCORES, stages[Stage.MASKED], visible)
        )

    def _visible(self, extents: _Extents, tokens: int, is_plain: bool) -> Array:
        """Which keys each query sees.

        For a query that is padding, onnxruntime stops the local window at the last real token, unless the softmax
        `is_plain`: without a cap or a sink.
        """
        starts, ends, _, total, *_ = extents
        if any(start < 0 for start in starts):
            raise OperandError(f"its samples have {ends} tokens in all, fewer than its {tokens} queries")
        places, limits = _places(starts, tokens), np.array(ends, INT64)
        if not is_plain:
            places = np.minimum(places, limits[:, None] - 1)
        near = window_mask(1, total, places, self.behind, self.ahead).reshape(len(ends), 1, tokens, total)
        return near & (np.arange(total) < limits.reshape(-1, 1, 1, 1))

    def run(self, query: Array, key: Array | None, value: Array | None, *others: Any) -> tuple[Array, ...]:
        past_key, past_value, lasts, longest, cos, sin, positions, bias, sinks, *rest = padded_to(others, 14)
        k_scale, v_scale, q_weight, k_weight, counts = rest
        q, k, v = self._split(query, key, value)
        q, k = self._normalised(run_op, q, k, q_weight, k_weight)
        batch, _, tokens, _ = q.shape
        extents = self._extents(batch, tokens, past_key, lasts, longest, counts)
        total, shares_cache = extents.total, k.shape[2] == 0
        if self.rotates:
            positions = _rotary_positions(positions, extents, tokens)
            angles = look_up("position", cos, positions), look_up("position", sin, positions)
            if shares_cache:
                q = rotate(q, *angles, self.interleaved)
            else:  # one call is faster than two
                both = rotate(np.concatenate([q, k], 1), *angles, self.interleaved)
                q, k = both[:, : self.heads], both[:, self.heads :]
        if codes := self._codes(past_key):
            k, v = codes.encode(run_op, k, k_scale), codes.encode(run_op, v, v_scale)
        place = extents.ends if shares_cache else extents.starts, extents.capacity
        caches = updated_cache(past_key, k, *place), updated_cache(past_value, v, *place)
        k, v = caches[0][:, :, :total], caches[1][:, :, :total]
        if codes:
            k, v = codes.decode(run_op, k, k_scale), codes.decode(run_op, v, v_scale)
        if sinks is None and self.smooth:
            sinks = np.zeros(self.heads)
        sees_all = tokens == 1 and total > 0 and self.behind is None and extents.ends == [total] * batch
        masks = [] if sees_all and not self.shown else [self._visible(extents, tokens, sinks is None and not self.cap)]
        if bias is not None:
            masks.append(bias[..., :total])
        y, stages = attend(q, k, v, masks, self.scale, self.cap, None if sinks is None else sinks[:, None, None])
        if self.slides:
            caches = (
                self._kept(caches[0], extents, past_key.shape[2]),
                self._kept(caches[1], extents, past_key.shape[2]),
            )
        scores = [self._scores(run_op, stages, masks[0]).astype(q.dtype)] if self.shown else []
        return merge_heads(y), *caches, *scores

    async def infer(
        self, s: Rules, query: Variable, key: Variable | None, value: Variable | None, *others: Any
    ) -> None:
        past_key, past_value, _, longest = others[:4]
        y, *caches, scores = s.outputs_up_to(4)
        share_dtype(s, query, key, value, y, scores)
        share_dtype(s, None if self.cache_bits else query, past_key, past_value, *caches)
        packed = key is None or value is None
        q = infer_split(s, s.ranked(query, 3), self.heads + 2 * self.key_heads * packed)._replace(heads=self.heads)
        s.shaped(y, merged(q))
        s.count_macs(2, *q, longest.scalar)
        s.shaped(scores, [q.batch, q.heads, q.tokens, longest.scalar])
        cache = Heads(q.batch, self.key_heads, None, q.size // 2 if self.cache_bits == 4 else q.size)
        for past in (past_key, past_value):
            has_shape(s, past, cache, "the cache must match the new tokens in all but length")
        room = 0 if past_key is None else past_key.dims[2]
        capacity = room if self.slides else given(maximum, longest.scalar, room)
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
        past_key, past_value, lasts, longest, cos, sin, positions, bias, sinks, *rest = padded_to(others, 14)
        k_scale, v_scale, q_weight, k_weight, counts = rest
        q, k, v = do(Move(lambda *given: tuple(self._split(*given))), query, key, value, outputs=3)
        q, k = self._normalised(do, q, k, q_weight, k_weight)
        (batch, _, tokens, _), shares_cache, past = q.shape, k.shape[2] == 0, past_key and past_key.data
        lengths = [lasts, longest, counts] if counts else [lasts, longest]
        extents = self._extents(batch, tokens, past, lasts.data, longest.data, counts and counts.data)
        if self.rotates:
            rows = derived(do, _rotary_positions(positions and positions.data, extents, tokens), positions, *lengths)
            cos, sin = do(Gather(), cos, rows), do(Gather(), sin, rows)
            q = rotate_in_parts(do, q, cos, sin, self.interleaved, "rotated_query")
            k = k if shares_cache else rotate_in_parts(do, k, cos, sin, self.interleaved, "rotated_key")
        if codes := self._codes(past):
            k, v = codes.encode(do, k, k_scale), codes.encode(do, v, v_scale)
        place = extents.ends if shares_cache else extents.starts, extents.capacity
        update = Move(lambda past, new: updated_cache(past, new, *place))
        caches = [do(update, past_key, k, settings=lengths), do(update, past_value, v, settings=lengths)]
        k, v = (do(Move(lambda cache: cache[:, :, : extents.total]), cache) for cache in caches)
        if codes:
            k, v = codes.decode(do, k, k_scale), codes.decode(do, v, v_scale)
        if self.smooth and not sinks:
            sinks = derived(do, np.zeros(self.heads, np.float32))
        masks = [derived(do, self._visible(extents, tokens, not sinks and not self.cap), *lengths)]
        if bias:
            masks.append(do(Move(lambda x: x[..., : extents.total]), bias))
        sinks = sinks and do(Move(lambda x: x[:, None, None]), sinks)
        y, stages = attend_in_parts(do, q, k, v, masks, self.scale, self.cap, sinks)
        if self.slides:
            caches = [do(Move(lambda x: self._kept(x, extents, past.shape[2])), x, settings=lengths) for x in caches]
        return do(Move(merge_heads), y), *caches, *([self._scores(do, stages, masks[0])] if self.shown else [])


def _places(starts: list[int], tokens: int) -> Array:
    """`[batch, tokens]`: the position of each new token."""
    return np.array(starts, INT64)[:, None] + np.arange(tokens)


def _rotary_positions(stated: Array | None, extents: _Extents, tokens: int) -> Array:
    batch = len(extents.starts)
    if stated is None:
        return _places(list(map(operator.add, extents.starts, extents.dropped)), tokens)
    if extents.is_first_prompt:  # every sample counts on from the very first position
        return stated.ravel()[:1, None] + np.arange(tokens)
    if stated.size > batch * tokens:  # onnxruntime reads only as many as there are queries
        return stated.ravel()[: batch * tokens].reshape(batch, tokens)
    return stated

"""Attention together with the steps around it: biases, padding masks, rotation and caches."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.elements import (
    Do,
    Tensor,
)
from explorer.graph.operation import CannotRun
from explorer.ops.base.checks import check_rank, check_shape, padded_to, share_dtype
from explorer.ops.base.elements import (
    Move,
    widen,
)
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.precision import in_float32
from explorer.ops.math.arithmetic import ADD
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
    split_packed,
    window_mask,
)
from explorer.ops.nn.attention_parts import attend_in_parts, derived
from explorer.ops.nn.caches import updated_cache
from explorer.ops.nn.roles import state_attention_roles
from explorer.ops.nn.rotary import rotate, rotate_in_parts
from explorer.ops.op import Op
from explorer.solver import Rules, Variable

_LOWEST = np.finfo(np.float32).min
_FINITE = Elementwise(lambda x: np.maximum(x, _LOWEST), "Gives masked keys the lowest finite score.", written="{}")


def _flags(mask: Array, queries: int, keys: int) -> Array:
    """A mask of rank 2 to 4, shaped to broadcast to the scores. One of rank 4 covers the longest sequence."""
    if mask.ndim < 4:
        return np.expand_dims(mask, (1, 2) if mask.ndim == 2 else 1)
    if min(mask.shape[2:]) < keys or keys < queries:
        raise OperandError(f"its mask of shape {list(mask.shape)} does not cover {queries} queries and {keys} keys")
    return mask[:, :, keys - queries : keys, :keys]


def _unpadded(mask: Array, batch: int, keys: int) -> Array:
    """The keys that are not padding. `mask` holds each sample's end, or all ends and then all starts.

    In a mask of length `3 * batch + 2`, the ends are followed by offsets that only GPU kernels read.
    """
    if mask.shape not in ((batch,), (2 * batch,), (3 * batch + 2,)):
        raise CannotRun(f"a padding mask of shape {list(mask.shape)} does not fit a batch of {batch}")
    places, limits = np.arange(keys), mask.reshape(-1, 1, 1, 1)
    return (places < limits[:batch]) & (places >= (limits[batch:] if len(mask) == 2 * batch else 0))


class MultiHeadAttention(Op):
    """Adds biases to queries, keys and values, and attends with several heads.

    Further outputs are the keys and the values appended to their caches, and the scores before the softmax.
    """

    category = Category.LAYER
    lost_axis = "contracted"

    heads: int
    scale: float | None = None
    causal: bool = False
    penalty: float = -10000.0
    """The value that is added to the scores of keys that are padding."""
    rotated: int | None = None
    """How many features of each head get GPT-NeoX's rotary position embedding; 0 for all. None for no rotation."""
    shows_scores: bool = False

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

    def _angles(self, past: int, tokens: int, size: int) -> list[Array]:
        """The cosines and the sines for the new tokens."""
        features = self.rotated or size
        angles = np.arange(past, past + tokens)[None, :, None] / 10000 ** (np.arange(0, features, 2) / features)
        return [function(angles).astype(np.float32) for function in (np.cos, np.sin)]

    def _masks(self, q: Array, keys: int, past: int, padding: Array | None, bias: Array | None) -> list[Array]:
        masks = [] if bias is None else [bias]
        if padding is not None:
            flags = _flags(padding, q.shape[2], keys) if padding.ndim > 1 else _unpadded(padding, len(q), keys)
            masks.append(self._penalties(flags))
        return masks + self._causal_masks(q.shape[2], keys, past)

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
        filled: Array | None = None,
    ) -> tuple[Array, ...]:
        """If `filled` is given, the caches are buffers of a fixed size, which hold so many tokens."""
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
        past = _past_length(past_key, filled)
        if self.rotated is not None:
            cos, sin = self._angles(past, *q.shape[2:])
            q, k = rotate(q, cos, sin, interleaved=False), rotate(k, cos, sin, interleaved=False)
        total, store = past + k.shape[2], extend if filled is None else functools.partial(_write, past)
        keys, values = store(past_key, k), store(past_value, v)
        masks = self._masks(q, total, past, padding, score_bias)
        k, v = (keys, values) if filled is None else (keys[:, :, :total], values[:, :, :total])
        y, stages = attend(q, k, v, masks, self.scale)
        return merge_heads(y), keys, values, *([_FINITE.function(stages[Stage.MASKED])] if self.shows_scores else [])

    async def infer(self, s: Rules, query: Variable, key: Variable, value: Variable, *others: Variable | None) -> None:
        bias, _, _, past_key, past_value, filled = padded_to(others, 6)
        y, all_keys, all_values, scores = s.outputs_up_to(4)
        share_dtype(s, query, key, value, bias, past_key, past_value, y, all_keys, all_values, scores)
        q = infer_split(s, s.ranked(query, 3), self.heads)
        k = infer_extended(s, past_key, infer_split(s, await key.shape, self.heads))
        v = infer_extended(s, past_value, infer_split(s, await value.shape, self.heads))
        if filled is None or past_key is None or past_value is None:
            s.shaped(all_keys, k)
            s.shaped(all_values, v)
        else:
            s.same_shape(all_keys, past_key)
            s.same_shape(all_values, past_value)
            k, v = (
                x._replace(tokens=x.tokens - past.dims[2] + filled.scalar)
                for x, past in ((k, past_key), (v, past_value))
            )
        s.shaped(y, merged(infer_attended(s, q, k, v)))
        s.shaped(scores, [q.batch, q.heads, q.tokens, k.tokens])
        state_attention_roles(s, query, key, value, past_key, past_value, y, all_keys, all_values)

    def parts(self, do: Do, *operands: Any) -> tuple[Tensor, ...]:
        *given, bias, padding, score_bias, past_key, past_value, filled = padded_to(operands, 9)
        split = [do(Move(lambda x: split_heads(x, self.heads)), widen(do, x)) for x in given]
        if bias:
            widths = [x.shape[1] * x.shape[3] for x in split]
            cut = Move(lambda whole: tuple(part.reshape(self.heads, 1, -1) for part in split_packed(whole, widths)))
            addends = zip(split, do(cut, bias, outputs=3), given, strict=True)
            split = [do(ADD, x, part) if operand.ndim == 3 else x for x, part, operand in addends]
        (q, k, v), past = split, _past_length(past_key and past_key.data, filled and filled.data)
        lengths = [filled] if filled else []
        if self.rotated is not None:
            cos, sin = (derived(do, table, filled) for table in self._angles(past, *q.shape[2:]))
            q, k = (
                rotate_in_parts(do, x, cos, sin, False, name) for x, name in ((q, "rotated_query"), (k, "rotated_key"))
            )
        queries, total = q.shape[2], past + k.shape[2]
        store = Move(functools.partial(_write, past) if filled else extend)
        keys, values = do(store, past_key, k, settings=lengths), do(store, past_value, v, settings=lengths)
        k, v = (
            do(Move(lambda cache: cache[:, :, :total]), x, settings=lengths) if filled else x for x in (keys, values)
        )
        masks = [score_bias] if score_bias else []
        if padding:
            if padding.ndim == 1:
                flags = derived(do, _unpadded(padding.data, q.shape[0], total), padding)
            else:
                flags = do(Move(lambda x: _flags(x, queries, total)), padding, settings=lengths)
            masks.append(do(Elementwise(self._penalties, "The penalty for padding.", written="penalty"), flags))
        masks += [derived(do, mask, filled) for mask in self._causal_masks(queries, total, past)]
        y, stages = attend_in_parts(do, q, k, v, masks, self.scale)
        scores = [do(_FINITE, stages[Stage.MASKED])] if self.shows_scores else []
        return do(Move(merge_heads), y), keys, values, *scores


def _past_length(cache: Array | None, filled: Array | None) -> int:
    if cache is None:
        return 0
    check_rank("cache", cache.ndim, 4, at_most=4)
    return cache.shape[2] if filled is None else filled.item()


def _write(start: int, buffer: Array | None, new: Array) -> Array:
    """The buffer with the new tokens written from `start` on. The places after them keep their contents."""
    if buffer is None:
        return new
    end = start + new.shape[2]
    written = updated_cache(buffer, new, [start] * len(new), buffer.shape[2])
    written[:, :, end:] = buffer[:, :, end:]
    return written

"""The steps that all attention ops share. Tensors here are `[batch, heads, tokens, size]`."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.graph import Array, OperandError
from explorer.graph.dtypes import DType
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_broadcasts_to, check_shape
from explorer.ops.base.precision import widened
from explorer.ops.nn.softmax import softmax
from explorer.solver import Rules, Variable
from explorer.solver.engine.terms import given

_EVEN = "the hidden size must divide evenly among the heads"
_SHARED = "each key head must serve the same number of query heads"


class Heads(NamedTuple):
    """The shape of a tensor that is split into heads, as ints or as terms."""

    batch: Any
    heads: Any
    tokens: Any
    size: Any


def _head_count(rank: int, heads: int | None) -> int:
    if rank != 3:
        raise OperandError(f"it takes tensors of rank 3 or 4, not {rank}")
    if heads is None or heads < 1:
        raise OperandError("for tensors of rank 3 it needs the number of heads")
    return heads


def split_heads(x: Array, heads: int | None) -> Array:
    """Splits `[batch, tokens, heads * size]` into heads. A tensor of rank 4 is split already."""
    if x.ndim == 4:
        return x
    heads = _head_count(x.ndim, heads)
    if x.shape[2] % heads:
        raise OperandError(f"{_EVEN}, but it is {x.shape[2]} for {heads}")
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def split_packed(x: Array, widths: Sequence[int]) -> list[Array]:
    """Cuts the last axis into a query, a key and a value."""
    if x.shape[-1] != sum(widths):
        raise OperandError(f"an axis of size {x.shape[-1]} cannot hold a query, key and value of sizes {list(widths)}")
    return np.split(x, list(itertools.accumulate(widths[:-1])), -1)


def infer_split(s: Rules, dims: list[Any], heads: int | None) -> Heads:
    if len(dims) == 4:
        return Heads(*dims)
    heads = _head_count(len(dims), heads)
    s.equals(dims[2] % heads, 0, why=_EVEN)
    return Heads(dims[0], heads, dims[1], dims[2] // heads)


def merge_heads(x: Array) -> Array:
    batch, heads, tokens, size = x.shape
    return x.swapaxes(1, 2).reshape(batch, tokens, heads * size)


def extend(past: Array | None, new: Array) -> Array:
    """Appends new tokens to a key or value cache."""
    if past is None:
        return new
    check_shape("cache", past, (*new.shape[:2], *past.shape[2:3], new.shape[3]))
    return np.concatenate([past, new], 2)


def infer_extended(s: Rules, past: Variable | None, new: Heads) -> Heads:
    if past is None:
        return new
    s.shaped(past, new._replace(tokens=None), why="the cache must match the new tokens in all but length")
    return new._replace(tokens=past.dims[2] + new.tokens)


def window_mask(queries: int, keys: int, first: Any, behind: int | None, ahead: int | None) -> Array:
    """The mask of a sliding window. `first` is the first query's position: one number, or one for each sample."""
    check_allocation((np.size(first), queries, keys), 1)
    lead = np.arange(keys) - np.arange(queries)[:, None] - np.reshape(first, (-1, 1, 1, 1))
    return (lead >= (-np.inf if behind is None else -behind)) & (lead <= (np.inf if ahead is None else ahead))


class Stage(enum.Enum):
    """A stage in the computation of the attention scores."""

    SCALED = enum.auto()
    CAPPED = enum.auto()
    MASKED = enum.auto()
    NORMALISED = enum.auto()


def score_scale(stated: float | None, head_size: int) -> float:
    return max(head_size, 1) ** -0.5 if stated is None else stated


def mask_bias(masks: Sequence[Array], scores: Array) -> Array:
    """What the masks add to the scores."""
    bias = np.zeros(1, scores.dtype)
    for mask in masks:
        check_broadcasts_to("mask", mask, scores.shape)
        bias = np.where(mask, bias, -np.inf) if mask.dtype == bool else bias + mask.astype(bias.dtype, copy=False)
    return bias


def attend(
    q: Array,
    k: Array,
    v: Array,
    masks: list[Array],
    scale: float | None = None,
    cap: float = 0,
    sinks: Array | None = None,
    precision: DType | None = None,
    zeroes_masked: bool = True,
) -> tuple[Array, dict[Stage, Array]]:
    """Scaled dot-product attention over any number of batch axes. Returns the result and the scores at each stage.

    A boolean mask says which keys count, and any other is added to the scores. A query whose keys are all masked gives
    zeros if `zeroes_masked`, and otherwise NaN. `sinks` broadcasts to one more score for each query, which takes part
    in the softmax but has no value.
    """
    (*batch, heads, queries, size), (groups, keys) = q.shape, k.shape[-3:-1]
    check_shape("key", k, (*batch, groups, keys, size))
    check_shape("value", v, (*batch, groups, keys, v.shape[-1]))
    if groups != heads and (groups == 0 or heads % groups):
        raise OperandError(f"{_SHARED}, but there are {groups} for {heads}")
    rows = (*batch, groups, heads // max(groups, 1) * queries)  # the heads that share a key head make one product
    scaled = widened(q) * score_scale(scale, size)
    check_allocation((*batch, heads, queries, keys), scaled.itemsize)
    scores = (scaled.reshape(*rows, size) @ widened(k).mT).reshape(*batch, heads, queries, keys)
    capped = np.tanh(scores / cap) * cap if cap > 0 else scores
    bias = mask_bias(masks, scores)
    masked = capped + bias if masks else capped
    weights = _softmax_with_sinks(masked if precision is None else widened(masked.astype(precision)), sinks)
    if masks and zeroes_masked and (sees_nothing := np.isneginf(bias).all(-1, keepdims=True)).any():
        weights = np.where(sees_nothing, 0, weights)
    y = weights.astype(scores.dtype, copy=False).reshape(*rows, keys) @ widened(v)
    stages = {Stage.SCALED: scores, Stage.CAPPED: capped, Stage.MASKED: masked, Stage.NORMALISED: weights}
    return y.reshape(*batch, heads, queries, v.shape[-1]).astype(q.dtype, copy=False), stages


def _softmax_with_sinks(scores: Array, sinks: Array | None) -> Array:
    if sinks is None:
        return softmax(scores, -1)
    column = np.broadcast_to(sinks.astype(scores.dtype), (*scores.shape[:-1], 1))
    return softmax(np.concatenate([scores, column], -1), -1)[..., :-1]


def infer_attended(s: Rules, q: Heads, k: Heads, v: Heads) -> Heads:
    s.equals(q.batch, k.batch, v.batch, why="the queries, keys and values must have one batch size")
    s.equals(q.size, k.size, why="the queries and keys must have one head size")
    s.equals(k.heads, v.heads, why="the keys and values must have as many heads")
    s.equals(k.tokens, v.tokens, why="there must be a value for each key")
    s.equals(given(lambda heads, groups: None if groups == 0 else heads % groups, q.heads, k.heads), 0, why=_SHARED)
    s.count_macs(q.batch, q.heads, q.tokens, k.tokens, q.size + v.size)
    return q._replace(size=v.size)


def merged(dims: Heads) -> list[Any]:
    return [dims.batch, dims.tokens, dims.heads * dims.size]

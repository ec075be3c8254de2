"""The steps of `attend` as parts, through which the attention ops state their elements.

An element does not depend on a key that is masked. The exception is a NaN or an infinity, which the kernel lets through
a mask, since it adds the mask to the scores and multiplies every value by its weight.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.graph import Array
from explorer.graph.dtypes import FLOAT32, DType
from explorer.graph.elements import Do, Expression, Fold, Index, Link, Noted, Number, Tensor, broadcast
from explorer.graph.elements.links import Mask
from explorer.ops.array.reshaping import Identity
from explorer.ops.base.elements import Move, only, widen
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.math.arithmetic import DIVIDE, MULTIPLY
from explorer.ops.math.casting import Cast
from explorer.ops.math.matrices import MatMul
from explorer.ops.nn.attention_core import Stage, mask_bias, score_scale
from explorer.ops.nn.softmax import Softmax
from explorer.ops.op import Op

_OUT_OF_REACH = 1e30
"""A key is masked if its bias is this far below that of another key, as with float32's lowest number."""
_TANH = Elementwise(np.tanh, "The hyperbolic tangent.")


class _Mask(Op):
    """Applies masks to the scores."""

    hidden: Mask

    def run(self, scores: Array, *masks: Array) -> Array:
        return scores + mask_bias(masks, scores)

    def dependence(self, y: Tensor, scores: Tensor, *masks: Tensor) -> list[Link]:
        flags, addends = ([mask for mask in masks if (mask.data.dtype == bool) == kind] for kind in (True, False))
        is_allowed = functools.reduce(np.logical_and, (mask.data for mask in flags), np.True_)
        return [
            broadcast(scores, y).where(~self.hidden | ~(np.abs(scores.data) < _OUT_OF_REACH / 10)),
            *(broadcast(mask, y) for mask in flags),
            *(broadcast(mask, y).where(is_allowed | ~(mask.data < np.inf)) for mask in addends),
        ]

    def formula(self, y: Tensor, index: Index, scores: Tensor, *masks: Tensor) -> Expression:
        if self.hidden[index]:
            return Noted(Number(y.data[index], "masked"), f"Key {index[-1]} is masked.")
        return sum((mask.broadcast_at(index) for mask in masks if mask.data.dtype != bool), start=scores[index])


class _Weights(Softmax):
    """A softmax that gives zeros for the queries that see no key."""

    sees_nothing: Any = False

    def _function(self, scores: Array, axis: int) -> Array:
        return np.where(self.sees_nothing, 0, super()._function(scores, axis))

    def formula(self, y: Tensor, index: Index, x: Tensor) -> Expression:
        if np.broadcast_to(self.sees_nothing, y.shape)[index]:
            return Noted(Number(0), "Every key is masked for this query.")
        return super().formula(y, index, x)


class _Mix(Op):
    """The sum of the values, each times its weight."""

    hidden: Mask

    def run(self, weights: Array, values: Array) -> Array:
        return weights @ values

    def dependence(self, y: Tensor, weights: Tensor, values: Tensor) -> list[Link]:
        rows, columns = MatMul().dependence(y, weights, values)
        seen, shape, result_shape = (~self.hidden | (weights.data > 0)).astype(FLOAT32), values.shape, y.shape
        unmasked = Link(
            values,
            lambda mask: seen.mT @ np.broadcast_to(mask, result_shape).astype(FLOAT32) > 0,
            lambda mask: seen @ np.broadcast_to(mask, shape).astype(FLOAT32) > 0,
        )
        return [rows, unmasked, only(columns, ~np.isfinite(values.data))]

    def formula(self, y: Tensor, index: Index, weights: Tensor, values: Tensor) -> Expression:
        *batch, query, feature = index
        is_seen = ~self.hidden[*batch, query] | (weights.data[*batch, query] > 0)
        keys = np.flatnonzero(is_seen | ~np.isfinite(values.data[*batch, :, feature]))
        total = Fold("sum", weights[*batch, query, keys] * values[*batch, keys, feature])
        masked = np.count_nonzero(~is_seen)
        note = f"{masked:,} of the {is_seen.size:,} keys {'is' if masked == 1 else 'are'} masked."
        return Noted(total, note) if masked else total


def derived(do: Do, array: Array, *sources: Tensor | None) -> Tensor:
    """A mask or a table of positions that an op works out from operands such as lengths, which count as a whole."""
    return do(Identity(), array, settings=[source for source in sources if source])


def attend_in_parts(
    do: Do,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    masks: Sequence[Tensor],
    scale: Tensor | float | None = None,
    cap: float = 0,
    sinks: Tensor | None = None,
    precision: DType | None = None,
    zeroes_masked: bool = True,
) -> tuple[Tensor, dict[Stage, Tensor]]:
    """What `attend` gives for the same arguments."""
    shape = (*q.shape[:-1], k.shape[-2])
    if q.shape[-3] != k.shape[-3]:
        shared = Move(lambda x: x.repeat(shape[-3] // x.shape[-3], -3))
        k, v = do(shared, k), do(shared, v)
    q, k, v = (widen(do, x) for x in (q, k, v))
    dtype = q.data.dtype
    factor = scale if isinstance(scale, Tensor) else np.array(score_scale(scale, q.shape[-1]), dtype)
    scores = capped = do(MULTIPLY, do(MatMul(transpose_b=True), q, k, name="dot"), factor, name="score")
    if cap > 0:
        limit = np.array(cap, dtype)
        capped = do(MULTIPLY, do(_TANH, do(DIVIDE, scores, limit)), limit, name="capped")

    masks = [widen(do, mask) for mask in masks]
    bias = mask_bias([mask.data for mask in masks], np.broadcast_to(np.zeros((), dtype), shape))
    highest = bias.max(-1, keepdims=True, initial=-np.inf)
    hidden = np.broadcast_to(np.isneginf(bias) | (bias < highest.astype(np.float64) - _OUT_OF_REACH), shape)
    masked = do(_Mask(hidden), capped, *masks) if masks else capped

    rounded = masked if precision is None else widen(do, do(Cast(precision), masked))
    sees_nothing = np.isneginf(highest)
    weights = _weights(do, _Weights(sees_nothing=sees_nothing & zeroes_masked), rounded, sinks)
    y = do(_Mix(hidden if zeroes_masked else hidden & ~sees_nothing), weights, v, name="attended")
    return y, {Stage.SCALED: scores, Stage.CAPPED: capped, Stage.MASKED: masked, Stage.NORMALISED: weights}


def _weights(do: Do, softmax: Softmax, scores: Tensor, sinks: Tensor | None) -> Tensor:
    if sinks is None:
        return do(softmax, scores, name="weight")
    joined = Move(lambda rows, column: np.concatenate([rows, np.broadcast_to(column, (*rows.shape[:-1], 1))], -1))
    return do(Move(lambda rows: rows[..., :-1]), do(softmax, do(joined, scores, widen(do, sinks)), name="weight"))

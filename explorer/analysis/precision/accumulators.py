"""Measures the sums inside a node. Some hardware holds them in float16, where they can overflow on the way.

A sum of mixed signs is largest if the terms of one sign come first. It then reaches half of the sum of the magnitudes
plus half the magnitude of the total.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.differences import largest_finite
from explorer.analysis.precision.rounding import is_wide
from explorer.graph import Array, Category
from explorer.graph.dependence.parts import Computation, Intermediate, Part
from explorer.graph.elements import Tensor
from explorer.graph.operation import Operation, as_results
from explorer.graph.traversal import reachable
from explorer.ops.base.checks import padded_to
from explorer.ops.base.wrappers import Configured, Wrapper
from explorer.ops.math import reductions
from explorer.ops.math.einsum import Einsum
from explorer.ops.math.matrices import Gemm, MatMul
from explorer.ops.nn.channels_last import ChannelsLast
from explorer.ops.nn.convolution import Conv, ConvTranspose
from explorer.ops.nn.normalisation import GroupNorm, LayerNorm, LpNorm, MeanVarianceNorm, RmsNorm
from explorer.ops.nn.pooling import GLOBAL_AVERAGE_POOL, AveragePool, LpPool
from explorer.ops.nn.recurrent import Recurrent
from explorer.ops.nn.softmax import Hardmax, Softmax
from explorer.ops.op import ints

_PRODUCTS = (MatMul, Conv, ConvTranspose, Einsum)
_MEANS = (reductions.reduce_mean().identity, GLOBAL_AVERAGE_POOL.identity)


class Sum(NamedTuple):
    terms: str
    """What is added up, such as "squares"."""
    total: float
    """The largest magnitude of a finished sum."""
    peak: float
    """The largest magnitude of a partial sum, in the worst order of its terms."""


def largest_sum(op: Operation, kernel: Callable[..., Any], operands: Sequence[Any], result: Array) -> Sum | None:
    """The largest sum that `op` forms on the way to its first `result`. None if it is not known to form any."""
    with np.errstate(all="ignore"):
        return max(_sums(op, kernel, operands, result), key=lambda each: each.peak, default=None)


def _sums(op: Operation, kernel: Callable[..., Any], operands: Sequence[Any], y: Array) -> Iterator[Sum]:
    def on_magnitudes() -> Array:
        return as_results(kernel(*(np.abs(each) if is_wide(each) else each for each in operands)))[0]

    if not operands or not is_wide(operands[0]) or not operands[0].size or not y.size:
        return
    identity, (inner, x) = op.identity, _unwrapped(op, operands)
    if isinstance(inner, Gemm):  # the sum comes before alpha and the bias
        a, b = operands[:2]
        yield _signed("products", MatMul.run(inner, a, b), MatMul.run(inner, np.abs(a), np.abs(b)))
    elif identity in _PRODUCTS:
        yield _signed("products", y, on_magnitudes())
    elif identity == reductions.reduce_sum().identity:
        yield _signed("elements", y, on_magnitudes())
    elif identity in _MEANS:
        yield _signed("elements", y * (terms := x.size // y.size), on_magnitudes() * terms)
    elif isinstance(inner, AveragePool):
        pool, terms = replace(inner, counts_padding=True, counts_overhang=True), math.prod(inner.taps)
        yield _signed("elements", pool.run(x) * terms, pool.run(np.abs(x)) * terms)
    elif identity == reductions.reduce_l2().identity:
        yield _positive("squares", np.square(y))
    elif identity == reductions.reduce_log_sum().identity:
        yield _positive("elements", np.exp(y))
    elif isinstance(inner, LpPool):
        yield _positive("powers", y**inner.p)
    elif isinstance(inner, LpNorm):
        yield _positive("squares" if inner.p == 2 else "magnitudes", (np.abs(x) ** inner.p).sum(inner.axis))
    elif isinstance(inner, Softmax) and identity is not Hardmax:
        scores, axis = (x.reshape(math.prod(x.shape[: inner.axis]), -1), 1) if inner.flatten else (x, inner.axis)
        yield _positive("exponentials", np.exp(scores - scores.max(axis, keepdims=True)).sum(axis))
    elif isinstance(inner, LayerNorm):
        rows = x.reshape(math.prod(x.shape[: inner.axis]), -1)
        yield from _moments(rows, (1,), is_centred=not isinstance(inner, RmsNorm))
    elif isinstance(inner, GroupNorm):
        yield from _moments(x.reshape(len(x), inner.groups or x.shape[1], -1), (2,))
    elif isinstance(inner, MeanVarianceNorm):
        axes = range(x.ndim)[inner.axes] if isinstance(inner.axes, slice) else inner.axes
        yield from _moments(x, tuple(axes), has_squares=inner.scales)
    elif isinstance(inner, Recurrent) and inner is op and not inner.batch_first:
        yield from _recurrent_sums(inner, operands)
    elif op.category in (Category.LAYER, Category.NORMALISATION):
        for part in _parts(op, operands, y):
            given = [operand and operand.data for operand in part.operands]
            yield from _sums(part.op, part.op.kernel(), given, part.results[0])


def _parts(op: Operation, operands: Sequence[Any], y: Array) -> list[Part]:
    """The steps of a fused op that lead to its first result."""

    def makers(tensors: Iterable[Tensor | None]) -> list[Part]:
        return [each.part for each in tensors if isinstance(each, Intermediate)]

    return reachable(makers([Computation.of(op, operands, y).opened()]), lambda part: makers(part.operands))


def _recurrent_sums(op: Recurrent, operands: Sequence[Any]) -> Iterator[Sum]:
    """The products of each step's input with the input weights, and of the state before it with the recurrent ones."""
    x, w, r, _, _, initial, *_ = padded_to(operands, 8)
    states = op.run(*operands)[0]
    for at, direction in enumerate(op.directions):
        earlier = states[1:, at] if direction.backwards else states[:-1, at]
        read = earlier if initial is None else np.concatenate([initial[None, at], earlier])
        for rows, weights in ((x, w[at].T), (read, r[at].T)):
            yield _signed("products", rows @ weights, np.abs(rows) @ np.abs(weights))


def _unwrapped(op: Operation, operands: Sequence[Any]) -> tuple[Operation, Array]:
    """The op inside any wrappers, and its first operand as that op sees it."""
    x = operands[0]
    while isinstance(op, Wrapper):
        if isinstance(op, ChannelsLast) and op.data == 0:
            x = np.moveaxis(x, -1, 1)
        op = op.make(ints(operands[op.at])) if isinstance(op, Configured) and op.identity is MeanVarianceNorm else op.op
    return op, x


def _moments(x: Array, axes: tuple[int, ...], *, is_centred: bool = True, has_squares: bool = True) -> Iterator[Sum]:
    """The sums for a mean and a variance over `axes`."""
    if is_centred:
        yield _signed("elements", x.sum(axes), np.abs(x).sum(axes))
        x = x - x.mean(axes, keepdims=True)
    if has_squares:
        yield _positive("squares", np.square(x).sum(axes))


def _signed(terms: str, totals: Any, magnitudes: Any) -> Sum:
    totals = np.abs(totals)
    return Sum(terms, largest_finite(np.asarray(totals)), largest_finite(np.asarray((totals + magnitudes) / 2)))


def _positive(terms: str, totals: Any) -> Sum:
    return _signed(terms, totals, totals)

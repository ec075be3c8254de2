"""Top-1 agreement and KL divergence, for outputs that score classes or tokens."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.analysis.evidence import reads_data
from explorer.graph import Array, Category, Network
from explorer.graph.dtypes import is_float
from explorer.graph.traversal import ancestors

_SUM_TOLERANCE = 0.01
_LEAST_PROBABILITY = 1e-9  # a probability that is rounded to 0 would make the divergence infinite
_CHUNK = 1 << 18
_MAKE_LOGITS = (Category.LAYER, Category.POOL, Category.REDUCTION)
_KEEP_LOGITS = (Category.SHAPE, Category.INDEX, Category.CAST, Category.QUANTISATION, Category.ELEMENTWISE)


@dataclass(frozen=True)
class ScoreAgreement:
    """Sums over predictions, each of which is one row of scores. Adding two pools them."""

    predictions: int = 0
    same_top1: int = 0
    total_kl: float = 0.0

    def __add__(self, other: ScoreAgreement) -> ScoreAgreement:
        return ScoreAgreement(
            self.predictions + other.predictions, self.same_top1 + other.same_top1, self.total_kl + other.total_kl
        )

    @property
    def top1(self) -> float | None:
        """The share of predictions in which both sides put the same class first. None if there were none."""
        return self.same_top1 / self.predictions if self.predictions else None

    @property
    def kl(self) -> float | None:
        """The mean of KL(expected ‖ actual), in nats. None if there were no predictions."""
        return self.total_kl / self.predictions if self.predictions else None


def may_be_logits(network: Network, name: str) -> bool:
    """Whether a value is a layer's result that was at most shifted, scaled or moved.

    Hidden states end in a normalisation or an activation, and a detector's output joins several results.
    """
    inputs = set(network.graph.inputs)
    while (node := network.producer(name)) and node.op.category not in _MAKE_LOGITS:
        if node.bodies:
            return any(may_be_logits(network, result) for body in node.bodies for result in body.outputs if result)
        operands = (each for each in node.inputs if each)
        computed = [each for each in operands if inputs & ancestors(network, [each], through=reads_data)]
        is_function = node.op.category is Category.ELEMENTWISE and len(node.inputs) == 1
        if node.op.category not in _KEEP_LOGITS or is_function or len(computed) != 1:
            return False
        name = computed[0]
    return node is not None or name in inputs


def score_agreement(actual: Any, expected: Any, network: Network, name: str) -> ScoreAgreement:
    """Compares two tensors for the value `name`. It counts no predictions if that value does not hold scores.

    Probabilities and their logarithms are recognised by their sums, along the last axis or axis 1. A layer's result
    with up to three axes is taken for logits along its last.
    """
    are_floats = all(isinstance(each, np.ndarray) and is_float(each.dtype) for each in (actual, expected))
    if not are_floats or actual.shape != expected.shape or expected.size < 2:
        return ScoreAgreement()
    if expected.shape[2:] == (1, 1):  # what a global pooling leaves
        actual, expected = actual[..., 0, 0], expected[..., 0, 0]
    axes = [axis for axis in (expected.ndim - 1, 1) if axis < expected.ndim and expected.shape[axis] > 1]
    with np.errstate(all="ignore"):
        numbers = expected.astype(np.float32, copy=False)
        for axis in axes:
            if numbers.min() >= 0 and _sums_to_one(numbers, axis):
                return _compare(actual, expected, axis, are_probabilities=True)
            if numbers.max() <= 0 and _sums_to_one(np.exp(numbers), axis):
                return _compare(actual, expected, axis, are_probabilities=False)
        if expected.ndim <= 3 and expected.shape[-1] > 1 and may_be_logits(network, name):
            return _compare(actual, expected, -1, are_probabilities=False)
    return ScoreAgreement()


def _sums_to_one(numbers: Array, axis: int) -> bool:
    return bool(np.all(np.abs(numbers.sum(axis) - 1) <= _SUM_TOLERANCE))


def _compare(actual: Array, expected: Array, axis: int, *, are_probabilities: bool) -> ScoreAgreement:
    classes = expected.shape[axis]
    actual, expected = (np.moveaxis(each, axis, -1).reshape(-1, classes) for each in (actual, expected))
    total, step = ScoreAgreement(), max(_CHUNK // classes, 1)
    for start in range(0, len(expected), step):
        q, p = (_log_probabilities(each[start : start + step], are_probabilities) for each in (actual, expected))
        has_prediction = ~np.isnan(p).any(1)
        q, p = q[has_prediction], p[has_prediction]
        is_lost = np.isnan(q).any(1)
        kl = np.where(is_lost, math.inf, np.where(np.exp(p) > 0, np.exp(p) * (p - q), 0).sum(1))
        same = (q.argmax(1) == p.argmax(1)) & ~is_lost
        total += ScoreAgreement(len(p), int(same.sum()), float(np.maximum(kl, 0).sum()))
    return total


def _log_probabilities(rows: Array, are_probabilities: bool) -> Array:
    logits = rows.astype(np.float64)
    if are_probabilities:
        logits = np.log(np.maximum(logits, _LEAST_PROBABILITY))
    logits -= logits.max(1, keepdims=True)
    return np.asarray(logits - np.log(np.exp(logits).sum(1, keepdims=True)))

"""Random nodes. Two sides that draw different numbers can be compared only if one takes the other's.

That is sound only if both draw from one distribution, which this module checks.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from explorer.analysis.compare.matching.pairs import Pair
from explorer.analysis.differences import Tolerance, difference, largest_finite
from explorer.analysis.stored_tensors import stored_tensor
from explorer.evaluator import Memory
from explorer.graph import Array, Category, Network, Node
from explorer.ops.base.wrappers import BoundOperands
from explorer.ops.math.random import Bernoulli, Dropout, Multinomial, RandomNormal, RandomUniform, TruncatedNormal

_FALSE_ALARMS = 1e-12  # the chance that a sample of the right distribution is rejected
_MOST_DEVIATIONS = 9  # a normal sample lies further from its mean once in 10**18
_SLACK = 2**-7  # for the rounding of a sample to the narrowest float, bfloat16
_SAME_SETTING = Tolerance(1e-6, 0)


def random_nodes(node: Node) -> list[Node]:
    """The random nodes among a node and its bodies."""
    return [each for each in node.walk() if each.op.category is Category.RANDOM and each.op.stateful]


def has_drawn(node: Node, memory: Memory) -> bool:
    """Whether the node has drawn random numbers. A Dropout does so only in training."""
    return bool(memory.draws) and any(each.name in memory.draws for each in random_nodes(node))


def random_source(network: Network, name: str) -> Node | None:
    """The random node that draws a value, perhaps behind copies and casts."""
    while (node := network.producer(name)) is not None and not node.bodies:
        if random_nodes(node):
            return node
        if not (source := node.inputs[0] if node.op.category is Category.CAST else node.copied_input):
            break
        name = source
    return None


def same_distribution(
    ours: Network, theirs: Network, node: Node, other: Node, pairs: Mapping[str, Pair]
) -> bool | None:
    """Whether two random nodes draw alike. None if that depends on operands that are not compared."""
    op, other_op = _bare_op(node), _bare_op(other)
    if type(op) is not type(other_op) or not difference(_settings(other_op), _settings(op), _SAME_SETTING).agrees:
        return False
    if not isinstance(op, Bernoulli | Multinomial | Dropout):
        return True
    at = int(isinstance(op, Dropout))  # the operand that holds the probabilities
    name, partner = node.inputs[at], other.inputs[at]
    chances, other_chances = _stored_chances(ours, name), _stored_chances(theirs, partner)
    if chances is not None and other_chances is not None:
        return difference(other_chances, chances, Tolerance(atol=0)).agrees
    return True if name in pairs and pairs[name].other == partner else None


def _bare_op(node: Node) -> Any:
    return node.op.op if isinstance(node.op, BoundOperands) else node.op


def _settings(op: Any) -> list[float]:
    if isinstance(op, RandomNormal):
        return [float(op.mean), float(op.deviation)]
    return [float(op.low), float(op.high)] if isinstance(op, RandomUniform) else []


def _stored_chances(network: Network, name: str) -> Array | None:
    return stored_tensor(network, name) if name else np.array(0.5)  # the default ratio of a Dropout


def could_draw(node: Node, name: str, operands: Sequence[Any], ours: Array, theirs: Any) -> bool:
    """Whether `theirs` is a believable sample of the node's result `name`, of which `ours` is a true sample."""
    if not isinstance(theirs, np.ndarray) or theirs.shape != ours.shape or theirs.dtype.kind in "OUSTc":
        return False
    op, own, sample = _bare_op(node), ours.astype(np.float64), theirs.astype(np.float64)
    if isinstance(op, Dropout):
        x, ratio = operands[0].astype(np.float64), 0.5 if operands[1] is None else float(operands[1].item())
        scaled = x / (1 - ratio) if name == node.outputs[0] else np.ones_like(x)
        slack = _SLACK * largest_finite(scaled)
        is_kept_or_dropped = np.isclose(sample, scaled, 0, slack, equal_nan=True) | (sample == 0)
        return bool(is_kept_or_dropped.all()) and _are_alike(own == 0, sample == 0)
    low, high = _support(op, operands)
    slack = _SLACK * max(abs(low), abs(high))
    is_within = ((low - slack <= sample) & (sample <= high + slack)).all()
    return bool(is_within) and _are_alike(own, theirs.astype(ours.dtype).astype(np.float64))


def _support(op: Any, operands: Sequence[Any]) -> tuple[float, float]:
    if isinstance(op, RandomNormal):
        reach = _MOST_DEVIATIONS * abs(op.deviation)
        return op.mean - reach, op.mean + reach
    if isinstance(op, RandomUniform):
        return min(op.low, op.high), max(op.low, op.high)
    if isinstance(op, Multinomial):
        return 0, operands[0].shape[1] - 1
    if isinstance(op, TruncatedNormal):
        return -2, 2
    return (0, 1) if isinstance(op, Bernoulli) else (-math.inf, math.inf)


def _are_alike(one: Array, other: Array) -> bool:
    """The Kolmogorov-Smirnov test, for two samples of one size."""
    one, other = np.sort(one, axis=None), np.sort(other, axis=None)
    points = np.concatenate([one, other])
    gap = np.abs(one.searchsorted(points, "right") - other.searchsorted(points, "right")).max(initial=0)
    return bool(gap <= math.sqrt(one.size * math.log(2 / _FALSE_ALARMS)))

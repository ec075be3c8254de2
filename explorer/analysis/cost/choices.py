"""Choices between branches that exclude each other, and the costliest path through them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from explorer.graph import Category, Node
from explorer.graph.dtypes import BOOL, is_float
from explorer.graph.edges import EdgeKind, edges_into
from explorer.ops.math.logic import EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, NOT, NOT_EQUAL
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.values import computation
from explorer.solver.facts import is_symbolic

_SIGNS = {
    LESS.identity: (-1,),
    LESS_EQUAL.identity: (-1, 0),
    EQUAL.identity: (0,),
    NOT_EQUAL.identity: (-1, 1),
    GREATER_EQUAL.identity: (0, 1),
    GREATER.identity: (1,),
}


class Comparison(NamedTuple):
    """A condition that holds if `subject - threshold` has one of these signs."""

    subject: Hashable
    """One value, or a pair of values that stands for their difference."""
    threshold: float
    signs: frozenset[int]
    is_float: bool

    def holds(self, number: float) -> bool:
        return np.sign(number - self.threshold) in self.signs

    def numbers(self) -> list[float]:
        """The threshold and its two neighbours."""
        if self.is_float:
            return [math.nextafter(self.threshold, way) for way in (-math.inf, self.threshold, math.inf)]
        return [self.threshold + step for step in (-1, 0, 1)]


class Choice(NamedTuple):
    """A decision that a run makes. All the branches that one value decides share it."""

    condition: Hashable
    """Equal for values that are computed alike."""
    options: int = 2
    """For a condition, option 0 is true and option 1 is false."""
    is_bool: bool = False
    comparison: Comparison | None = None


Path = Mapping[Choice, int]
"""The option that is taken in each choice."""


def choice_on(solution: Solution, name: str, *, is_bool: bool, options: int = 2) -> tuple[Choice, bool]:
    """The choice that a value decides, and whether the value is the negation of the one that identifies the choice.

    `is_bool` says that the value is one bool, so that it can be traced back through Not, reshapes and casts.
    """
    name, is_negated = _original(solution, name, is_bool)
    comparison = _comparison(solution, name) if is_bool else None
    return Choice(_key(solution, name), options, is_bool, comparison), is_negated


def _original(solution: Solution, name: str, is_bool: bool) -> tuple[str, bool]:
    network, is_negated = solution.network, False
    while source := _source(solution, name, is_bool):
        is_negated ^= is_bool and _negates(network.producer(name))
        name = source
    return name, is_negated


def _key(solution: Solution, name: str) -> Hashable:
    node, variable = solution.network.producer(name), solution.shared.variables.get(name)
    if node is None or variable is None or not node.computes:
        return name
    return computation(variable.scope, node), node.outputs.index(name)


def _comparison(solution: Solution, name: str) -> Comparison | None:
    node = solution.network.producer(name)
    if node is None or node.op.identity not in _SIGNS or node.name in solution.network.defects:
        return None

    def number(operand: str) -> float | None:
        value = solution.fact(operand).value
        if value is None or value.size != 1 or is_symbolic(value) or value.dtype.kind not in "iuf":
            return None
        return value.item() if math.isfinite(value.item()) else None

    signs, dtype = _SIGNS[node.op.identity], solution.fact(node.inputs[0]).dtype
    sides = [(number(each), _key(solution, _original(solution, each, False)[0])) for each in node.inputs]
    ordered = sorted(sides, key=lambda side: (side[0] is not None, repr(side[1])))
    (_, subject), (threshold, other) = ordered
    return Comparison(
        (subject, other) if threshold is None else subject,
        threshold or 0,
        frozenset(signs if ordered == sides else (-sign for sign in signs)),
        dtype is None or is_float(dtype),
    )


def _source(solution: Solution, name: str, is_bool: bool) -> str | None:
    """The value that this one is a copy of or, for a bool, the negation of."""
    network = solution.network
    if (node := network.producer(name)) is None:
        return next((edge.source for edge in edges_into(network, name) if edge.kind is EdgeKind.ARGUMENT), None)
    if node.name in network.defects:
        return None
    is_cast = node.op.category is Category.CAST and solution.fact(node.inputs[0]).dtype == BOOL
    return node.inputs[0] if is_bool and (_negates(node) or node.op.keeps_order or is_cast) else node.copied_input


def _negates(node: Node | None) -> bool:
    return node is not None and node.op.identity == NOT.identity


def alternatives(choices: Iterable[Choice]) -> list[list[Path]]:
    """Groups the choices that compare one value, and lists the ways in which each group can go.

    `x > 0` and `x <= 0` stay two choices, because a NaN makes both false. But no way listed here takes a NaN.
    """
    groups: dict[Hashable, list[Choice]] = {}
    for choice in choices:
        groups.setdefault(choice.comparison.subject if choice.comparison else choice, []).append(choice)
    return list(map(_ways, groups.values()))


def _ways(group: list[Choice]) -> list[Path]:
    comparisons = [choice.comparison for choice in group if choice.comparison]
    if len(comparisons) < 2:
        return [{group[0]: option} for option in range(group[0].options)]
    numbers = itertools.chain.from_iterable(each.numbers() for each in comparisons)
    options = {tuple(int(not each.holds(number)) for each in comparisons) for number in numbers}
    return [dict(zip(group, each, strict=True)) for each in sorted(options)]


def costliest_path(routes: Mapping[Choice, Path], cost: Callable[[Path], tuple[int, ...]]) -> Path:
    """Takes the costliest way of one group of choices after another, from the innermost.

    `routes` has the choices, outermost first, each with the options that lead to it.
    """
    groups = alternatives(routes)
    path = {choice: option for ways in groups for choice, option in ways[0].items()}
    for ways in reversed(groups):
        route = routes[next(iter(ways[0]))]
        costs = [cost({**path, **route, **way}) for way in ways]
        path |= ways[costs.index(max(costs))]
    return path

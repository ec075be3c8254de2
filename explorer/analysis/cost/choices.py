"""Choices between branches that exclude each other, and the costliest path through them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from explorer.graph import Category, Node
from explorer.graph.dtypes import BOOL
from explorer.graph.edges import EdgeKind, edges_into
from explorer.ops.math.logic import NOT
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.values import computation


class Choice(NamedTuple):
    """A decision that a run makes. All the branches that one value decides share it."""

    condition: Hashable
    """Equal for values that are computed alike."""
    options: int = 2
    """For a condition, option 0 is true and option 1 is false."""
    is_bool: bool = False


Path = Mapping[Choice, int]
"""The option that is taken in each choice."""


def choice_on(solution: Solution, name: str, *, is_bool: bool, options: int = 2) -> tuple[Choice, bool]:
    """The choice that a value decides, and whether the value is the negation of the one that identifies the choice.

    `is_bool` says that the value is one bool, so that it can be traced back through Not, reshapes and casts.
    """
    network, is_negated = solution.network, False
    while source := _source(solution, name, is_bool):
        is_negated ^= is_bool and _negates(network.producer(name))
        name = source
    node, variable = network.producer(name), solution.shared.variables.get(name)
    if node is None or variable is None or not node.computes:
        return Choice(name, options, is_bool), is_negated
    return Choice((computation(variable.scope, node), node.outputs.index(name)), options, is_bool), is_negated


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


def costliest_path(routes: Mapping[Choice, Path], cost: Callable[[Path], tuple[int, ...]]) -> Path:
    """Takes the costliest option of one choice after another, from the innermost.

    `routes` has the choices, outermost first, each with the options that lead to it.
    """
    path = dict.fromkeys(routes, 0)
    for choice, route in reversed(list(routes.items())):
        costs = [cost({**path, **route, choice: option}) for option in range(choice.options)]
        path[choice] = costs.index(max(costs))
    return path

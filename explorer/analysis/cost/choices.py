"""Choices between branches that exclude each other, and the costliest path through them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from explorer.graph import Gate, Network
from explorer.graph.edges import EdgeKind, edges_into
from explorer.graph.operation import Operation
from explorer.ops.math.logic import NOT


class Choice(NamedTuple):
    """A decision that a run makes. All the branches that one value decides share it."""

    value: str
    options: int = 2
    """For a condition, option 0 is true and option 1 is false."""
    is_bool: bool = False


Path = Mapping[Choice, int]
"""The option that is taken in each choice."""


def choice_on(network: Network, name: str, *, is_bool: bool, options: int = 2) -> tuple[Choice, bool]:
    """The choice that a value decides, and whether the value is the negation of the one that the choice names.

    `is_bool` says that the value is one bool, which stays the same condition when it is reshaped or negated twice.
    """
    is_negated = False
    while True:
        node = network.producer(name)
        if node is None:
            source = next((edge.source for edge in edges_into(network, name) if edge.kind is EdgeKind.ARGUMENT), None)
        elif node.name in network.defects or node.gate is Gate.START:
            source = None
        elif is_bool and isinstance(node.op, Operation) and node.op.identity == NOT.identity:
            source, is_negated = node.inputs[0], not is_negated
        else:
            source = node.inputs[0] if is_bool and node.op.keeps_order else node.copied_input
        if not source:
            return Choice(name, options, is_bool), is_negated
        name = source


def costliest_path(routes: Mapping[Choice, Path], cost: Callable[[Path], tuple[int, ...]]) -> Path:
    """Takes the costliest option of one choice after another, from the innermost.

    `routes` has the choices, outermost first, each with the options that lead to it.
    """
    path = dict.fromkeys(routes, 0)
    for choice, route in reversed(list(routes.items())):
        costs = [cost({**path, **route, choice: option}) for option in range(choice.options)]
        path[choice] = costs.index(max(costs))
    return path

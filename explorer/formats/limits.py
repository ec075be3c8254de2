"""Enforces the limits on nesting, call depth and node count while a model is read."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from explorer.errors import ModelError
from explorer.graph import Call
from explorer.graph.builder import GraphDraft
from explorer.settings import limits, over_limit

_Function = TypeVar("_Function", bound=Hashable)


def check_nesting(depth: int, node: str) -> None:
    """`depth` is the nesting depth of the node's bodies."""
    if depth > limits.nesting:
        raise ModelError(f"At {node}, loops and branches nest {depth} deep, {over_limit('nesting')}.")


def check_all_nesting(main: GraphDraft) -> None:
    pending = [(main, 0)]
    for graph, depth in pending:
        for node in (node for node in graph.nodes if node.bodies):
            inner = depth + (not isinstance(node.op, Call))
            check_nesting(inner, f"{node.op_type} '{node.name}'")
            pending += ((body, inner) for body in node.bodies)


def check_calls(depth: int, function: str) -> None:
    if depth > limits.call_depth:
        raise ModelError(f"At the function '{function}', calls nest {depth} deep, {over_limit('call_depth')}.")


class NodeCount:
    def __init__(self) -> None:
        self._count = 0

    def add(self, count: int) -> None:
        self._count += count
        if self._count > limits.nodes:
            raise ModelError(
                f"With each function counted once for each call, the model has at least {self._count:,} nodes, "
                f"{over_limit('nodes')}."
            )


def check_unfolding(
    called: Iterable[_Function], contents: Callable[[_Function], tuple[str, int, Iterable[_Function]]]
) -> None:
    """Counts the nodes that inlining the `called` functions would give. A few lines can expand to billions.

    `contents` gives a function's name, its number of nodes, and a function for each call that it makes.
    """
    sizes: dict[_Function, int] = {}
    open_calls: dict[_Function, str] = {}

    def size(function: _Function) -> int:
        if function in open_calls:
            raise ModelError(
                f"The function '{open_calls[function]}' calls itself, so its calls nest without end, past any "
                "limit on recursion. Rewrite functions that call themselves as loops."
            )
        if function not in sizes:
            open_calls[function], count, inner = contents(function)
            check_calls(len(open_calls), open_calls[function])
            sizes[function] = count + sum(map(size, inner))
            del open_calls[function]
        return sizes[function]

    NodeCount().add(sum(map(size, called)))

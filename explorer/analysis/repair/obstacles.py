"""Which sizes of a model's inputs the graph holds to one number, and at which nodes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from explorer.dims import AtMost, Constraint, Equal, substitute
from explorer.graph import Node
from explorer.solver.checking import solve_for
from explorer.solver.engine.scope import Scope
from explorer.solver.engine.solution import Solution
from explorer.solver.inference import Inference


class Obstacle(NamedTuple):
    """A node that keeps some symbols from taking other numbers."""

    node: Node
    symbols: frozenset[str]
    reason: str


def pinned_numbers(inference: Inference) -> dict[str, int]:
    """The symbols that the graph, or one of its bodies, holds to a number."""
    solution = inference.sure
    pinned = {each.name: each.value for each in inference.pinned_sizes}
    for scope, constraint in _demands(solution):
        for name in sorted(constraint.condition.symbols & solution.input_symbols.keys()):
            if isinstance(number := scope.store.simplify(solution.input_symbols[name]), int) and number > 0:
                pinned.setdefault(name, number)
    return pinned


def traced_sizes(inference: Inference, pinned: Mapping[str, int]) -> dict[str, int]:
    """The sizes of the export's example: those that are pinned, and those that the baked numbers suggest."""
    traced = dict(pinned)
    for site in inference.baked_sizes:
        if solved := solve_for(substitute(site.follows, traced), site.value):
            traced.setdefault(*solved)
    return traced


def obstacles(inference: Inference, traced: Mapping[str, int]) -> list[Obstacle]:
    """What rules out other sizes than those `traced`, in running order. An upper limit does not."""
    network, solution = inference.network, inference.sure
    found = [
        Obstacle(network.node(each.node), frozenset(traced), each.message) for each in inference.conflicts if each.node
    ]
    found += [
        Obstacle(network.node(each.node), frozenset([each.name]), each.reason)
        for each in inference.pinned_sizes
        if each.name in traced
    ]
    larger = {name: 3 * number for name, number in traced.items()}
    for _, constraint in _demands(solution):
        condition, reason = constraint.condition, constraint.reason
        symbols = condition.symbols.intersection(traced)
        if symbols and not isinstance(condition, AtMost):
            widened = condition.map(solution.symbols.widen)
            if widened.map(lambda size: substitute(size, larger)).decide() is False:
                found.append(Obstacle(reason.node, symbols, reason.text))
    return sorted(dict.fromkeys(found), key=lambda obstacle: obstacle.node.index)


def _demands(solution: Solution) -> Iterator[tuple[Scope, Constraint]]:
    """What nodes require, in each graph that can run. A size that the condition of a branch tests is not baked."""
    for scope in dict.fromkeys(variable.scope for variable in solution.shared.variables.values()):
        constraints = () if scope.dead else scope.store.constraints
        tests = [each for each in constraints if each.reason.node is None or (scope.parent and each.reason.node.bodies)]
        tested = {name for each in tests if isinstance(each.condition, Equal) for name in each.condition.symbols}
        yield from ((scope, each) for each in constraints if each not in tests and not each.condition.symbols & tested)

"""Finds loops with different trip counts on the two sides, and branches that choose differently."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from explorer.analysis.compare.matching.pairs import Pair
from explorer.analysis.compare.sides.base import Run, SavedSide
from explorer.debugger.search import Iterations
from explorer.evaluator.machine import in_iteration
from explorer.graph import Network, Node
from explorer.phrases import count


class ControlFlowMismatch(NamedTuple):
    """One execution of a loop or branch in which the two sides behave differently."""

    node: Node
    iterations: Iterations
    how: str
    """Completes a sentence whose subject is the node."""
    heading: str = ""

    def __str__(self) -> str:
        sentence = f"{self.node.title}{in_iteration(self.iterations, ' in')} {self.how}."
        return f"{self.heading}: {sentence}" if self.heading else sentence


def mismatches_with_model(ours: Run, theirs: Run, pairs: Mapping[str, Pair]) -> Iterator[ControlFlowMismatch]:
    counterparts = _counterparts(ours.network, theirs.network, pairs)
    for (node, iterations), ending in ours.endings.items():
        if (other := counterparts.get(node)) is None or (twin := theirs.endings.get((other, iterations))) is None:
            continue
        if ending.trips is not None and twin.trips is not None and ending.trips != twin.trips:
            how = f"made {count(ending.trips, 'trip')}, and the other's made {twin.trips:,}"
        elif ending.trips is None and twin.trips is None and ending.body != twin.body:
            role, other_role = node.bodies[ending.body].role, other.bodies[twin.body].role
            how = f"took its {role} branch, and the other's took its {other_role} branch"
        else:
            continue
        yield ControlFlowMismatch(node, iterations, how)


def _counterparts(ours: Network, theirs: Network, pairs: Mapping[str, Pair]) -> dict[Node, Node]:
    """Nodes with bodies are paired by their results, and loops also by the values inside them."""
    by_result: dict[Node, Node] = {}
    by_body: dict[Node, Node] = {}
    for name, pair in pairs.items():
        node, other = ours.producer(name), theirs.producer(pair.other)
        if node and other and node.bodies and other.bodies:
            by_result[node] = other
        if not pair.basis.is_guess:
            loops = ours.enclosing_loops(ours.values[name]), theirs.enclosing_loops(theirs.values[pair.other])
            by_body.update(zip(*loops, strict=False))
    return by_body | by_result


def mismatches_with_saved(
    run: Run, saved: SavedSide, pairs: Mapping[str, Pair], made: Mapping[tuple[str, Iterations], int]
) -> Iterator[ControlFlowMismatch]:
    """`made` gives, for a value and the outer iterations of a loop, the number of trips up to the last that made it.

    That can be less than the loop's trips, for a value in a branch, or one more, for a value in the loop's condition.
    """
    inside = defaultdict(list)
    for name, pair in pairs.items():
        for loop in () if pair.basis.is_guess else run.network.enclosing_loops(run.network.values[name]):
            inside[loop].append(name)
    for (node, iterations), ending in run.endings.items():
        for name in inside.get(node, ()):
            label, least, trips = pairs[name].other, made.get((name, iterations), 0), ending.trips or 0
            if (held := saved.length(label, iterations)) is not None and not least <= held <= max(least, trips):
                how = f"made {count(trips, 'trip')}, and the saved '{label}' holds {count(held, 'iteration')}"
                heading = f"{'More' if held > least else 'Fewer'} iterations are saved than the model makes"
                yield ControlFlowMismatch(node, iterations, how, heading)

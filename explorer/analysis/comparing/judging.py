"""From two sides and their pairs to the outcome: measures, drops the guesses that prove wrong, and lays the blame."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from explorer.analysis.comparing.causes import differing_attributes, edits
from explorer.analysis.comparing.lockstep import Side
from explorer.analysis.comparing.measuring import Measuring
from explorer.analysis.comparing.outcome import Outcome, ValueComparison
from explorer.analysis.comparing.pairs import Pairs
from explorer.analysis.comparing.runs import Pulse, maker
from explorer.analysis.comparing.sides import ModelSide
from explorer.analysis.differences import Tolerance
from explorer.errors import NodeError
from explorer.graph import Call, Network, Node


def judge(ours: ModelSide, other: Side, pairs: Pairs, tolerance: Tolerance, pulse: Pulse) -> Outcome:
    """Pairs that prove false are taken out of `pairs`."""
    outcome = Measuring(ours, other, pairs, tolerance, pulse).outcome()
    if false := _false_guesses(ours.network, pairs, outcome):
        for name in false:
            del pairs[name]
        outcome = Measuring(ours, other, pairs, tolerance, pulse).outcome()  # they had misled the shadow
    theirs = other.network if isinstance(other, ModelSide) else None
    if outcome.first is None:
        outcome.first = _one_sided_failure(ours.network, theirs, pairs, outcome)
    if outcome.first is not None and theirs is not None:
        _explain(ours.network, theirs, pairs, outcome)
    return outcome


def _false_guesses(network: Network, pairs: Pairs, outcome: Outcome) -> list[str]:
    """Guessed pairs that differ, although the next values that can be compared all agree."""
    diverging = {name for name, tally in outcome.tallies.items() if tally.first_diverging}
    doubted = {name for name in diverging if pairs[name].basis.is_guess}
    if not doubted:
        return []
    # Goes backwards from what surely differs or cannot be checked, through all that is not known to agree.
    outputs = [name for name in network.graph.outputs if name not in outcome.tallies or name in doubted]
    reached, queue = set(), [*(diverging - doubted), *outputs]
    while queue:
        if (name := queue.pop()) not in reached:
            reached.add(name)
            queue += [each for each in _sources(network, name) if each not in outcome.tallies or each in doubted]
    return sorted(doubted - reached)


def _sources(network: Network, name: str) -> Iterator[str]:
    if (node := maker(network, name)) is not None:
        yield from node.reads
        yield from (result for body in node.bodies for result in body.outputs if result)


def _one_sided_failure(ours: Network, theirs: Network | None, pairs: Pairs, outcome: Outcome) -> ValueComparison | None:
    failure, other_failure = outcome.failure, outcome.other_failure
    if failure is not None and other_failure is None and (failure.__cause__ or theirs is None):
        return ValueComparison(failure.node, None, iterations=failure.iterations, remark="the model fails here")
    if other_failure is None or failure is not None:
        return None
    node = other_failure.node if theirs is None else _counterpart(ours, theirs, pairs, outcome, other_failure)
    if node is None:
        return None
    return ValueComparison(node, None, iterations=other_failure.iterations, remark="the other fails here")


def _counterpart(ours: Network, theirs: Network, pairs: Pairs, outcome: Outcome, failure: NodeError) -> str | None:
    """The model's node for the one that failed in the other; or else the first that the failure left unchecked."""
    failed = theirs.node(failure.node).outputs
    names = [
        *(name for name, pair in pairs.items() if pair.other in failed),
        *filter(pairs.__contains__, outcome.missed),
    ]
    return next((node.name for name in names if (node := maker(ours, name))), None)


def _explain(ours: Network, theirs: Network, pairs: Pairs, outcome: Outcome) -> None:
    first = outcome.first
    assert first is not None
    node = ours.node(first.node)
    name = first.name or next((name for name in node.outputs if name in pairs), None)
    if name is None or (other := maker(theirs, pairs[name].other)) is None:
        return
    # What a call's attribute changes shows first at the node of the function that refers to it.
    while (calls := _calls(ours, theirs, node, other)) and differing_attributes(node, other):
        node, other = calls
    if node.name != first.node:
        outcome.first = dataclasses.replace(first, node=node.name)
    outcome.causes = list(edits(ours, theirs, node, other, pairs))


def _calls(ours: Network, theirs: Network, node: Node, other: Node) -> tuple[Node, Node] | None:
    """The calls that hold the two nodes, if their attributes differ."""
    if node.owner is None or other.owner is None or ours.format != theirs.format:
        return None
    one, two = ours.node(node.owner), theirs.node(other.owner)
    return (one, two) if isinstance(one.op, Call) and differing_attributes(one, two) else None

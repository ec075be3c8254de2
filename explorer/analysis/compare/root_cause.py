"""Finds the root cause of the first divergence: the node at fault, and how it differs from its counterpart."""

from __future__ import annotations

import dataclasses

from explorer.analysis.compare.node_diff import describe_differences, differing_attributes
from explorer.analysis.compare.outcome import Outcome, ValueComparison
from explorer.analysis.compare.pairs import Pairs
from explorer.errors import NodeError
from explorer.graph import Call, Network, Node, Provider
from explorer.graph.traversal import ancestors
from explorer.ops.base.unsupported import Malformed


def find_root_cause(ours: Network, theirs: Network | None, pairs: Pairs, outcome: Outcome) -> None:
    """Fills in `first`, `source` and `causes` of the outcome. `theirs` is None unless there is a second model."""
    first = outcome.first = outcome.first or _one_sided_failure(ours, theirs, pairs, outcome)
    if first is None:
        return
    if first.is_own is False:
        outcome.source = _source(ours, first, outcome)
    culprit = outcome.source or first
    node = ours.node(culprit.node)
    name = culprit.name or next((name for name in node.outputs if name in pairs), None)
    if theirs is None or name is None or (other := theirs.maker(pairs[name].other)) is None:
        return
    # If the node takes the attribute from its function's call, the call is at fault.
    while (calls := _calls(ours, theirs, node, other)) and differing_attributes(node, other):
        node, other = calls
    if culprit is first:
        outcome.first = dataclasses.replace(first, node=node.name)
    outcome.causes = list(describe_differences(ours, theirs, node, other, pairs))


def _source(network: Network, first: ValueComparison, outcome: Outcome) -> ValueComparison | None:
    """Among the agreeing ancestors of the first divergence, the value whose node adds the largest error."""
    before = ancestors(network, [first.name or ""])
    stats = (entry for name, entry in outcome.stats.items() if name in before and not entry.first_diverging)
    return max((entry.worst for entry in stats if entry.worst.own), key=lambda each: each.own or 0, default=None)


def _one_sided_failure(ours: Network, theirs: Network | None, pairs: Pairs, outcome: Outcome) -> ValueComparison | None:
    """A node that fails on one side only, which counts as a divergence."""
    failure, other_failure = outcome.failure, outcome.other_failure
    is_alone = not other_failure or outcome.other_got_past
    if failure and is_alone and failure.is_model_fault and failure.__cause__ and _has_kernel(ours.node(failure.node)):
        return ValueComparison(failure.node, None, iterations=failure.iterations, remark="the model fails here")
    if not other_failure or (theirs and not _has_kernel(theirs.node(other_failure.node))):
        return None
    node = other_failure.node if theirs is None else _counterpart(ours, theirs, pairs, outcome, other_failure)
    if node is None or (failure and not _got_past(ours.node(node), pairs, outcome, other_failure)):
        return None
    return ValueComparison(node, None, iterations=other_failure.iterations, remark="the other fails here")


def _got_past(node: Node, pairs: Pairs, outcome: Outcome, other_failure: NodeError) -> bool:
    """Whether the model computed an output of the node at which the other side failed."""
    return bool(other_failure.__cause__) and any(name in outcome.missed and name in pairs for name in node.outputs)


def _has_kernel(node: Node) -> bool:
    """Whether the node's failure is the model's fault. A missing kernel is ours."""
    return isinstance(node.op, Malformed) or node.op.kernel_provider is not Provider.NONE


def _counterpart(ours: Network, theirs: Network, pairs: Pairs, outcome: Outcome, failure: NodeError) -> str | None:
    """The model's match for the node that failed in the other model, or else the first node left unchecked."""
    failed = theirs.node(failure.node).outputs
    names = [name for name, pair in pairs.items() if pair.other in failed] or [n for n in outcome.missed if n in pairs]
    return next((node.name for name in names if (node := ours.maker(name))), None)


def _calls(ours: Network, theirs: Network, node: Node, other: Node) -> tuple[Node, Node] | None:
    """The calls that hold the two nodes, if their attributes differ."""
    if node.owner is None or other.owner is None or ours.format != theirs.format:
        return None
    one, two = ours.node(node.owner), theirs.node(other.owner)
    return (one, two) if isinstance(one.op, Call) and differing_attributes(one, two) else None

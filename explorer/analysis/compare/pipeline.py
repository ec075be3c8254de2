"""The stages of a comparison: match values, measure them, drop false matches, and find the root cause."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.engine_differences import engine_notes
from explorer.analysis.compare.lockstep import Side
from explorer.analysis.compare.matching.eager import match_module
from explorer.analysis.compare.matching.methods import match_models, match_saved
from explorer.analysis.compare.matching.node_diff import describe_differences, differing_attributes
from explorer.analysis.compare.matching.pairs import Basis, Pairs
from explorer.analysis.compare.measurement import MeasurementPass
from explorer.analysis.compare.result import ComparisonResult, Outcome, Place
from explorer.analysis.compare.rounding import noise_floors
from explorer.analysis.compare.sides.base import ModelSide, SavedSide
from explorer.analysis.compare.sides.module_side import ModuleSide
from explorer.analysis.compare.value_comparison import ValueComparison
from explorer.analysis.differences import Tolerance
from explorer.errors import NodeError
from explorer.graph import Call, Network, Node, Provider
from explorer.graph.traversal import ancestors
from explorer.notes import Note
from explorer.ops.base.unsupported import Malformed


def compare_sides(
    ours: ModelSide,
    other: Side,
    pairs: Pairs,
    match: str,
    tolerance: Tolerance,
    notes: Sequence[Note] = (),
    earlier: ComparisonResult | None = None,
) -> ComparisonResult:
    """Completes `pairs`, which holds the user's mapping and the inputs. `notes` say how the inputs were translated.

    `earlier` is the result for the previous sample of a data set. Its pairs are kept, and matching is repeated only
    until it finds no more, or when a sample makes values that the previous one did not, as in another branch.
    """
    if earlier is not None and not isinstance(other, ModuleSide):  # a module may take another path in each sample
        pairs.extend(earlier.pairs)
        if earlier.is_matching_settled:
            result = _measure(ours, other, pairs, tolerance, notes)
            if set(result.unmatched) <= set(earlier.unmatched):
                return dataclasses.replace(result, is_matching_settled=True)
    if isinstance(other, ModelSide):
        match_models(ours, other, pairs, match)
    elif isinstance(other, ModuleSide):
        match_module(ours, other, pairs, match)
    elif isinstance(other, SavedSide):
        match_saved(ours, other, pairs, match)
    else:
        pairs.add(((name, name) for name in ours.network.values), Basis.NAME)
    result = _measure(ours, other, pairs, tolerance, notes)
    return dataclasses.replace(result, is_matching_settled=earlier is not None and pairs == earlier.pairs)


def _measure(
    ours: ModelSide, other: Side, pairs: Pairs, tolerance: Tolerance, notes: Sequence[Note]
) -> ComparisonResult:
    theirs = other.network if isinstance(other, ModelSide) else None
    outcome = MeasurementPass(ours, other, pairs, tolerance).outcome()
    if tiny := _above_noise(ours, other, pairs, outcome.tiny):
        outcome = MeasurementPass(ours, other, pairs, tolerance, tiny).outcome()
    if false := _false_pairs(ours.network, theirs, pairs, outcome):
        pairs.drop(false)
        outcome = MeasurementPass(ours, other, pairs, tolerance, tiny).outcome()  # the own errors were wrong
        outcome.dropped = [name for name in ours.network.values if name in false]
    _find_root_cause(ours.network, theirs, pairs, outcome)
    if isinstance(other, ModuleSide):
        culprit = outcome.source or outcome.first
        outcome.causes = [other.causes[culprit.name]] if culprit and culprit.name in other.causes else []
        notes = [*notes, *other.notes]
    return ComparisonResult(ours.network, other, pairs, tolerance, outcome, [*notes, *engine_notes(ours, other)])


def _above_noise(ours: ModelSide, other: Side, pairs: Pairs, gaps: Mapping[Place, float]) -> set[Place]:
    """The places at which the two sides are further apart than the rounding of either can explain."""
    floors = noise_floors(ours, gaps) if gaps else {}
    places = {place for place, gap in gaps.items() if gap > floors.get(place, 0)}
    if places and isinstance(other, ModelSide):
        partners = {(name, iterations): (pairs[name].other, iterations) for name, iterations in places}
        floors = noise_floors(other, set(partners.values()))
        return {place for place in places if gaps[place] > floors.get(partners[place], 0)}
    return places


def _false_pairs(ours: Network, theirs: Network | None, pairs: Pairs, outcome: Outcome) -> set[str]:
    """The diverging values whose match is probably wrong, because the divergence has no effect."""
    diverging = {name for name, entry in outcome.stats.items() if entry.first_diverging}
    doubted, false = {name for name in diverging if pairs[name].basis.is_guess}, set()
    if theirs is not None and (named := {name for name in diverging if pairs[name].basis is Basis.NAME}):
        is_converted = ours.format != theirs.format
        # A tool that folds a value into a constant may change its form.
        our_constants, their_constants = constant_names(ours), constant_names(theirs)
        folded = {name for name in named if pairs[name].other in their_constants}
        folded -= set() if is_converted else our_constants
        doubted |= folded
        false = {name for name in folded if _is_target_shape(ours, name)}
        if is_converted:
            # A converter may give a name to something of another form, as OpenVINO does with a TensorArray's flow.
            misshapen = {name for name in diverging if not outcome.stats[name].worst.beyond}
            false |= _without_effect(ours, misshapen & named, misshapen, outcome)
    return false | _without_effect(ours, doubted | false, diverging, outcome)


def _without_effect(network: Network, doubted: set[str], faulty: set[str], outcome: Outcome) -> set[str]:
    """The `doubted` values that lead neither to another faulty value nor to an unchecked result."""
    if not doubted:
        return set()
    settled = outcome.stats.keys() - doubted
    stored = (name for node in network.nodes if node.op.has_effect for name in node.reads)
    effects = [*(faulty - doubted), *(name for name in (*network.graph.outputs, *stored) if name not in settled)]
    return doubted - ancestors(network, effects, settled)


def _is_target_shape(network: Network, name: str) -> bool:
    """Whether a value is only a Reshape's target shape, which 0 and -1 allow to be written in several ways."""
    readers = network.consumers[name]
    return bool(readers) and all(node.op_type == "Reshape" and node.inputs[0] != name for node in readers)


def _find_root_cause(ours: Network, theirs: Network | None, pairs: Pairs, outcome: Outcome) -> None:
    """Fills in `first`, `source` and `causes` of the outcome. `theirs` is None unless there is a second model."""
    if (first := outcome.first or _one_sided_failure(ours, theirs, pairs, outcome)) is None:
        return
    first = outcome.first = dataclasses.replace(first, location=ours.node(first.node).location)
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
        outcome.first = dataclasses.replace(first, node=node.name, location=node.location)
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

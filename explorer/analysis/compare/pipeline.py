"""The stages of a comparison: match values, measure them, drop false matches, and find the root cause."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.lockstep import Side
from explorer.analysis.compare.matching import mapped_pairs, match_models, match_saved
from explorer.analysis.compare.measurement import MeasurementPass
from explorer.analysis.compare.noise import noise_floors
from explorer.analysis.compare.onnxruntime_side import RuntimeSide
from explorer.analysis.compare.outcome import Outcome, Place
from explorer.analysis.compare.pairs import Basis, Pairs
from explorer.analysis.compare.result import ComparisonResult
from explorer.analysis.compare.root_cause import find_root_cause
from explorer.analysis.compare.sides import ModelSide, SavedSide
from explorer.analysis.differences import Tolerance
from explorer.graph import Network
from explorer.graph.traversal import ancestors
from explorer.notes import Note


def compare_with_runtime(ours: ModelSide, inputs: Mapping[str, Any], tolerance: Tolerance) -> ComparisonResult:
    pairs = Pairs()
    pairs.add(((name, name) for name in ours.network.values), Basis.NAME)
    return _compare(ours, RuntimeSide(ours, inputs), pairs, tolerance)


def compare_with_saved(
    ours: ModelSide, saved: SavedSide, mapping: Mapping[str, str], match: str, tolerance: Tolerance
) -> ComparisonResult:
    pairs = mapped_pairs(mapping, ours.network, saved)
    match_saved(ours, saved, pairs, match)
    return _compare(ours, saved, pairs, tolerance)


def compare_with_model(
    ours: ModelSide, theirs: ModelSide, pairs: Pairs, match: str, tolerance: Tolerance, notes: Sequence[Note]
) -> ComparisonResult:
    """`pairs` has the user's mapping and the inputs, and `notes` say how the inputs were translated."""
    match_models(ours, theirs, pairs, match)
    return _compare(ours, theirs, pairs, tolerance, notes)


def _compare(
    ours: ModelSide, other: Side, pairs: Pairs, tolerance: Tolerance, notes: Sequence[Note] = ()
) -> ComparisonResult:
    """Pairs that prove false are removed from `pairs`."""
    theirs = other.network if isinstance(other, ModelSide) else None
    outcome = MeasurementPass(ours, other, pairs, tolerance).outcome()
    if tiny := _above_noise(ours, other, pairs, outcome.tiny):
        outcome = MeasurementPass(ours, other, pairs, tolerance, tiny).outcome()
    if false := _false_pairs(ours.network, theirs, pairs, outcome):
        pairs.drop(false)
        outcome = MeasurementPass(ours, other, pairs, tolerance, tiny).outcome()  # the own errors were wrong
        outcome.dropped = [name for name in ours.network.values if name in false]
    find_root_cause(ours.network, theirs, pairs, outcome)
    return ComparisonResult(ours.network, other, pairs, tolerance, outcome, notes)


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

"""Matches the model's values with the other side's, using the most reliable method first."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from typing import Any

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.layouts import squeezed
from explorer.analysis.compare.match_by_content import Fingerprint, FingerprintSet, by_content, take_fingerprints
from explorer.analysis.compare.match_by_structure import NeighbourMatcher, by_position
from explorer.analysis.compare.pairs import Basis, Pairs, by_module, by_name, by_saved_name, loop_depth
from explorer.analysis.compare.sides import ModelSide, SavedSide
from explorer.errors import InputError, UnknownNameError, suggestion
from explorer.graph import Network

MATCH_MODES = ("auto", "name", "content")


def computed_names(network: Network) -> list[str]:
    """The values that nodes make from the inputs."""
    constants = constant_names(network)
    return [name for name in network.values if name not in constants and network.maker(name)]


def mapped_pairs(mapping: Mapping[str, Any], ours: Network, other: Network | SavedSide) -> Pairs:
    """The pairs that the user gave, checked against both sides."""
    pairs = Pairs()
    for key, label in mapping.items():
        name = ours.value(key).name
        if isinstance(other, Network):
            label = other.value(label).name
            if loop_depth(ours, name) != loop_depth(other, label):
                raise InputError(
                    f"`mapping` pairs '{name}' with '{label}', but they lie in different numbers of loops, "
                    "so their iterations cannot be lined up. Pair what the loops give out."
                )
        elif not isinstance(label, str) or label not in other.values:
            raise UnknownNameError(f"There is no saved tensor {label!r}.{suggestion(str(label), other.values)}")
        pairs.add([(name, label)], Basis.MAPPING)
    return pairs


def match_models(ours: ModelSide, theirs: ModelSide, pairs: Pairs, mode: str) -> None:
    """Adds to `pairs`, which already holds the user's mapping and the inputs."""
    one, other = ours.network, theirs.network
    named = by_name(one, other)
    if mode == "content":
        named = (
            (name, partner) for name, partner in named if name in one.graph.outputs and partner in other.graph.outputs
        )
    pairs.add(named, Basis.NAME)
    if mode == "name":
        return
    placed = by_position(one, other)
    if all(pairs[name].other == partner for name, partner in placed.items() if name in pairs and one.maker(name)):
        pairs.add_free(placed.items(), Basis.POSITION)
    if set(computed_names(one)) <= pairs.keys() or pairs.taken.issuperset(computed_names(other)):
        return
    run, other_run = ours.run(), theirs.run()
    rows = take_fingerprints(run.all_values(), constant_names(one), moved=True)
    other_run.limit = min(other_run.limit, 10 * run.moves + 100_000)  # it may never end
    columns = take_fingerprints(other_run.all_values(), constant_names(other), moved=False)
    # An output stands for an output, even if it equals some inner value of the other.
    pairs.add_free(by_content(_of_outputs(rows, one), _of_outputs(columns, other), pairs), Basis.CONTENT)
    pairs.add_free(_remaining_outputs(one, other, rows, columns, pairs), Basis.POSITION)
    pairs.add_free(by_content(rows.fingerprints, columns.fingerprints, pairs), Basis.CONTENT)
    NeighbourMatcher(one, other, pairs).extend_pairs()


def match_saved(ours: ModelSide, saved: SavedSide, pairs: Pairs, mode: str) -> None:
    if mode != "content":
        pairs.add_free(by_saved_name(ours.network, saved.values), Basis.NAME)
    if mode != "name" and not pairs.taken.issuperset(saved.values):
        rows = take_fingerprints(ours.run().all_values(), constant_names(ours.network), moved=True)
        columns = take_fingerprints(saved.all_values(), (), moved=False)
        if mode != "content":
            pairs.add_free(by_module(ours.network, rows.shapes, saved.values), Basis.MODULE)
        pairs.add_free(by_content(rows.fingerprints, columns.fingerprints, pairs), Basis.CONTENT)


def _of_outputs(found: FingerprintSet, network: Network) -> list[Fingerprint]:
    return [fingerprint for fingerprint in found.fingerprints if fingerprint.name in network.graph.outputs]


def _remaining_outputs(
    ours: Network, theirs: Network, rows: FingerprintSet, columns: FingerprintSet, pairs: Pairs
) -> Iterator[tuple[str, str]]:
    """If the models have equally many outputs, pairs those of equal sizes in order, and then a last lone pair."""

    def left(network: Network, found: FingerprintSet, paired: Container[str], sizes: list[int] | None) -> list[str]:
        names = (name for name in network.graph.outputs if name not in paired)
        return [name for name in names if sizes in (None, _sizes(found.shapes.get(name, ())))]

    if len(ours.graph.outputs) != len(theirs.graph.outputs):
        return
    for sizes in (*(_sizes(rows.shapes.get(name, ())) for name in ours.graph.outputs), None):
        names, others = left(ours, rows, pairs, sizes), left(theirs, columns, pairs.taken, sizes)
        if len(names) == len(others) and (sizes is not None or len(names) == 1):
            yield from zip(names, others, strict=True)


def _sizes(shape: tuple[int, ...]) -> list[int]:
    """The sizes of a shape, in a form that does not depend on the layout."""
    return sorted(squeezed(shape))

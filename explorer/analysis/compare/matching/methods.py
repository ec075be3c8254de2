"""Matches the model's values with the other side's, using the most reliable method first."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.layouts import align_table, channel_moves, sample_places, squeezed, table_shape
from explorer.analysis.compare.matching.by_structure import NeighbourMatcher, by_position
from explorer.analysis.compare.matching.pairs import Basis, Pairs, by_module, by_name, by_saved_name, loop_depth
from explorer.analysis.compare.matching.quantised import by_quantised_layers, fused_away
from explorer.analysis.compare.sides.base import ModelSide, Run, SavedSide
from explorer.analysis.differences import difference, is_inexact, is_text
from explorer.analysis.quantisation import quantised_values
from explorer.debugger.search import Iterations
from explorer.errors import InputError, UnknownNameError, suggestion
from explorer.graph import Array, Network
from explorer.ops.containers.maps import ZipMap

MATCH_MODES = ("auto", "name", "content")
_VARIED = 12  # with fewer distinct numbers, two samples may be alike by chance
_MASK = 1e30  # such numbers stand for minus infinity, and would drown all the rest

# Distances between samples, as a share of the spread of the numbers in one.
_SAME, _NEAR = 2e-5, 0.3
_CLEAR_LEAD = 1.5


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
    pairs.add(by_quantised_layers(one, other, pairs), Basis.WIRING)
    if set(computed_names(one)) <= pairs.keys() or pairs.taken.issuperset(computed_names(other)):
        return
    fused, other_fused = fused_away(one, other, pairs), fused_away(other, one, pairs.taken)
    run, other_run = ours.run(), theirs.run()
    rows = _take_fingerprints(_real_values(run), constant_names(one), moved=True)
    other_run.limit = min(other_run.limit, 10 * run.moves + 100_000)  # it may never end
    columns = _take_fingerprints(_real_values(other_run), constant_names(other), moved=False)
    # An output stands for an output, even if it equals some inner value of the other.
    pairs.add_free(by_content(_of_outputs(rows, one), _of_outputs(columns, other), pairs), Basis.CONTENT)
    pairs.add_free(_remaining_outputs(one, other, rows, columns, pairs), Basis.POSITION)
    pairs.add_free(by_content(rows.fingerprints, columns.fingerprints, pairs), Basis.CONTENT)
    NeighbourMatcher(one, other, pairs).extend_pairs()
    pairs.drop([name for name, pair in pairs.items() if name in fused or pair.other in other_fused])


def match_saved(ours: ModelSide, saved: SavedSide, pairs: Pairs, mode: str) -> None:
    if mode != "content":
        pairs.add_free(by_saved_name(ours.network, saved.values), Basis.NAME)
    if mode != "name" and not pairs.taken.issuperset(saved.values):
        run = ours.run()
        rows = _take_fingerprints(run.all_values(), constant_names(ours.network), moved=True)
        columns = _take_fingerprints(saved.all_values(), (), moved=False)
        if mode != "content":
            pairs.add_free(by_module(ours.network, rows.shapes, saved.values), Basis.MODULE)
        pairs.add_free(by_content(rows.fingerprints, columns.fingerprints, pairs), Basis.CONTENT)
        for node in ours.network.graph.nodes:
            if isinstance(node.op, ZipMap) and (pair := pairs.get(node.inputs[0])):  # the maps hold the same scores
                pairs.add([(node.outputs[0], pair.other)], pair.basis)
        pairs.add_free(_remaining_saved(ours, run, saved, pairs), Basis.POSITION)


def _remaining_saved(ours: ModelSide, run: Run, saved: SavedSide, pairs: Pairs) -> list[tuple[str, str]]:
    """Pairs the outputs that are left with the saved tensors that are left, if their shapes allow only one way.

    A lone saved tensor stands for the only output of its shape. Copies of a tensor count as one, since a module
    returns what its last layer does. `run` has ended.
    """
    outputs = {name: run.machine.read(name) for name in run.network.graph.outputs if name not in pairs}
    labels: list[str] = []
    for label in saved.values:
        if label not in pairs.taken and not saved.twin_of(label, {*pairs.taken, *labels}):
            labels.append(label)
            if len(labels) > len(outputs):
                return []
    if len(labels) != len(outputs) and len(saved.values) != 1:
        return []
    shapes = {label: shape for label in labels if (shape := table_shape(saved.values[label])) is not None}
    found = [(name, label) for name in outputs for label in shapes if table_shape(outputs[name]) == shapes[label]]
    if not len(found) == len(labels) == len(dict(found)) == len({label for _, label in found}):
        return []
    return [(name, label) for name, label in found if _may_stand_for(saved.values[label], outputs[name], ours)]


def _may_stand_for(tensor: Any, output: Any, ours: ModelSide) -> bool:
    """False for a right copy of an input or an inner value, which matching by content has passed over."""
    if difference(align_table(tensor, output, may_reshape=True)[0], output).agrees:
        return True
    values = itertools.chain(ours.inputs.values(), (data for _, _, data in ours.run().all_values()))
    return not any(difference(tensor, data).agrees for data in values)


def _real_values(run: Run) -> Iterator[tuple[str, Iterations, Any]]:
    """The values of a run, with codes as real numbers. Of a value and its conversions, only the last is given."""
    table = quantised_values(run.network)
    for name, iterations, data in run.all_values():
        if table.final(name) == name:
            quantisation = table.get(name) if isinstance(data, np.ndarray) else None
            with contextlib.suppress(ValueError, IndexError):  # the scale does not fit, so the run is about to fail
                data = quantisation.real(data) if quantisation else data
            yield name, iterations, data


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


class Fingerprint(NamedTuple):
    """A small sample of a value, which is all that matching by content keeps of it."""

    name: str
    shape: tuple[int, ...]
    iterations: Iterations
    numbers: Array
    is_moved: bool
    """Whether the sample was taken with the channel axis moved."""


class FingerprintSet(NamedTuple):
    fingerprints: list[Fingerprint]
    """Only of the tensors whose samples are distinctive."""
    shapes: dict[str, tuple[int, ...]]


def _take_fingerprints(
    values: Iterable[tuple[str, Iterations, Any]], skip: Collection[str], *, moved: bool
) -> FingerprintSet:
    """Samples each value. One in a loop is sampled in its second iteration, since the first often holds zeros."""
    found: dict[str, list[Fingerprint]] = {}
    settled, shapes = set(skip), {}
    for name, iterations, data in values:
        if name in settled or not isinstance(data, np.ndarray) or is_text(data) or not data.size:
            continue
        if name in found:
            settled.add(name)
        shapes[name] = data.shape
        ways = [data, *map(data.transpose, channel_moves(data.ndim) if moved else ())]
        found[name] = [
            Fingerprint(name, way.shape, iterations, numbers, way is not data)
            for way in ways
            if _is_distinctive(numbers := _sample(way), data)
        ]
    return FingerprintSet([fingerprint for group in found.values() for fingerprint in group], shapes)


def _sample(tensor: Array) -> Array:
    numbers = tensor.flat[sample_places(tensor.size)].real.astype(np.float64)
    return np.where(np.abs(numbers) < _MASK, numbers, 0)


def _is_distinctive(numbers: Array, tensor: Array) -> bool:
    """Whether a sample identifies its tensor. Zeros, masks and sizes recur in unrelated places."""
    if is_inexact(tensor) and np.any(numbers * 256 % 1):
        return numbers.size == 1 or np.ptp(numbers) > 0
    return len(np.unique(numbers)) >= _VARIED


def by_content(ours: Iterable[Fingerprint], theirs: Iterable[Fingerprint], pairs: Pairs) -> Iterator[tuple[str, str]]:
    """Yields the values that are each other's nearest neighbours by a clear margin.

    Values that are already paired still compete. `pairs` is read lazily, so that equal values, such as a tensor and
    its copy, are paired in order.
    """
    buckets: dict[object, tuple[list[Fingerprint], list[Fingerprint]]] = defaultdict(lambda: ([], []))
    for side, group in enumerate((ours, theirs)):
        for fingerprint in group:
            buckets[squeezed(fingerprint.shape), fingerprint.iterations][side].append(fingerprint)
    found = [each for rows, columns in buckets.values() if rows and columns for each in _nearest(rows, columns)]
    for fingerprint, equals in sorted(found, key=lambda each: each[0].is_moved):
        free = [other for other in equals if other.name not in pairs.taken]
        if free:
            yield fingerprint.name, min(free, key=lambda other: other.shape != fingerprint.shape).name


def _nearest(rows: list[Fingerprint], columns: list[Fingerprint]) -> Iterator[tuple[Fingerprint, list[Fingerprint]]]:
    ours, theirs = (np.array([fingerprint.numbers for fingerprint in side]) for side in (rows, columns))
    squares = np.square(ours).sum(1)[:, None] + np.square(theirs).sum(1) - 2 * ours @ theirs.T
    gaps = np.sqrt(np.maximum(squares, 0))
    least = gaps.min(0)
    for row, fingerprint in enumerate(rows):
        is_varied = len(np.unique(fingerprint.numbers)) >= _VARIED
        spread = float(np.linalg.norm(fingerprint.numbers - (fingerprint.numbers.mean() if is_varied else 0)))
        best = int(gaps[row].argmin())
        gap, same = gaps[row, best], _SAME * spread
        if gap > (_NEAR * spread if is_varied else same) or gap > least[best] + same:
            continue
        close = np.flatnonzero(gaps[row] <= max(_CLEAR_LEAD * gap, same))
        if np.linalg.norm(theirs[close] - theirs[best], axis=1).max() <= 2 * same:
            yield fingerprint, [columns[at] for at in close]

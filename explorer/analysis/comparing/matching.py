"""Pairs the model's values with the other side's, by the surest means first."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from explorer.analysis.comparing.constants import constant_names
from explorer.analysis.comparing.content import Sketch, by_content, sketches
from explorer.analysis.comparing.layouts import squeezed
from explorer.analysis.comparing.pairs import Basis, Pairs, by_name, by_saved_name
from explorer.analysis.comparing.runs import Pulse, Run, maker
from explorer.analysis.comparing.sides import ModelSide, SavedSide
from explorer.analysis.comparing.wiring import Wiring, by_position
from explorer.debugger.places import Iterations
from explorer.graph import Network, describe

MEANS = ("auto", "name", "content")


def computed_names(network: Network) -> list[str]:
    """The values that nodes make from the inputs."""
    constants = constant_names(network)
    return [name for name in network.values if name not in constants and maker(network, name)]


def match_models(ours: ModelSide, theirs: ModelSide, pairs: Pairs, means: str, pulse: Pulse) -> None:
    """`pairs` comes with the user's mapping and the inputs."""
    one, other = ours.network, theirs.network
    named = by_name(one, other)
    if means == "content":
        named = (
            (name, partner) for name, partner in named if name in one.graph.outputs and partner in other.graph.outputs
        )
    pairs.add(named, Basis.NAME)
    if means == "name":
        return
    placed = by_position(one, other)
    if all(pairs[name].other == partner for name, partner in placed.items() if name in pairs):
        pairs.add_free(placed.items(), Basis.POSITION)
    if set(computed_names(one)) <= pairs.keys() or pairs.taken.issuperset(computed_names(other)):
        return
    run, other_run = ours.run(pulse), theirs.run(pulse)
    shapes: dict[str, object] = {}
    other_shapes: dict[str, object] = {}
    rows = sketches(_noting_outputs(run, shapes), constant_names(one), moved=True)
    other_run.limit = min(other_run.limit, 10 * run.moves + 100_000)
    columns = sketches(_noting_outputs(other_run, other_shapes), constant_names(other), moved=False)
    # An output stands for an output, even if it equals some inner value of the other.
    pairs.add_free(by_content(_only(rows, shapes), _only(columns, other_shapes), pairs), Basis.CONTENT)
    pairs.add_free(_remaining_outputs(one, other, shapes, other_shapes, pairs), Basis.POSITION)
    pairs.add_free(by_content(rows, columns, pairs), Basis.CONTENT)
    Wiring(one, other, pairs).extend_pairs()


def match_saved(ours: ModelSide, saved: SavedSide, pairs: Pairs, means: str, pulse: Pulse) -> None:
    if means != "content":
        pairs.add_free(by_saved_name(ours.network, saved.values), Basis.NAME)
    if means != "name" and not pairs.taken.issuperset(saved.values):
        rows = sketches(ours.run(pulse).sightings(), constant_names(ours.network), moved=True)
        pairs.add_free(by_content(rows, sketches(saved.sightings(), (), moved=False), pairs), Basis.CONTENT)


def _only(group: Iterable[Sketch], names: Collection[str]) -> list[Sketch]:
    return [sketch for sketch in group if sketch.name in names]


def _noting_outputs(run: Run, shapes: dict[str, object]) -> Iterator[tuple[str, Iterations, object]]:
    """Notes the shape of each output on the way, in a form that no layout changes."""
    for name, iterations, data in run.sightings():
        if name in run.network.graph.outputs:
            shapes[name] = sorted(squeezed(data.shape)) if hasattr(data, "shape") else describe(data)
        yield name, iterations, data


def _remaining_outputs(
    ours: Network, theirs: Network, shapes: Mapping[str, object], other_shapes: Mapping[str, object], pairs: Pairs
) -> Iterator[tuple[str, str]]:
    """Those of one shape in order, and the last that is left on each side, if the models have equally many."""
    if len(ours.graph.outputs) != len(theirs.graph.outputs):
        return
    for shape in (*shapes.values(), None):
        names = [name for name in ours.graph.outputs if name not in pairs and shape in (shapes.get(name), None)]
        others = [n for n in theirs.graph.outputs if n not in pairs.taken and shape in (other_shapes.get(n), None)]
        if len(names) == len(others) and (shape is not None or len(names) == 1):
            yield from zip(names, others, strict=True)

"""The ways to colour a graph, each with its legend."""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from explorer.debugger.ranges import Extent
from explorer.dims import symbols_of
from explorer.graph import Container, Network, Node
from explorer.graph.dtypes import dtype_name
from explorer.solver import Fact
from explorer.solver.facts import is_symbolic
from explorer.views import palette
from explorer.views.overlay import Colouring, Swatch

KINDS = (
    Swatch(palette.BLUE, "layer"),
    Swatch(palette.SKY, "arithmetic"),
    Swatch(palette.RED, "activation"),
    Swatch(palette.GREEN, "reduce, pool, norm"),
    Swatch(palette.ORANGE, "indexing"),
    Swatch(palette.YELLOW, "logic"),
    Swatch(palette.PINK, "quantise, random, state"),
    Swatch(palette.VIOLET, "control"),
    Swatch(palette.GREY, "moves data"),
)

_USUAL_DTYPES = {"float32": palette.SKY, "int64": palette.ORANGE, "bool": palette.YELLOW, "float16": palette.GREEN}
_SPARE_COLOURS = palette.VIOLET, palette.PINK, palette.BLUE, palette.RED

_MAGNITUDE_BOUNDS = 0.01, 1.0, 100.0, 65504.0  # the last is the most that float16 holds
_MAGNITUDE_LEGEND = (
    Swatch(palette.GREY, "≤ 0.01"),
    Swatch(palette.SKY, "≤ 1"),
    Swatch(palette.BLUE, "≤ 100"),
    Swatch(palette.ORANGE, "≤ 65,504"),
    Swatch(palette.RED, "more"),
    Swatch(palette.INFINITY, "infinity"),
    Swatch(palette.NAN, "NaN"),
)


def kind_colour(node: Node) -> str:
    return palette.CATEGORIES.get(node.op.category, palette.GREY)


def by_dtype(network: Network, facts: Mapping[str, Fact]) -> Colouring:
    """Colours each node by the dtype of its first output."""
    dtypes = {name: dtype_name(fact.dtype) for name, fact in facts.items()}
    spare = [*_SPARE_COLOURS, *(colour for name, colour in _USUAL_DTYPES.items() if name not in dtypes.values())]
    legend: list[Swatch] = []
    places = {}
    for name, _ in Counter(dtypes.values()).most_common():
        if colour := _USUAL_DTYPES.get(name) or (spare and spare.pop(0)):
            places[name] = len(legend)
            legend.append(Swatch(colour, name))
    values = {name: places.get(dtype, len(legend)) for name, dtype in dtypes.items()}
    legend.append(Swatch(palette.GREY, "other"))
    return _of_values("Dtype", legend, network, values, lambda each: each[0])._replace(is_ranked=False)


def by_unknowns(network: Network, facts: Mapping[str, Fact]) -> Colouring:
    known = frozenset().union(*(facts[name].symbols for name in network.graph.inputs))
    scalars = (facts[name].value for name in network.graph.inputs)
    known |= symbols_of(*(size for value in scalars if value is not None and is_symbolic(value) for size in value.flat))

    def place(fact: Fact) -> int:
        if fact.container not in (Container.TENSOR, Container.SEQUENCE, None):
            return 0  # a handle or a map has no shape to know
        if fact.dtype is None or fact.shape is None:
            return 4
        return 3 if None in fact.shape else 2 if fact.declared else 0 if fact.symbols <= known else 1

    legend = (
        Swatch(palette.GREY, "known from the inputs"),
        Swatch(palette.SKY, "a size that only a run gives"),
        Swatch(palette.YELLOW, "only the file's word"),
        Swatch(palette.ORANGE, "a size unknown"),
        Swatch(palette.RED, "rank or dtype unknown"),
    )
    return _of_values("Unknown facts", legend, network, {name: place(fact) for name, fact in facts.items()}, max)


def by_magnitude(network: Network, extents: Mapping[str, Extent]) -> Colouring:
    """Colours each node by the largest absolute value in its float outputs, over all iterations."""

    def place(extent: Extent) -> int:
        if extent.has_nan or extent.has_infinity:
            return len(_MAGNITUDE_BOUNDS) + 1 + extent.has_nan
        return bisect.bisect_left(_MAGNITUDE_BOUNDS, max(-extent.low, extent.high))

    values = {name: place(extent) for name, extent in extents.items()}
    return _of_values("Magnitude", _MAGNITUDE_LEGEND, network, values, max)


def _of_values(
    name: str, legend: Sequence[Swatch], network: Network, values: Mapping[str, int], pick: Callable[[list[int]], int]
) -> Colouring:
    def places(outputs: Iterable[str]) -> list[int]:
        return [values[output] for output in outputs if output in values]

    nodes = {node.name: pick(each) for node in network.nodes if (each := places(node.outputs))}
    return Colouring(name, legend, nodes, values)

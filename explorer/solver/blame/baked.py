"""Lists the baked sizes of a model: decides which input sizes are to vary, and runs the searches."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from explorer.dims import Dim, Size, identifier, symbol
from explorer.solver.blame.provenance import InputAxis
from explorer.solver.blame.search import Search
from explorer.solver.blame.silent import silent_sizes
from explorer.solver.blame.sites import BakedSize
from explorer.solver.checking import solve_for
from explorer.solver.engine.scope import Shared
from explorer.solver.facts import Fact


class Findings(NamedTuple):
    sites: list[BakedSize]
    """In running order."""
    inputs: Mapping[str, Fact]
    """The inputs' facts, with the symbols that the sites follow."""


def variable_axes(shared: Shared) -> set[InputAxis]:
    """The input axes that the file declares as variable, or for which the user states another size than the file."""
    return {
        (name, axis)
        for name, axis, declared, stated in _input_sizes(shared)
        if not isinstance(stated, int) or (declared is not None and declared != stated)
    }


def _input_sizes(shared: Shared) -> Iterator[tuple[str, int, Size | None, Size]]:
    """Each axis of each input, with its declared size and its size in this solve."""
    for name in shared.network.required_inputs:
        dims, declared = shared.variables[name].dims, shared.network.values[name].declared.shape
        for axis, dim in enumerate(dims):
            size = declared[axis] if declared is not None and len(declared) == len(dims) else None
            if dim.content is not None:
                yield name, axis, size, dim.content


def find_baked_sizes(shared: Shared, axes: Collection[InputAxis], traced: Mapping[str, int] | None = None) -> Findings:
    """The constants that keep these input axes from varying. `traced` has the sizes of the export, if known."""
    network, traced = shared.network, dict(traced or {})
    shapes: dict[str, list[Size]] = {}
    symbols: dict[tuple[int, Size], Size] = {}  # fixed axes that change alike share a symbol
    for name, axis, declared, size in _input_sizes(shared):
        if (name, axis) in axes and isinstance(declared, Dim):
            size = declared
        elif (name, axis) in axes:
            stated, size = size, size if isinstance(size, Dim) else symbol(identifier(f"{name}_dim{axis}"))
            if isinstance(declared, int) and declared != stated:
                size = symbols.setdefault((declared, stated), size)
                traced.update(filter(None, [solve_for(size, declared)]))
        shapes.setdefault(name, []).append(size)
    inputs = {name: Fact(shared.variables[name].dtype.content, tuple(shape)) for name, shape in shapes.items()}
    search = Search(network=network, inputs=inputs, traced=traced).run()
    sites, silent = search.sites, []
    if search.traced:
        thorough = Search(network=network, inputs=inputs, traced=search.traced, checks_every_reshape=True).run()
        failing = {place: site.fails_at for place, site in sites.items()}
        sites = {at: replace(site, fails_at=site.fails_at or failing.get(at)) for at, site in thorough.sites.items()}
        found = {site.node for site in sites.values()}
        silent = [site for site in silent_sizes(thorough.solution, thorough.traced) if site.node not in found]
    ordered = sorted([*sites.values(), *silent], key=lambda site: network.node(site.node).index)
    placed = [
        replace(site, input_axis=_input_axis(inputs, site.follows), location=network.node(site.node).location)
        for site in ordered
    ]
    return Findings(placed, inputs)


def _input_axis(inputs: Mapping[str, Fact], size: Size) -> InputAxis | None:
    sizes = (((name, at), own) for name, fact in inputs.items() for at, own in enumerate(fact.shape or ()))
    return next((axis for axis, own in sizes if str(own) == str(size)), None)

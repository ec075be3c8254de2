"""The types to write into a model. Runtimes optimise by them, so each must hold in every run of the source."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

from explorer.analysis.edit.departures import departure
from explorer.analysis.edit.liveness import needed_by
from explorer.dims import Constraint, Dim, Size, identifier, symbol, symbols_of
from explorer.graph import Container, Network, ValueType
from explorer.graph.types import static_shape
from explorer.solver import Fact
from explorer.solver.engine.forward import Departure
from explorer.solver.engine.solution import Solution


def solve_forward(network: Network, stated: Mapping[str, Fact], constraints: Sequence[Constraint] = ()) -> Solution:
    """A forward-only solve. It skips the dead nodes of bodies, since a branch can run although one of those fails."""
    live = needed_by(network)
    dead = frozenset(node for node in network.nodes if node.owner is not None and node not in live)
    return Solution(network, stated, constraints=constraints, forward_only=True, skipped=dead, find_departure=departure)


def enforced_part(inputs: Mapping[str, Fact]) -> dict[str, Fact]:
    """What runtimes check of these input types: dtypes, ranks and fixed sizes, but no relation between sizes."""
    seen: set[Size] = set()

    def enforced(size: Size) -> Size | None:
        if isinstance(size, Dim) and (size in seen or not str(size).isidentifier()):
            return None
        seen.add(size)
        return size

    return {
        name: Fact(fact.dtype, fact.shape, fact.container, fact.optional).map(enforced) for name, fact in inputs.items()
    }


def types_to_save(sure: Solution) -> WrittenTypes:
    """Leaves the inputs as the file declares them. An optional one may be given any value, not only its default."""
    network, inputs = sure.network, {}
    for name in network.graph.inputs:
        declared, dtype = Fact.of(network.values[name].declared), sure.fact(name).dtype
        if name in network.required_inputs and declared.shape is not None:
            declared = sure.inputs[name]  # with a name for each size
        inputs[name] = dataclasses.replace(declared, dtype=dtype, container=sure.fact(name).container)
    return WrittenTypes(solve_forward(network, enforced_part(inputs)), sure, inputs)


class WrittenTypes:
    """Takes fixed sizes from a `forward` solve, and names for the other sizes from the ordinary one, `sure`.

    onnxruntime shares a buffer between values whose sizes have the same names. So sizes that are equal only if the
    inputs keep to the file's names for their sizes are named apart: `batch` and `batch_2`.
    """

    def __init__(self, forward: Solution, sure: Solution, inputs: Mapping[str, Fact]) -> None:
        self._forward, self._sure, self._inputs = forward, sure, inputs
        self._outputs = set(forward.network.graph.outputs)
        self._labels: dict[Size, Size] = {}
        self._used = {str(size) for name in (*inputs, *self._outputs) for size in self._preferred_sizes(name)}
        self._claimed: set[str] = set()
        for name in inputs:
            self._inner(name)

    def __call__(self, name: str) -> ValueType:
        fact = self._forward.fact(name)
        variable = self._forward.shared.variables.get(name)
        if name in self._inputs:
            return self._inputs[name]
        if variable is not None and (variable.scope.dead or variable.scope.failure):  # its sizes may be contradictory
            return ValueType(fact.dtype, fact.shape and (None,) * len(fact.shape), fact.container, fact.optional)
        if name not in self._outputs or fact.shape is None:
            return self._inner(name)
        pairs = zip(fact.shape, self._preferred_sizes(name), strict=False)
        shape = tuple(
            preferred if isinstance(size, Dim) and isinstance(preferred, Dim) else size for size, preferred in pairs
        )
        return ValueType(fact.dtype, shape, fact.container, fact.optional)

    def _preferred_sizes(self, name: str) -> Sequence[Size | None]:
        """For each axis, the most readable name for its size."""
        found = self._forward.fact(name).shape or ()
        preferred = self._inputs.get(name, self._sure.fact(name)).shape or ()
        origins, departures = self._forward.symbols.origins, self._forward.shared.departures
        makers = (origins[each].node for each in symbols_of(*found))
        may_differ = any(node and departures.get(node) is Departure.SIZES for node in makers)
        return preferred if len(preferred) == len(found) and not may_differ else found

    def _inner(self, name: str) -> ValueType:
        fact = self._forward.fact(name)
        shape = fact.shape
        if shape is not None and fact.container is Container.TENSOR:
            shape = tuple(map(self._label, shape, self._preferred_sizes(name)))
        else:
            shape = static_shape(shape)
        return ValueType(fact.dtype, shape, fact.container, fact.optional)

    def _label(self, size: Size | None, preferred: Size | None) -> Size | None:
        if not isinstance(size, Dim):
            return size
        if size not in self._labels:
            label: Size = preferred if isinstance(preferred, Dim) else size
            if str(label) in self._claimed:
                numbered = (f"{identifier(str(label))}_{number}" for number in itertools.count(2))
                label = symbol(next(text for text in numbered if text not in self._used))
            self._used.add(str(label))
            self._claimed.add(str(label))
            self._labels[size] = label
        return self._labels[size]

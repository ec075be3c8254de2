"""How often the loops and recurrent layers of a model turn. Samples that skip them would leave little to debug."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from explorer.dims import Dim, Size, symbols_of
from explorer.graph import Loop, Node
from explorer.graph.axis_roles import AxisRole
from explorer.ops.nn.recurrent import Recurrent
from explorer.solver.inference import Inference

SEVERAL_STEPS = 4


def step_counts(inference: Inference) -> list[Size]:
    """The numbers of iterations and of time steps that depend only on the inputs' symbols."""
    solution = inference.sure
    trips = (solution.trips(node.name) for node in inference.network.nodes if isinstance(node.op, Loop))
    return _of_inputs(inference, [*trips, *_recurrent_sizes(inference, AxisRole.TIME)])


def recurrent_batches(inference: Inference) -> set[str]:
    """The symbols that recurrent layers take for their batch size, whatever their names suggest."""
    return set(map(str, _of_inputs(inference, _recurrent_sizes(inference, AxisRole.BATCH))))


def _recurrent_sizes(inference: Inference, role: AxisRole) -> Iterator[Size | None]:
    for node, variable, roles in inference.sure.shared.roles:
        if role in roles and isinstance(kind := node.op.identity, type) and issubclass(kind, Recurrent):
            shape = variable.scope.fact_of(variable).shape or ()
            yield from (size for size, each in zip(shape, roles, strict=False) if each is role)


def _of_inputs(inference: Inference, sizes: Iterable[Size | None]) -> list[Size]:
    symbols, widen = inference.sure.input_symbols.keys(), inference.sure.symbols.widen
    return [widen(size) for size in dict.fromkeys(sizes) if isinstance(size, Dim) and size.symbols <= symbols]


def data_dependent_loops(inference: Inference) -> list[Node]:
    """The loops whose number of iterations only a run can tell."""
    solution, symbols = inference.sure, inference.sure.input_symbols.keys()
    trips = {node: solution.trips(node.name) for node in inference.network.nodes if isinstance(node.op, Loop)}
    return [node for node, count in trips.items() if count is None or not symbols_of(count) <= symbols]

"""How often the loops and recurrent layers of a model turn. Samples that skip them would leave little to debug."""

from __future__ import annotations

from collections.abc import Iterator

from explorer.dims import Dim, Size, symbols_of
from explorer.graph import Loop, Node
from explorer.solver.inference import Inference

SEVERAL_STEPS = 4


def step_counts(inference: Inference) -> Iterator[Size]:
    """The numbers of iterations and of time steps that depend only on the inputs' symbols."""
    solution = inference.sure
    for node in inference.network.nodes:
        steps = solution.trips(node.name) if isinstance(node.op, Loop) else None
        if isinstance(steps, Dim) and steps.symbols <= solution.input_symbols.keys():
            yield solution.symbols.widen(steps)


def data_dependent_loops(inference: Inference) -> list[Node]:
    """The loops whose number of iterations only a run can tell."""
    solution, symbols = inference.sure, inference.sure.input_symbols.keys()
    trips = {node: solution.trips(node.name) for node in inference.network.nodes if isinstance(node.op, Loop)}
    return [node for node, count in trips.items() if count is None or not symbols_of(count) <= symbols]

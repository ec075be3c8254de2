"""Runs of one model that share state."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from explorer.analysis.zero_trips import zero_trip_types
from explorer.api.inputs import prepare_inputs
from explorer.evaluator import Machine, Memory, Program, Stops

if TYPE_CHECKING:
    from explorer.api.model import Model


class Session:
    def __init__(self, model: Model) -> None:
        self._network = model.network
        self._memory = Memory()

    def run(self, inputs: Mapping[str, Any], outputs: Iterable[str] | None = None) -> dict[str, Any]:
        network = self._network
        names = list(network.graph.outputs if outputs is None else outputs)
        given = prepare_inputs(network, inputs)
        program = Program(network, names, zero_trip_types=functools.partial(zero_trip_types, network))
        machine = Machine(program, given, self._memory.copy())
        machine.advance(10_000_000, Stops())
        if machine.failure:
            raise machine.failure
        return {name: machine.read(name) for name in names}

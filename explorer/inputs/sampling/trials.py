"""Trial runs that check whether a model accepts sample inputs, and find the inputs behind a failure."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any

from explorer.errors import ExplorerError, NodeError
from explorer.evaluator import Machine, Memory, Program
from explorer.evaluator.runner import run
from explorer.graph import Category, Node, Provider
from explorer.graph.dtypes import is_float
from explorer.graph.operation import UninitialisedStateError
from explorer.graph.traversal import ancestors
from explorer.ops.array.creation import Constant
from explorer.solver.control_flow.zero_trips import ZeroTrips
from explorer.solver.inference import Inference

_MAX_STEPS = 50_000  # a run that gets this far counts as a success
_RUN_WHOLE_BYTES = 16 * 2**20
_NOT_RUN_BYTES = 2**30


class Trials:
    """Trial runs, bounded by weights and steps rather than by time, so that a seed always gives the same inputs."""

    def __init__(self, inference: Inference) -> None:
        self._inference, self._network = inference, inference.network

    @functools.cached_property
    def _program(self) -> Program | None:
        network = self._network
        stored = (value.weight for value in network.values.values())
        constants = (node.op.weight for node in network.nodes if isinstance(node.op, Constant))
        size = sum(math.prod(each.shape) * each.dtype.itemsize for each in (*stored, *constants) if each)
        # No inputs can fix a conflict, and a user's kernel runs only when the user asks for it.
        has_users_kernel = any(node.op.kernel_provider is Provider.USER for node in network.nodes)
        if self._inference.violations or has_users_kernel or size > _NOT_RUN_BYTES or not network.required_inputs:
            return None
        whole = Program(network, network.graph.outputs, zero_trip_types=ZeroTrips(network))
        if size <= _RUN_WHOLE_BYTES:
            return whole
        return Program(network, (), set(filter(self._is_risky, whole.main.nodes)), zero_trip_types=ZeroTrips(network))

    def _is_risky(self, node: Node) -> bool:
        """Whether the node may fail although the inputs meet the requirements."""
        if node.bodies or any(self._inference.fact(name).shape is None for name in node.outputs if name):
            return True
        if node.op.category not in (Category.INDEX, Category.SHAPE):
            return False
        return any(self._inference.fact(name).value is None for name in self._settings(node.inputs))

    def _settings(self, names: Iterable[str]) -> list[str]:
        """The operands that may hold indices, sizes or conditions."""
        dtypes = {name: self._inference.fact(name).dtype for name in names if name}
        return [name for name, dtype in dtypes.items() if dtype is None or not is_float(dtype)]

    def failure(self, inputs: Mapping[str, Any]) -> NodeError | None:
        try:
            if self._program is None:
                return None
            machine = Machine(self._program, inputs, Memory(0, dict(self._network.saved_state())))
        except ExplorerError:  # the model's own fault, such as missing weights
            return None
        run(machine, _MAX_STEPS)
        return machine.failure

    def reach(self, failure: NodeError) -> int:
        return self._network.node(failure.node).index

    def suspects(self, failure: NodeError) -> list[str]:
        """The inputs that the failure may depend on; none if the node would fail on any."""
        network, node = self._network, self._network.node(failure.node)
        has_no_kernel = node.op.kernel_provider is Provider.NONE
        if has_no_kernel or isinstance(failure.__cause__, ExplorerError | UninitialisedStateError):
            return []
        return self._inputs_behind(self._settings(node.inputs)) or self._inputs_behind(
            [*node.reads, *(name for outer in network.enclosing(node) for name in outer.reads)]
        )

    def _inputs_behind(self, names: list[str]) -> list[str]:
        sources = ancestors(self._network, names)
        return [name for name in self._network.required_inputs if name in sources]

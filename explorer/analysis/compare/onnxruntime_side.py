"""onnxruntime as the other side.

One run of the whole model gives every top-level value. A body's values cannot be asked of onnxruntime, so for those
our machine walks the body, from the operands that onnxruntime had, and has onnxruntime run each node in it.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from explorer.analysis.compare.onnxruntime_sessions import Sessions
from explorer.analysis.compare.runs import Run
from explorer.analysis.compare.sides import Follower, IsAwaited, ModelSide
from explorer.debugger.search import Iterations
from explorer.errors import InputError, NodeError
from explorer.evaluator import Kernel, Machine, Memory, Program
from explorer.evaluator.runner import report_progress, run
from explorer.formats.registry import format_of
from explorer.graph import Category, Loop, Node
from explorer.graph.persistent_list import ListValue

_LONGEST_SEQUENCE = 16


class RuntimeSide:
    def __init__(self, model: ModelSide, inputs: Mapping[str, Any]) -> None:
        self.network = network = model.network
        if "onnxruntime" not in format_of(network).runtimes:
            raise InputError(
                f"onnxruntime runs only ONNX models, and this one is {network.format}. "
                "Compare it with its conversion to ONNX, or with saved tensors."
            )
        self._model = model
        self._sessions = Sessions(network)
        self.failure: NodeError | None = None
        self.values: dict[str, Any] = {}
        self.declined: set[str] = set()
        """The values in bodies that onnxruntime could not compute."""
        self._program: Program | None = None
        if any(isinstance(node.op, Loop) for node in network.nodes):
            _check_that_it_ends(model)
        start = model.begin()
        try:
            self.values = self._sessions.run_whole(inputs, lambda: report_progress(start))
        except NodeError as failure:
            self.failure = failure

    def source(self, is_awaited: IsAwaited) -> _RuntimeSource:
        return _RuntimeSource(self, is_awaited)

    def follow(self, node: Node, is_awaited: IsAwaited) -> Follower | None:
        """A run through the bodies of a top-level node. None if the whole run did not give all its operands."""
        made = [name for name in node.reads if self.network.values[name].weight is None]
        if not all(name in self.values for name in made):
            return None
        if self._program is None:
            self._program = self._model.program.with_kernels(self._runtime_kernel)
        machine = Machine(self._program, self.values, Memory())
        machine.frames[0].pc = self.network.graph.nodes.index(node)
        return Follower(Run(machine, self._model.max_steps), is_awaited)

    def _runtime_kernel(self, node: Node, own: Kernel) -> Kernel:
        """Has onnxruntime run the node. If it cannot, our kernel runs instead, and the outputs are not compared."""
        op = node.op
        if op.category is Category.CONSTANT:
            return own

        def kernel(*arguments: Any) -> Any:
            operands = arguments[1:] if op.stateful else arguments
            # onnxruntime would copy every item in every iteration. The loop's result is still compared.
            is_too_slow = op.category is Category.CONTAINER and any(map(_is_long_sequence, operands))
            if not is_too_slow and (results := self._sessions.run_node(node, operands)) is not None:
                return results
            self.declined.update(node.outputs)
            return own(*arguments)

        return kernel


def _check_that_it_ends(model: ModelSide) -> None:
    """Runs the model on our machine first, because onnxruntime has no limit on steps."""
    run(machine := model.begin(), model.max_steps)
    if not machine.finished and not machine.failure:
        raise InputError(
            f"The model made {model.max_steps:,} steps without finishing, and was stopped {machine.position}. "
            "If it never ends, look inside with model.debug(); if it does, raise max_steps."
        )


class _RuntimeSource:
    def __init__(self, side: RuntimeSide, is_awaited: IsAwaited) -> None:
        self._side, self._is_awaited = side, is_awaited
        self._inside: tuple[Node, Follower | None] | None = None

    def fetch(self, names: Collection[str], iterations: Iterations) -> dict[str, Any]:
        network, values = self._side.network, self._side.values
        around = [node for name in names for node in network.enclosing(network.values[name])]
        if not around:
            return {name: values[name] for name in names if name in values}
        if self._inside is None or self._inside[0] is not around[0]:
            self._inside = around[0], self._side.follow(around[0], self._is_awaited)
        found = {} if self._inside[1] is None else self._inside[1].fetch(names, iterations)
        return {name: data for name, data in found.items() if name not in self._side.declined}


def _is_long_sequence(data: Any) -> bool:
    return isinstance(data, ListValue) and len(data) > _LONGEST_SEQUENCE

"""onnxruntime as the other side.

One run of the whole model gives every top-level value. A body's values cannot be asked of onnxruntime, so for those
our machine walks the body, from the operands that onnxruntime had, and has onnxruntime run each node in it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Mapping
from typing import Any

from explorer.analysis.compare.onnxruntime_sessions import Sessions
from explorer.analysis.compare.runs import ProgressCallback, Run
from explorer.analysis.compare.sides import Follower, IsAwaited, ModelSide
from explorer.analysis.instruments import run_up_to
from explorer.debugger.positions import Iterations
from explorer.errors import InputError, NodeError
from explorer.evaluator import Machine, Memory, Program
from explorer.evaluator.memory import NodeContext
from explorer.graph import Category, Control, Graph, Loop, Network, Node, Operation
from explorer.ops.base.op import Op

_LONGEST_SEQUENCE = 16


class RuntimeSide:
    def __init__(self, model: ModelSide, inputs: Mapping[str, Any], progress: ProgressCallback) -> None:
        self.network = network = model.network
        if network.format != "ONNX":
            raise InputError(
                f"onnxruntime runs only ONNX models, and this one is {network.format}. "
                "Compare it with its conversion to ONNX, or with saved tensors."
            )
        self._model = model
        self._sessions = Sessions(network)
        self.failure: NodeError | None = None
        self.values: dict[str, Any] = {}
        self._declined: set[str] = set()
        self._program: Program | None = None
        if any(isinstance(node.op, Loop) for node in network.nodes):
            _check_that_it_ends(model, progress)
        start = model.begin()
        try:
            self.values = self._sessions.run_whole(inputs, lambda: progress(start))
        except NodeError as failure:
            self.failure = failure

    def source(self, progress: ProgressCallback, is_awaited: IsAwaited) -> _RuntimeSource:
        return _RuntimeSource(self, lambda node: self._follow(node, progress, is_awaited), self._declined)

    def _follow(self, node: Node, progress: ProgressCallback, is_awaited: IsAwaited) -> Follower | None:
        """Through the bodies of a top-level node, unless the whole run cannot be repeated there."""
        made = [name for name in node.reads if self.network.values[name].weight is None]
        if not all(name in self.values for name in made):
            return None
        if self._program is None:
            self._program = self._model.on(self._delegated()).program
        machine = Machine(self._program, self.values, Memory())
        machine.frames[0].pc = self.network.graph.nodes.index(node)
        return Follower(Run(machine, progress, self._model.max_steps), is_awaited)

    def _delegated(self) -> Network:
        """The same network, with onnxruntime's kernels."""

        def graph(own: Graph) -> Graph:
            return dataclasses.replace(own, nodes=tuple(map(node, own.nodes)))

        def node(own: Node) -> Node:
            if isinstance(own.op, Control):
                return dataclasses.replace(own, bodies=tuple(map(graph, own.bodies)))
            if own.op.category is Category.CONSTANT:
                return own
            return dataclasses.replace(own, op=_Delegate(own, own.op, self._sessions.run_node, self._declined))

        own = self.network
        return Network(
            graph(own.graph), own.values.values(), own.defects, name=own.name, format=own.format, about={}, source=None
        )


def _check_that_it_ends(model: ModelSide, progress: ProgressCallback) -> None:
    """onnxruntime has no limit on steps."""
    run_up_to(machine := model.begin(), model.max_steps, progress)
    if not machine.finished and not machine.failure:
        raise InputError(
            f"The model made {model.max_steps:,} steps without finishing, and was stopped {machine.position}. "
            "If it never ends, look inside with model.debug(); if it does, raise max_steps."
        )


class _RuntimeSource:
    def __init__(self, side: RuntimeSide, follow: Callable[[Node], Follower | None], declined: set[str]) -> None:
        self._side, self._follow, self._declined = side, follow, declined
        self._inside: tuple[Node, Follower | None] | None = None

    def fetch(self, names: Collection[str], iterations: Iterations) -> dict[str, Any]:
        network, values = self._side.network, self._side.values
        around = [node for name in names for node in network.enclosing(network.values[name])]
        if not around:
            return {name: values[name] for name in names if name in values}
        if self._inside is None or self._inside[0] is not around[0]:
            self._inside = around[0], self._follow(around[0])
        found = {} if self._inside[1] is None else self._inside[1].fetch(names, iterations)
        return {name: data for name, data in found.items() if name not in self._declined}


class _Delegate(Op):
    """Has onnxruntime run a node. If that cannot be done, our kernel stands in, and the outputs are not compared."""

    node: Node
    own: Operation
    run_node: Callable[[Node, tuple[Any, ...]], tuple[Any, ...] | None]
    declined: set[str]

    def run(self, *operands: Any) -> Any:
        if self.own.category is Category.CONTAINER and any(map(_is_long_sequence, operands)):
            # onnxruntime would copy every item in every trip. The loop's result shows what it makes of the sequence.
            return self.own.kernel()(*operands)
        if (results := self.run_node(self.node, operands)) is not None:
            return results
        self.declined.update(self.node.outputs)
        context = [NodeContext(Memory(), self.node.name)] if self.own.stateful else []
        return self.own.kernel()(*context, *operands)


def _is_long_sequence(data: Any) -> bool:
    return isinstance(data, list) and len(data) > _LONGEST_SEQUENCE

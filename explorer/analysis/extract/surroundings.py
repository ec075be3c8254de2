"""What a part of a model needs of a run besides its inputs: variables, tensor arrays, stacks and unfinished lists."""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from explorer.analysis.extract.cuts import Cut
from explorer.debugger.recording import Recording
from explorer.debugger.search import resolve_iterations
from explorer.evaluator import Machine, Memory
from explorer.graph import Category, Container, Context, Handle, Network, Node, type_of
from explorer.graph.traversal import users
from explorer.ops.base.op import Op
from explorer.ops.containers.stacks import RESOURCE_COUNT, NewStack, Pop, Push
from explorer.ops.containers.tensor_arrays import NewArray, Scatter, Split, Write, entries_of
from explorer.ops.containers.tensor_lists import TensorList
from explorer.ops.state.variables import Declared
from explorer.solver import Fact, Rules


class Inherited(Op):
    """A tensor array, stack or list as it was in the run that this model was extracted from."""

    category = Category.STATE
    stateful = True

    data: Handle | TensorList
    contents: Mapping[Any, Any]
    resource_count: int = 0

    def run(self, context: Context) -> Any:
        context.scratch |= self.contents
        context.scratch[RESOURCE_COUNT] = max(context.scratch.get(RESOURCE_COUNT, 0), self.resource_count)
        return self.data

    async def infer(self, s: Rules) -> None:
        is_list = isinstance(self.data, TensorList)
        s.states(s.output, Fact(container=Container.SEQUENCE) if is_list else Fact.of(type_of(self.data)))


def self_contained_cut(
    network: Network, outputs: Sequence[str], start: Sequence[str], region: set[Node] | None, stops: Sequence[str]
) -> Cut:
    """A cut that stops wherever the earlier nodes could not rebuild the state that the run has."""
    cut = Cut(network, outputs, start, region=region, stops=stops)
    stateful = [node for node in cut.nodes if node.uses_state and not isinstance(node.op, Declared)]
    loops = [loop for node in stateful for loop in network.enclosing_loops(node)]
    if region is None and (opened := [loop for loop in loops if loop in cut.opened]):
        # The earlier iterations came between what is outside the loop and what is inside.
        innermost = max(opened, key=lambda loop: loop.index)
        return self_contained_cut(network, outputs, start, set(innermost.walk()) - {innermost}, stops)
    if torn := partly_filled_resources(cut):
        return self_contained_cut(network, outputs, start, region, [*stops, *torn])
    return cut


def partly_filled_resources(cut: Cut) -> list[str]:
    """The tensor arrays and stacks that the cut would create, but only partly fill."""
    network = cut.network

    def is_whole(user: Node) -> bool:
        return user in cut.nodes and cut.opened.keys().isdisjoint(network.enclosing_loops(user))

    return [
        node.outputs[0]
        for node in cut.nodes
        if isinstance(node.op, NewArray | NewStack)
        and node.outputs[0] not in (*cut.inputs, *cut.outputs)
        and not cut.nodes.keys().isdisjoint(users(network, node.outputs[0]))
        and not all(
            is_whole(user)
            for user in users(network, node.outputs[0])
            if isinstance(user.op, Write | Scatter | Split | Push | Pop)
        )
    ]


class RunContext:
    """The state and resources that a cut finds in a recorded run, in the iterations where `machine` is."""

    def __init__(self, cut: Cut, recording: Recording, machine: Machine) -> None:
        self._cut, self._recording, self._machine = cut, recording, machine

    @property
    def state(self) -> Mapping[str, Any]:
        return self._memory_before(node for node in self._cut.nodes if not isinstance(node.op, Declared)).state

    def stand_in(self, name: str, data: Any) -> Op | None:
        """An op that gives the value of an input, if no array or list of arrays can."""
        if isinstance(data, TensorList) and (not data or any(item is None for item in data)):
            return Inherited(data, {})
        if not isinstance(data, Handle):
            return None
        scratch = self._memory_before(filter(self._cut.nodes.__contains__, users(self._cut.network, name))).scratch
        if data.key not in scratch:
            return Declared(data)
        return Inherited(data, entries_of(scratch, data), scratch[RESOURCE_COUNT])

    def _memory_before(self, nodes: Iterable[Node]) -> Memory:
        """The memory just before the first of these nodes that uses state."""
        order, recording = self._machine.program.order, self._recording
        first = min((node for node in nodes if node.uses_state), key=lambda node: node.index, default=None)
        if first is None:
            return self._machine.memory.copy()
        *around, (rank, _) = order.key(first, resolve_iterations(self._machine, first, None))

        def place(step: int) -> Any:
            return order.key_of_machine(recording.at(step))

        steps = range(max(recording.furthest, self._machine.step) + 1)
        return recording.at(bisect.bisect_left(steps, [*around, (rank, 0)], key=place) - 1).memory

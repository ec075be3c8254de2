"""Chooses the part of a model that a user asks for, and gathers the values and state that it needs from a run."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from explorer.analysis.extract.extraction import Cut, build_part, open_types
from explorer.debugger.cursor import Cursor
from explorer.debugger.recording import Recording
from explorer.debugger.search import resolve_iterations
from explorer.errors import ExplorerError, InputError
from explorer.evaluator import Machine, Memory
from explorer.evaluator.readonly import read_only
from explorer.formats.base import WritableFormat
from explorer.formats.registry import format_of
from explorer.graph import DEAD, Category, Container, Context, Handle, Network, Node, ValueType, describe, type_of
from explorer.graph.tf_frames import whole_body, whole_node
from explorer.graph.traversal import users
from explorer.inputs.arguments import several
from explorer.ops.containers.stacks import RESOURCE_COUNT, NewStack, Pop, Push
from explorer.ops.containers.tensor_arrays import NewArray, Write, entries_of
from explorer.ops.containers.tensor_lists import TensorList
from explorer.ops.op import Op
from explorer.ops.state.variables import Declared
from explorer.solver import Fact, Rules

FactOf: TypeAlias = Callable[[str], ValueType]


def part_between(network: Network, fact: FactOf, outputs: Any, start: Any) -> Network:
    """The nodes that `outputs` need, back to `start`."""
    cut = Cut(network, _wanted(network, outputs), _names(network, start, "start"))
    handles = [name for name in cut.inputs if fact(name).container is Container.RESOURCE]
    for name in _partly_filled_resources(cut) + handles:
        raise InputError(
            f"The part would need '{name}', a handle to contents that only a run has. Start after the nodes that "
            "read it, or use debugger.extract(), which takes the contents along."
        )
    return _with_source(build_part(cut, open_types([*cut.inputs, *cut.outputs], fact), network.saved_state), network)


def part_at(
    cursor: Cursor, fact: FactOf, outputs: Any, start: Any, body: bool
) -> tuple[Network, dict[str, Any], dict[str, Any]]:
    """The part at a debugger's position, with its inputs and outputs there."""
    network, region = cursor.machine.program.network, None
    if outputs is None:
        if (node := cursor.machine.position.node) is None:
            raise InputError("The debugger is before the first node. Go to one with goto(), or name the `outputs`.")
        outputs, region = (whole_body if body else whole_node)(network, node)
        if not body and not outputs:
            raise InputError(f"{node.title} computes no value, so there is nothing to extract. Go to another node.")
    elif body:
        raise InputError("Give either `outputs` or `body=True`, not both.")
    names, results = _wanted(network, outputs), {}
    for name in names:
        with contextlib.suppress(ExplorerError):  # the run may fail before it
            results[name] = read_only(cursor.find(network.values[name]))
    gone = {name for name, data in results.items() if data is DEAD or isinstance(data, Handle)}
    if not (live := [name for name in names if name not in gone]):
        raise InputError(f"'{names[0]}' is {describe(results[names[0]])} here, so there is no tensor to extract.")
    results = {name: data for name, data in results.items() if name not in gone}
    edited = [edit.name for edits in cursor.recording.edits.values() for edit in edits]
    cut = _self_contained_cut(network, live, _names(network, start, "start"), region, edited)
    values = {name: cursor.find(network.values[name]) for name in cut.inputs}
    for name in (name for name, data in values.items() if data is DEAD):
        raise InputError(f"'{name}' would be an input, but is dead here. Go to where it is live, or start before it.")
    types = open_types([*cut.inputs, *cut.outputs], fact)
    types |= {name: _exact_type(data, types[name]) for name, data in (values | results).items()}
    context = RunContext(cut, cursor.recording, cursor.machine)
    stand_ins = {name: op for name, data in values.items() if (op := context.stand_in(name, data))}
    state = context.state
    part = _with_source(build_part(cut, types, lambda: state, stand_ins), network)
    return part, {name: read_only(values[name]) for name in part.graph.inputs}, results


def _with_source(part: Network, whole: Network) -> Network:
    format = format_of(whole)
    return replace(part, source=format.source_of_part(whole, part)) if isinstance(format, WritableFormat) else part


def _names(network: Network, given: Any, option: str) -> list[str]:
    """A node stands for its outputs."""
    names: list[str] = []
    for item in several(given, option, "value names"):
        names += filter(None, network.node(item).outputs) if isinstance(item, Node) else [network.value(item).name]
    return names


def _wanted(network: Network, outputs: Any) -> list[str]:
    if not (names := _names(network, outputs, "outputs")):
        raise InputError("There is nothing to extract. Name at least one value in `outputs`.")
    return names


def _exact_type(data: Any, inferred: ValueType) -> ValueType:
    found = type_of(data)
    if isinstance(data, np.ndarray):
        return replace(found, optional=inferred.optional)
    return replace(inferred, dtype=found.dtype) if found.dtype is not None else inferred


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


def _self_contained_cut(
    network: Network, outputs: Sequence[str], start: Sequence[str], region: set[Node] | None, stops: Sequence[str]
) -> Cut:
    """A cut that stops wherever the earlier nodes could not rebuild the state that the run has."""
    cut = Cut(network, outputs, start, region=region, stops=stops)
    stateful = [node for node in cut.nodes if node.uses_state and not isinstance(node.op, Declared)]
    loops = [loop for node in stateful for loop in network.enclosing_loops(node)]
    if region is None and (opened := [loop for loop in loops if loop in cut.opened]):
        # The earlier iterations came between what is outside the loop and what is inside.
        innermost = max(opened, key=lambda loop: loop.index)
        return _self_contained_cut(network, outputs, start, set(innermost.walk()) - {innermost}, stops)
    if torn := _partly_filled_resources(cut):
        return _self_contained_cut(network, outputs, start, region, [*stops, *torn])
    return cut


def _partly_filled_resources(cut: Cut) -> list[str]:
    """The tensor arrays and stacks that the cut would create, but only partly fill."""
    network = cut.network

    def is_whole(user: Node) -> bool:
        return user in cut.nodes and cut.opened.keys().isdisjoint(network.enclosing_loops(user))

    def is_partly_filled(handle: str) -> bool:
        nodes = list(users(network, handle))
        writers = (node for node in nodes if isinstance(node.op, Write | Push | Pop))
        return not cut.nodes.keys().isdisjoint(nodes) and not all(map(is_whole, writers))

    handles = (node.outputs[0] for node in cut.nodes if isinstance(node.op, NewArray | NewStack))
    return [name for name in handles if name not in (*cut.inputs, *cut.outputs) and is_partly_filled(name)]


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

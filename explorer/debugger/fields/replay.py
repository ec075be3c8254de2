"""Replays a run from the source of a field to its target, and propagates masks between the two."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from explorer.debugger.backtracking import Backtracker, Place
from explorer.debugger.elements import Element
from explorer.debugger.fields.bodies import Body
from explorer.debugger.fields.kernels import State, through_op
from explorer.debugger.fields.tracks import Items, Track, Tracks, shape_of
from explorer.debugger.search import Iterations, Search, defining_node, resolve_iterations
from explorer.debugger.stores import transfers_at
from explorer.errors import InputError
from explorer.evaluator import Machine, Stops
from explorer.graph import Control, Gate, Node, Value, describe
from explorer.graph.dependence.flows import Vertex
from explorer.graph.persistent_list import ListValue
from explorer.graph.tf_frames import frame_of
from explorer.graph.traversal import reachable
from explorer.inputs.preparation import same_data
from explorer.notes import note
from explorer.ops.base.effects import StateOp
from explorer.ops.state.lookup_tables import TableOp


def ends_of_field(
    machine: Machine, source: Value, target: Value, source_iteration: Any, iteration: Any
) -> tuple[Place, Place]:
    """The places that the user means. An iteration that is given for one end also serves the other's loops."""
    source_loops, loops = map(machine.program.network.enclosing_loops, (source, target))
    if source_loops and not loops and source_iteration is None:
        source_iteration, iteration = iteration, None
    start, end = resolve_iterations(machine, source, source_iteration), resolve_iterations(machine, target, iteration)
    shared = len(set(source_loops) & set(loops))
    if source_iteration is None:
        start = (*end[:shared], *start[shared:])
    elif iteration is None:
        end = (*start[:shared], *end[shared:])
    return Place(source.name, start, None), Place(target.name, end, None)


class Field:
    """The dependence of the value at `target` on the one at `source`. Both places are whole values."""

    def __init__(self, calls: Sequence[Search], source: Place, target: Place, feedback: Mapping[str, str]) -> None:
        """`calls` go from the source's call to the target's. `feedback` maps outputs to the next call's inputs."""
        search, *later = calls
        self._search, self._network, self._backtracker = search, search.network, Backtracker(search)
        self.source = _with_elements(source.name, self._backtracker.data(source))
        self._tracks = tracks = Tracks(search.recording, source.name, source.iterations, self.source)
        self._state = State(tracks)
        self._has_state = any(isinstance(node.op, StateOp | TableOp) for node in self._network.nodes)
        self._bodies: dict[tuple[Node, Iterations], Body] = {}
        self._vague: list[Node] = []
        """The node of each vertex in `Flows.vague`."""
        start: Place | None = source
        for following in later:
            self._replay(start, None)
            self._start_call(following, feedback)
            start = None
        self._replay(start, target)
        self.target = _with_elements(target.name, self._backtracker.data(target))
        track = tracks.get(target.name, target.iterations, math.inf)
        tensors = self.target if isinstance(self.target, ListValue) else [self.target]
        vertices = [tracks.item(track, at) if isinstance(track, Items) else track for at in range(len(tensors))]
        self._targets = [vertex or Vertex(shape_of(each)) for vertex, each in zip(vertices, tensors, strict=True)]

    def vague_nodes(self) -> list[Node]:
        """The nodes between the source and the target whose ops answer "any element"."""
        flows = self._tracks.flows
        between = flows.ancestors(self._targets) if self._vague else ()
        return list({node: None for node, vertex in zip(self._vague, flows.vague, strict=True) if vertex in between})

    def note_vague_nodes(self) -> None:
        if vague := self.vague_nodes():
            note(f"The field may be too large: {vague[0].title} is taken to read any element of its operands.")

    def receptive(self, element: Element) -> Any:
        """The elements of the source on which an element of the target can depend."""
        masks = self._tracks.flows.backward(_marked(self._targets, element), self._tracks.sources)
        return masks if isinstance(self.source, ListValue) else masks[0]

    def projective(self, element: Element) -> Any:
        """The elements of the target that can depend on an element of the source."""
        masks = self._tracks.flows.forward(_marked(self._tracks.sources, element), self._targets)
        return masks if isinstance(self.target, ListValue) else masks[0]

    def _replay(self, source: Place | None, target: Place | None) -> None:
        """Links one call. With no source it begins at the call's start, and with no target it goes to its end."""
        search, recording = self._search, self._search.recording
        first, last = (end and defining_node(self._network, self._network.values[end.name]) for end in (source, target))
        if target and last is None:
            return
        machine = recording.checkpoints[0].copy()
        if source and first:
            machine = recording.at(search.find(first, source.iterations).step - 1)
        order = machine.program.order
        end = order.key(last, target.iterations) if target and last else None
        for stopped in recording.travel(machine, search.horizon, Stops(self._network.nodes)):
            if stopped:
                self._visit(machine)
                if target and machine.node is last and machine.iterations == target.iterations:
                    self._backtracker.remember(machine)
                    return
            elif end is not None and order.key_of_machine(machine) > end:
                return

    def _start_call(self, following: Search, feedback: Mapping[str, str]) -> None:
        """Hands on the state and the fed-back outputs, except those that the user replaced between the two calls."""
        ended, values = self._search, self._network.values
        left, found = ended.recording.at(ended.horizon).memory.state, following.recording.checkpoints[0].memory.state
        self._state.start_call(lambda key: same_data(left.get(key), found.get(key)))
        inputs = {
            name: track
            for output, name in feedback.items()
            if (track := self._tracks.get(output, (), math.inf))
            and same_data(ended.value(values[output], ()), following.value(values[name], ()))
        }
        self._tracks.start_call(following.recording, inputs)
        self._search, self._backtracker = following, Backtracker(following)

    def _visit(self, machine: Machine) -> None:
        node, step = machine.node, machine.step
        assert node is not None
        iterations: Iterations = ()
        for frame in machine.frames[1:]:
            assert frame.node is not None
            self._body(frame.node, iterations, step).enter(frame.iteration or 0, step)
            iterations += () if frame.iteration is None else (frame.iteration,)
        if isinstance(node.op, Control):
            steering = self._body(node, iterations, step).finish(
                machine.ending(node), machine.read_all(node.outputs), step
            )
            del self._bodies[node, iterations]
            if any(steering) and any(isinstance(inner.op, StateOp | TableOp) for inner in node.walk()):
                self._state.steer(steering)
            return
        for name, track in zip(node.outputs, self._results(machine, node, iterations), strict=False):
            self._tracks.set(name, iterations, track)
        self._vague += [node] * (len(self._tracks.flows.vague) - len(self._vague))

    def _body(self, node: Node, outer: Iterations, step: int) -> Body:
        if (node, outer) not in self._bodies:
            self._bodies[node, outer] = Body(self._tracks, self._backtracker, node, outer, step)
        return self._bodies[node, outer]

    def _results(self, machine: Machine, node: Node, iterations: Iterations) -> Sequence[Track]:
        if node.gate is Gate.MERGE:
            return self._merged(machine, node, iterations)
        if node.gate is Gate.EXIT:
            return [self._exited(machine, node, iterations)]
        tracks, step, op = self._tracks, machine.step, node.operation
        sources = [tracks.get(name, iterations, step) for name in node.inputs]
        if not any(sources) and not isinstance(op, StateOp | TableOp):
            return ()
        operands, results = machine.read_all(node.inputs), machine.read_all(node.outputs)
        edited = {edit.name for edit in self._search.recording.edits.get(step, ())}
        for at, name in enumerate(node.inputs if edited else ()):
            if name in edited:  # the machine already holds the new value
                operands[at] = self._backtracker.data(self._backtracker.place(name, iterations, None, step))
        if isinstance(op, StateOp):
            return self._state.through(op, transfers_at(machine), sources, operands, results)
        if isinstance(op, TableOp):
            return self._state.through_table(op, sources, operands, results)
        if node.gate is Gate.SWITCH and self._has_state:
            self._state.steer(tracks.whole(sources[1]))
        return [
            through_op(tracks, op, sources, operands, result, output) if name and name not in edited else None
            for output, (name, result) in enumerate(zip(node.outputs, results, strict=True))
        ]

    def _merged(self, machine: Machine, node: Node, iterations: Iterations) -> list[Track]:
        data, which = machine.read_all(node.outputs)
        name, tracks = node.inputs[int(which)], self._tracks
        made = (*iterations[:-1], iterations[-1] - 1) if name in node.back_edges else iterations
        taken = tracks.get(name, made, machine.step)
        others = [] if node.back_edges else [other for other in node.inputs if other != name]
        steering = self._predicates(machine, others, iterations)
        return [tracks.steered(taken, data, steering), tracks.steered(None, which, [tracks.layout(taken), *steering])]

    def _predicates(self, machine: Machine, names: Sequence[str], iterations: Iterations) -> list[Any]:
        """The predicates of the Switches that made these values dead."""
        network = self._network

        def before(node: Node) -> list[Node]:
            if not machine.is_dead(node):
                return []
            return [*filter(None, map(network.producer, node.reads)), *map(network.node, node.after)]

        nodes = reachable(filter(None, map(network.producer, names)), before)
        return [
            self._tracks.get(node.inputs[1], iterations, machine.step) for node in nodes if node.gate is Gate.SWITCH
        ]

    def _exited(self, machine: Machine, node: Node, iterations: Iterations) -> Track:
        tracks, step, switch = self._tracks, machine.step, self._network.producer(node.inputs[0])
        trips = [(*iterations, at) for at in range(machine.ending(frame_of(self._network, node)).trips + 1)]
        track = next(filter(None, (tracks.get(node.inputs[0], trip, step) for trip in reversed(trips))), None)
        is_switched = switch is not None and switch.gate is Gate.SWITCH
        steering: list[Any] = [tracks.get(switch.inputs[1], trip, step) for trip in trips if switch and is_switched]
        return tracks.steered(track, machine.read(node.outputs[0]), steering)


def _with_elements(name: str, data: Any) -> Any:
    if not isinstance(data, np.ndarray | ListValue):
        raise InputError(f"'{name}' is {describe(data)}, and only a tensor or a sequence has a field.")
    return data


def _marked(vertices: Sequence[Vertex], element: Element) -> dict[Vertex, Any]:
    vertex = vertices[element.item or 0]
    mask = np.zeros(vertex.shape, bool)
    mask.flat[element.flat] = True
    return {vertex: mask}

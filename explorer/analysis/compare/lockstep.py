"""Runs both sides in lockstep, and pairs each value of the model with the other side's as it is computed."""

from __future__ import annotations

import enum
import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from explorer.analysis.compare.layouts import align_layout, align_table
from explorer.analysis.compare.matching.pairs import Basis, Pair
from explorer.analysis.compare.randomness import could_draw, has_drawn, random_nodes, random_source, same_distribution
from explorer.analysis.compare.real_numbers import Decoder
from explorer.analysis.compare.sides.base import Follower, ModelSide, Run, SavedSide
from explorer.analysis.compare.sides.onnxruntime_side import RuntimeFollower, RuntimeSide
from explorer.analysis.differences import is_text
from explorer.analysis.quantisation import quantised_values
from explorer.debugger.search import Iterations
from explorer.evaluator import Machine, Program
from explorer.evaluator.constant_nodes import reordered
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.runner import report_progress
from explorer.graph import Category, Network, Node, Quantisation
from explorer.graph.persistent_list import ListValue
from explorer.ops.containers.tensor_lists import TensorList

Side: TypeAlias = ModelSide | RuntimeSide | SavedSide


class Draw(enum.Enum):
    """How a random value is handled."""

    NONE = enum.auto()  # it is not random, or both sides draw the same numbers
    TAKEN = enum.auto()  # the run goes on with the other side's value
    UNCHECKED = enum.auto()  # it is taken, but nothing shows that the other side computes it in the same way
    REJECTED = enum.auto()  # the other side draws from another distribution

    @property
    def is_taken(self) -> bool:
        return self in (Draw.TAKEN, Draw.UNCHECKED)


class ValuePair(NamedTuple):
    name: str
    iterations: Iterations
    ours: Any
    theirs: Any
    """In our layout. ABSENT if the other side has no such value here."""
    layout: str = ""
    """How their layout was changed to match ours, if it was."""
    draw: Draw = Draw.NONE
    quantisation: Quantisation | None = None
    """That of their value, or else of ours. If there is one, `ours` and `theirs` are both real numbers."""
    is_decoded: bool = False
    """Whether the model holds codes, of which `ours` is the real numbers."""


class Lockstep:
    def __init__(self, ours: ModelSide, other: Side, pairs: Mapping[str, Pair]) -> None:
        self.run = ours.run()
        self._other, self._pairs = other, pairs
        network = ours.network
        self._outputs = frozenset(network.graph.outputs)
        self._decoder = Decoder(network, other.network if isinstance(other, ModelSide) else None)
        self._needs = {name: [pair.other, *self._decoder.needs(pair.other)] for name, pair in pairs.items()}
        self._matches_of = defaultdict(list)
        for name in filter(network.maker, pairs):
            for needed in self._needs[name]:
                self._matches_of[needed].append(name)
        self._random = {name: node for node in network.nodes if random_nodes(node) for name in node.outputs}
        self._own_draws: set[Node] = set()
        """The random nodes whose numbers the other side does not have."""
        # Within one format, a value of the same name in another shape is a fault rather than a converter's doing.
        self._is_converted = isinstance(other, ModelSide) and other.network.format != network.format
        is_same_engine = isinstance(other, ModelSide) and other.engine_settings == ours.engine_settings
        self._draws_alike = is_same_engine and not self._is_converted
        """Whether a random node draws the same numbers as the other side's node of that name."""
        self.follower: Follower | None = None
        self._source: Follower | RuntimeFollower | SavedSide
        # Bound methods would make a cycle, and each sample's tensors would stay until the next garbage collection.
        is_awaited = functools.partial(_is_awaited, self.run, self._matches_of)
        if isinstance(other, ModelSide):
            ordered = _in_order_of(network, other, pairs)
            self._source = self.follower = Follower(
                ordered.run(functools.partial(_report_progress_of, self.run)), is_awaited
            )
        else:
            self._source = RuntimeFollower(other, is_awaited) if isinstance(other, RuntimeSide) else other

    def inputs(self) -> list[ValuePair]:
        """The pairs that exist before the first node runs: the inputs, and outputs that no node computes."""
        network = self.run.network
        names = [*network.graph.inputs, *(name for name in network.graph.outputs if not network.maker(name))]
        given = {name: self.run.machine.read(name) for name in names}
        return self._pair_up({name: data for name, data in given.items() if data is not ABSENT}, ())

    def __iter__(self) -> Iterator[list[ValuePair]]:
        """Yields the pairs of the values that each move computes."""
        while not self.run.is_over:
            made = self.run.move()
            yield self._pair_up(
                {name: made[name] for name in made if self.run.network.maker(name)}, self.run.machine.iterations
            )

    def find(self, name: str, iterations: Iterations) -> ValuePair | None:
        """Runs up to one value, and returns its pair. None if the model does not compute it."""
        if self.run.network.maker(name) is None:
            return None if (data := self.run.given(name)) is ABSENT else self._pair_up({name: data}, ())[0]
        for value_pairs in self:
            if self.run.has_reached(name, iterations):
                return next((each for each in value_pairs if (each.name, each.iterations) == (name, iterations)), None)
        return None

    def _pair_up(self, made: Mapping[str, Any], iterations: Iterations) -> list[ValuePair]:
        pairs = self._pairs
        found = self._source.fetch({each: None for name in made for each in self._needs.get(name, ())}, iterations)
        value_pairs = []
        for name, ours in made.items():
            theirs, layout = found.get(pairs[name].other, ABSENT) if name in pairs else ABSENT, ""
            quantisation = None
            if theirs is not ABSENT:
                reads = self.run.machine.read, found.get
                ours, theirs, quantisation = self._decoder.decode(name, pairs[name].other, ours, theirs, *reads)
                if self._layout_may_differ(name):
                    theirs, layout = align_layout(theirs, ours, even_if_alike=self._may_hide_a_layout(name))
                if not layout and name in self._outputs:
                    theirs, layout = align_table(theirs, ours, may_reshape=type(self._other) is SavedSide)
                if layout and quantisation and not quantisation.is_per_tensor:
                    quantisation = None
            draw = self._draw(self._random[name], name, ours, theirs) if name in self._random else Draw.NONE
            if draw.is_taken:
                self.run.write(name, _in_dtype_of(ours, theirs))
            value_pairs.append(
                ValuePair(name, iterations, ours, theirs, layout, draw, quantisation, ours is not made[name])
            )
        return value_pairs

    def _layout_may_differ(self, name: str) -> bool:
        is_input = self.run.network.maker(name) is None
        return self._is_converted or is_input or self._pairs[name].basis in (Basis.MAPPING, Basis.CONTENT)

    def _may_hide_a_layout(self, name: str) -> bool:
        """Whether layouts may differ although shapes are equal. In one format, a transposed output is a fault."""
        is_output = name in self.run.network.graph.outputs
        return self._pairs[name].basis is Basis.CONTENT and (self._is_converted or not is_output)

    def _draw(self, node: Node, name: str, ours: Any, theirs: Any) -> Draw:
        machine, other = self.run.machine, self._other
        if not has_drawn(node, machine.memory):
            return Draw.NONE
        if node.bodies:
            return Draw.NONE if theirs is ABSENT else self._draw_in_bodies(node)
        if theirs is ABSENT:
            if self.run.network.consumers[name] or name == node.outputs[0]:
                self._own_draws.add(node)
            return Draw.NONE
        if np.shape(ours) != np.shape(theirs):
            return Draw.NONE
        is_alike: bool | None = True
        if isinstance(other, ModelSide):
            twin = random_source(other.network, self._pairs[name].other)
            is_alike = same_distribution(self.run.network, other.network, node, twin, self._pairs) if twin else None
            if is_alike is not False and twin and twin.name == node.name and self._draws_alike:
                return Draw.NONE
        operands = [machine.read(each) if each else None for each in node.inputs]
        if is_alike is False or not could_draw(node, name, operands, ours, theirs):
            return Draw.REJECTED
        return Draw.TAKEN if is_alike else Draw.UNCHECKED

    def _draw_in_bodies(self, node: Node) -> Draw:
        """How to handle the result of a loop, branch or call whose body has drawn random numbers."""
        is_followed = self._own_draws.isdisjoint(random_nodes(node))
        if isinstance(self._other, RuntimeSide):  # its whole run drew other numbers than its walk through the body
            return Draw.TAKEN if is_followed else Draw.UNCHECKED
        return Draw.NONE if is_followed or isinstance(self._other, ModelSide) else Draw.UNCHECKED


def _report_progress_of(ours: Run, other: Machine) -> None:
    """Reports the model's progress while the other side runs, so that the line does not jump between two runs."""
    report_progress(other if ours.machine.finished else ours.machine)


def _is_awaited(ours: Run, matches_of: Mapping[str, list[str]], other: str, iterations: Iterations) -> bool:
    """Whether the model has yet to compute a value that is matched with `other`."""
    return not all(ours.has_reached(name, iterations) for name in matches_of.get(other, ()))


def _in_dtype_of(ours: Any, theirs: Any) -> Any:
    """Their value, converted to the dtype of ours so that the model's next node can read it."""
    if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray) and is_text(ours) == is_text(theirs):
        with np.errstate(all="ignore"):
            return theirs.astype(ours.dtype, copy=False)
    if isinstance(ours, ListValue) and isinstance(theirs, ListValue) and not isinstance(ours, TensorList):
        if not ours or (theirs and getattr(ours[0], "dtype", None) == getattr(theirs[0], "dtype", None)):
            return theirs  # the items of a sequence share a dtype
        return [_in_dtype_of(ours[0], item) for item in theirs]
    return theirs if type(ours) is type(theirs) else ours


class TeacherForcedRun:
    """A second run of the model, which separates a node's own error from the error that it inherits.

    Each value is replaced by the other side's as soon as it is computed. So a node's result comes from the other side's
    operands, even if the other side has fused the node with its neighbours.
    """

    def __init__(self, run: Run, variant: Run | None = None) -> None:
        """`variant` is a run that has not started, to be forced in place of a copy of `run`."""
        self._original = run
        self._run = variant
        """None until the two sides first differ, since the model's own run is the same until then."""

    @property
    def machine(self) -> Machine:
        """After `results`, it holds the operands and the results of that node."""
        return (self._run or self._original).machine

    def results(self, value_pairs: Sequence[ValuePair]) -> dict[str, Any]:
        """The model's results on the other side's operands. Empty if that run fails or takes another path."""
        run, (name, iterations, *_) = self._run, value_pairs[0]
        if run is None:
            return {value_pair.name: value_pair.ours for value_pair in value_pairs}
        run.limit = 2 * self._original.moves + 10_000  # a loop may never end on values that are not its own
        made: dict[str, Any] = {}
        while not run.is_over and not run.has_reached(name, iterations):
            made = run.move()
        if name not in made or run.machine.iterations != iterations:
            return {}
        for each in value_pairs:
            if each.name in made and (codes := self._codes(run, each)):
                made[each.name] = codes.real(made[each.name])
        return made

    def replace(self, value_pairs: Sequence[ValuePair], *, differ: bool) -> None:
        if self._run is None and differ:
            self._run = self._original.fork()
        if self._run is not None:
            for value_pair in value_pairs:
                ours, theirs = value_pair.ours, value_pair.theirs
                if codes := self._codes(self._run, value_pair):
                    ours = codes.encode(ours)
                    theirs = codes.encode(theirs) if theirs.shape == ours.shape else ours
                self._run.write(value_pair.name, _in_dtype_of(ours, theirs))

    @staticmethod
    def _codes(run: Run, value_pair: ValuePair) -> Quantisation | None:
        """The value's quantisation, if the model holds codes where the pair has real numbers."""
        return quantised_values(run.network).get(value_pair.name, run.machine.read) if value_pair.is_decoded else None


def _in_order_of(ours: Network, other: ModelSide, pairs: Mapping[str, Pair]) -> ModelSide:
    """Puts the other model's nodes in the order of ours, unless state or dead values constrain their order.

    Tools sort graphs in their own ways; onnxruntime's quantiser puts every constant first. To reach one such value, the
    other model might have to run to its end, and all that it made on the way would have to be kept.
    """
    theirs = other.network
    has_state = any(node.op.stateful and node.op.category is not Category.RANDOM for node in theirs.nodes)
    if theirs.defects or theirs.has_dead_values or has_state:
        return other
    turns: dict[Node, float] = dict.fromkeys(theirs.graph.nodes, math.inf)
    for name, pair in pairs.items():
        if (asker := _outermost(ours, name)) and (node := _outermost(theirs, pair.other)):
            turns[node] = min(turns[node], asker.index)
    for node in reversed(theirs.graph.nodes):
        for earlier in _awaited(theirs, node):
            turns[earlier] = min(turns[earlier], turns[node])
    for node in theirs.graph.nodes:
        if turns[node] == math.inf:  # nothing asks for it, so it runs at once and lets its operands go
            turns[node] = max(map(turns.__getitem__, _awaited(theirs, node)), default=0)
    nodes = tuple(sorted(theirs.graph.nodes, key=turns.__getitem__))
    if nodes == theirs.graph.nodes:
        return other
    ordered = reordered(theirs, nodes)
    return replace(
        other,
        program=Program(ordered, None, zero_trip_types=other.program.zero_trip_types, engine=other.program.engine),
    )


def _outermost(network: Network, name: str) -> Node | None:
    return next(iter(network.enclosing(network.values[name])), network.producer(name))


def _awaited(network: Network, node: Node) -> Iterator[Node]:
    yield from filter(None, map(network.producer, node.reads))
    yield from map(network.node, node.after)

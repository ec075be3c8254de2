"""How one element of a run was made: its formula, and the places in the run of the numbers in it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from explorer.debugger.backtracking import Application, Backtracker, Initial, Place, Stored
from explorer.debugger.elements import Element, element_at, element_meant
from explorer.debugger.search import Iterations, Search
from explorer.debugger.stores import WriteLog
from explorer.errors import InputError
from explorer.evaluator import Machine
from explorer.graph import Branch, Gate, Loop, Node, Origin, describe
from explorer.graph.dependence.flows import one_element, reads_of
from explorer.graph.dependence.formulas import formula_of
from explorer.graph.dependence.parts import Computation, Intermediate
from explorer.graph.elements import Expression, Index, Noted, Read, Tensor
from explorer.graph.persistent_list import ListValue
from explorer.ops.base.effects import Cell


class Operand(NamedTuple):
    name: str
    """The name of a value, or of a variable."""
    iterations: Iterations
    data: Any
    derive: Callable[[Index], Derivation]
    """How one of its elements was made."""
    item: int | None = None
    """In a sequence, the position of the tensor that is read."""


@dataclass
class Derivation:
    name: str
    iterations: Iterations
    index: Index
    value: Any
    node: Node | None = None
    formula: Expression | None = None
    operands: dict[Tensor, Operand] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    runtime: str = ""
    """The external runtime that computed the value, if any."""
    computation: Computation | None = None
    """None if the element is a plain copy, or was given."""
    whole: list[Tensor] = field(default_factory=list)
    """For a copy, the operands that chose it."""
    data: Any = field(kw_only=True)
    """The whole value that holds the element."""
    at: Callable[[Any], Derivation] = field(kw_only=True)
    """How another element of that value was made."""
    place: Place | None = None
    """None for a variable, and for a value as it was before an edit."""
    earlier: Callable[[], Place | Stored | Initial | None] = lambda: None
    """Finds the place that it copies, or inherits a NaN or an infinity from."""
    initial: Initial | None = None
    """Where the element was before the run began, if it comes straight from the state."""

    @functools.cached_property
    def _dependence(self) -> tuple[dict[Tensor, Any], bool]:
        if self.computation is None:
            copy = self.formula.expression if isinstance(self.formula, Noted) else self.formula
            masks = {copy.tensor: one_element(copy.tensor.shape, copy.index)} if isinstance(copy, Read) else {}
            return masks | {x: np.ones(x.shape, bool) for x in self.whole}, True
        result, operands = self.computation.result, list(self.operands)
        marked = one_element(result.shape, self.index[len(self.index) - result.ndim :])
        found = reads_of(self.computation, marked, operands)
        return dict(zip(operands, found.masks, strict=True)), found.is_exact

    def within(self, tensor: Intermediate, index: Any) -> Derivation:
        """How the same node made an element of one of its intermediate results."""
        element, computation = element_at(tensor.name, tensor.data, index), Computation.behind(tensor)
        index = element.position_in(tensor.data)
        return Derivation(
            tensor.name,
            self.iterations,
            index,
            tensor.data[index],
            self.node,
            formula_of(computation, index),
            self.operands,
            computation=computation,
            data=tensor.data,
            at=functools.partial(self.within, tensor),
        )

    @property
    def is_exact(self) -> bool:
        return self._dependence[1]

    @functools.cached_property
    def reads(self) -> dict[str, Any]:
        """For each operand's name, the mask of the elements that are read. A sequence has a list of masks."""
        reads: dict[str, Any] = {}
        for tensor, mask in self._dependence[0].items():
            name, _, data, _, item = self.operands[tensor]
            if isinstance(data, ListValue):
                reads[name] = [
                    np.full(np.shape(each), mask if item in (None, at) else False) for at, each in enumerate(data)
                ]
            elif isinstance(data, np.ndarray):
                reads[name] = mask if name not in reads else np.asarray(reads[name] | mask)
        return reads


def derivation_at(search: Search, place: Place, index: Any, near: Machine | None = None) -> Derivation:
    """How the element at the user's index was made. `near` saves a replay if it rests on the node that made it."""
    deriver = _Deriver(search, place, near)
    data = deriver.backtracker.data(place)
    element = element_meant(place.name, data, index)
    if element is None and not (isinstance(data, np.ndarray) and data.size == 1):
        raise InputError(f"'{place.name}' is {describe(data)} and holds no NaN, so give the index of an element.")
    return deriver.derive(place._replace(element=element or Element(0)))


def derivation_of_state(search: Search, key: str, element: Element) -> Derivation:
    """How an element of the state that the run leaves was made."""
    cell = Cell(key)
    write = WriteLog(search).last_write(cell, search.horizon + 1)
    if write is None or write.node is None:
        return _initial(Initial(cell, element), initial_state(search, key))
    return _derivation_of(search, Stored(write.node, write.iterations, element, cell))


def derivation_of_origin(search: Search, place: Place | Stored) -> Derivation:
    """How the element was made, before any node copied it or inherited it as a NaN or an infinity."""
    backtracker = Backtracker(search)
    while isinstance(earlier := backtracker.back(place), Place | Stored):
        place = earlier
    return _derivation_of(search, place)


def initial_state(search: Search, key: str) -> Any:
    return search.recording.checkpoints[0].memory.state.get(key)


def _initial(place: Initial, data: Any) -> Derivation:
    def at(index: Index) -> Derivation:
        return _initial(place._replace(element=element_at(cell.key, data, index)), data)

    cell, element = place
    assert element is not None
    index, value = element.position_in(data), element.read(data)
    return Derivation(cell.key, (), index, value, notes=[_unwritten(cell)], data=data, at=at, initial=place)


def _derivation_of(search: Search, place: Place | Stored) -> Derivation:
    return _Deriver(search, place).derive(place)


class _Deriver:
    def __init__(self, search: Search, place: Place | Stored, near: Machine | None = None) -> None:
        self._search = search
        self.backtracker = Backtracker(search)
        node = search.network.producer(place.name) if isinstance(place, Place) else None
        if node and node.is_pure and not search.recording.edits:
            is_there = near is not None and near.node is node and near.iterations == place.iterations
            self.backtracker.remember(near if near and is_there else search.find(node, place.iterations))

    def derive(self, place: Place | Stored) -> Derivation:
        backtracker = self.backtracker
        name, node = (
            (place.cell.key, place.node) if isinstance(place, Stored) else (place.name, backtracker.maker(place))
        )
        data, element = backtracker.data(place), place.element
        assert element is not None

        def at(index: Index) -> Derivation:
            return self.derive(place._replace(element=element_at(name, data, index)))

        index, value = element.position_in(data), element.read(data)
        found = Derivation(name, place.iterations, index, value, node, data=data, at=at)
        found.earlier = functools.partial(backtracker.back, place)
        if isinstance(place, Place) and backtracker.edit(place) is backtracker.edit(place._replace(read_at=math.inf)):
            found.place = place
        if application := backtracker.application(place):
            self._computed(found, application, place)
        elif node and isinstance(place, Place) and (earlier := self._before(place)):
            self._forwarded(found, node, earlier)
        elif isinstance(place, Place):
            found.notes.append(self._why_given(place, node))
        return found

    def _before(self, place: Place) -> Place | None:
        """The place that control flow forwards to this one. It skips bodies with no nodes, which show no values."""
        network, earlier = self._search.network, self.backtracker.back(place)
        while isinstance(earlier, Place):
            value = network.values[earlier.name]
            if value.origin is not Origin.INPUT or value.owner is None or network.graph_of(value).nodes:
                return earlier
            earlier = self.backtracker.back(earlier)
        return None

    def _why_given(self, place: Place, node: Node | None) -> str:
        if edit := self.backtracker.edit(place):
            return f"It was set by hand, {edit.position}."
        if node is None or node.gate is Gate.INPUT:
            is_weight = self._search.network.values[place.name].origin is Origin.WEIGHT
            return "It is stored in the model." if is_weight else "It is an input of the model."
        loop = node.op
        if isinstance(loop, Loop) and loop.counter is not None and place.name == node.bodies[-1].inputs[loop.counter]:
            return "It is the number of the iteration."
        return "The node supplies it. It is not a copy of an element, and has no formula."

    def _operand(self, place: Place | Stored, data: Any, item: int | None = None) -> Operand:
        def derive(index: Index) -> Derivation:
            element = Element.at(index[item is not None :], Element(0, item).tensor_in(data).shape)._replace(item=item)
            return _derivation_of(self._search, place._replace(element=element))

        return Operand(
            place.cell.key if isinstance(place, Stored) else place.name, place.iterations, data, derive, item
        )

    def _copy(self, found: Derivation, earlier: Place | Stored) -> Read:
        data, element = self.backtracker.data(earlier), earlier.element
        assert element is not None
        tensor = Tensor(element.tensor_in(data))
        found.operands[tensor] = self._operand(earlier, data, element.item)
        return tensor.flat(element.flat)

    def _chooser(self, found: Derivation, place: Place) -> Tensor:
        tensor = Tensor(self.backtracker.data(place))
        found.operands[tensor] = self._operand(place, tensor.data)
        found.whole.append(tensor)
        return tensor

    def _forwarded(self, found: Derivation, node: Node, earlier: Place) -> None:
        found.formula = copy = self._copy(found, earlier)
        if isinstance(node.op, Branch) and found.name in node.outputs:
            machine = self._search.find(node, found.iterations)
            condition = self._chooser(
                found, self.backtracker.place(node.inputs[0], found.iterations, None, machine.step)
            )
            because = (condition.flat(0),) if condition.data.size == 1 else ()
            found.formula = Noted(copy, f"{node.title} ran, and {machine.ending(node).reason}.", because)

    def _computed(self, found: Derivation, application: Application, place: Place | Stored) -> None:
        node, _, _, output, transfer = application
        backtracker, op = self.backtracker, transfer.op
        if engine := self._search.recording.checkpoints[0].program.engine:
            found.runtime = engine.runtime_of(node)
        data, result = backtracker.operands(application) if op else [], backtracker.data(place)
        has_sequence = any(isinstance(value, ListValue) for value in (result, *data))
        if op is None or (has_sequence and op.moved(len(data))):
            earlier = backtracker.back(place)
            if isinstance(earlier, Place | Stored):
                found.formula = self._copy(found, earlier)
            else:
                found.initial = earlier
                found.notes.append(_unwritten(earlier.cell) if earlier else "No element is copied to this place.")
            for at in (at for at, each in enumerate(data) if isinstance(each, np.ndarray)):
                if (
                    op
                    and at not in op.moved(len(data))
                    and isinstance(source := backtracker.source(application, at, None), Place)
                ):
                    self._chooser(found, source)
            return
        found.computation = computation = Computation.of(op, data, result, output)
        for at, tensor in enumerate(computation.operands):
            if tensor:
                found.operands[tensor] = self._source(application, at, tensor.data)
        found.formula = formula_of(computation, found.index)
        if not found.operands:
            found.notes.append(
                "It is drawn at random." if op.stateful else "The node has no operands: it holds this number."
            )

    def _source(self, application: Application, at: int, data: Any) -> Operand:
        """One operand of a computation. Who wrote a variable is looked up only if that is asked."""
        node, iterations, _, _, transfer = application
        source = transfer.sources[at].place

        def derive(index: Index) -> Derivation:
            place = Backtracker(self._search).source(application, at, Element.at(index, data.shape))
            if isinstance(place, Initial):
                whole = initial_state(self._search, place.cell.key) if place.cell.position is None else None
                return _initial(place, data if whole is None else whole)
            return _derivation_of(self._search, place)

        if isinstance(source, Cell):
            return Operand(source.key, iterations, data, derive)
        return Operand(
            node.inputs[source], self.backtracker.place(node.inputs[source], iterations).iterations, data, derive
        )


def _unwritten(cell: Cell) -> str:
    return f"It was in the state {cell.key!r} before this run." if cell.position is None else "No node has written it."

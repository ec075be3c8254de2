"""Splits the assumptions of a fold into those that runtimes check themselves and those that need a guard."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from explorer.analysis.edit.declared_types import enforced_part, solve_forward
from explorer.dims import (
    AtMost,
    Condition,
    Constraint,
    ConstraintStore,
    Dim,
    Equal,
    Size,
    parse_conditions,
    substitute,
    symbol,
    symbols_of,
)
from explorer.dims.algebra import linear_atoms
from explorer.dims.atoms import Kind
from explorer.errors import InputError
from explorer.graph import Container, ValueType
from explorer.graph.rewriting import Guard, Probe
from explorer.solver import Fact
from explorer.solver.engine.scope import Reason
from explorer.solver.engine.solution import Solution


@dataclass(frozen=True, eq=False)
class StatedShape(Guard):
    """A stated shape that no declared type enforces."""

    value: str
    fact: Fact


class Assumptions:
    def __init__(self, sure: Solution) -> None:
        self._sure, self._network = sure, sure.network
        self._assumed = [
            (text, parse_conditions(text, sure.symbols.originals.__getitem__)) for text in sure.assumptions
        ]
        self._store = ConstraintStore()
        for _, conditions in self._assumed:
            for condition in conditions:
                self._store.try_learn(condition)
        self.inputs = {
            name: self._declaration(name)
            for name in self._network.graph.inputs
            if name in self._network.required_inputs or name in sure.stated
        }
        """The types that the folded model declares."""
        self._undeclared = {name: fact for name, fact in self.inputs.items() if not self._can_declare(name, fact)}
        """The inputs whose stated shapes are left to a guard."""
        self.inputs |= {name: self._loosened(name, fact) for name, fact in self._undeclared.items()}
        self._enforced = enforced_part(self.inputs)
        for name, fact in sure.stated.items():
            if fact.value is not None:  # a symbol for the value, which a guard can then test
                self._enforced[name] = self._with_value(name, fact)
        self.unguarded = solve_forward(self._network, self._enforced)
        """The facts that hold for all inputs of those types."""
        self._probes: dict[str, Probe] = {}
        self._meanings: dict[str, Size] = {}
        """Each symbol of the user and of the file, in terms of the probes."""
        self.guards: list[Guard] = [*self._input_guards(), *self._assumed_guards(), *self._stated_guards()]

    def solve(self, guards: Sequence[Guard]) -> Solution:
        """The facts that hold if these guards pass."""
        stated = {guard.value: guard.fact for guard in guards if isinstance(guard, StatedShape)}
        constraints = [
            Constraint(condition, Reason(None, f"you assumed {guard.text}"))
            for guard in guards
            if not isinstance(guard, StatedShape)
            for condition in guard.conditions
        ]
        return solve_forward(self._network, self._enforced | stated, constraints)

    def _declaration(self, name: str) -> Fact:
        fact, declared = self._sure.inputs[name], self._network.values[name].declared
        if fact.container is Container.SEQUENCE:  # onnxruntime does not check the shapes of the elements
            return Fact(fact.dtype, declared.shape, fact.container, fact.optional)
        found, default = self._sure.fact(name), self._network.values[name].weight
        if default is not None and found.dtype != default.dtype:
            raise InputError(
                f"The optional input '{name}' is stated to be {fact}, but its default is {default}. "
                "State the dtype of the default, or leave the input out."
            )
        shape = fact.shape
        if shape and found.shape and any(map(self._network.producer, self._sure.stated)):
            # A stated inner value may fix the input's sizes. Declaring them has the runtime enforce the statement.
            shape = tuple(size if isinstance(size, int) else own for size, own in zip(found.shape, shape, strict=True))
        return Fact(found.dtype, shape, found.container, fact.optional).map(self._fixed)

    def _with_value(self, name: str, stated: Fact) -> Fact:
        if name in self._undeclared:
            raise InputError(
                f"The file declares no shape for '{name}', so a folded model could not check its value.",
                advice=f"Declare it as {stated} first.",
            )
        return dataclasses.replace(self._enforced[name], value=stated.value)

    def _can_declare(self, name: str, fact: Fact) -> bool:
        """A default must fit its input's type, and onnxruntime takes any shape for an input declared as a scalar."""
        value = self._network.values[name]
        if fact.shape == () and value.declared.shape != ():
            return False
        if value.weight is None or fact.shape is None:
            return True
        pairs = zip(fact.shape, value.weight.shape, strict=False)
        return len(fact.shape) == len(value.weight.shape) and all(isinstance(a, Dim) or a == b for a, b in pairs)

    def _loosened(self, name: str, fact: Fact) -> Fact:
        default, rank = self._network.values[name].weight, len(fact.shape or ())
        keeps_rank = default is not None and len(default.shape) == rank > 0
        return dataclasses.replace(fact, shape=(None,) * rank if keeps_rank else None)

    def _fixed(self, size: Size) -> Size:
        return number if isinstance(number := self._store.simplify(size), int) else size

    def _readings(self) -> Iterator[tuple[Probe, Size | None, Size | None]]:
        """Each size and small integer of the inputs: how to read it, what it is said to be, and its own symbol."""
        for name in self.inputs:
            said, own = self._sure.inputs[name], self.unguarded.inputs[name]
            if said.container is not Container.TENSOR or said.optional or name in self._undeclared:
                continue
            for axis, pair in enumerate(zip(said.shape or (), own.shape or (), strict=False)):
                yield Probe(name, "size", axis), *pair
            if said.value is not None and own.value is not None:
                for index, pair in enumerate(zip(said.value.flat, own.value.flat, strict=True)):
                    yield Probe(name, "element", index), *pair

    def _input_guards(self) -> Iterator[Guard]:
        """For sizes that share a name, or that are formulas such as `2 * k`."""
        readings = [(probe, said, own) for probe, said, own in self._readings() if said is not None and own is not None]
        self._probes = {str(own): probe for probe, _, own in readings if isinstance(own, Dim)}
        for _, said, own in sorted(readings, key=lambda reading: getattr(reading[1], "weight", 0)):
            for atom, times, rest in linear_atoms(said, Kind.SYMBOL):
                if atom.name not in self._meanings and symbols_of(rest) <= self._meanings.keys():
                    self._meanings[atom.name] = (own - substitute(rest, self._meanings)) // times
        for probe, said, own in readings:
            if probe.kind == "size" and isinstance(said, Dim) and said.symbols <= self._meanings.keys():
                conditions = [Equal(own, substitute(said, self._meanings))]
                signs = [AtMost(0, self._meanings[name]) for name in sorted(said.symbols)]
                text = f"axis {probe.position} of '{probe.value}' is {said}"
                yield from self._guard(text, [*conditions, *(signs if not str(said).isidentifier() else ())])

    def _assumed_guards(self) -> Iterator[Guard]:
        for text, conditions in self._assumed:
            readable = [condition for condition in conditions if condition.symbols <= self._meanings.keys()]
            yield from self._guard(text, [condition.map(self._in_probes) for condition in readable])

    def _in_probes(self, size: Size) -> Size:
        return substitute(size, self._meanings)

    def _guard(self, text: str, conditions: Sequence[Condition]) -> Iterator[Guard]:
        if undecided := [condition for condition in conditions if not condition.decide()]:
            yield Guard(text, undecided, self._probes_of(undecided, self._probes))

    def _stated_guards(self) -> Iterator[Guard]:
        """A guard stands at the top level, so what is stated of a value in a body is not used."""
        inner = {name: fact for name, fact in self._sure.stated.items() if self._network.producer(name)}
        for name, fact in (self._undeclared | inner).items():
            if self._network.values[name].owner or fact.shape is None or not _may_be_tensor(self.unguarded.fact(name)):
                continue
            shape = tuple(
                self._in_probes(size) if size is not None and symbols_of(size) <= self._meanings.keys() else None
                for size in fact.shape
            )
            probes = {"#rank": Probe(name, "rank")} | {f"#{at}": Probe(name, "size", at) for at in range(len(shape))}
            conditions = [Equal(symbol("#rank"), len(shape))]
            conditions += [Equal(symbol(f"#{at}"), size) for at, size in enumerate(shape) if size is not None]
            probes = self._probes_of(conditions, self._probes | probes)
            yield StatedShape(f"'{name}' is {fact}", conditions, probes, name, dataclasses.replace(fact, shape=shape))

    @staticmethod
    def _probes_of(conditions: Sequence[Condition], probes: Mapping[str, Probe]) -> dict[str, Probe]:
        return {name: probes[name] for condition in conditions for name in sorted(condition.symbols)}


def _may_be_tensor(known: ValueType) -> bool:
    return known.container in (None, Container.TENSOR) and not known.optional

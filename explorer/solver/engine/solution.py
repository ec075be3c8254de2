"""One solve of a model, from its inputs' facts to a fact for every value."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence

from explorer.dims import Constraint, Size, parse_conditions, symbols_of
from explorer.dims.algebra import symbols_in
from explorer.errors import InputError
from explorer.graph import Network, Node, ValueType
from explorer.graph.dtypes import is_float
from explorer.graph.gc_pause import collector_paused
from explorer.solver.engine import values
from explorer.solver.engine.forward import FindDeparture
from explorer.solver.engine.journal import Journal
from explorer.solver.engine.propagation import DECLARED_IN_FILE, STATED_BY_USER, solve_graph
from explorer.solver.engine.scope import Reason, Scope, Shared
from explorer.solver.engine.symbols import Role, Symbols
from explorer.solver.engine.terms import How, Step
from explorer.solver.engine.what_if import WhatIf
from explorer.solver.facts import NOTHING_KNOWN, Fact, is_symbolic


@dataclasses.dataclass(eq=False, repr=False)
class Solution:
    """Solves when it is created, so `dataclasses.replace` solves again with other arguments."""

    network: Network
    stated: Mapping[str, Fact] = dataclasses.field(default_factory=dict)
    """These facts take the place of what the file declares for inputs, and must hold for other values."""
    assumptions: Sequence[str] = ()
    hints: Mapping[str, ValueType] = dataclasses.field(default_factory=dict)
    named_inputs: Mapping[str, Fact] = dataclasses.field(default_factory=dict)
    """The `inputs` of an earlier solve, whose names for the sizes are to be kept."""
    constraints: Sequence[Constraint] = ()
    """What is taken as known from the start."""
    journal: Journal | None = None
    forward_only: bool = False
    skipped: frozenset[Node] = frozenset()
    find_departure: FindDeparture | None = None
    what_if: WhatIf | None = None

    @collector_paused()
    def __post_init__(self) -> None:
        network, journal, forward_only = self.network, self.journal, self.forward_only
        input_names = set(network.graph.inputs)
        inner_facts = {name: fact for name, fact in self.stated.items() if name not in input_names}
        self.shared = Shared(network, self.hints, inner_facts, journal, forward_only, self.skipped, self.find_departure)
        self.shared.what_if = self.what_if
        self.symbols = self.shared.symbols = Symbols(network.symbol_names)
        self.scope = Scope(self.shared)
        if journal:
            journal.follow(self.scope)
        self._facts: dict[str, Fact] = {}
        self._define_inputs()
        self.inputs = {name: self.shared.variables[name].fact() for name in network.graph.inputs}
        """The inputs' facts before any constraint was learned. A run binds the symbols by these."""
        for text in self.assumptions:
            self._assume(text)
        for constraint in self.constraints:
            (self.scope.take if forward_only else self.scope.learn)(constraint.condition, constraint.reason)
        solve_graph(self.scope, network.graph)
        originals = self.symbols.originals
        self.input_symbols = {name: size for name, size in originals.items() if self.symbols.is_input(name)}
        """The symbols that the inputs bind, including those of an input whose rank the solve worked out."""

    def _define_inputs(self) -> None:
        starts = {name: self._input_fact(name) for name in self.network.graph.inputs}
        for name, named in self.named_inputs.items():
            fact, note = starts[name]
            starts[name] = dataclasses.replace(fact, shape=named.shape), note
        for role, facts in (
            (Role.INPUT, [fact for fact, _ in starts.values()]),
            (Role.DECLARED, [*self.shared.stated.values(), *map(Fact.of, self.shared.hints.values())]),
        ):
            for size in (size for fact in facts for size in fact.formulas):
                for original in symbols_in(size):
                    self.symbols.register(str(original), original, role)
        for name, (fact, note) in starts.items():
            self.scope.fill(self.scope.define(name, None), fact, Step(How.STATED, note=note))
        self.scope.settle()
        for name in starts:
            values.name_unknown_integers(self.scope.variable(name), Role.INPUT)

    def _input_fact(self, name: str) -> tuple[Fact, str]:
        value = self.network.values[name]
        if name in self.stated:
            return self.stated[name], STATED_BY_USER
        if value.weight is not None:
            return values.fact_of_weight(value.weight), "as its default is stored in the file"
        return Fact.of(value.declared), DECLARED_IN_FILE

    def _assume(self, text: str) -> None:
        def lookup(name: str) -> Size:
            if name not in self.symbols.origins:
                names = ", ".join(self.symbols.origins) or "none"
                raise InputError(f"The assumption {text!r} speaks of {name!r}, but the inputs' symbols are: {names}.")
            return self.symbols.originals[name]

        for condition in parse_conditions(text, lookup):
            if not self.scope.take(condition, Reason(None, f"you assumed {text}")):
                raise InputError(f"The assumption {text!r} can never hold, given the rest. Change or drop it.")

    def fact(self, name: str) -> Fact:
        if name not in self._facts:
            variable = self.shared.variables.get(name)  # none in the body of a node that was too malformed to enter
            self._facts[name] = self.presentable(self.scope.fact_of(variable)) if variable else NOTHING_KNOWN
        return self._facts[name]

    def presentable(self, fact: Fact) -> Fact:
        """Drops a fact's value if it consists of symbols that mean nothing else, or is a symbolic float."""
        if fact.value is not None and is_symbolic(fact.value):
            mere_names = symbols_of(*fact.value.flat) - self._meaningful_symbols
            if mere_names or fact.dtype is None or is_float(fact.dtype):
                return dataclasses.replace(fact, value=None)
        return fact

    @functools.cached_property
    def _meaningful_symbols(self) -> set[str]:
        symbols, variables = self.symbols, self.shared.variables.values()
        sizes = [dim.content for variable in variables for dim in variable.dims]
        sizes += [items.length for variable in variables if (items := variable.items.content)]
        counters = {name for name, origin in symbols.origins.items() if origin.role is Role.ITERATION}
        return counters.union(filter(symbols.is_input, symbols.origins), symbols_of(*sizes))

    def trips(self, loop: str) -> Size | None:
        trips = self.shared.trips.get(loop)
        return None if trips is None else self.scope.store.simplify(trips)

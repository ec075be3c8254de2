"""The conditions that a graph and its declared outputs put on the inputs, and the sizes that those conditions pin."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from explorer.dims import AtMost, Condition, Constraint, ConstraintStore, Dim, Equal, Size, bounds, symbols_of
from explorer.dims.remainders import plain_text
from explorer.graph import Container, Network, Node
from explorer.solver.blame.placement import first_to_fail
from explorer.solver.engine import declarations
from explorer.solver.engine.scope import Reason
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.terms import Aspect, Cell
from explorer.solver.explain.explanation import links
from explorer.solver.facts import Fact

_MAX_VALUES_TRIED = 256


@dataclass(frozen=True)
class Requirement:
    """A condition on the inputs without which the model fails. It prints as a Python expression."""

    condition: Condition = field(repr=False)
    node: str
    reason: str
    declared: bool = False
    """A run can succeed without it, but then an output has another shape than the file declares."""
    says_not_empty: bool = False
    """Only empty inputs can break it."""
    advice: str = ""
    """For a condition on a remainder, a sentence on the sizes that work."""

    def __str__(self) -> str:
        return plain_text(self.condition)

    def __repr__(self) -> str:
        return f"<Requirement: {self} at {self.node!r}>"


def requirements_of(solution: Solution) -> list[Requirement]:
    """The conditions without which no run succeeds, leaving out the redundant ones."""
    constraints = [
        constraint
        for constraint in solution.scope.store.constraints
        if all(map(solution.symbols.is_input, constraint.condition.symbols))
    ]

    def strength(numbered: tuple[int, Constraint]) -> tuple[int, int]:
        """Sorts strong constraints before weak ones, so that those that follow from the others drop out."""
        place, constraint = numbered
        condition = constraint.condition
        if constraint.reason.node is None:
            return 0, place
        if isinstance(condition, AtMost):
            return (2, -place) if len(condition.symbols) == 1 else (3, -place)
        return (1, place) if isinstance(condition, Equal) else (4, place)

    said = ConstraintStore(solution.symbols.precedence)
    found = []
    for _, constraint in sorted(enumerate(constraints), key=strength):
        condition = constraint.condition.map(solution.symbols.widen).map(said.simplify)
        if constraint.reason.node is not None and not said.decide(condition):
            node, reason = first_to_fail(solution.symbols, constraints, constraint)
            found.append((node.index, Requirement(condition, node.name, reason)))
        said.try_learn(condition)
    return [requirement for _, requirement in sorted(found, key=lambda pair: pair[0])]


class Mismatch(NamedTuple):
    """An axis of an output whose declared size and inferred size may differ.

    A run with other sizes succeeds and gives another shape, so the condition never becomes part of the facts.
    """

    condition: Equal
    node: Node
    reason: str
    is_baked: bool
    """The graph fixes a size that the file declares as variable. Otherwise the file may only reuse a name loosely."""


def mismatches(solution: Solution, declared: Mapping[str, Fact]) -> list[Mismatch]:
    """The mismatches of all outputs, with the baked sizes first."""
    outputs = [name for name in dict.fromkeys(solution.network.graph.outputs) if name in declared]
    found = [mismatch for name in outputs for mismatch in _mismatches_of(solution, name, declared[name])]
    return sorted(found, key=lambda mismatch: not mismatch.is_baked)


def declared_requirements(solution: Solution, found: list[Mismatch]) -> list[Requirement]:
    """The mismatches as conditions in their simplest form, without those that follow from the others."""
    store, requirements = solution.scope.store.branch(), []
    for mismatch in found:
        if store.decide(mismatch.condition):
            continue
        store.try_learn(mismatch.condition, mismatch)
        learned = [constraint.condition for constraint in store.constraints if constraint.reason is mismatch]
        condition = (learned[0] if len(learned) == 1 else mismatch.condition).map(solution.symbols.widen)
        requirements.append(Requirement(condition, mismatch.node.name, mismatch.reason, declared=True))
    return requirements


def _mismatches_of(solution: Solution, name: str, declared: Fact) -> Iterator[Mismatch]:
    variable, fact, symbols = solution.shared.variables.get(name), solution.fact(name), solution.symbols
    if variable is None or variable.maker is None or fact.container is not Container.TENSOR:
        return
    if fact.shape is None or declared.shape is None or len(fact.shape) != len(declared.shape):
        return
    for cell, size, claim in zip(variable.dims, fact.shape, declared.shape, strict=True):
        if size is None or claim is None or not symbols_of(size, claim) <= solution.input_symbols.keys():
            continue
        if solution.scope.store.decide(Equal(size, claim)) is None:
            reason = f"the file declares '{name}' as {declared}, but the graph makes it {fact}"
            is_baked = not isinstance(claim, int) and _is_baked(cell, symbols.widen(size))
            yield Mismatch(Equal(size, claim), variable.maker, reason, is_baked)


def _is_baked(dim: Cell[Size], size: Size) -> bool:
    """Whether the export fixed a size: a bounded batch, or a number in a constant such as a Reshape's target.

    Exporters often label a class count, a pooled axis or a downsampled one with an input's name. Those are not baked.
    """
    if dim.axis == 0:
        return bounds(size)[1] < math.inf
    return isinstance(size, int) and next(links(dim)).end.cell.aspect is Aspect.VALUE


@dataclass(frozen=True)
class PinnedSize:
    """A size that the file names, such as `batch`, and the only value that it can take when no input is empty."""

    name: str
    value: int
    node: str
    reason: str

    def __str__(self) -> str:
        return f"{self.name} can only be {self.value}"

    def __repr__(self) -> str:
        return f"<PinnedSize: {self} at {self.node!r}>"


def pinned_sizes(solution: Solution, declared: Mapping[str, Fact], bound: Mapping[str, Size]) -> list[PinnedSize]:
    """The sizes that the model itself pins. `bound` maps the file's symbols to the sizes that the user stated."""
    network = solution.network
    named = {name: bound.get(name, size) for name, size in _named_sizes(network)}
    pinned = _pinned(solution, declared, _left_open_by_user(solution, named)) if named else []
    loosened = _without_arithmetic(network)
    if not pinned or not (solution.stated or solution.assumptions or loosened):
        return pinned
    # The cause may be what the user said of other sizes, or a label such as `past + 1` that no runtime enforces.
    alone = Solution(network, loosened)
    suspects = {each.name: alone.input_symbols[each.name] for each in pinned if each.name in alone.input_symbols}
    return _pinned(alone, declarations.declarations(network, {}), suspects)


def _named_sizes(network: Network) -> Iterator[tuple[str, Size]]:
    for name in network.required_inputs:
        for size in network.values[name].declared.shape or ():
            if _is_symbol(size) and not declarations.is_placeholder(str(size)):
                yield str(size), size  # type: ignore[misc]


def _is_symbol(size: Size | None) -> bool:
    return isinstance(size, Dim) and str(size) in size.symbols


def _without_arithmetic(network: Network) -> dict[str, Fact]:
    """The inputs that have a size written as an expression, with that size left unknown."""
    declared = {name: Fact.of(network.values[name].declared) for name in network.required_inputs}
    loosened = {}
    for name, fact in declared.items():
        shape = tuple(size if isinstance(size, int) or _is_symbol(size) else None for size in fact.shape or ())
        if shape and shape != fact.shape:
            loosened[name] = dataclasses.replace(fact, shape=shape)
    return loosened


def _left_open_by_user(solution: Solution, sizes: Mapping[str, Size]) -> dict[str, Size]:
    assumed = _without_empty_inputs(solution)
    for constraint in solution.scope.store.constraints:
        if constraint.reason.node is None:
            assumed.try_learn(constraint.condition.map(solution.symbols.widen))
    return {name: size for name, size in sizes.items() if _only_value(assumed, size) is None}


def _pinned(solution: Solution, declared: Mapping[str, Fact], sizes: Mapping[str, Size]) -> list[PinnedSize]:
    """Learns the requirements one at a time, to find the one that leaves each size a single value."""
    constraints = [each for each in solution.scope.store.constraints if each.reason.node is not None]
    constraints += [
        Constraint(each.condition, Reason(each.node, each.reason))
        for each in mismatches(solution, declared)
        if each.is_baked
    ]
    store, found = _without_empty_inputs(solution), dict[str, PinnedSize]()
    for constraint in constraints:
        if constraint.condition.symbols <= solution.input_symbols.keys():
            store.try_learn(constraint.condition.map(solution.symbols.widen))
            for name, size in sizes.items():
                if name not in found and (value := _only_value(store, size)) is not None:
                    node, reason = first_to_fail(solution.symbols, constraints, constraint)
                    found[name] = PinnedSize(name, value, node.name, reason)
    return list(found.values())


def _without_empty_inputs(solution: Solution) -> ConstraintStore:
    """A store in which each size of an input is at least 1, unless the solution shows that it must be 0."""
    store = ConstraintStore(solution.symbols.precedence)
    names = symbols_of(*(size for fact in solution.inputs.values() for size in fact.shape or ()))
    for name, size in solution.input_symbols.items():
        if name in names and solution.scope.store.decide(AtMost(1, size)) is not False:
            store.try_learn(AtMost(1, size))
    return store


def _only_value(store: ConstraintStore, size: Size) -> int | None:
    size = store.simplify(size)
    if isinstance(size, int):
        return size
    low, high = bounds(size)
    if high - low >= _MAX_VALUES_TRIED:  # a product such as `batch * seq == 1` narrows no bound, but allows only one
        return int(low) if low >= 0 and not store.branch().try_learn(AtMost(int(low) + 1, size)) else None
    possible = (value for value in range(int(low), int(high) + 1) if store.branch().try_learn(Equal(size, value)))
    values = list(itertools.islice(possible, 2))
    return values[0] if len(values) == 1 else None

"""Input sizes that the file names as variable, although the model works for only one value of them."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from explorer.dims import (
    AtMost,
    Constraint,
    ConstraintStore,
    Dim,
    Equal,
    Size,
    bounds,
    symbols_of,
)
from explorer.graph import Network
from explorer.solver.engine import declarations
from explorer.solver.engine.scope import Reason
from explorer.solver.engine.solution import Solution
from explorer.solver.explain.declared_outputs import mismatches
from explorer.solver.facts import Fact

_MAX_VALUES_TRIED = 256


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
    return {
        name: dataclasses.replace(fact, shape=shape)
        for name, fact in declared.items()
        if fact.shape
        and (shape := tuple(size if isinstance(size, int) or _is_symbol(size) else None for size in fact.shape))
        != fact.shape
    }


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
                    found[name] = PinnedSize(name, value, constraint.reason.node.name, constraint.reason.text)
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
    if high - low >= _MAX_VALUES_TRIED:
        return None
    possible = (value for value in range(int(low), int(high) + 1) if store.branch().try_learn(Equal(size, value)))
    values = list(itertools.islice(possible, 2))
    return values[0] if len(values) == 1 else None

"""What a user says about the sizes of the inputs, and which of those statements contradict each other."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.dims import Condition, ConstraintStore, Equal, bounds, parse_conditions, symbol
from explorer.dims.intervals import INF
from explorer.errors import InputError, suggestion
from explorer.graph import describe, type_of
from explorer.inputs.assumed_values import spelled_out
from explorer.phrases import listed
from explorer.solver.checking import claims
from explorer.solver.engine.solution import Solution


class Statement(NamedTuple):
    text: str
    """A clause for messages, such as "you assumed seq <= 128"."""
    conditions: Sequence[Condition]
    is_binding: bool = True
    """False for data that is only held against the file's declarations, since a model may run although they differ."""


def assumption_statements(solution: Solution, assumptions: Iterable[str]) -> list[Statement]:
    symbols = solution.input_symbols

    def read(text: str) -> list[Condition]:
        return parse_conditions(spelled_out(solution.network, text), lambda name: symbols.get(name, symbol(name, -INF)))

    return [Statement(f"you assumed {text}", read(text)) for text in assumptions]


def size_statements(solution: Solution, sizes: Mapping[str, int]) -> list[Statement]:
    symbols = solution.input_symbols
    for name, size in sizes.items():
        if name not in symbols:
            raise InputError(f"The inputs have no symbol {name!r}.{suggestion(name, symbols)}")
        low, high = bounds(symbols[name])
        if not low <= size <= high:
            raise InputError(
                f"{name} cannot be {size}: it must be at {f'least {low}' if size < low else f'most {high}'}."
            )
    return [Statement(f"you set {name} to {size}", [Equal(symbols[name], size)]) for name, size in sizes.items()]


def data_statements(solution: Solution, given: Mapping[str, Any]) -> list[Statement]:
    """What the data of some inputs says about the symbols. Raises if a stated dtype or rank does not fit it."""
    statements = []
    for name, data in given.items():
        if name not in solution.stated and name not in solution.network.required_inputs:
            continue  # its fact is only that of its stored default
        fact, found, is_stated = solution.inputs[name], type_of(data), name in solution.stated
        number = f" = {data.tolist()}" if fact.value is not None and isinstance(data, np.ndarray) else ""
        claim = f"{'stated' if is_stated else 'declared'} as {fact}"
        text = f"the data for '{name}' is {describe(data)}{number}, where the input is {claim}"
        if is_stated and data is not None:
            dtypes_differ = fact.dtype is not None and found.dtype is not None and fact.dtype != found.dtype
            ranks_differ = fact.shape is not None and found.shape is not None and len(fact.shape) != len(found.shape)
            if dtypes_differ or ranks_differ or fact.container not in (None, found.container):
                raise _refusal([Statement(text, ())])
        statements.append(Statement(text, [Equal(*claim) for claim in claims(fact, data)], is_stated))
    return statements


def contradicting(solution: Solution, statements: Sequence[Statement]) -> list[Statement]:
    """A minimal set of the statements that cannot all hold (an unsatisfiable core). Empty if none is found."""

    def precedence(name: str) -> tuple[int, int]:  # an assumption may name what is no symbol of this solve
        return solution.symbols.precedence(name) if name in solution.symbols.origins else (0, 0)

    def hold(some: Iterable[Statement]) -> bool:
        store = ConstraintStore(precedence)
        return all(store.try_learn(condition) for each in some for condition in each.conditions)

    if hold(statements):
        return []
    core = list(statements)
    for statement in reversed(statements):
        if not hold(others := [each for each in core if each is not statement]):
            core = others
    return core


def check_consistent(solution: Solution, statements: Sequence[Statement]) -> None:
    """Raises an InputError that names the statements which contradict each other, if any do."""
    while core := contradicting(solution, statements):
        if any(each.is_binding for each in core):
            raise _refusal(core)
        statements = [each for each in statements if each is not core[-1]]


def check_samples(solution: Solution, statements: Sequence[Statement], samples: Mapping[str, Any]) -> None:
    """Raises if the samples break a statement. That can happen if it is not linear, and so too hard to solve."""
    binding = [each for each in statements if each.is_binding]
    core = contradicting(solution, [*data_statements(solution, samples), *binding]) if binding else []
    if broken := [each.text for each in core if each in binding]:
        raise InputError(f"No samples were found that fit this: {listed(broken)}.", advice="Set the sizes yourself.")


def _refusal(core: Sequence[Statement]) -> InputError:
    if len(core) == 1:
        return InputError(f"This cannot hold: {core[0].text}.", advice="Change or drop it.")
    return InputError(
        f"These cannot hold together: {listed([each.text for each in core])}.", advice="Change or drop one."
    )

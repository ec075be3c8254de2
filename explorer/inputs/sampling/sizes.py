"""Numbers for the inputs' symbols that meet the solver's requirements."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from explorer.dims import AtMost, ConstraintStore, Equal, Size, evaluate, symbols_of
from explorer.errors import InputError
from explorer.inputs import statements
from explorer.inputs.sampling.loops import SEVERAL_STEPS, recurrent_batches, step_counts
from explorer.inputs.statements import Statement
from explorer.phrases import listed
from explorer.solver.explain.requirements import Requirement
from explorer.solver.inference import Inference

_USUAL_SIZES = (
    (re.compile(r"batch|^(n|b|bs)$|_dim0$", re.IGNORECASE), 1),
    (re.compile(r"height|width|^[hw]$", re.IGNORECASE), 64),
    (re.compile(r"^sr$|sampl\w*_rate", re.IGNORECASE), 16000),
    (re.compile(r"past", re.IGNORECASE), 4),
    (re.compile(r"total", re.IGNORECASE), 12),  # a decoder's past and new tokens together
)
_OTHER_SIZE = 8
_LARGEST_TRIED = 4096


def number_for(size: Size | None, sizes: Mapping[str, int]) -> int:
    number = None if size is None else evaluate(size, sizes)
    return _OTHER_SIZE if number is None else max(number, 0)


def choose_sizes(
    inference: Inference, fixed: Mapping[str, int], given: Mapping[str, Any], usual: int | None = None
) -> dict[str, int]:
    """Fixes one symbol after another, each as near its usual size as the `given` data and the requirements then allow.

    `usual` is the size for symbols whose names suggest none.
    """
    solution, symbols = inference.sure, inference.sure.input_symbols
    said = [
        *statements.assumption_statements(solution, solution.assumptions),
        *statements.data_statements(solution, given),
    ]
    asked = statements.size_statements(solution, fixed)
    statements.check_consistent(solution, [*asked, *said])
    store = ConstraintStore(solution.symbols.precedence)
    for condition in (each for statement in said for each in statement.conditions):
        store.try_learn(condition)
    needs = [each for each in inference.requirements if store.try_learn(each.condition)]
    if not all(store.try_learn(each) for statement in asked for each in statement.conditions):
        raise _unacceptable(inference, fixed, needs, [*asked, *said])
    # A body's constraints are optional, since it may never run, but samples that meet them are more useful.
    for scope in dict.fromkeys(variable.scope for variable in inference.sure.shared.variables.values()):
        for constraint in scope.store.constraints if scope.parent and not scope.dead and not scope.violations else ():
            is_test = constraint.reason.node is None or bool(constraint.reason.node.bodies)
            if not is_test and constraint.condition.symbols <= symbols.keys():
                store.try_learn(constraint.condition.map(inference.sure.symbols.widen))
    for steps in step_counts(inference) if usual is None else ():
        store.try_learn(AtMost(SEVERAL_STEPS, steps))
    batches = recurrent_batches(inference)
    axes = symbols_of(*(size for fact in inference.sure.inputs.values() for size in fact.shape or () if size))
    square_sides = _square_sides(inference, store)
    # A symbol that an equation has replaced follows from the others, so it goes last.
    for name in sorted(symbols, key=lambda name: str(store.simplify(symbols[name])) != name):
        if not isinstance(store.simplify(symbols[name]), int):
            is_count = name.lower() == "n" and name not in axes  # such as a trip count, and not a batch size
            ignores_name = is_count or (name.endswith("_dim0") and name in square_sides)
            by_name = (size for pattern, size in _USUAL_SIZES if pattern.search(name) and not ignores_name)
            preferred = 1 if name in batches else next(by_name, usual or _OTHER_SIZE)
            candidates = _candidates(name, store, symbols[name], preferred)
            any(store.try_learn(Equal(symbols[name], size)) for size in candidates)
    chosen = {name: store.simplify(size) for name, size in symbols.items()}
    return {name: size if isinstance(size, int) else _OTHER_SIZE for name, size in chosen.items()}


def _square_sides(inference: Inference, store: ConstraintStore) -> set[str]:
    """The first axes that must equal another axis of the same input, as in a square matrix. They are no batch."""
    shapes = ([size for size in fact.shape or () if size is not None] for fact in inference.sure.inputs.values())
    return {str(shape[0]) for shape in shapes if shape and store.simplify(shape[0]) in map(store.simplify, shape[1:])}


def _unacceptable(
    inference: Inference, fixed: Mapping[str, int], needs: Sequence[Requirement], said: Sequence[Statement]
) -> InputError:
    """The error for sizes that break the model's requirements. It names the nodes that may be the cause."""
    solution = inference.sure
    required = [Statement(f"the model needs {each} at '{each.node}'", [each.condition]) for each in needs]
    core = statements.contradicting(solution, [*required, *said])
    reasons = listed([each.text for each in core]) if core else "the model's requirements rule them out"
    equations = [f"{name} == {size}" for name, size in fixed.items()]
    conflicts = Inference(inference.network, solution.stated, [*solution.assumptions, *equations]).conflicts
    return InputError(f"No samples have these sizes: {reasons}.", advice=conflicts[0].advice if conflicts else "")


def _candidates(name: str, store: ConstraintStore, size: Size, usual: int) -> Iterator[int]:
    # Sizes that broadcast could be 1, but are meant to be equal.
    for constraint in store.constraints:
        for option in getattr(constraint.condition.map(store.simplify), "options", list)()[:1]:
            if option.symbols == {name}:
                trial = store.branch()
                if trial.try_learn(option) and isinstance(number := trial.simplify(size), int):
                    yield number
    yield from range(usual, max(usual + 1, _LARGEST_TRIED))
    yield from range(usual - 1, 0, -1)
    yield from (_LARGEST_TRIED << shift for shift in range(5))
    yield 0

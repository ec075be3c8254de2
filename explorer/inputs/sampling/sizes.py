"""Numbers for the inputs' symbols that meet the solver's requirements."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from explorer.dims import ConstraintStore, Equal, Size, evaluate, symbols_of
from explorer.errors import InputError, suggestion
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


def choose_sizes(inference: Inference, fixed: Mapping[str, int], usual: int | None = None) -> dict[str, int]:
    """Fixes one symbol after another, each as near its usual size as the requirements then allow.

    `usual` is the size for symbols whose names suggest none.
    """
    symbols = inference.sure.input_symbols
    store = ConstraintStore(inference.sure.symbols.precedence)
    for constraint in inference.sure.scope.store.constraints:
        if constraint.reason.node is None and constraint.condition.symbols <= symbols.keys():  # the user's assumptions
            store.try_learn(constraint.condition.map(inference.sure.symbols.widen))
    for requirement in inference.requirements:
        store.try_learn(requirement.condition)
    for name, size in fixed.items():
        if name not in symbols:
            raise InputError(f"The inputs have no symbol {name!r}.{suggestion(name, symbols)}")
        if not store.try_learn(Equal(symbols[name], int(size))):
            needs = ", ".join(str(found) for found in inference.requirements if name in found.condition.symbols)
            raise InputError(f"{name} cannot be {size}: the model needs {needs or 'a size of at least 0'}.")
    # A body's constraints are optional, since it may never run, but samples that meet them are more useful.
    for scope in dict.fromkeys(variable.scope for variable in inference.sure.shared.variables.values()):
        for constraint in scope.store.constraints if scope.parent and not scope.dead and not scope.violations else ():
            is_test = constraint.reason.node is None or bool(constraint.reason.node.bodies)
            if not is_test and constraint.condition.symbols <= symbols.keys():
                store.try_learn(constraint.condition.map(inference.sure.symbols.widen))
    axes = symbols_of(*(size for fact in inference.sure.inputs.values() for size in fact.shape or () if size))
    # A symbol that an equation has replaced follows from the others, so it goes last.
    for name in sorted(symbols, key=lambda name: str(store.simplify(symbols[name])) != name):
        if not isinstance(store.simplify(symbols[name]), int):
            is_count = name.lower() == "n" and name not in axes  # such as a trip count, and not a batch size
            by_name = (size for pattern, size in _USUAL_SIZES if pattern.search(name) and not is_count)
            candidates = _candidates(name, store, symbols[name], next(by_name, usual or _OTHER_SIZE))
            any(store.try_learn(Equal(symbols[name], size)) for size in candidates)
    return {name: number_for(store.simplify(size), {}) for name, size in symbols.items()}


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

"""Types that the file declares: merged with the user's for inputs; elsewhere compared, and used as hints."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from explorer.dims import Dim, Equal, Size, substitute
from explorer.graph import Container, Network, Origin, Value
from explorer.graph.types import UNKNOWN
from explorer.solver.engine.scope import Reason, Violation
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.symbols import Role
from explorer.solver.engine.terms import Source
from explorer.solver.facts import Fact

_MEANINGLESS = re.compile(r"unk__\d+")  # what onnx's inference writes for an unknown size
_PLACEHOLDER = re.compile(r"unk__\d+|.*DynamicDimension_\d+|.*_dim\d+[_\d]*|None_?")


def is_placeholder(name: str) -> bool:
    """Whether a converter or one of our readers made this name up, for a size that had none."""
    return _PLACEHOLDER.fullmatch(name) is not None


def merged_with_stated(network: Network, stated: Mapping[str, Fact]) -> tuple[dict[str, Fact], dict[str, Size], bool]:
    """The inputs' facts, the sizes that they bind the file's symbols to, and whether they contradict the file."""
    merged, overrules = dict(stated), False
    bound: dict[str, Size] = {}
    for name in (name for name in network.graph.inputs if name in stated):
        fact, declared = stated[name], network.values[name].declared
        shape = declared.shape if fact.shape is None else fact.shape
        if fact.shape is not None and declared.shape is not None:
            pairs = list(zip(fact.shape, declared.shape, strict=False))
            fits = len(fact.shape) == len(declared.shape)
            overrules |= not fits or any(isinstance(old, int) and new not in (None, old) for new, old in pairs)
            if fits:
                shape = tuple(old if new is None else new for new, old in pairs)
                bound |= {
                    str(old): new
                    for new, old in reversed(pairs)
                    if isinstance(old, Dim) and new is not None and str(old) not in bound
                }
        overrules |= fact.dtype is not None and declared.dtype is not None and fact.dtype != declared.dtype
        dtype = declared.dtype if fact.dtype is None else fact.dtype
        merged[name] = dataclasses.replace(fact, dtype=dtype, shape=shape, optional=fact.optional or declared.optional)
    for name in network.required_inputs:
        declared = Fact.of(network.values[name].declared)
        if name not in stated and not declared.symbols.isdisjoint(bound):
            merged[name] = declared.map(lambda size: substitute(size, bound))
    return merged, bound, overrules


def declarations(network: Network, bound: Mapping[str, Size]) -> dict[str, Fact]:
    """The declared facts of all inner values. `bound` maps the file's symbols to the sizes that the user stated."""

    def meaning(size: Size) -> Size | None:
        if isinstance(size, Dim) and any(map(_MEANINGLESS.fullmatch, size.symbols)):
            return None
        try:
            return substitute(size, bound)
        except ZeroDivisionError:
            return None

    return {
        name: Fact.of(value.declared).map(meaning)
        for name, value in network.values.items()
        if value.declared != UNKNOWN and (value.origin is Origin.NODE or (value.origin is Origin.INPUT and value.owner))
    }


def contradiction(solution: Solution, name: str, declared: Fact) -> Violation | None:
    variable, fact = solution.shared.variables.get(name), solution.fact(name)
    if variable is None or variable.scope.dead:
        return None
    culprit: Source | None = None
    if fact.container and declared.container and fact.container != declared.container:
        culprit = variable.container
    elif fact.dtype is not None and declared.dtype is not None and fact.dtype != declared.dtype:
        culprit = variable.dtype
    elif fact.container is Container.TENSOR and fact.shape is not None and declared.shape is not None:
        if len(fact.shape) != len(declared.shape):
            culprit = variable.rank
        else:
            store = variable.scope.store
            for cell, size, claim in zip(variable.dims, fact.shape, declared.shape, strict=True):
                if size is not None and _is_anchored(solution, claim) and store.decide(Equal(size, claim)) is False:  # type: ignore[arg-type]
                    culprit = cell
    if culprit is None:
        return None
    reason = Reason(variable.maker, f"the file declares '{name}' as {declared}", ((culprit,),))
    return Violation(reason, f"the graph makes it {fact}", variable.scope)


def _is_anchored(solution: Solution, size: Size | None) -> bool:
    """Whether a declared size is a number or an expression in the inputs' symbols, rather than a mere name."""
    origins = solution.symbols.origins
    names = size.symbols if isinstance(size, Dim) else ()
    return size is not None and all(name in origins and origins[name].role is Role.INPUT for name in names)


def is_complete(solution: Solution, fact: Fact) -> bool:
    if fact.container is Container.MAP:
        return True
    return fact.dtype is not None and fact.shape is not None and not any(map(solution.symbols.is_lost, fact.shape))


def hint(solution: Solution, value: Value, declared: Fact) -> Fact | None:
    """The part of a declaration that adds to the inferred fact, if any."""
    fact = solution.fact(value.name)
    if is_complete(solution, fact) or solution.network.enclosing_loops(value):
        return None  # in loop bodies, exporters write the shapes of one traced iteration
    if fact.shape is None or declared.shape is None:
        adds = declared.shape is not None or (fact.dtype is None and declared.dtype is not None)
        return declared if adds else None
    shape = tuple(
        claim if solution.symbols.is_lost(size) and _is_anchored(solution, claim) else None
        for size, claim in zip(fact.shape, declared.shape, strict=True)
    )
    adds = any(size is not None for size in shape) or (fact.dtype is None and declared.dtype is not None)
    return dataclasses.replace(declared, shape=shape) if adds else None


def names_for_unnamed(solution: Solution, declared: Mapping[str, Fact]) -> dict[str, Size]:
    """For input dims that have no name, the name that an output gives the same size."""
    origins = solution.symbols.origins
    names: dict[str, Any] = {}
    for output in solution.network.graph.outputs:
        found, claimed = solution.fact(output).shape, declared.get(output, Fact()).shape
        for size, claim in zip(found or (), claimed or (), strict=False):
            is_unnamed = str(size) in origins and origins[str(size)].role is Role.UNNAMED_INPUT
            is_free = isinstance(claim, Dim) and str(claim).isidentifier() and str(claim) not in origins
            if is_unnamed and is_free and claim not in names.values():
                names.setdefault(str(size), claim)
    return names

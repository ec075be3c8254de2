"""How many iterations a loop makes, where the sizes decide it."""

from __future__ import annotations

from explorer.dims import Equal, Size, ceil_div, maximum, minimum, substitute, symbols_of
from explorer.dims.algebra import as_atom, from_atom, terms_of
from explorer.dims.atoms import Kind
from explorer.graph import Node
from explorer.graph.dtypes import DType, dtype_name
from explorer.solver.engine.scope import Reason, Scope
from explorer.solver.engine.variables import Variable


def check_single(scope: Scope, node: Node, control: Variable, role: str, dtype: DType | None = None) -> None:
    """Requires that a condition or a trip count holds exactly one element."""
    found = control.dtype.content
    if dtype is not None and found is not None and found != dtype:
        reason = Reason(node, f"its {role} must be {dtype_name(dtype)}", ((control.dtype,),))
        scope.violation(reason, f"{control.title} is {dtype_name(found)}")
    for cell in control.dims:
        if (size := cell.peek()) is not None:
            scope.learn(Equal(size, 1), Reason(node, f"its {role} must be a single element", ((cell,),)))


def count_trips(enters: Size, again: Size, counter: str, limit: Size | None) -> Size | None:
    """A loop's trip count, if known. `enters` decides on iteration 0; `again`, in iteration `counter`, on the next."""
    if enters == 0:
        return 0
    if again == 0:
        return enters if limit is None else minimum(enters, limit)
    tests = _conjuncts(again)
    if tests is None:
        return None
    # A while loop makes the same test before iteration 0 as after each later one.
    tests_first = enters == substitute(again, {counter: -1})
    limits = [] if limit is None else [limit]
    for margin in tests:  # the loop goes on while `margin > 0`
        start = substitute(margin, {counter: 0})
        fall = start - substitute(margin, {counter: 1})
        if not isinstance(fall, int) or fall <= 0 or not _is_linear(margin, counter):
            return None
        further = ceil_div(start, fall)
        limits.append(maximum(further + 1, 0 if tests_first else 1))
    if not limits:
        return None
    return minimum(*limits) * (1 if tests_first else enters)


def _conjuncts(truth: Size) -> list[Size] | None:
    """Sizes that are all positive exactly when `truth` is 1."""
    if opposite := as_atom(1 - truth, Kind.POSITIVE):
        return [1 - opposite.args[0]]
    terms = terms_of(truth)
    if list(terms.values()) != [1]:
        return [truth]
    return [atom.args[0] if atom.kind is Kind.POSITIVE else from_atom(atom) for atom in next(iter(terms))]


def _is_linear(size: Size, name: str) -> bool:
    mentions = [monomial for monomial in terms_of(size) if name in symbols_of(*map(from_atom, monomial))]
    return len(mentions) == 1 and [atom.name for atom in mentions[0]] == [name]

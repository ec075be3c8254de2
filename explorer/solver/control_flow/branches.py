"""Inference through a node that runs one of its bodies. Its outputs get the facts that the possible bodies share."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.dims import Dim, Equal, Size, bounds, is_equal, select
from explorer.dims.algebra import is_always_defined, may_divide_by_zero
from explorer.graph import Branch, Case, Container, Node, Shape
from explorer.graph.dtypes import BOOL, dtype_name, is_float
from explorer.solver.control_flow.trip_counts import check_single
from explorer.solver.engine.scope import Reason, Scope, SolveGraph
from explorer.solver.engine.symbols import Role, stem_of
from explorer.solver.engine.terms import How, Step, Variable
from explorer.solver.facts import Fact


def solve_branch(scope: Scope, node: Node, branch: Branch, solve_graph: SolveGraph) -> None:
    test = scope.variable(node.inputs[0])
    if not branch.truthy:
        check_single(scope, node, test, "condition")
    condition = truth_of(test) if branch.truthy else test.scalar.peek()
    condition = condition if condition is None or isinstance(condition, Dim) else int(bool(condition))
    mark = scope.shared.symbols.mark()
    arms = []
    for body, ports, taken_if in zip(node.bodies, branch.inputs, (1, 0), strict=True):
        # A branch that is sure to be taken runs whenever this node does, so what it learns holds here.
        inner = scope if condition == taken_if else Scope(scope.shared, scope)
        if inner is not scope and condition is not None:
            why = f"its branch '{body.role}' runs only if the condition is {'true' if taken_if else 'false'}"
            inner.suppose(Equal(condition, taken_if), Reason(node, why))
        for port in ports:
            inner.hand_in(body.inputs[port.inner], scope.variable(node.inputs[port.outer]), node)
        solve_graph(inner, body)
        arms.append(inner)

    possible = [at for at, arm in enumerate(arms) if not arm.dead] or [0, 1]
    failures = {at: arms[at].failure for at in possible if arms[at] is not scope}
    working = [at for at in possible if not failures.get(at)]
    for at, failure in failures.items():
        if failure and working and isinstance(condition, Dim):
            # The sizes decide the branch, so the failure is a requirement on the sizes rather than a conflict.
            culprit, reason, _ = failure.reason
            text = f"its other branch cannot run ({culprit.title if culprit else 'it'}: {reason})"
            scope.learn(Equal(condition, at), Reason(node, text, ((test.value,),)))
        else:
            scope.inherit_violations(arms[at], is_sure_to_run=not working, is_avoidable=bool(failure and working))
    working = working or possible
    _learn_shared_requirements(scope, node, [arms[at] for at in working], mark)

    join = _Join(scope, node, [arms[at] for at in working], condition, mark)
    for position, name in enumerate(node.outputs):
        if name:
            results = [arms[at].variable(node.bodies[at].outputs[position]) for at in working]
            scope.fill(scope.variable(name), join.facts(results), Step(How.COPIED, node), like=results)


def _learn_shared_requirements(scope: Scope, node: Node, arms: list[Scope], mark: int) -> None:
    """One of the arms runs, so a condition that holds in each of them holds outside too."""
    if len(arms) < 2 or scope.shared.forward_only:
        return
    symbols, inherited = scope.shared.symbols, set(scope.store.constraints)
    for constraint in (each for arm in arms for each in arm.store.constraints if each not in inherited):
        condition = constraint.condition.map(symbols.widen)
        sides = condition.left, condition.right
        if constraint.reason.node is node or symbols.created_since(mark, *sides) or may_divide_by_zero(*sides):
            continue
        if all(arm.store.decide(condition) for arm in arms):
            scope.learn(condition, constraint.reason)


def truth_of(test: Variable) -> Size | None:
    """1, 0 or a Dim that is one of them, for a scalar whose value is known."""
    value = test.scalar.peek() if test.rank.content == 0 else None
    if isinstance(value, Dim):
        return value if test.dtype.content == BOOL else 1 - is_equal(value, 0)
    return int(bool(value)) if isinstance(value, int | float) else None


def joined(scope: Scope, node: Node, results: list[Variable], condition: Size | None, mark: int) -> Fact:
    """The join of the results' facts. If there are two, `condition` says whether the first is the one chosen."""
    first, *others = results
    for other in others:
        fact = _Join(scope, node, [first.scope, other.scope], condition, mark).facts([first, other])
        first = scope.define("", node)
        scope.fill(first, fact, Step(How.COPIED, node))
    return first.fact()


@dataclasses.dataclass
class _Join:
    scope: Scope
    node: Node
    arms: list[Scope]
    condition: Size | None
    mark: int

    def facts(self, results: list[Variable]) -> Fact:
        if len(results) == 1:
            return results[0].fact()
        one, other = (result.fact().map(self.scope.shared.symbols.widen) for result in results)
        if one.dtype is not None and other.dtype is not None and one.dtype != other.dtype:
            reason = Reason(self.node, "both branches must give one dtype", tuple((r.dtype,) for r in results))
            self.scope.violation(reason, f"they give {dtype_name(one.dtype)} and {dtype_name(other.dtype)}")
        dtype = one.dtype if one.dtype == other.dtype and other.dtype is not None else None
        container = one.container if one.container == other.container else None
        optional = one.optional or other.optional
        if container is Container.SEQUENCE:
            shapes = [fact.shape for fact in (one, other) if fact.element_shapes != ()] or [None]
            shape = self._shape(shapes[0], shapes[-1], self._common)
            return Fact(dtype, shape, container, optional, length=self._either(one.length, other.length))
        shape = self._shape(one.shape, other.shape, self._either)
        return Fact(dtype, shape, container, optional, None if dtype is None else self._value(one, other))

    @staticmethod
    def _shape(one: Shape | None, other: Shape | None, join: Callable[[Any, Any], Size | None]) -> Shape | None:
        if one is None or other is None or len(one) != len(other):
            return None
        return tuple(map(join, one, other))

    def _value(self, one: Fact, other: Fact) -> Any:
        if one.value is None or other.value is None or one.value.shape != other.value.shape:
            return None
        if one.dtype is None or is_float(one.dtype) or one.dtype.kind == "c":
            plain = one.value.dtype == other.value.dtype == one.dtype
            return one.value if plain and one.value.tobytes() == other.value.tobytes() else None
        pairs = zip(*([e if isinstance(e, Dim) else int(e) for e in f.value.flat] for f in (one, other)), strict=True)  # type: ignore[union-attr]
        elements = [self._common(a, b) for a, b in pairs]
        return None if None in elements else np.array(elements, object).reshape(one.value.shape)

    def _common(self, one: Size | None, other: Size | None) -> Size | None:
        """An expression over outer symbols that is right whichever branch ran."""
        if one is None or other is None:
            return None
        is_local = self.scope.shared.symbols.created_since
        for candidate, arm in ((one, self.arms[1]), (other, self.arms[0])):
            is_portable = not is_local(self.mark, candidate) and (one == other or is_always_defined(candidate))
            if is_portable and arm.store.decide(Equal(one, other)):
                return candidate
        if self.condition is None or is_local(self.mark, one, other) or may_divide_by_zero(one, other):
            return None  # both expressions must make sense whichever branch is taken
        return select(self.condition, one, other)

    def _either(self, one: Size | None, other: Size | None) -> Size | None:
        if (common := self._common(one, other)) is not None or one is None or other is None:
            return common
        lows, highs = zip(bounds(one), bounds(other), strict=True)
        symbols = self.scope.shared.symbols
        role = Role.LOST if symbols.is_lost(one) or symbols.is_lost(other) else Role.DATA
        return symbols.fresh(f"{stem_of(self.node)}_size", role, self.node, max(min(lows), 0), max(highs))


def solve_case(scope: Scope, node: Node, case: Case, solve_graph: SolveGraph) -> None:
    index, mark = scope.variable(node.inputs[0]).scalar.peek(), scope.shared.symbols.mark()
    taken = case.pick(index) if isinstance(index, int) else None
    possible = []
    for at, (body, ports) in enumerate(zip(node.bodies, case.inputs, strict=True)):
        arm = scope if at == taken else Scope(scope.shared, scope)
        for port in ports:
            arm.hand_in(body.inputs[port.inner], scope.variable(node.inputs[port.outer]), node)
        solve_graph(arm, body)
        if taken is None:
            scope.violations += arm.violations
        if taken in (None, at):
            possible.append((arm, body))
        else:
            arm.dead = True
    _learn_shared_requirements(scope, node, [arm for arm, _ in possible], mark)
    for position, name in enumerate(node.outputs):
        results = [arm.variable(body.outputs[position]) for arm, body in possible]
        scope.fill(scope.variable(name), joined(scope, node, results, None, mark), Step(How.COPIED, node), results)

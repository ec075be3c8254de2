"""Inference through a Case node, which runs the body that an index selects."""

from __future__ import annotations

from explorer.graph import Case, Node
from explorer.solver.control_flow.branches import joined
from explorer.solver.engine.scope import Scope, SolveGraph
from explorer.solver.engine.terms import How, Step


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
    for position, name in enumerate(node.outputs):
        results = [arm.variable(body.outputs[position]) for arm, body in possible]
        scope.fill(scope.variable(name), joined(scope, node, results, None, mark), Step(How.COPIED, node), results)

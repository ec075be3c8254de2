"""Visits a graph's nodes in order, starting each one's rule. Facts flow back through the rules that wait."""

from __future__ import annotations

from explorer.dims import Equal
from explorer.graph import Branch, Call, Case, Control, Gate, Graph, Loop, Node, Origin, While
from explorer.solver.control_flow.branches import solve_branch
from explorer.solver.control_flow.cases import solve_case
from explorer.solver.control_flow.loops import solve_loop
from explorer.solver.control_flow.switch_merge import has_gates, solve_gated
from explorer.solver.control_flow.while_loops import solve_while
from explorer.solver.engine import forward, values
from explorer.solver.engine.operands import check_ranks, check_types
from explorer.solver.engine.rules import Rules
from explorer.solver.engine.scope import Reason, Scope
from explorer.solver.engine.symbols import Role
from explorer.solver.engine.terms import How, Step
from explorer.solver.engine.variables import Variable
from explorer.solver.facts import Fact

STATED_BY_USER = "as you stated"
DECLARED_IN_FILE = "as the file declares"


def solve_graph(scope: Scope, graph: Graph) -> None:
    """Solves a graph whose inputs are defined in `scope` already."""
    if has_gates(scope.shared.network, graph):
        return solve_gated(scope, graph, solve_node, _add_stated_and_declared)
    network = scope.shared.network
    for name in graph.values:
        value = network.values[name]
        if value.origin is Origin.WEIGHT and value.weight is not None:
            values.store(scope.define(name, None), value.weight, Step(How.STATED, note="as it is stored in the file"))
        elif value.origin is not Origin.INPUT:
            scope.define(name, network.producer(name))
    scope.settle()
    for node in graph.nodes:
        if node.gate is not Gate.INPUT and node not in scope.shared.skipped:
            solve_node(scope, node)
    return None


def solve_node(scope: Scope, node: Node) -> None:
    inputs = [scope.variable(name) if name else None for name in node.inputs]
    if scope.shared.forward_only:
        inputs = [variable and forward.isolated(variable) for variable in inputs]
    outputs = [scope.variable(name) if name else scope.define("", node) for name in node.outputs]
    rules = Rules(scope, node, outputs)
    earlier_violations = len(scope.violations)
    if defect := scope.shared.network.defects.get(node.name):
        scope.violation(Reason(node, defect))
    is_usable = check_types(rules, scope, node, inputs)
    is_usable = is_usable and check_ranks(scope, node, inputs)
    op = node.op
    if isinstance(op, While):
        rules.guarded(lambda: solve_while(scope, node, solve_graph))
    elif isinstance(op, Case):
        rules.guarded(lambda: solve_case(scope, node, op, solve_graph))
    elif isinstance(op, Loop):
        rules.guarded(lambda: solve_loop(scope, node, op, solve_graph))
    elif isinstance(op, Branch):
        rules.guarded(lambda: solve_branch(scope, node, op, solve_graph))
    elif isinstance(op, Call):
        _solve_call(rules, scope, node, inputs)
    elif not isinstance(op, Control):
        if is_usable:
            rules.start(op, inputs)
        if len(scope.violations) > earlier_violations:
            scope.set_aside(scope.violations[earlier_violations:], outputs)
    for operand, output in zip(node.signature.outputs, outputs, strict=False):
        if operand.allowed is not None and len(operand.allowed) == 1 and output.dtype.content is None:
            rules.equals(output.dtype, *operand.allowed)
    for output in outputs if scope.shared.stated or scope.shared.hints else ():
        _add_stated_and_declared(scope, output)
    if isinstance(op, Control) or not is_usable:
        scope.settle()
        for output in outputs:
            values.name_unknown_integers(output, Role.DATA)
    else:
        rules.finish(op, inputs)
    for output in outputs if scope.shared.forward_only else ():
        forward.forget_if_inexact(scope, node, output)
    if scope.shared.journal:
        scope.shared.journal.visited(node)


def _solve_call(rules: Rules, scope: Scope, node: Node, inputs: list[Variable | None]) -> None:
    """A function runs whenever its call does, so it shares the caller's scope."""
    (body,) = node.bodies
    for name, argument in zip(body.inputs, [variable for variable in inputs if variable], strict=True):
        rules.alias(scope.define(name, None), argument)
    scope.drain()
    solve_graph(scope, body)
    for output, name in zip(rules.outputs, body.outputs, strict=False):
        rules.alias(output, scope.variable(name))
    scope.drain()


def _add_stated_and_declared(scope: Scope, output: Variable) -> None:
    """What the user states must hold; what the file declares only fills what is still open."""
    if stated := scope.shared.stated.get(output.name):
        scope.drain()
        (forward.overrule if scope.shared.forward_only else impose)(scope, output, stated)
    if hint := scope.shared.hints.get(output.name):
        scope.drain()
        scope.fill(output, Fact.of(hint), Step(How.STATED, note=DECLARED_IN_FILE))
    scope.drain()


def impose(scope: Scope, variable: Variable, stated: Fact) -> None:
    known = variable.fact()
    text = f"you stated that {variable.title} is {stated}"
    rank = None if stated.shape is None else len(stated.shape)
    for cell, claim in ((variable.dtype, stated.dtype), (variable.rank, rank)):
        if cell.content is not None and claim is not None and cell.content != claim:
            return scope.violation(Reason(variable.maker, text, ((cell,),)), f"the graph makes it {known}")
    for dim, size in zip(variable.dims, stated.shape or (), strict=False):
        if size is not None and (found := dim.peek()) is not None:
            scope.learn(Equal(found, size), Reason(variable.maker, text, ((dim,),)))
    return scope.fill(variable, stated, Step(How.STATED, note=STATED_BY_USER))

"""Visits a graph's nodes in order, checking each one's signature and starting its rule.

Facts flow back through the rules that wait.
"""

from __future__ import annotations

from collections.abc import Sequence

from explorer.cancellation import check_cancelled
from explorer.dims import Equal
from explorer.graph import Branch, Call, Case, Control, Gate, Graph, Loop, Node, OperandError, Origin, While
from explorer.graph.dtypes import DType, is_integer
from explorer.graph.signature import Operand, Ranks
from explorer.graph.traversal import ancestors
from explorer.solver.control_flow.branches import solve_branch, solve_case
from explorer.solver.control_flow.loops import LoopSolver
from explorer.solver.control_flow.switch_merge import has_gates, solve_gated
from explorer.solver.control_flow.while_loops import solve_while
from explorer.solver.engine import forward, values
from explorer.solver.engine.rules import Rules
from explorer.solver.engine.scope import Reason, Scope
from explorer.solver.engine.symbols import Role
from explorer.solver.engine.terms import Cell, How, Step, Variable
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
    if scope.shared.what_if:
        return scope.shared.what_if.solve(scope, node, _solve_node)
    return _solve_node(scope, node)


def _solve_node(scope: Scope, node: Node) -> None:
    check_cancelled()
    inputs = [scope.variable(name) if name else None for name in node.inputs]
    if scope.shared.what_if:
        inputs = scope.shared.what_if.operands(scope, node, inputs)
    if scope.shared.forward_only:
        inputs = [variable and forward.isolated(variable) for variable in inputs]
    outputs = [scope.variable(name) if name else scope.define("", node) for name in node.outputs]
    rules = Rules(scope, node, outputs)
    earlier_violations = len(scope.violations)
    if defect := scope.shared.network.defects.get(node.name):
        scope.violation(Reason(node, defect))
    is_usable = check_types(rules, scope, node, inputs) and check_ranks(scope, node, inputs)
    op = node.op
    if not isinstance(op, Control):
        if is_usable:
            rules.start(op, inputs)
        if len(scope.violations) > earlier_violations:
            scope.set_aside(scope.violations[earlier_violations:], outputs)
    elif isinstance(op, While):
        rules.guarded(lambda: solve_while(scope, node, solve_graph))
    elif isinstance(op, Case):
        rules.guarded(lambda: solve_case(scope, node, op, solve_graph))
    elif isinstance(op, Loop):
        rules.guarded(lambda: LoopSolver(scope, node, op, solve_graph).solve())
    elif isinstance(op, Branch):
        rules.guarded(lambda: solve_branch(scope, node, op, solve_graph))
    elif isinstance(op, Call):
        _solve_call(rules, scope, node, inputs)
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
    if scope.shared.find_departure:
        for output in forward.forget_if_runtime_departs(scope, node, scope.shared.find_departure):
            _add_stated_and_declared(scope, output)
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


def check_types(rules: Rules, scope: Scope, node: Node, inputs: Sequence[Variable | None]) -> bool:
    """Checks containers and dtypes, and links the dtypes that must be equal. False if the op's rule cannot apply."""
    first_of_group: dict[str, Cell[DType]] = {}
    is_usable = True
    for operand, variable in zip(node.signature.inputs, inputs, strict=False):
        if variable is None:
            continue
        kind, dtype = variable.container.content, variable.dtype
        try:
            if kind is not None:
                operand.check_container(kind[0], variable.name, kind[1] and not _is_joined(variable))
        except OperandError as error:
            scope.violation(Reason(node, str(error), ((variable.container,),)))
            is_usable = False
            continue
        if dtype.content is not None:
            try:
                operand.check_dtype(dtype.content, variable.name)
            except OperandError as error:
                scope.violation(Reason(node, str(error), ((dtype,),)))
                # A rule may read integers as sizes, which floats and truth values cannot be.
                is_usable &= is_integer(dtype.content) or not all(map(is_integer, operand.allowed or ()))
                continue
        elif operand.allowed is not None and len(operand.allowed) == 1:
            rules.equals(dtype, *operand.allowed)
        if operand.group is not None and first_of_group.setdefault(operand.group, dtype) is not dtype:
            rules.equals(first_of_group[operand.group], dtype)
    for operand, output in zip(node.signature.outputs, rules.outputs, strict=False):
        if operand.group in first_of_group:
            rules.equals(output.dtype, first_of_group[operand.group])
    return is_usable


def check_ranks(scope: Scope, node: Node, inputs: Sequence[Variable | None]) -> bool:
    """Checks the ranks that are known, and requires single elements. False if the op's rule cannot apply."""
    earlier = len(scope.violations)
    for operand, variable in zip(node.signature.inputs, inputs, strict=False):
        if operand.ranks is not None and variable is not None:
            _check_rank(scope, node, operand, operand.ranks, variable)
    return len(scope.violations) == earlier


def _check_rank(scope: Scope, node: Node, operand: Operand, ranks: Ranks, variable: Variable) -> None:
    rank = variable.rank.content
    if rank is None or (rank in ranks and not (ranks.single or ranks.row)):
        return
    if rank not in ranks and ranks.at_run and not _is_checked_on_loading(scope, ranks, variable):
        ranks = ranks.at_run
    unit_axes = ranks.unit_axes(variable.dims)
    if rank not in ranks or any(isinstance(size := cell.peek(), int) and size != 1 for cell in unit_axes):
        error = operand.mismatch(variable.name, str(variable.fact()), str(ranks))
        scope.violation(Reason(node, str(error), ((variable.rank,) if rank not in ranks else tuple(unit_axes),)))
        return
    for cell in unit_axes:
        if (size := cell.peek()) is not None:
            why = f"its operand {operand.role} holds one {'element' if ranks.single else 'row'}"
            scope.learn(Equal(size, 1), Reason(node, why, ((cell,),)))


def _is_checked_on_loading(scope: Scope, ranks: Ranks, variable: Variable) -> bool:
    """Whether a runtime's shape inference sees the operand's rank. It may not after an input of undeclared rank."""
    network = scope.shared.network
    if variable.constant.peek() is not None and variable.name not in network.graph.inputs:
        return not ranks.unless_constant
    unranked = {name for name in network.graph.inputs if network.values[name].declared.shape is None}
    return not unranked or unranked.isdisjoint(ancestors(network, [variable.name]))


def _is_joined(variable: Variable) -> bool:
    """Whether the value leaves a loop or a branch. Its fact is then optional even if only its initial value is."""
    return variable.maker is not None and bool(variable.maker.bodies)

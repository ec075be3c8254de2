"""Checks a node's operands against its signature, which is what its format allows."""

from __future__ import annotations

from collections.abc import Sequence

from explorer.dims import Equal
from explorer.graph import Node, Operand, OperandError, Ranks
from explorer.graph.dtypes import DType, is_integer
from explorer.graph.traversal import ancestors
from explorer.solver.engine.rules import Rules
from explorer.solver.engine.scope import Reason, Scope
from explorer.solver.engine.terms import Cell
from explorer.solver.engine.variables import Variable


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

"""The nodes that run subgraphs, and those that use resource variables. The reader adds VAR_HANDLE."""

from __future__ import annotations

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tflite.nodes import LiteNode
from explorer.formats.tflite.records import Operator
from explorer.formats.tflite.state import CallOnce
from explorer.graph import Branch, Call, Carried, Control, Invariant, Last, OperandError, While
from explorer.ops.state.variables import ReadState, WriteState

_ROLES = {
    "CALL_ONCE": ("init",),
    "IF": ("then", "else"),
    "STABLEHLO_COMPOSITE": ("decomposition",),
    "WHILE": ("cond", "body"),
}


def called_subgraphs(operator: Operator) -> dict[str, int]:
    """The index of the subgraph for each of an operator's bodies, by its role."""
    indices = {role: operator.options.get(f"{role}_subgraph_index") for role in _ROLES.get(operator.op_type, ())}
    return {role: index for role, index in indices.items() if isinstance(index, int)}


def _control(node: LiteNode) -> Control:
    if len(called_subgraphs(node.operator)) < len(_ROLES[node.op_type]):
        raise OperandError("its options do not name the subgraphs that it runs")
    if not all((*node.inputs, *node.outputs)):
        raise OperandError("none of its inputs and outputs can be left out")
    places = range(len(node.inputs))
    if node.op_type == "IF":
        return Branch((tuple(Invariant(at, at - 1) for at in places[1:]),) * 2)
    if node.op_type != "WHILE":
        return CallOnce() if node.op_type == "CALL_ONCE" else Call()
    if len(node.outputs) != len(places):
        raise OperandError("it must have as many outputs as inputs")
    return While(tuple(Carried(at, at, at) for at in places), tuple(map(Last, places)))


TABLE: Entries = {
    "ASSIGN_VARIABLE": OpSchema("resource any ->", WriteState(has_effect=True, is_sink=True)),
    "CALL_ONCE": OpSchema("->", _control),
    "IF": OpSchema("condition:bool any*? -> any*?", _control),
    "READ_VARIABLE": OpSchema("resource -> any", ReadState()),
    "STABLEHLO_COMPOSITE WHILE": _control,
}

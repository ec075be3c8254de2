"""The `tract` domain: its state and logic ops, for use in other formats' files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from explorer.graph import Operand, OperandError, Signature
from explorer.graph.dtypes import BOOL
from explorer.ops.base.op import Op
from explorer.ops.base.promotion import Iff, Promoted
from explorer.ops.math import logic
from explorer.ops.state.stores import Load, Store

DOMAIN = "tract"

_COMPARISONS = {
    ("Equal", "Equals"): logic.EQUAL,
    ("NotEqual", "NotEquals"): logic.NOT_EQUAL,
    ("Less",): logic.LESS,
    ("LessEqual", "LessOrEqual"): logic.LESS_EQUAL,
    ("Greater",): logic.GREATER,
    ("GreaterEqual", "GreaterOrEqual"): logic.GREATER_EQUAL,
}
_ANY, _BOOL = Operand("input"), Operand("input", allowed=frozenset([BOOL]))

_OPS: dict[str, tuple[Op | Callable[[str], Op], tuple[Operand, ...]]] = {
    "Load": (Load, (_ANY,)),
    "Store": (Store, (_ANY, _ANY)),
    "Iff": (Iff(), (_BOOL, _ANY, _ANY)),
    "And": (Promoted(logic.AND, on_truth=True), (_ANY, _ANY)),
    "Or": (Promoted(logic.OR, on_truth=True), (_ANY, _ANY)),
    "Xor": (logic.XOR, (_BOOL, _BOOL)),
    "Not": (logic.NOT, (_BOOL,)),
    **{name: (Promoted(op), (_ANY, _ANY)) for names, op in _COMPARISONS.items() for name in names},
}


def find_op(
    op_type: str, attributes: Mapping[str, Any], inputs: list[str], outputs: list[str]
) -> tuple[Op, Signature] | None:
    if op_type not in _OPS:
        return None
    op, operands = _OPS[op_type]
    if len(inputs) != len(operands) or not all(inputs) or len(outputs) != 1:
        raise OperandError(
            f"it has {len(inputs)} inputs and {len(outputs)} outputs, but {op_type} takes {len(operands)} and gives 1"
        )
    if not isinstance(op, Op):
        key = attributes.get("id")
        if not isinstance(key, str) or not key:
            raise OperandError('it needs a name for its memory, such as id="acc"')
        op = op(key)
    return op, Signature(operands)

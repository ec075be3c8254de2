"""The `tract` domain: its state and logic ops, for use in other formats' files."""

from __future__ import annotations

from explorer.formats.attributes import SourceNode
from explorer.formats.op_schema import OpSchema
from explorer.formats.op_table import OpTable
from explorer.graph import Handle, OperandError
from explorer.graph.types import UNKNOWN
from explorer.ops.base.promotion import Iff, Promoted
from explorer.ops.math import logic
from explorer.ops.state.variables import ReadState, WriteState


def _variable(node: SourceNode) -> Handle:
    key = node.get("id")
    if not isinstance(key, str) or not key:
        raise OperandError('it needs a name for its memory, such as id="acc"')
    return Handle(key, UNKNOWN)


_PAIR = "a:any b:any"

TRACT = OpTable(
    "tract",
    {
        "And": OpSchema(_PAIR, Promoted(logic.AND, on_truth=True)),
        "Equal Equals": OpSchema(_PAIR, Promoted(logic.EQUAL)),
        "Greater": OpSchema(_PAIR, Promoted(logic.GREATER)),
        "GreaterEqual GreaterOrEqual": OpSchema(_PAIR, Promoted(logic.GREATER_EQUAL)),
        "Iff": OpSchema("condition:bool then:any else:any", Iff()),
        "Less": OpSchema(_PAIR, Promoted(logic.LESS)),
        "LessEqual LessOrEqual": OpSchema(_PAIR, Promoted(logic.LESS_EQUAL)),
        "Load": OpSchema("input:any", lambda node: ReadState(_variable(node), like_initial=True)),
        "Not": OpSchema("input:bool", logic.NOT),
        "NotEqual NotEquals": OpSchema(_PAIR, Promoted(logic.NOT_EQUAL)),
        "Or": OpSchema(_PAIR, Promoted(logic.OR, on_truth=True)),
        "Store": OpSchema("input:any state:any", lambda node: WriteState(_variable(node), has_effect=True)),
        "Xor": OpSchema("a:bool b:bool", logic.XOR),
    },
)

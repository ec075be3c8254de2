"""What a table says of one version of a layer type: its operands, and how to make its op."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from explorer.formats.openvino.layers import Layer
from explorer.formats.openvino.ranks import RANKS
from explorer.graph import Operand, OperandError, Signature
from explorer.graph.dtypes import BOOL, DType, parse_dtype
from explorer.ops.base.op import Op

_OPERAND = re.compile(r"(\w+)(?::([TFNWIB]))?([?*]?)")
_ALLOWED: dict[str, frozenset[DType]] = {
    "F": frozenset(map(parse_dtype, ["bf16", "f16", "f32", "f64", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"])),
    "I": frozenset(map(parse_dtype, ["int4", "i8", "i16", "i32", "i64", "uint4", "u8", "u16", "u32", "u64"])),
    "B": frozenset([BOOL]),
}
_ALLOWED |= {"N": _ALLOWED["F"] | _ALLOWED["I"], "W": _ALLOWED["I"] | _ALLOWED["B"]}
_SHARED = frozenset("TFNW")
_RANKS = {op_type.lower(): ranks for op_type, ranks in RANKS.items()}  # OpenVINO ignores case in types


@dataclass(frozen=True)
class Form:
    """`operands` reads like "data:T indices:I axis:I?".

    Those with one of these marks share a dtype: T for any, F for a float, N for a number, and W for an integer or bool.
    I is any integer and B is bool.
    One that may be left out ends in `?`, and one that may repeat in `*`.
    """

    operands: str
    op: Op | Callable[[Layer], Op]
    outputs: int | None = 1
    """None if there may be any number."""

    def signature(self, layer: Layer) -> Signature:
        """Raises OperandError if the layer has too few or too many ports."""
        listed = _OPERAND.findall(self.operands)
        least, count = sum(mark != "?" for *_, mark in listed), len(layer.inputs)
        if listed[-1][2] == "*":
            listed += listed[-1:] * (count - len(listed))
        if not least <= count <= len(listed):
            roles = ", ".join(role + " (optional)" * (mark == "?") for role, _, mark in listed)
            raise OperandError(f"it has {count} inputs, but {layer.type} of {layer.version} takes {roles}")
        if len(layer.outputs) != (self.outputs or max(len(layer.outputs), 1)):
            raise OperandError(f"it has {len(layer.outputs)} outputs, but {layer.type} gives {self.outputs or 'some'}")
        ranks = _RANKS.get(layer.type.lower(), {})
        operands = (
            Operand(role, kind if kind in _SHARED else None, _ALLOWED.get(kind), ranks=ranks.get(role))
            for role, kind, _ in listed
        )
        return Signature(tuple(operands)[:count])


Table: TypeAlias = dict[str, Form]
"""By type and the opset in which that version came, as the specification names them: "Gather-8"."""

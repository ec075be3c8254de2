"""The op tables of ONNX. Each module of this package has a `TABLE` of entries, and a `DOMAIN` unless it is the default.

onnx defines the operands of its own ops, but gives their ranks only in prose. So an entry for such an op is the op,
or a schema that names the operands whose ranks the op's rule does not check. What onnxruntime accepts beyond the
specification, such as a vector of one element for a scalar, is allowed.
"""

from __future__ import annotations

import functools
from typing import NoReturn

from explorer.formats.onnx.fallback import Fallback
from explorer.formats.onnx.nodes import DefinedSchema, find_definition
from explorer.formats.onnx.tables import experimental
from explorer.formats.op_schema import OpSchema
from explorer.formats.op_table import OpTable, entries_in
from explorer.graph import OperandError

_OLDEST_OPSET, NEWEST_OPSET = 7, 29

_ONNXRUNTIME_EXTRAS = ("LayerNormalization", "SimplifiedLayerNormalization")
"""onnxruntime's optimiser writes these into the default domain, whatever the opset."""
_EXPERIMENTAL = {key.partition("-")[0] for key in experimental.TABLE}
_SUCCESSORS = {"Scatter": "ScatterElements", "Upsample": "Resize"}


class _OnnxTable(OpTable):
    def version(self, op_type: str, opset: int) -> OpSchema | None:
        definition = find_definition(self.domain, op_type, opset)
        if definition is None and not self.domain and op_type in _EXPERIMENTAL:
            if opset < experimental.REMOVED_IN_OPSET:
                return super().version(op_type, opset)
            return _invalid(f"opset {experimental.REMOVED_IN_OPSET} removed the experimental op {op_type}")
        if definition is None:
            needs_definition = self.domain in ("", "ai.onnx.ml") and op_type not in _ONNXRUNTIME_EXTRAS
            return self._not_yet_defined(op_type, opset) if needs_definition else super().version(op_type, opset)
        if not self.domain and definition.deprecated and op_type in _SUCCESSORS:
            return _invalid(f"opset {definition.since_version} replaced {op_type} with {_SUCCESSORS[op_type]}")
        entry = super().version(op_type, definition.since_version) or OpSchema(None, Fallback)
        return DefinedSchema(entry.operands or "", entry.op, definition=definition)

    def _not_yet_defined(self, op_type: str, opset: int) -> OpSchema | None:
        """An op of a later opset or of onnxruntime's domain is invalid. Any other is unknown: a user may supply it."""
        if self.domain or opset < _OLDEST_OPSET:
            return None
        first = next((each for each in range(opset, NEWEST_OPSET + 1) if find_definition("", op_type, each)), None)
        if first:
            return _invalid(f"{op_type} needs opset {first}, but the model has opset {opset}")
        if op_type in onnx_table("com.microsoft").schemas:
            return _invalid(f"{op_type} belongs to the domain com.microsoft, but the node has the default domain")
        return None


def _invalid(reason: str) -> OpSchema:
    def refuse(node: object) -> NoReturn:
        raise OperandError(reason)

    return OpSchema(None, refuse)


@functools.cache
def onnx_table(domain: str) -> OpTable:
    types = "F:float Q:int8|uint8 W:int8|uint8"
    return _OnnxTable(domain, *entries_in(__name__, domain), types=types, newest_opset=NEWEST_OPSET)

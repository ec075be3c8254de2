"""The op tables of ONNX. Each module of this package has a `TABLE` of entries, and a `DOMAIN` unless it is the default.

onnx defines the operands of its own ops, but gives their ranks only in prose. So an entry for such an op is the op,
or a schema that names the operands whose ranks the op's rule does not check. What onnxruntime accepts beyond the
specification, such as a vector of one element for a scalar, is allowed.
"""

from __future__ import annotations

import functools

from explorer.formats.onnx.fallback import Fallback
from explorer.formats.onnx.nodes import DefinedSchema, find_definition
from explorer.formats.op_schema import OpSchema
from explorer.formats.op_table import OpTable, entries_in

NEWEST_OPSET = 29

_ONNXRUNTIME_EXTRAS = ("LayerNormalization", "SimplifiedLayerNormalization")
"""onnxruntime's optimiser writes these into the default domain, whatever the opset."""


class _OnnxTable(OpTable):
    def version(self, op_type: str, opset: int) -> OpSchema | None:
        definition = find_definition(self.domain, op_type, opset)
        if definition is None:
            needs_definition = self.domain in ("", "ai.onnx.ml") and op_type not in _ONNXRUNTIME_EXTRAS
            return None if needs_definition else super().version(op_type, opset)
        entry = super().version(op_type, definition.since_version) or OpSchema(None, Fallback)
        return DefinedSchema(entry.operands or "", entry.op, definition=definition)


@functools.cache
def onnx_table(domain: str) -> OpTable:
    types = "F:float Q:int8|uint8 W:int8|uint8"
    return _OnnxTable(domain, *entries_in(__name__, domain), types=types, newest_opset=NEWEST_OPSET)

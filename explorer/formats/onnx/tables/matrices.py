"""Matrix products."""

from __future__ import annotations

from explorer.formats.onnx.nodes import Table
from explorer.ops.matrices import MatMul

TABLES: dict[str, Table] = {"": {"MatMul": MatMul()}}

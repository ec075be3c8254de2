"""Strings. Splitting, normalising and matching them are left to the fallback."""

from __future__ import annotations

from explorer.formats.onnx.nodes import Table
from explorer.ops.array import strings

TABLES: dict[str, Table] = {"": {"StringConcat": strings.JOIN}}

"""Gathering and scattering."""

from __future__ import annotations

from explorer.formats.onnx.nodes import Table
from explorer.ops.indexing import Gather

TABLES: dict[str, Table] = {"": {"Gather": lambda node: Gather(node["axis"])}}

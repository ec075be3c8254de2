"""Strings. Splitting, normalising and matching them are left to the fallback."""

from __future__ import annotations

import numpy as np

from explorer.formats.onnx.nodes import Table
from explorer.ops.elementwise import Elementwise

TABLES: dict[str, Table] = {"": {"StringConcat": Elementwise(np.add, "Joins strings, element by element.")}}

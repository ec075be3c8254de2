"""onnxruntime as an engine. It is an optional dependency, and is imported only when it is needed."""

from __future__ import annotations

import importlib
from typing import Any

from explorer.errors import InputError

ONNXRUNTIME = "onnxruntime"


def import_onnxruntime() -> Any:
    try:
        return importlib.import_module(ONNXRUNTIME)
    except ImportError:
        raise InputError(
            "onnxruntime is not installed. Get it with: pip install 'tensor-graph-explorer[onnxruntime]'"
        ) from None


def has_onnxruntime() -> bool:
    try:
        import_onnxruntime()
    except InputError:
        return False
    return True

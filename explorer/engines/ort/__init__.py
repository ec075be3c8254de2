"""onnxruntime as an engine. It is an optional dependency, and is imported only when it is needed."""

from __future__ import annotations

import importlib
import sys
from importlib.util import find_spec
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
    """Whether onnxruntime is installed. It is not imported, since that takes a while."""
    return sys.modules[ONNXRUNTIME] is not None if ONNXRUNTIME in sys.modules else bool(find_spec(ONNXRUNTIME))

"""onnxruntime as an engine. It is an optional dependency, and is imported only when it is needed."""

from __future__ import annotations

import importlib
import sys
from importlib.util import find_spec
from typing import Any

from explorer.errors import InputError

ONNXRUNTIME = "onnxruntime"
CPU = "CPUExecutionProvider"


def import_onnxruntime() -> Any:
    try:
        return importlib.import_module(ONNXRUNTIME)
    except ImportError:
        raise InputError(
            "onnxruntime is not installed. Get it with: pip install 'tensor-graph-explorer[onnxruntime]'"
        ) from None


def quiet_options(level: str = "ORT_DISABLE_ALL") -> Any:
    """Session options that log nothing. By default, the session runs its graph as it is written."""
    runtime = import_onnxruntime()
    options = runtime.SessionOptions()
    options.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, level)
    options.log_severity_level = 4  # its errors are raised as well
    return options


def has_onnxruntime() -> bool:
    """Whether onnxruntime is installed. It is not imported, since that takes a while."""
    return sys.modules[ONNXRUNTIME] is not None if ONNXRUNTIME in sys.modules else bool(find_spec(ONNXRUNTIME))

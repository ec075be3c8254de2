"""Tensor Graph Explorer: a debugger for tensor graphs that lives in Jupyter.

What neither this module nor `explorer.ext` exports is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from explorer.api.model import Model, load
from explorer.errors import ExplorerError
from explorer.graph import Quantisation
from explorer.ops.base.custom import register_op
from explorer.settings import limits
from explorer.solver import Fact

if TYPE_CHECKING:
    from explorer import examples
    from explorer.api.comparison import compare
    from explorer.api.generation import generate
    from explorer.api.input_spec import InputSpec
    from explorer.api.model_diff import diff
    from explorer.api.sensitivity import sensitivity
    from explorer.views.tensors.figures import plot
    from explorer.widgets.explorer import explore
    from explorer.widgets.replay import replay
    from explorer.widgets.standalone import GraphView, Timeline
    from explorer.widgets.tensor import TensorView

__all__ = [
    "ExplorerError",
    "Fact",
    "GraphView",
    "InputSpec",
    "Model",
    "Quantisation",
    "TensorView",
    "Timeline",
    "compare",
    "diff",
    "examples",
    "explore",
    "generate",
    "limits",
    "load",
    "plot",
    "register_op",
    "replay",
    "sensitivity",
]

_SLOW_TO_IMPORT = {
    "GraphView": "explorer.widgets.standalone",
    "InputSpec": "explorer.api.input_spec",
    "TensorView": "explorer.widgets.tensor",
    "Timeline": "explorer.widgets.standalone",
    "compare": "explorer.api.comparison",
    "diff": "explorer.api.model_diff",
    "explore": "explorer.widgets.explorer",
    "generate": "explorer.api.generation",
    "load_ipython_extension": "explorer.widgets.magic",
    "plot": "explorer.views.tensors.figures",
    "replay": "explorer.widgets.replay",
    "sensitivity": "explorer.api.sensitivity",
}


def __getattr__(name: str) -> Any:
    if name in ("examples", "ext"):
        return importlib.import_module(f"explorer.{name}")
    if name not in _SLOW_TO_IMPORT:
        raise AttributeError(f"module 'explorer' has no attribute {name!r}")
    return getattr(importlib.import_module(_SLOW_TO_IMPORT[name]), name)


def __dir__() -> list[str]:
    return __all__

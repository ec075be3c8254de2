"""Tensor Graph Explorer: a debugger for tensor graphs that lives in Jupyter.

What this module does not export is internal.
"""

from explorer.api.model import Model, load
from explorer.errors import ExplorerError
from explorer.ops.custom import register_op
from explorer.solver import Fact

__all__ = ["ExplorerError", "Fact", "Model", "load", "register_op"]

"""Tensor Graph Explorer: a debugger for tensor graphs that lives in Jupyter.

What this module does not export is internal.
"""

from explorer.api.model import Model, load
from explorer.errors import ExplorerError

__all__ = ["ExplorerError", "Model", "load"]

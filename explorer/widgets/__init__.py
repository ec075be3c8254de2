"""The notebook widget and its parts. Only this package knows Jupyter's widgets."""

from explorer.widgets.explorer import Explorer, explore

__all__ = ["Explorer", "explore"]

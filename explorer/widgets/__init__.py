"""The notebook widget and its parts. Only this package knows Jupyter's widgets."""

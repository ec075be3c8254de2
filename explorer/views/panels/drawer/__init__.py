"""The HTML of the tabs along the foot of the widget."""

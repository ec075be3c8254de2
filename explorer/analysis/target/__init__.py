"""Checks a model against what a runtime or a device supports."""

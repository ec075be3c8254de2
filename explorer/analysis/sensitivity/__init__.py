"""Measures which quantised nodes harm the outputs, and chooses nodes to leave in float."""

"""Judges the graph optimisations of onnxruntime, with a diff and a comparison."""

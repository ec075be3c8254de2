"""Axis tracing: which axes of later values an axis flows into."""

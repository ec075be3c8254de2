"""Simulates a run in float16 or bfloat16, to find what lower precision breaks."""

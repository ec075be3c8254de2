"""Kernels for quantised tensors, which give the same integers as LiteRT's reference kernels.

LiteRT computes some scales in float32 and others in float64, and the last bit can change a result. So a scale here is
a NumPy float32, as the file stores it, and is widened only where LiteRT widens it.
"""

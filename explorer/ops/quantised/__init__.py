"""Quantising and dequantising, and layers that work on quantised tensors."""

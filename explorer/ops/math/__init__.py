"""Arithmetic, logic, casts, reductions, matrix products and random numbers."""

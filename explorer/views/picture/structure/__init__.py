"""Finds a model's architecture from its ops and wiring alone. It only groups nodes, and never changes them."""

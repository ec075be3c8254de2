"""Pairs the values, weights and nodes of one side with those of the other. `methods.py` has the order of methods."""

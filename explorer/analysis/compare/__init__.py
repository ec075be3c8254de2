"""Compares a model with a second model, a runtime or saved tensors. `pipeline.py` has the stages."""

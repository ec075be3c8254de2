"""Replaces what is known without running by constants, without changing what the model computes."""

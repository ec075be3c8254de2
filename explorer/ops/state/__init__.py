"""Ops that read and write tensors which outlive a run."""

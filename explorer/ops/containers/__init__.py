"""Ops on values that hold tensors: sequences, lists, arrays, stacks, optionals and maps."""

"""What ops are built from: the Op contract, wrappers, composites and shared operand checks."""

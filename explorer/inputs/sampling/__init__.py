"""Sample inputs that a model accepts."""

"""Finds the cause of a conflict, by testing which change to the model would remove it."""

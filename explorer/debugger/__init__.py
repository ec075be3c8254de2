"""Stepping, breakpoints and history, on the evaluator's machine."""

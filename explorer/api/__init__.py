"""Thin public objects that join results to their views."""

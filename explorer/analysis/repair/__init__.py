"""Frees sizes that an export has baked in."""

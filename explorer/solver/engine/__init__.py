"""Constraint propagation: cells, terms, scopes, and the vocabulary in which ops write their rules."""

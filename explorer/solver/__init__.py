"""Infers dtypes, shapes and small values, forwards and backwards, and keeps the reasons."""

from explorer.solver.facts import Fact, parse_fact
from explorer.solver.rules import Rules
from explorer.solver.terms import Cell, Term, given
from explorer.solver.variables import Items, Variable

__all__ = ["Cell", "Fact", "Items", "Rules", "Term", "Variable", "given", "parse_fact"]

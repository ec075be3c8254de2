"""Infers dtypes, shapes and small values, forwards and backwards, and keeps the reasons."""

from explorer.solver.engine.rules import Rules
from explorer.solver.engine.terms import Cell, Items, Term, Variable, given
from explorer.solver.facts import Fact, parse_fact

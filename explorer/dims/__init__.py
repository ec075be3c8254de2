"""Symbolic sizes: integer polynomials over symbols, floor divisions, minima, maxima, broadcasts and rounded floats."""

from explorer.dims.algebra import Dim, Size, bounds, ceil_div, product, symbol, symbols_of
from explorer.dims.choices import broadcast, clamp, is_equal, is_less, maximum, minimum, select, tidy, truncating_div
from explorer.dims.conditions import AtMost, Broadcastable, Condition, Equal
from explorer.dims.constraints import Constraint, ConstraintStore, Contradiction
from explorer.dims.floats import Real
from explorer.dims.guarantee import guaranteed_bounds
from explorer.dims.parsing import SymbolTable, identifier, parse_conditions, parse_size
from explorer.dims.substitution import evaluate, substitute

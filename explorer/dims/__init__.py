"""Symbolic sizes: integer polynomials over symbols, floor divisions, minima, maxima and broadcasts."""

from explorer.dims.algebra import (
    Dim,
    Size,
    bounds,
    broadcast,
    ceil_div,
    clamp,
    evaluate,
    is_equal,
    is_less,
    maximum,
    minimum,
    product,
    select,
    substitute,
    symbol,
    symbols_of,
    tidy,
    truncating_div,
)
from explorer.dims.conditions import AtMost, Broadcastable, Condition, Equal
from explorer.dims.knowledge import Contradiction, Knowledge, Lesson
from explorer.dims.parsing import SymbolTable, identifier, parse_conditions, parse_size
from explorer.dims.ratio import Ratio

__all__ = [
    "AtMost",
    "Broadcastable",
    "Condition",
    "Contradiction",
    "Dim",
    "Equal",
    "Knowledge",
    "Lesson",
    "Ratio",
    "Size",
    "SymbolTable",
    "bounds",
    "broadcast",
    "ceil_div",
    "clamp",
    "evaluate",
    "identifier",
    "is_equal",
    "is_less",
    "maximum",
    "minimum",
    "parse_conditions",
    "parse_size",
    "product",
    "select",
    "substitute",
    "symbol",
    "symbols_of",
    "tidy",
    "truncating_div",
]

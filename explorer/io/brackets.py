"""Finds where a closing bracket is missing. A parser notices only at the next word, which may be lines later."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+\'"""
_STRING_OR_COMMENT = re.compile(rf"({_STRING}|=>)|#.*|<!--(?s:.*?)-->")
_BRACKET = re.compile(r"[][(){}<>]")
_ASSIGNMENT = re.compile(r"=(?!>)")


class MissingBracket(NamedTuple):
    line: int
    column: int
    cause: str


def missing_bracket(lines: Sequence[str], line: int, column: int) -> MissingBracket | None:
    """The end of an earlier line, if the error at this place comes from a bracket that was not closed there.

    Lines and columns count from 1.
    """
    code = _STRING_OR_COMMENT.sub(_masked, "\n".join(lines)).split("\n")
    opened: list[tuple[str, int]] = []
    for number, text in enumerate(code[: line - 1], 1):
        for bracket in _BRACKET.findall(text):
            if bracket in _CLOSERS:
                opened.append((bracket, number))
            elif opened:
                opened.pop()
    if not opened:
        return None
    bracket, opened_in = opened[-1]
    if lines[line - 1].startswith(_CLOSERS[bracket], column - 1):
        return None
    totals = Counter(_BRACKET.findall("".join(code)))
    starts_line = not code[line - 1][: column - 1].strip()
    # After `y = Add (a,` the parser takes the next line's first name for an operand, and stops at its `=`.
    starts_node = bracket == "(" and _ASSIGNMENT.match(lines[line - 1], column - 1)
    if totals[bracket] <= totals[_CLOSERS[bracket]] or not (starts_line or starts_node):
        return None
    last = max(number for number in range(opened_in, line) if code[number - 1].strip())
    which = "" if opened_in == last else f" to close the '{bracket}' of line {opened_in}"
    return MissingBracket(last, len(code[last - 1].rstrip()) + 1, f"expected '{_CLOSERS[bracket]}'{which}")


def _masked(match: re.Match[str]) -> str:
    """Hides the brackets in a string, an arrow or a comment, and keeps all lines and columns."""
    return re.sub(".", "_" if match[1] else " ", match[0])

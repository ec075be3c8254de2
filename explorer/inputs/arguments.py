"""Checks on the plain arguments of public methods."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Iterable, Mapping
from typing import Any

from explorer.errors import InputError
from explorer.graph import Node


def whole_number(number: Any, option: str, least: int = 0) -> int:
    """A float such as 64e6 will do, if it is whole."""
    try:
        found = operator.index(int(number) if isinstance(number, float) and number.is_integer() else number)
    except TypeError:
        found = least - 1
    if found < least:
        raise InputError(f"`{option}` must be a whole number from {least} up, not {number!r}.")
    return found


def relative_error(number: Any, option: str) -> float:
    if not isinstance(number, numbers.Real) or not 0 <= float(number) < math.inf:
        raise InputError(f"`{option}` is a relative error such as 0.01, not {number!r}.")
    return float(number)


def several(items: Any, option: str, what: str) -> list[Any]:
    """One name or node counts as a list of one, and None as an empty one."""
    if items is None or isinstance(items, str | Node):
        return [] if items is None else [items]
    found = list(items) if isinstance(items, Iterable) else [items]
    if all(isinstance(item, str | Node) for item in found):
        return found
    raise InputError(f"`{option}` is a list of {what}, not {items!r}.")


def conditions(assume: Any) -> list[str]:
    """The `assume` option as a list of texts. A dict gives the number of each symbol or input."""
    if isinstance(assume, Mapping):
        return [f"{name} == {number}" for name, number in assume.items()]
    return several(assume, "assume", "conditions such as 'H % 32 == 0'")


def by_name(entries: Any, option: str, what: str) -> dict[str, Any]:
    if entries is None or (isinstance(entries, Mapping) and all(isinstance(key, str) for key in entries)):
        return dict(entries or {})
    raise InputError(f"`{option}` is a dict from {what}, not a {type(entries).__name__}.")

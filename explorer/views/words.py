"""Numbers, names and columns as people read them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from explorer.graph import Array
from explorer.graph.dtypes import is_float


def shorten(text: str, limit: int) -> str:
    """Shortens text to `limit` characters by cutting out the middle, since names tend to differ at their ends."""
    text = " ".join(text.splitlines())
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[limit // 2 + 1 - limit :]}"


def significant(number: float, digits: int) -> str:
    """A float to that many digits, or to more if it would look like a whole number that it is not."""
    while (text := f"{number:.{digits}g}").lstrip("-").isdigit() and float(text) != number:
        digits += 1
    return text.replace("nan", "NaN")


def element(value: Any, *, exact: bool = False) -> str:
    """One element of a tensor. A float has four digits or, if `exact`, enough to tell it from every other float."""
    if isinstance(value, str):
        return repr(str(value))
    if isinstance(value, complex | np.complexfloating):
        return str(value).strip("()") if exact else f"{complex(value):.4g}"
    if isinstance(value, float) or (isinstance(value, np.generic) and is_float(value.dtype)):
        return str(value).removesuffix(".0").replace("nan", "NaN") if exact else significant(float(value), 4)
    return str(value)


def elements(array: Array, *, exact: bool = False) -> str:
    """All of a small tensor, on one line."""
    if array.ndim == 0:
        return element(array[()], exact=exact)
    return f"[{', '.join(elements(array[index, ...], exact=exact) for index in range(len(array)))}]"


def columns(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    """Lines in which the cells of the rows are aligned."""
    table = list(rows)
    widths = [min(max(map(len, column)), 60) for column in zip(*table, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in table]

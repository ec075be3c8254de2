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


def element(value: Any) -> str:
    """One element of a tensor: a float to four digits, anything else exactly."""
    if isinstance(value, str):
        return repr(str(value))
    if isinstance(value, complex | np.complexfloating):
        return f"{complex(value):.4g}"
    if isinstance(value, float) or (isinstance(value, np.generic) and is_float(value.dtype)):
        return f"{float(value):.4g}".replace("nan", "NaN")
    return str(value)


def elements(array: Array) -> str:
    """All of a small tensor, on one line."""
    if array.ndim == 0:
        return element(array[()])
    return f"[{', '.join(elements(array[index, ...]) for index in range(len(array)))}]"


def columns(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    """Lines in which the cells of the rows are aligned."""
    table = list(rows)
    widths = [min(max(map(len, column)), 60) for column in zip(*table, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in table]

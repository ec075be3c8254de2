"""Writes records as CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def csv_text(columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front. None is an empty cell."""
    text = io.StringIO()
    # A spreadsheet that splits at semicolons would find new cells inside text that is not quoted.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(record[column]) for column in columns] for record in records)
    return text.getvalue()


def _cell(item: Any) -> Any:
    if isinstance(item, tuple | list):
        return " ".join(map(str, item))
    if isinstance(item, str) and (item.startswith(_FORMULA_STARTS) or item.lstrip().startswith(_FORMULA_STARTS)):
        return f"'{item}"
    return item

"""Reads a table from a CSV file or a pandas DataFrame. Cells stay as they are until a model's dtype is known."""

from __future__ import annotations

import csv
import io
import math
import numbers
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array
from explorer.io.files import File
from explorer.io.texts import decode_unicode
from explorer.notes import note
from explorer.phrases import count, quoted

SUFFIXES = (".csv", ".tsv")

_DELIMITERS = [",", ";", "\t", "|"]
_SAMPLE = 8192  # the delimiter is found from the lines that hold this many characters
_INTEGER = re.compile(r"[+-]?[0-9]{1,20}")
_REAL = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf(?:inity)?)")
_FORMATTED = re.compile(r"[-+(]?[$€£¥]?\s?[0-9][0-9.,'’\s]*(?:[eE][+-]?[0-9]+)?[%$€£¥)]?")
_GROUPED = re.compile(r"\s*[+-]?[0-9]{1,3}(?: [0-9]{3})*(?:\.[0-9]+)?\s*")
_STATED_DELIMITER = re.compile(r'"?sep=([,;\t|])"?$', re.IGNORECASE | re.MULTILINE)  # Excel reads such a first line
_WORDS = {"true": 1, "false": 0} | dict.fromkeys(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"), math.nan)


@dataclass(frozen=True)
class Table:
    columns: Sequence[Array]
    """Each holds numbers, or objects with None for a missing cell."""
    names: Sequence[str] | None
    """None if there is no header."""
    source: str
    lines: Sequence[int] | None = None
    """For a file, the line on which each row starts."""

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def title(self, column: int) -> str:
        return f"column '{self.names[column]}'" if self.names else f"column {column + 1}"

    def place(self, row: int, column: int) -> str:
        """Where a cell is, for a message."""
        return f"{self.title(column)} of {self.source}, " + (f"line {self.lines[row]}" if self.lines else f"row {row}")


def number_in(cell: Any) -> int | float | None:
    """The number in a cell: NaN if the cell is missing, and None if it holds something else."""
    if isinstance(cell, str):
        text = cell.strip().lower().replace("−", "-")
        return int(text) if _INTEGER.fullmatch(text) else _real(text) if _REAL.fullmatch(text) else _WORDS.get(text)
    if isinstance(cell, numbers.Integral | np.bool_):
        return int(cell)
    return math.nan if cell is None else float(cell) if isinstance(cell, numbers.Real | Decimal) else None


def _real(text: str) -> int | float:
    """A large whole number, such as an id that was saved with `.0`, keeps the digits that a float would lose."""
    return int(Decimal(text)) if 2**53 <= abs(number := float(text)) <= 2**64 else number


def is_formatted_number(cell: Any) -> bool:
    """Whether a cell looks like `1,5`, `1 000` or `5%`, whose value depends on the writer's conventions."""
    return isinstance(cell, str) and _FORMATTED.fullmatch(cell.strip()) is not None


def as_table(data: Any) -> Table | None:
    """The data as a Table, if it is one or is a pandas DataFrame; otherwise None."""
    if isinstance(data, Table):
        return data
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(data, pandas.DataFrame):
        return None
    names = None if isinstance(data.columns, pandas.RangeIndex) else [str(name) for name in data.columns]
    return Table([cells_of(series) for _, series in data.items()], names, "the DataFrame")


def is_series(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.Series)


def cells_of(column: Any) -> Array:
    """A Series, an array or a list as a column of a Table."""
    if isinstance(dtype := getattr(column, "dtype", None), np.dtype) and dtype.kind in "biuf":
        return np.asarray(column)
    cells = np.array(column, object)
    return np.where(column.isna(), None, cells) if is_series(column) else cells  # type: ignore[call-overload]


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def read_table(file: File) -> Table:
    """Reads a CSV file, without its titles, its empty rows and columns, and the index that pandas writes."""
    rows = parsed = _parse(file)
    if not (filled := [row for row in rows if row.filled]):
        raise InputError(f"{file} is a table with no rows. Save it again with its data.")
    if any(len(row.cells) > 1 for row in filled):
        rows = _without_titles(filled, file)
    else:  # in a table of one column, a missing cell is written as ""
        rows = [row for row in rows if row.cells and row.line >= filled[0].line]
    first, width = rows[0], max(len(row.cells) for row in rows)
    used = [at for at in range(width) if any("".join(row.cells[at : at + 1]).strip() for row in rows)]
    _check_widths(rows, used[-1] + 1, file)
    rows = [_Row(line, [cells[at] for at in used]) for line, cells in rows]
    names = [cell.strip() for cell in rows[0].cells] if _starts_with_header(rows) else None
    if names is None and _counts_from_zero(rows[0].cells):
        note(f"Line {first.line} of {file} is taken as data. If it is a header, give the columns names.")
    elif names and any(map(_is_number, names)):
        note(f"Line {first.line} of {file} is taken as the header: {quoted(names)}.")
    if names is None and (empty := sorted(set(range(width)) - set(used))):
        note(f"Column {empty[0] + 1} of {file} is empty, so it is left out. For missing values, write NaN.")
    if not (body := rows[1:] if names else rows):
        raise InputError(f"{file} has the header {quoted(names or ())}, but no rows below it. Add the data.")
    _note_empty_rows(body, parsed, file)
    columns = list(np.array([row.cells for row in body], object).T)
    if names and len(names) > 1 and names[0] in ("", "Unnamed: 0"):
        note(f"The first column of {file} has no name, so it is taken as an index and left out.")
        names, columns = names[1:], columns[1:]
    return Table(columns, names, str(file), [row.line for row in body])


def _parse(file: File) -> list[_Row]:
    text = decode_unicode(file.read(), file)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{file} has a NUL character in line {line}, so it is damaged or is not text. Save it as CSV.")
    if stated := _STATED_DELIMITER.match(text):
        delimiter, text = stated[1], text[stated.end() :]  # an empty line stays, so the others keep their numbers
    else:
        delimiter = _delimiter(text[: text.find("\n", _SAMPLE) + 1 or None])
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append(_Row(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file} is not valid CSV from line {line}: {error}. Check the quotes there.") from None
    return rows


def _delimiter(sample: str) -> str:
    """Numbers with spaces between them, as `numpy.savetxt` writes, are columns unless they could be thousands."""
    import clevercsv  # slow to import

    lines = sample.strip().splitlines()
    if all(map(_REAL.fullmatch, sample.lower().replace("nan", "0").split())) and "\t" not in sample:
        return "," if all(map(_GROUPED.fullmatch, lines)) or len(lines) == len(sample.split()) else " "
    dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS)
    return (dialect and dialect.delimiter) or ","


def _note_empty_rows(kept: list[_Row], parsed: list[_Row], file: File) -> None:
    """An empty row among the data may stand for missing values, and without it the later rows move up."""
    lines, is_column = {row.line for row in kept}, len(kept[0].cells) == 1
    between = (row for row in parsed if kept[0].line < row.line < kept[-1].line)
    if empty := [row.line for row in between if row.line not in lines and (row.cells or is_column)]:
        note(f"Line {empty[0]} of {file} is empty, so it is left out. For missing values, write NaN.")


def _without_titles(rows: list[_Row], file: File) -> list[_Row]:
    """Drops the lines of one cell above a header, such as a title or a comment."""
    start = next((at for at, row in enumerate(rows) if row.filled > 1), 0)
    has_header = rows[start].filled == max(row.filled for row in rows) and _starts_with_header(rows[start:])
    if not start or not has_header or any(row.cells[0].strip() == "" for row in rows[:start]):
        return rows
    note(f"The table in {file} starts on line {rows[start].line}. What is above it is left out.")
    return rows[start:]


def _check_widths(rows: list[_Row], width: int, file: File) -> None:
    """Refuses a row that lacks cells, or that has more than the first. Empty cells at the right do not count."""
    first = rows[0]
    if len(first.cells) < width:
        odd = next(row for row in rows if "".join(row.cells[len(first.cells) :]).strip())
        advice = "Write decimals with a point, and put quotes around text that holds the separator."
    elif short := [row for row in rows if len(row.cells) < width]:
        odd, advice = short[0], "Complete that line, or remove it."
    else:
        return
    raise InputError(
        f"Line {odd.line} of {file} has {count(len(odd.cells), 'cell')}, but line {first.line} has "
        f"{len(first.cells)}. {advice}"
    )


def _is_number(cell: str) -> bool:
    number = number_in(cell)
    return is_formatted_number(cell) if number is None else not math.isnan(number)


def _counts_from_zero(cells: list[str]) -> bool:
    """Whether the cells are the names that pandas gives to the columns of an array."""
    return len(cells) > 1 and cells == [str(at) for at in range(len(cells))]


def _starts_with_header(rows: list[_Row]) -> bool:
    """Whether the first row has only words, or the column numbers that pandas writes.

    A row such as `age,2023,2024` counts too, if a name is above a number and its numbers are whole and rising.
    """
    top, below = rows[0].cells, rows[1].cells if len(rows) > 1 else []
    words = [number_in(cell) is None and not _is_number(cell) for cell in top]
    if any(words):
        if not (figures := [cell.strip() for cell in top if _is_number(cell)]):
            return True
        pairs = zip(words, top, below, strict=False)
        has_name = any(is_word and name.strip()[:1].isalpha() and _is_number(cell) for is_word, name, cell in pairs)
        return has_name and all(map(str.isdecimal, figures)) and bool((np.diff(list(map(float, figures))) > 0).all())
    if top[0] == "":
        return _counts_from_zero(top[1:]) and below[:1] == ["0"]
    return _counts_from_zero(top) and bool(below) and all("." in cell for cell in below)

"""Fills a lookup table from a text file."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.formats.tensorflow.assets import Assets
from explorer.formats.tensorflow.strings import parse_number
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import STRING
from explorer.io.texts import decode_string
from explorer.ops.state.lookup_tables import FillTable, TableHandle

_WHOLE_LINE, _LINE_NUMBER = -2, -1


class FillFromText(FillTable):
    """Fills a lookup table from one of the model's text files, with an entry for each line."""

    assets: Assets
    key_column: int
    value_column: int
    """A column counts from 0. It may also be -1 for the line's number, or -2 for the whole line."""
    size: int
    """How many lines to read; -1 for all."""
    delimiter: str
    first_number: int

    def contents(self, table: TableHandle, *operands: Array) -> tuple[Array, ...]:
        path = operands[0].item()
        lines = decode_string(self.assets.read(path)).replace("\r", "").split("\n")
        lines = lines if lines[-1] else lines[:-1]
        if len(lines) < self.size:
            raise OperandError(f"{path!r} has {len(lines)} lines, but the table needs {self.size}")
        lines = lines if self.size < 0 else lines[: self.size]
        if "" in lines:
            raise OperandError(f"line {lines.index('') + 1} of {path!r} is empty")
        columns = (self.key_column, table.key_dtype), (self.value_column, table.content.dtype)
        return tuple(self._column(path, lines, column, dtype) for column, dtype in columns)

    def _column(self, path: str, lines: list[str], column: int, dtype: Any) -> Array:
        if column == _LINE_NUMBER:
            return np.arange(len(lines), dtype=np.int64) + self.first_number
        cells = []
        for number, line in enumerate(lines, 1):
            try:
                cell = line if column == _WHOLE_LINE else line.split(self.delimiter)[column]
                cells.append(cell if dtype == STRING else parse_number(cell, dtype))
            except IndexError:
                raise OperandError(f"line {number} of {path!r} has no column {column}") from None
            except OperandError as error:
                raise OperandError(f"in line {number} of {path!r}, {error}") from None
        return np.array(cells, dtype)

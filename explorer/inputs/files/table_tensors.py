"""Converts a table to a model's inputs: one matrix, or one tensor for each column."""

from __future__ import annotations

import math
import re
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.errors import InputError, suggestion
from explorer.graph import Array, Container, ValueType
from explorer.graph.dtypes import BOOL, FLOAT64, STRING, DType, dtype_name, integer_range, is_integer
from explorer.inputs.files.tables import Table, cells_of, is_formatted_number, is_series, number_in
from explorer.io.texts import decode_string
from explorer.notes import note
from explorer.phrases import count, quoted

_MOST_LISTED = 12


def table_inputs(table: Table, expected: Mapping[str, ValueType]) -> dict[str, Array]:
    """The inputs by name. Columns are matched by their names, or in order if the table has no header."""
    takers = [name for name, declared in expected.items() if _takes_a_column(declared)]
    if table.names is None and len(table.columns) == len(takers) > 1:
        places = {name: at for at, name in enumerate(takers)}
    else:
        places = {name: at for name in takers if (at := _column_called(table, name)) is not None}
    if len(expected) == 1 and not places:
        return {name: from_table(f"Input '{name}'", table, declared) for name, declared in expected.items()}
    if not takers:
        raise InputError(f"The model has {count(len(expected), 'input')}. Say which takes {table.source}, by name.")
    if missing := [name for name in takers if name not in places]:
        raise InputError(
            f"There is no column for {quoted(missing)} in {table.source}.{suggestion(missing[0], table.names or ())} "
            f"It has {_listing(table)}. Name each column after its input."
        )
    if unused := [name for at, name in enumerate(table.names or ()) if at not in places.values()]:
        note(f"The model has no input for these columns of {table.source}, so they are left out: {quoted(unused)}.")
    return {name: _shaped(_converted(table, at, expected[name].dtype), expected[name]) for name, at in places.items()}


def from_table(what: str, table: Table, expected: ValueType) -> Array:
    """The whole table as one tensor, with a row for each of its rows."""
    shape, width = (None, None) if expected.shape is None else expected.shape, len(table.columns)
    if len(shape) < 2:
        is_fit = width == 1 or len(table) == 1
    else:
        row = [size for size in shape[1:] if isinstance(size, int)]
        is_whole_row = len(row) == len(shape) - 1 and math.prod(row) == width
        is_fit = is_whole_row or shape[-1] == width or not isinstance(shape[-1], int)
    if not (is_fit and width):
        raise InputError(
            f"{what} is {expected}, but {table.source} has {count(len(table), 'row')} and {_listing(table)}.",
            advice="Give just the columns that the model takes, in its order.",
        )
    dtype = expected.dtype or _natural_dtype(table)
    if dtype == STRING and table.names and table.lines:
        note(f"The first row of {table.source} is taken as the header: {quoted(table.names)}.")
    matrix = np.stack([_converted(table, at, dtype) for at in range(width)], axis=1)
    if len(shape) < 2:
        return matrix.reshape(() if shape == () and matrix.size == 1 else -1)
    return matrix.reshape(len(table), *row) if is_whole_row else matrix[(None,) * (len(shape) - 2)]


def is_column_input(expected: ValueType) -> bool:
    """Whether an input is `[N, 1]`."""
    return expected.container is Container.TENSOR and expected.shape is not None and expected.shape[1:] == (1,)


def as_column(name: str, data: Any, expected: ValueType) -> Any:
    """Converts a Series for a vector, or a vector or a lone value for an `[N, 1]` input. Other data is unchanged."""
    if isinstance(data, list | tuple):
        is_vector = all(cell is None or np.isscalar(cell) for cell in data)
    else:
        is_vector = np.isscalar(data) or (type(data) is np.ndarray and data.ndim == 1 and data.dtype.kind in "biufOSU")
    if not ((is_series(data) and _takes_a_column(expected)) or (is_vector and is_column_input(expected))):
        return data
    table = Table([cells_of(data).reshape(-1)], [name], "the inputs")
    return _shaped(_converted(table, 0, expected.dtype), expected)


def _takes_a_column(expected: ValueType) -> bool:
    return is_column_input(expected) or (expected.container is Container.TENSOR and len(expected.shape or ()) == 1)


def _shaped(column: Array, expected: ValueType) -> Array:
    return column[:, None] if is_column_input(expected) else column


def _listing(table: Table) -> str:
    names = f": {quoted(table.names, _MOST_LISTED)}" if table.names else ", with no header"
    return count(len(table.columns), "column") + names


def _column_called(table: Table, name: str) -> int | None:
    """Converters replace the punctuation in a column's name, so an exact match is only the first choice."""
    for spelling in (str, lambda text: re.sub(r"[\W_]", "", text.removesuffix(":0")).casefold()):
        found = [at for at, each in enumerate(table.names or ()) if spelling(each) == spelling(name)]
        if len(found) > 1:
            raise InputError(f"There are {len(found)} columns for '{name}' in {table.source}. Keep one of them.")
        if found:
            return found[0]
    return None


def _natural_dtype(table: Table) -> DType:
    """The dtype for an input that declares none."""
    if all(column.dtype != STRING for column in table.columns):
        return np.result_type(*{column.dtype for column in table.columns})
    cells = (cell for column in table.columns for cell in column)
    return STRING if all(number_in(cell) is None for cell in cells) else FLOAT64


def _converted(table: Table, column: int, dtype: DType | None) -> Array:
    dtype = dtype or _natural_dtype(Table([table.columns[column]], None, table.source))
    return _texts(table, column) if dtype == STRING else _numbers(table, column, dtype)


def _texts(table: Table, column: int) -> Array:
    texts = np.array([_text(cell) for cell in table.columns[column].tolist()], STRING)
    if table.lines and (padded := [row for row, text in enumerate(texts) if text != text.strip()]):
        note(f"The text {texts[padded[0]]!r:.60} in {table.place(padded[0], column)}, keeps the spaces around it.")
    return texts


def _text(cell: Any) -> str:
    """A missing cell is "". pandas stores integers as floats if some are missing, so 3.0 is "3"."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    return "" if cell is None else decode_string(cell) if isinstance(cell, bytes) else str(cell)


def _numbers(table: Table, column: int, dtype: DType) -> Array:
    cells = table.columns[column]
    numbers = cells.astype(np.uint8) if cells.dtype == BOOL else cells
    if cells.dtype == STRING:
        parsed = list(map(number_in, cells))
        if None in parsed:
            raise _not_a_number(table, parsed.index(None), column)
        numbers = np.array(parsed, object)  # Python's integers keep every digit
    with np.errstate(all="ignore"):
        reals = numbers.astype(FLOAT64)
        if dtype == BOOL or is_integer(dtype):
            low, high = (0, 1) if dtype == BOOL else integer_range(dtype)
            unfit = (reals != np.rint(reals)) | (numbers < low) | (numbers >= high + 1)
        else:
            numbers, unfit = reals, np.isfinite(reals) & ~np.isfinite(reals.astype(dtype))
    if unfit.any():
        row = int(unfit.argmax())
        problem = "is missing" if np.isnan(reals[row]) else f"is {cells[row]}"
        raise InputError(
            f"The value in {table.place(row, column)}, {problem}, which the model's {dtype_name(dtype)} cannot hold. "
            "Give a value that fits, or remove the row."
        )
    if cells.dtype == STRING and (missing := int(np.isnan(reals).sum())):
        note(f"The model gets NaN for {count(missing, 'missing value')} in {table.title(column)} of {table.source}.")
    return numbers.astype(dtype)


def _not_a_number(table: Table, row: int, column: int) -> InputError:
    cell = table.columns[column][row]
    found = f"The value in {table.place(row, column)}, is {reprlib.repr(cell)}"
    if is_formatted_number(cell):
        return InputError(
            f"{found}, and its meaning depends on the number format.",
            advice="Write numbers with a decimal point, and with no decimal comma, thousands separator or unit.",
        )
    return InputError(f"{found}, but the model takes numbers there.", advice="Write a number, true or false.")

"""Tensors in JSON: nested lists, or objects with `dtype`, `shape` and `values` as `tgx run --json` prints them."""

from __future__ import annotations

import math
import re
from collections.abc import Container
from typing import Any

import numpy as np

from explorer.errors import InputError
from explorer.graph.dtypes import STRING, is_float, parse_dtype
from explorer.io.files import File
from explorer.io.texts import leading_text, parse_json

# A comment or a Markdown fence counts, so that the error can point at it.
_START = re.compile(r'\s*(?:[\[{"]|//|/\*|```|(?:-?(?:[\d.eE+-]+|Infinity)|true|false|null|NaN)\s*\Z)')
_RECORD = {"dtype", "shape", "values"}

VERSION = 1
"""The version of the run record, in JSON or `.npz`, that is saved beside an extracted model."""


def check_version(version: Any) -> None:
    if not np.array_equal(version, VERSION):
        raise InputError(
            f"This record of a run has version {version}, and only {VERSION} is known. Upgrade the explorer."
        )


def is_json(head: bytes) -> bool:
    return _START.match(leading_text(head)) is not None


def read_json(file: File, side: str, names: Container[str]) -> Any:
    """Reads tensors. They may be nested under the key `inputs` or `outputs`, unless a key is one of the `names`."""

    def tensor_or_object(found: dict[str, Any]) -> Any:
        return _tensor(found, file) if found.keys() == _RECORD and isinstance(found["dtype"], str) else found

    def real(written: str) -> float:
        if math.isinf(number := float(written)):
            raise InputError(f"{file} holds {written[:40]}, which is too large for any float. Correct it.")
        return number

    data = parse_json(file.read(), file, tensor_or_object, parse_float=real)
    if isinstance(data, dict) and data.keys() == {"version", "inputs", "outputs"} and isinstance(data["inputs"], dict):
        check_version(data.pop("version"))
    is_wrapped = isinstance(data, dict) and f"{side}s" in data and not any(key in names for key in data)
    return data[f"{side}s"] if is_wrapped and isinstance(data[f"{side}s"], dict) else data


def _tensor(record: dict[str, Any], file: File) -> Any:
    dtype = parse_dtype(record["dtype"])
    try:
        listed = np.array(record["values"], object).reshape(record["shape"])
        with np.errstate(all="ignore"):
            # JSON has no numbers for "nan", "inf" and "1j".
            wide = listed.astype(float if is_float(dtype) else complex if dtype.kind == "c" else object)
            array = wide.astype(dtype)
        is_exact = all(isinstance(item, str) for item in listed.flat) if dtype == STRING else np.all(array == listed)
        if None in listed or not (
            is_exact if wide.dtype == object else np.all(np.isfinite(array) | ~np.isfinite(wide))
        ):
            raise ValueError("a value does not fit the dtype")
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"In {file}, the values do not make {record['dtype']}{str(record['shape'])[:80]}: {error}. Correct it."
        ) from None
    return array


def as_array(data: Any, what: str) -> Any:
    """Converts JSON's lists and numbers to an array. Anything else, such as a list of arrays, is unchanged."""
    if data is None or isinstance(data, np.ndarray | dict):
        return data
    if isinstance(data, list) and data and all(isinstance(item, np.ndarray | dict) for item in data):
        return data
    try:
        array = np.array(data)
    except ValueError as error:
        raise InputError(f"{what} cannot be made an array ({error}).") from None
    return array.astype(STRING) if array.dtype.kind == "U" else array

"""Writes the values of a run as `.npz`, `.npy` or JSON. Nothing is pickled, and no value is changed."""

from __future__ import annotations

import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array, describe
from explorer.graph.dtypes import dtype_name
from explorer.inputs.files.records import VERSION
from explorer.io.writing import Target, Writer

_AS_JSON = "Save the results as .json, or pick others with --output."


def results_writer(target: Target, results: Mapping[str, Any]) -> Writer:
    suffix = results_suffix(target)
    if suffix == ".json":
        return _json_writer({"outputs": dict(results)})
    arrays = {name: _storable(name, data, suffix) for name, data in results.items()}
    if suffix == ".npz":
        return _npz_writer(arrays)
    if len(arrays) != 1:
        raise InputError(
            f"An .npy file holds one array, and there are {len(arrays)}. Save them as .npz, or pick one with --output."
        )

    def write(file: Path) -> None:
        with file.open("wb") as stream:
            # Given a real file, NumPy writes through a C buffer, and misses a full disk when it flushes that.
            np.save(SimpleNamespace(write=stream.write), next(iter(arrays.values())), allow_pickle=False)

    return write


def results_suffix(target: Target) -> str:
    return target.suffix_among((".npz", ".npy", ".json"), "Results")


def run_writer(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> tuple[str, Writer]:
    """The suffix and the writer for the record of a run: `.npz` if that holds all values unchanged, or else JSON."""
    sides = ("in", inputs), ("out", outputs)
    named = {f"{side}/{name}": data for side, values in sides for name, data in values.items()}
    if all(map(_is_native_array, named.values())):
        return ".inputs.npz", _npz_writer({"version": np.array(VERSION), **named})
    return ".inputs.json", _json_writer({"version": VERSION, "inputs": inputs, "outputs": outputs})


def _is_native_array(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.dtype.kind in "biufc" and data.dtype.isbuiltin < 2


def to_json(data: Any) -> Any:
    """Converts to what JSON can hold. A tensor becomes an object with its dtype, shape and values.

    Whatever JSON has no number for becomes a string: a symbolic size, "nan", "inf", a complex number.
    """
    if data is None or isinstance(data, int | str):
        return data
    if isinstance(data, float):
        return float(data) if math.isfinite(data) else str(data)
    if isinstance(data, list | tuple):
        return list(map(to_json, data))
    if isinstance(data, np.ndarray):
        return {"dtype": dtype_name(data.dtype), "shape": list(data.shape), "values": to_json(data.tolist())}
    if isinstance(data, dict):
        return {str(key): to_json(item) for key, item in data.items()}
    return to_json(data.item()) if isinstance(data, np.generic) else str(data)


def _json_writer(record: dict[str, Any]) -> Writer:
    return lambda file: file.write_text(json.dumps(to_json(record)), encoding="ascii")


def _npz_writer(arrays: Mapping[str, Array]) -> Writer:
    for name in arrays:
        # A zip ends a name at a NUL, and numpy.load takes "y.npy" for another spelling of "y".
        if "\0" in name or f"{name}.npy" in arrays:
            raise InputError(f"An .npz file cannot keep the name {name!r} apart from the others. {_AS_JSON}")

    def write(file: Path) -> None:
        with zipfile.ZipFile(file, "w") as archive:  # numpy.savez cannot take an array called "file"
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    return write


def _storable(name: str, data: Any, suffix: str) -> Array:
    if not isinstance(data, np.ndarray):
        raise InputError(f"'{name}' is {describe(data)}, which {suffix} cannot hold. {_AS_JSON}")
    if data.dtype.kind not in "OUST":
        # NumPy's files have no bfloat16, float8 or int4, but float32 holds each of their values exactly.
        return data if data.dtype.type.__module__ == "numpy" else data.astype(np.float32)
    if (strings := data.astype(str)).tolist() != data.tolist():
        raise InputError(f"'{name}' holds a string that ends in a NUL, which {suffix} would drop. {_AS_JSON}")
    return strings

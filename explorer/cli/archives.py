"""Inputs from, and results to, `.npz` files. Nothing is ever pickled or unpickled."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array, describe
from explorer.views.tensors import is_numeric

_CURE = "Write it with numpy.savez(file, name=array), with an array of numbers or of dtype str for each input."


def read_inputs(path: str, names: Collection[str]) -> dict[str, Array]:
    """A file with keys like `in/x` and `out/y` is the record of a run, of which only the inputs count."""
    try:
        with open(path, "rb") as file:
            if not zipfile.is_zipfile(file):
                raise InputError(f"'{path}' is not an .npz file, or is truncated. {_CURE}")
            file.seek(0)
            with np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive)
    except OSError as error:
        raise InputError(f"Cannot read the inputs '{path}': {error.strerror or error}. Check the path.") from None
    except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read the inputs '{path}': {str(error).rstrip('.')}. {_CURE}") from None
    if all(key.startswith(("in/", "out/")) and key not in names for key in arrays):
        return {key.removeprefix("in/"): array for key, array in arrays.items() if key.startswith("in/")}
    return arrays


def write_results(path: str, results: Mapping[str, Any]) -> None:
    arrays = {name: _storable(name, data) for name, data in results.items()}
    try:
        with zipfile.ZipFile(path, "w") as archive:  # numpy.savez cannot take an output called "file"
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
    except OSError as error:
        raise InputError(f"Cannot write '{path}': {error.strerror}. Check that its folder exists.") from None


def _storable(name: str, data: Any) -> Array:
    if not isinstance(data, np.ndarray):
        raise InputError(f"'{name}' is {describe(data)}, which .npz cannot hold. Use --json, or pick with --output.")
    if not is_numeric(data):
        return data.astype(str)
    return data.astype(np.float32) if data.dtype.type.__module__ != "numpy" else data  # .npy has no low precision

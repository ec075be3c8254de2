"""Results to `.npz` files. Nothing is ever pickled."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array, describe
from explorer.views.tensors.summary import is_numeric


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

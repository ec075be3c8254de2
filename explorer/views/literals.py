"""Writes values as Python expressions that give the same values back. Text is only ever written with `repr`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array, describe

_MAX_ELEMENTS = 2000


class Literals:
    """Arrays are written out until that would make the code too long. The rest are looked up in `arrays[...]`."""

    def __init__(self) -> None:
        self.large_arrays: dict[str, Array] = {}
        self.imports: set[str] = set()
        """The import statements that the expressions so far need."""
        self._elements_left = _MAX_ELEMENTS

    def write(self, data: Any) -> str:
        match data:
            case np.ndarray():
                self.imports.add("import numpy as np")
                return self._array(data)
            case np.generic():
                return self.write(data.item())
            case float() if not math.isfinite(data):
                return f"float('{data}')"
            case complex():
                return f"complex({self.write(data.real)}, {self.write(data.imag)})"
            case Path():
                self.imports.add("from pathlib import Path")
                return f"Path({str(data)!r})"
            case str():
                return str.__repr__(data)
            case None | int() | float() | bytes():
                return repr(data)
            case Mapping():
                return f"{{{', '.join(f'{self.write(key)}: {self.write(item)}' for key, item in data.items())}}}"
            case tuple():
                return f"({', '.join(map(self.write, data))}{',' if len(data) == 1 else ''})"
            case list():
                return f"[{', '.join(map(self.write, data))}]"
        raise InputError(f"This run holds {describe(data)}, which cannot be written as Python.")

    def call(self, function: str, *arguments: Any, **options: Any) -> str:
        written = [*map(self.write, arguments), *(f"{name}={self.write(data)}" for name, data in options.items())]
        return f"{function}({', '.join(written)})"

    def _array(self, array: Array) -> str:
        dtype = array.dtype.name
        if array.size == 0:
            return self.call("np.empty", array.shape, dtype)
        if array.size <= self._elements_left:
            self._elements_left -= array.size
            return self.call("np.array", array.tolist(), dtype)
        key = f"array{len(self.large_arrays)}"
        self.large_arrays[key] = array
        return f"arrays[{key!r}].astype({dtype!r})"

"""The float tensors in a run's values, which the searches for NaNs and magnitudes look at."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from explorer.evaluator import Machine
from explorer.graph import Array
from explorer.graph.dtypes import is_float
from explorer.graph.persistent_list import ListValue, added_items


def float_tensors(values: Iterable[Any]) -> list[Array]:
    flat = [item for value in values for item in (value if isinstance(value, ListValue) else [value])]
    return [item for item in flat if isinstance(item, np.ndarray) and (is_float(item.dtype) or item.dtype.kind == "c")]


class NewTensors:
    """Reads the float tensors of values, leaving out those that a sequence already held when it was last read."""

    def __init__(self) -> None:
        self._sequences: dict[str, ListValue] = {}

    def read(self, machine: Machine, name: str) -> list[Array]:
        data = machine.read(name)
        if not isinstance(data, ListValue):
            return float_tensors([data])
        previous, self._sequences[name] = self._sequences.get(name), data
        return float_tensors(added_items(previous, data))

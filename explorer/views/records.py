"""Facts and values as plain data, for JSON."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from explorer.graph.dtypes import dtype_name
from explorer.solver import Fact
from explorer.views.summaries import Findings


def of_fact(fact: Fact) -> dict[str, Any]:
    return {
        "text": str(fact),
        "dtype": None if fact.dtype is None else dtype_name(fact.dtype),
        "shape": _plain(fact.shape),
        "value": None if fact.value is None else _plain(fact.value.tolist()),
        "declared": fact.declared,
    }


def of_findings(facts: Findings) -> dict[str, Any]:
    return {
        "conflicts": [
            {"node": each.node, "message": each.message, "suspects": list(each.suspects), "text": str(each)}
            for each in facts.conflicts
        ],
        "pinned_sizes": [
            {"name": each.name, "value": each.value, "node": each.node, "reason": each.reason}
            for each in facts.pinned_sizes
        ],
        "requirements": [
            {"condition": str(each), "node": each.node, "reason": each.reason, "declared": each.declared}
            for each in facts.requirements
        ],
        "notes": list(facts.notes),
    }


def of_data(data: Any) -> Any:
    """A tensor is an object with its dtype, shape and values; a sequence is a list."""
    if isinstance(data, np.ndarray):
        return {"dtype": dtype_name(data.dtype), "shape": list(data.shape), "values": _plain(data.tolist())}
    if isinstance(data, list):
        return list(map(of_data, data))
    if isinstance(data, dict):
        return {str(key): of_data(item) for key, item in data.items()}
    return _plain(data.item() if isinstance(data, np.generic) else data)


def _plain(item: Any) -> Any:
    """What JSON has no number for becomes a string: a symbolic size, "nan", "inf", a complex number."""
    if isinstance(item, list | tuple):
        return list(map(_plain, item))
    is_plain = item is None or isinstance(item, int | str) or (isinstance(item, float) and math.isfinite(item))
    return item if is_plain else str(item)

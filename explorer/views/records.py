"""Facts as plain data, for JSON."""

from __future__ import annotations

from typing import Any

from explorer.graph.dtypes import dtype_name
from explorer.inputs.files.writing import to_json
from explorer.solver import Fact
from explorer.views.summaries import Findings


def of_fact(fact: Fact) -> dict[str, Any]:
    return {
        "text": str(fact),
        "dtype": None if fact.dtype is None else dtype_name(fact.dtype),
        "shape": to_json(fact.shape),
        "value": None if fact.value is None else to_json(fact.value.tolist()),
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

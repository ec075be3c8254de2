"""A comparison as plain data, for JSON."""

from __future__ import annotations

import dataclasses
from typing import Any

from explorer.analysis.compare.outcome import ValueComparison
from explorer.analysis.compare.result import ComparisonResult
from explorer.inputs.files.writing import to_json
from explorer.views.compare.phrases import headline


def record(result: ComparisonResult) -> dict[str, Any]:
    outcome = result.outcome
    return {
        "model": result.network.name,
        "other": result.other_title,
        "verdict": result.verdict,
        "summary": headline(result),
        "rtol": result.tolerance.rtol,
        "atol": result.tolerance.atol,
        "first": outcome.first and _of_value(outcome.first),
        "causes": outcome.causes,
        "values": [_of_value(entry.worst) for entry in outcome.stats.values()],
        "weights": [
            to_json({"name": name, "other_name": other, "absolute": gap.absolute, "relative": gap.relative})
            for name, other, gap, _ in result.weights
            if not gap.agrees
        ],
        "unmatched": result.unmatched,
        "other_unmatched": result.other_unmatched,
        "notes": result.notes,
    }


def _of_value(found: ValueComparison) -> dict[str, Any]:
    return to_json({key: item for key, item in dataclasses.asdict(found).items() if key != "is_own"})

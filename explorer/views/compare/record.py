"""A comparison as plain data, for JSON."""

from __future__ import annotations

import dataclasses
from typing import Any

from explorer.analysis.compare.outcome import ValueComparison
from explorer.analysis.compare.result import ComparisonResult
from explorer.views.compare.phrases import headline
from explorer.views.records import of_data


def record(account: ComparisonResult) -> dict[str, Any]:
    outcome = account.outcome
    return {
        "model": account.network.name,
        "other": account.other_title,
        "verdict": account.verdict,
        "summary": headline(account),
        "rtol": account.tolerance.rtol,
        "atol": account.tolerance.atol,
        "first": outcome.first and _of_value(outcome.first),
        "causes": outcome.causes,
        "values": [_of_value(tally.worst) for tally in outcome.tallies.values()],
        "weights": [
            of_data({"name": name, "other_name": other, "absolute": gap.absolute, "relative": gap.relative})
            for name, other, gap, _ in account.weights
            if not gap.agrees
        ],
        "unmatched": account.unmatched,
        "other_unmatched": account.other_unmatched,
        "notes": account.notes,
    }


def _of_value(found: ValueComparison) -> dict[str, Any]:
    return of_data({key: item for key, item in dataclasses.asdict(found).items() if not key.startswith("_")})

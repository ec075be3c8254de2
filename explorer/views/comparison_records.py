"""A comparison as plain data, for records, CSV and JSON."""

from __future__ import annotations

from typing import Any

from explorer.analysis.compare.result import ComparisonResult
from explorer.analysis.compare.value_comparison import ValueComparison
from explorer.inputs.files.writing import to_json
from explorer.views.comparisons import headline
from explorer.views.summaries import location_record

VERSION = 1
_MEMBERS = (
    *("node", "name", "other_name", "iterations", "agrees", "absolute", "relative", "sqnr", "balanced", "cosine"),
    *("own", "inherited", "weight_error", "activation_error", "clipped", "range_used", "top1", "kl"),
    *("beyond", "size", "index", "sample", "matched_by", "remark"),
)
COLUMNS = (*_MEMBERS, "worst_axis", "worst_position", "worst_sqnr", "op", "culprit", "rank", "harm")


def value_records(result: ComparisonResult) -> list[dict[str, Any]]:
    """One flat record for each value, in order of execution."""
    ranked = {culprit.value.name: (rank, culprit) for rank, culprit in enumerate(result.culprits, start=1)}
    records = []
    for name, entry in result.outcome.stats.items():
        rank, culprit = ranked.get(name, (None, None))
        blame = {"culprit": culprit and culprit.name, "rank": rank, "harm": culprit.harm if culprit else None}
        records.append(_of_value(entry.worst) | {"op": result.network.node(entry.worst.node).op_type} | blame)
    return records


def _of_value(found: ValueComparison) -> dict[str, Any]:
    worst = found.worst_slice
    return {member: getattr(found, member) for member in _MEMBERS} | {
        "worst_axis": worst and worst.axis,
        "worst_position": worst and worst.position,
        "worst_sqnr": worst and worst.sqnr,
    }


def record(result: ComparisonResult) -> dict[str, Any]:
    outcome, sample = result.outcome, result.worst and result.worst[0]
    return {
        "version": VERSION,
        "model": result.network.name,
        "other": result.other_title,
        "verdict": result.verdict,
        "summary": headline(result),
        "rtol": result.tolerance.rtol,
        "atol": result.tolerance.atol,
        "samples": result.samples,
        "worst_sample": sample and to_json({"number": sample.number, "path": sample.path}),
        "first": outcome.first and to_json(_of_value(outcome.first)),
        "location": outcome.first and location_record(result.network.node(outcome.first.node).location),
        "causes": outcome.causes,
        "fusions": [each._asdict() for each in outcome.fusions],
        "culprits": [culprit.name for culprit in result.culprits],
        "values": to_json(value_records(result)),
        "weights": [
            to_json({"name": name, "other_name": other, "absolute": gap.absolute, "relative": gap.relative})
            for name, other, gap, _ in result.weights
            if not gap.agrees
        ],
        "unmatched": result.unmatched,
        "other_unmatched": result.other_unmatched,
        "notes": result.notes,
    }

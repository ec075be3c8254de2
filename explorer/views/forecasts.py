"""A forecast as a report, as an overlay and as plain data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from explorer.analysis.precision.forecast import PrecisionResult
from explorer.analysis.precision.hazards import Finding, damage
from explorer.evaluator.machine import in_iteration
from explorer.graph import Network
from explorer.phrases import count
from explorer.views import palette, records
from explorer.views.overlay import Colouring, Overlay, Row, Swatch
from explorer.views.report import Report, Section
from explorer.views.words import shorten

ROWS = 8
_NOTABLE_LOSS = 0.1  # of the tolerance
_NOTABLE_UNDERFLOW = 0.01


def verdict(outlook: PrecisionResult) -> str:
    name, rounded = outlook.dtype.name, outlook.rounded
    outcome = f"the outputs' relative error is {'within' if rounded.is_close else 'over'} {outlook.tolerance:g}"
    if outlook.is_safe:
        return f"{name} is safe for these inputs: nothing overflows, and {outcome}"
    if outlook.doubt:
        return f"Inconclusive: even in full precision {outlook.doubt}"
    if rounded.failure:
        outcome = "the run does not finish"
    elif not rounded.is_close and rounded.error <= outlook.tolerance:
        outcome = "an output of whole numbers changes"
    elif rounded.is_close and not rounded.is_on_course:
        outcome = "a loop or a branch goes another way"
    overflows = count(len(outlook.overflows), "overflow") if outlook.overflows else "no overflow"
    link = "but" if bool(outlook.overflows) == (rounded.is_close and rounded.is_on_course) else "and"
    advice = f"{count(len(outlook.keep), 'node')} kept in float32 is {'' if outlook.is_confirmed else 'still not '}safe"
    return f"{name} gives {overflows}, {link} {outcome}. A run with {advice}"


def _account(finding: Finding) -> str:
    repeats = f" (in {finding.times:,} iterations in all)" if finding.times > 1 else ""
    return f"{finding.message}{in_iteration(finding.iterations, ' in')}{repeats}"


def _loss(finding: Finding) -> str:
    return f"{finding.message}{in_iteration(finding.iterations, ' in')}"


def report(network: Network, outlook: PrecisionResult, limit: int | None = ROWS) -> Report:
    def section(heading: str, findings: Sequence[Finding], account: Callable[[Finding], str]) -> Section:
        def row(finding: Finding) -> tuple[str, ...]:
            is_operand = finding.value not in network.node(finding.node).outputs
            return finding.node, f"its operand '{shorten(finding.value, 50)}': " * is_operand + account(finding)

        return Section.of(heading, findings, row, limit)

    def output(name: str) -> tuple[str, ...]:
        found = (trial.differences.get(name) for trial in (outlook.rounded, outlook.kept))
        rounded, kept = ("no result" if each is None else damage(each) for each in found)
        return name, rounded, "" if outlook.is_safe else f"with nodes kept: {kept}"

    def kept(name: str) -> tuple[str, ...]:
        return name, network.node(name).op_type

    constants_last = sorted(outlook.keep, key=lambda name: not network.node(name).inputs)
    return Report(
        f"Forecast for {network.name}",
        f"{verdict(outlook)}.",
        [
            Section("Failure", [(outlook.rounded.failure,)] if outlook.rounded.failure else [], alarming=True),
            Section.of("Outputs", network.graph.outputs, output, limit),
            section("Overflows", outlook.overflows, _account),
            section("Underflows to zero", outlook.underflows, _account),
            section("Most accuracy lost, by the node alone", outlook.losses, _loss),
            Section.of("Keep in float32", constants_last, kept, limit and 3 * limit),
            Section("Notes", [(note,) for note in outlook.notes]),
        ],
    )


def overlay(outlook: PrecisionResult) -> Overlay:
    notable = outlook.tolerance * _NOTABLE_LOSS
    lossy = [each for each in outlook.losses if each.amount > notable]
    flushed = [each for each in outlook.underflows if each.amount >= _NOTABLE_UNDERFLOW]
    groups = {
        Swatch(palette.GREY, "small loss"): [each.node for each in outlook.losses],
        Swatch(palette.SKY, f"loses over {notable:g}"): [each.node for each in lossy],
        Swatch(palette.BLUE, f"{_NOTABLE_UNDERFLOW:.0%} or more underflows"): [each.node for each in flushed],
        Swatch(palette.ORANGE, "keep in float32"): outlook.keep,
        Swatch(palette.RED, "overflows"): [each.node for each in outlook.overflows],
    }
    places = {node: place for place, nodes in enumerate(groups.values()) for node in nodes}

    def rows(kind: str, findings: Sequence[Finding], account: Callable[[Finding], str]) -> list[Row]:
        return [Row(each.node, [each.node, kind, account(each)], each.value, each.iterations) for each in findings]

    slight = rows("underflow", outlook.underflows[len(flushed) :], _account)
    return Overlay(
        Colouring(f"Forecast for {outlook.dtype.name}", list(groups), places),
        " ".join([f"{verdict(outlook)}.", outlook.rounded.failure, *outlook.notes]).strip(),
        ["node", "finding", "detail"],
        [
            *rows("overflow", outlook.overflows, _account),
            *(Row(name, [name, "keep", "in float32"]) for name in outlook.keep),
            *rows("loss", lossy, _loss),
            *rows("underflow", flushed, _account),
            *rows("loss", outlook.losses[len(lossy) :], _loss),
            *slight,
        ],
    )


def record(finding: Finding) -> dict[str, Any]:
    return {name: records.of_data(each) for name, each in vars(finding).items()}

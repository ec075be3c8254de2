"""A precision forecast as tables and as an overlay on the graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from explorer.analysis.precision.forecast import PrecisionResult
from explorer.analysis.precision.hazards import Finding, describe_error
from explorer.evaluator.machine import in_iteration
from explorer.graph import Network
from explorer.phrases import count
from explorer.views import palette
from explorer.views.display import Display, Section
from explorer.views.overlay import Colouring, Overlay, Row, Swatch
from explorer.views.words import shorten

ROWS = 8
_NOTABLE_LOSS = 0.1  # of the tolerance
_NOTABLE_UNDERFLOW = 0.01


def verdict(result: PrecisionResult) -> str:
    name, rounded = result.dtype.name, result.rounded
    outcome = f"the outputs' relative error is {'within' if rounded.is_close else 'over'} {result.tolerance:g}"
    if result.is_safe:
        return f"{name} is safe for these inputs: nothing overflows, and {outcome}"
    if result.doubt:
        return f"Inconclusive: even in full precision {result.doubt}"
    if rounded.failure:
        outcome = "the run does not finish"
    elif not rounded.is_close and rounded.error <= result.tolerance:
        outcome = "an output of whole numbers changes"
    elif rounded.is_close and not rounded.same_control_flow:
        outcome = "a loop or a branch goes another way"
    overflows = count(len(result.overflows), "overflow") if result.overflows else "no overflow"
    link = "but" if bool(result.overflows) == (rounded.is_close and rounded.same_control_flow) else "and"
    advice = f"{count(len(result.keep), 'node')} kept in float32 is {'' if result.is_confirmed else 'still not '}safe"
    return f"{name} gives {overflows}, {link} {outcome}. A run with {advice}"


def _conversion(result: PrecisionResult) -> str:
    """What is known about the converted model, or "" if it was not run."""
    kept = result.kept
    if kept.engine is None or not result.is_confirmed:
        return "" if kept.failure == result.rounded.failure else kept.failure
    where = "the explorer's own kernels" if kept.engine == "default" else kept.engine
    error = max((each.relative for each in kept.differences.values()), default=0)
    return (
        f"The converted model was run on {where}. For these inputs, the largest relative error there or in the "
        f"simulation is {error:.2g}. Other inputs may give more."
    )


def _with_repeats(finding: Finding) -> str:
    repeats = f" (in {finding.times:,} iterations in all)" if finding.times > 1 else ""
    return _located(finding) + repeats


def _located(finding: Finding) -> str:
    return f"{finding.message}{in_iteration(finding.iterations, ' in')}"


def display(network: Network, result: PrecisionResult, limit: int | None = ROWS) -> Display:
    def section(heading: str, findings: Sequence[Finding], describe: Callable[[Finding], str]) -> Section:
        def row(finding: Finding) -> tuple[str, ...]:
            is_operand = finding.value not in network.node(finding.node).outputs
            prefix = f"its operand '{shorten(finding.value, 50)}': " if is_operand else ""
            return finding.node, prefix + describe(finding)

        return Section.of(heading, findings, row, limit)

    def output(name: str) -> tuple[str, ...]:
        found = (trial.differences.get(name) for trial in (result.rounded, result.kept))
        rounded, kept = ("no result" if each is None else describe_error(each) for each in found)
        return name, rounded, "" if result.is_safe else f"with nodes kept: {kept}"

    kept = sorted(map(network.node, result.keep), key=lambda node: not node.inputs)  # constants last
    return Display(
        f"Forecast for {network.name}",
        f"{verdict(result)}.",
        [
            Section("Failure", [(result.rounded.failure,)] if result.rounded.failure else [], alarming=True),
            Section.of("Outputs", network.graph.outputs, output, limit),
            section("Overflows", result.overflows, _with_repeats),
            section("Overflows only if sums are accumulated in float16", result.accumulator_overflows, _with_repeats),
            section("Underflows to zero", result.underflows, _with_repeats),
            section("Most accuracy lost, by the node alone", result.losses, _located),
            Section.of("Keep in float32", kept, lambda node: (node.name, node.op_type), limit and 3 * limit),
            Section("Conversion", [(sentence,)] if (sentence := _conversion(result)) else []),
            Section("Notes", [(note,) for note in result.notes]),
        ],
    )


def overlay(result: PrecisionResult) -> Overlay:
    notable = result.tolerance * _NOTABLE_LOSS
    lossy = [each for each in result.losses if each.amount > notable]
    flushed = [each for each in result.underflows if each.amount >= _NOTABLE_UNDERFLOW]
    groups = {
        Swatch(palette.GREY, "small loss"): [each.node for each in result.losses],
        Swatch(palette.SKY, f"loses over {notable:g}"): [each.node for each in lossy],
        Swatch(palette.BLUE, f"{_NOTABLE_UNDERFLOW:.0%} or more underflows"): [each.node for each in flushed],
        Swatch(palette.PINK, "a float16 sum overflows"): [each.node for each in result.accumulator_overflows],
        Swatch(palette.ORANGE, "keep in float32"): result.keep,
        Swatch(palette.RED, "overflows"): [each.node for each in result.overflows],
    }
    places = {node: place for place, nodes in enumerate(groups.values()) for node in nodes}

    def rows(kind: str, findings: Sequence[Finding], describe: Callable[[Finding], str]) -> list[Row]:
        return [Row(each.node, [each.node, kind, describe(each)], each.value, each.iterations) for each in findings]

    return Overlay(
        Colouring(f"Forecast for {result.dtype.name}", list(groups), places),
        f"{verdict(result)}.",
        ["node", "finding", "detail"],
        [
            *rows("overflow", result.overflows, _with_repeats),
            *rows("float16 accumulator", result.accumulator_overflows, _with_repeats),
            *(Row(name, [name, "keep", "in float32"]) for name in result.keep),
            *rows("loss", lossy, _located),
            *rows("underflow", flushed, _with_repeats),
            *rows("loss", result.losses[len(lossy) :], _located),
            *rows("underflow", result.underflows[len(flushed) :], _with_repeats),
        ],
        list(filter(None, [result.rounded.failure, _conversion(result), *result.notes])),
    )

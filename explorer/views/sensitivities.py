"""A sensitivity study as tables and as an overlay on the graph."""

from __future__ import annotations

import bisect
from collections.abc import Iterator
from typing import Any

from explorer.analysis.differences import sqnr
from explorer.analysis.sensitivity.exclusion import Exclusion
from explorer.analysis.sensitivity.pipeline import SensitivityResult
from explorer.analysis.sensitivity.ranking import RankedNode
from explorer.phrases import count, listed
from explorer.views import palette
from explorer.views.display import Display, Section
from explorer.views.overlay import Colouring, Overlay, Row, Swatch
from explorer.views.words import shorten

ROWS = 10
_SHARES = 0.1, 0.3, 0.7  # of the worst node's error; the colours change there
_COLOURS = palette.GREY, palette.SKY, palette.ORANGE, palette.RED


def headline(result: SensitivityResult) -> str:
    harm, worst = result.actual or result.simulated, result.ranking[0]
    subject = "The quantised model" if result.actual else "Rounding at every site"
    samples = count(len(result.simulation.references), "sample")
    overall = f"{subject} gives an error of {_error(harm.error, harm.kl)} on {samples}."
    return f"{overall} '{worst}' alone gives {worst.error:.3g}." if worst.error else overall


def advice(result: SensitivityResult, exclusion: Exclusion) -> str:
    before, after = (_error(each.error, each.kl) for each in (result.simulated, exclusion))
    if not exclusion:
        return f"With no node excluded, the simulated error is {before}"
    return f"Excluding {count(len(exclusion), 'node')} takes the simulated error from {before} to {after}"


def records(result: SensitivityResult) -> list[dict[str, Any]]:
    network = result.simulation.network
    return [
        {"node": each.name, "op_type": network.node(each).op_type, "sqnr": sqnr(each.error), **vars(each)}
        for each in result.ranking
    ]


def display(result: SensitivityResult, exclusion: Exclusion | None, limit: int | None = ROWS) -> Display:
    nodes = Section.of("", result.ranking, lambda each: tuple(_cells(result, each)), limit)
    heading = "Error at the outputs when only this is quantised"
    sections = [Section(heading, [tuple(_columns(result)), *nodes.rows], omitted=nodes.omitted)]
    if exclusion is not None:
        sections.append(Section(advice(result, exclusion), [(name,) for name in exclusion or ["(none)"]]))
    sections.append(Section("Notes", [(note,) for note in _notes(result, exclusion)]))
    return Display(f"Sensitivity of {result.simulation.network.name}", headline(result), sections)


def overlay(result: SensitivityResult, exclusion: Exclusion | None) -> Overlay:
    bounds = [float(f"{share * result.ranking[0].error:.2g}") for share in _SHARES]
    labels = [f"error ≤ {bound:g}" for bound in bounds] + [f"error > {bounds[-1]:g}"]
    places = {each.name: bisect.bisect_left(bounds, each.error) for each in result.ranking}
    remarks = _notes(result, exclusion)
    if exclusion is not None:
        remarks.insert(0, f"{advice(result, exclusion)}.")
    return Overlay(
        Colouring("Sensitivity", list(map(Swatch, _COLOURS, labels)), places),
        headline(result),
        list(_columns(result)),
        [Row(each.name, list(_cells(result, each))) for each in result.ranking],
        remarks,
    )


def _notes(result: SensitivityResult, exclusion: Exclusion | None) -> list[str]:
    notes = list[str](dict.fromkeys([*result.notes, *(() if exclusion is None else exclusion.notes)]))
    if any(_is_estimate(result, each) for each in result.ranking):
        notes.append("An error marked ~ is small, and was estimated from fewer samples.")
    return notes


def _error(error: float, kl: float | None) -> str:
    return f"{error:.3g}" if kl is None else f"{error:.3g} (KL {kl:.3g})"


def _is_estimate(result: SensitivityResult, node: RankedNode) -> bool:
    return node.samples < len(result.simulation.references)


def _columns(result: SensitivityResult) -> Iterator[str]:
    yield from ("node", "error")
    if result.simulated.kl is not None:
        yield "KL"
    if len(result.simulated) > 1:
        yield "worst output"
    yield "rounded"


def _cells(result: SensitivityResult, node: RankedNode) -> Iterator[str]:
    mark = "~" if _is_estimate(result, node) else ""
    yield from (node.name, f"{mark}{node.error:.3g}")
    if result.simulated.kl is not None:
        yield "" if node.kl is None else f"{mark}{node.kl:.3g}"
    if len(result.simulated) > 1:
        yield node.output
    yield listed([shorten(site, 50) for site in node.sites], 2)

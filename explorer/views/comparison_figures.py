"""A comparison's figures: error against depth, and two tensors beside their difference."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from explorer.analysis.compare.result import ComparisonResult
from explorer.analysis.differences import difference
from explorer.graph import Array, describe
from explorer.graph.axis_roles import AxisRoles
from explorer.graph.persistent_list import ListValue
from explorer.views import palette
from explorer.views.comparisons import headline
from explorer.views.markup import printable
from explorer.views.tensors.canvases import NotebookFigure, add_legend, new_figure, tidy, whole_ticks, write
from explorer.views.tensors.cuts import Cut, choose
from explorer.views.tensors.figures import draw
from explorer.views.tensors.scales import ScaleSpec
from explorer.views.tensors.summary import Summary, as_real, glimpse, is_numeric
from explorer.views.words import shorten

_CROWDED = 200  # from this many values, the dots are smaller
_MARKED_CULPRITS = 5
_LONGEST_TITLE = 80


def error_by_depth(result: ComparisonResult) -> Figure:
    title = headline(result)
    figure, axes = new_figure(title if len(title) <= _LONGEST_TITLE else "Error against depth")
    network, first = result.network, result.outcome.first
    values = [entry.worst for name, entry in result.outcome.stats.items() if name not in result.constants]
    depths = np.array([network.node(each.node).index for each in values])
    total, own = np.array([(each.relative, each.own) for each in values], float).reshape(-1, 2).T
    if not (total > 0).any():
        write(axes, "Every value compared is identical." if values else "No value was compared.")
        return figure
    thinning = 1 if len(values) < _CROWDED else 0.5
    for errors, label, colour, size in ((total, "total", palette.SKY, 8), (own, "the node's own", palette.ORANGE, 5)):
        shown = (errors > 0) & np.isfinite(errors)
        axes.plot(depths[shown], errors[shown], ".", color=colour, markersize=size * thinning, label=label)
    _mark_culprits(axes, result)
    for special, label, height, colour in (
        (total == 0, "identical", 0.02, palette.GREY),
        (np.isinf(total), "infinite", 0.98, palette.NAN),
    ):
        if special.any():
            edge = np.full(special.sum(), height)
            axes.plot(depths[special], edge, "|", color=colour, label=label, transform=axes.get_xaxis_transform())
    if result.tolerance.rtol:
        axes.axhline(result.tolerance.rtol, color=palette.GREY, linewidth=0.8, linestyle=":", label="rtol")
    if first is not None:
        axes.axvline(network.node(first.node).index, color=palette.VIOLET, linewidth=1, label="first divergence")
    if result.tolerance.rtol or np.isfinite(total[total > 0]).any():
        axes.set_yscale("log")
    axes.margins(y=0.1)
    axes.set(xlabel="node, in order of execution", ylabel="relative error")
    axes.xaxis.set_major_locator(whole_ticks())
    add_legend(axes)
    return figure


def _mark_culprits(axes: Axes, result: ComparisonResult) -> None:
    """Numbers the worst culprits at the height of their harm. Names would overlap, so they go in the legend."""
    harmful = [culprit for culprit in result.culprits[:_MARKED_CULPRITS] if culprit.harm]
    scope = len(common_scope(harmful))
    for rank, culprit in enumerate(harmful, start=1):
        place = result.network.node(culprit).index, culprit.harm
        label = f"harm {rank}: {shorten(printable(culprit[scope:]), 34)}".replace("$", r"\$")
        axes.plot(*place, "o", color=palette.PINK, markersize=5, label=label)
        axes.annotate(str(rank), place, xytext=(0, 4), textcoords="offset points", ha="center", fontsize=8)


def common_scope(names: Sequence[str]) -> str:
    """The scope that several names start with, such as "/model/decoder/"."""
    levels = zip(*(name.split("/")[:-1] for name in names), strict=False) if len(names) > 1 else ()
    return "".join(f"{parts[0]}/" for parts in itertools.takewhile(lambda parts: len(set(parts)) == 1, levels))


def side_by_side(ours: Any, theirs: Any, title: str, other_title: str, roles: AxisRoles = ()) -> Figure:
    """Two values beside their difference, at the sequence element and the plane where they differ most."""
    index = difference(theirs, ours).index or ()
    while isinstance(ours, ListValue) and isinstance(theirs, ListValue) and ours and len(ours) == len(theirs):
        at, index = (index or (0,))[0], index[1:]
        ours, theirs, title = ours[at], theirs[at], f"{title}, element {at}"
    are_plottable = all(isinstance(each, np.ndarray) and is_numeric(each) and each.size for each in (ours, theirs))
    figure = NotebookFigure(figsize=(10, 3.2), layout="constrained")
    panels = [tidy(axes) for axes in figure.subplots(1, 3)]
    headings = [f"the model: {describe(ours)}", f"{shorten(other_title, 20)}: {describe(theirs)}", "other − model"]
    if not are_plottable:
        for axes, text in zip(panels, (glimpse(ours), glimpse(theirs), _in_words(ours, theirs)), strict=True):
            write(axes, shorten(text, 30))
    elif ours.shape != theirs.shape:
        draw(panels[0], _plane(ours, roles=roles))
        draw(panels[1], _plane(theirs))
        write(panels[2], "The shapes differ.")
    else:
        index = index or _widest_gap(ours, theirs)
        one, other = (_plane(tensor, index, roles) for tensor in (ours, theirs))
        shared = _shared_scale(one, other)
        draw(panels[0], one, shared)
        draw(panels[1], other, shared)
        draw(panels[2], _plane(_gap(one.part, other.part)), "whole")
        panels[2].set(xlabel=panels[0].get_xlabel(), ylabel=panels[0].get_ylabel())
    for axes, heading in zip(panels, headings, strict=True):
        axes.set_title(printable(heading), loc="left", fontsize=9, color="0.35", parse_math=False)
    figure.suptitle(shorten(printable(title), 110), x=0.01, ha="left", fontsize=11, parse_math=False)
    return figure


def _gap(ours: Array, theirs: Array) -> Array:
    """The difference of two tensors. It is 0 where both have the same NaN or infinity."""
    one, other = (each.astype(np.complex128 if each.dtype.kind == "c" else np.float64) for each in (ours, theirs))
    with np.errstate(all="ignore"):
        return np.where((one == other) | (np.isnan(one) & np.isnan(other)), 0, other - one)


def _widest_gap(ours: Array, theirs: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.abs(_gap(ours, theirs)).argmax(), ours.shape)))


def _in_words(ours: Any, theirs: Any) -> str:
    found = difference(theirs, ours)
    return "They are not alike." if found.mismatch else f"{found.beyond:,} of {found.size:,} differ."


def _plane(tensor: Array, index: tuple[int, ...] = (), roles: AxisRoles = ()) -> Cut:
    """A line or a heatmap of the slice that contains `index`."""
    cut = choose(Summary(tensor), "heatmap" if sum(size > 1 for size in tensor.shape) > 1 else "line", roles=roles)
    return replace(cut, index=index or cut.index)


def _shared_scale(one: Cut, other: Cut) -> ScaleSpec:
    both = Summary(np.stack([as_real(one.part), as_real(other.part)]))
    return both.bounds if one.kind == "line" else both.usual

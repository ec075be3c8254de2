"""The figure of a sensitivity study."""

from __future__ import annotations

from matplotlib.figure import Figure

from explorer.analysis.sensitivity.exclusion import Exclusion
from explorer.analysis.sensitivity.pipeline import SensitivityResult
from explorer.views import palette
from explorer.views.comparison_figures import common_scope
from explorer.views.markup import printable
from explorer.views.tensors.canvases import new_figure
from explorer.views.words import shorten


def harm_by_node(result: SensitivityResult, exclusion: Exclusion | None, top: int) -> Figure:
    """One bar for each of the worst nodes, beside the error of the whole model."""
    shown, total = result.ranking[:top], len(result.ranking)
    title = "Error at the outputs, one node at a time" + (f": the worst {top} of {total:,}" if total > top else "")
    figure, axes = new_figure(title, height=1.5 + 0.2 * len(shown))
    excluded = set(exclusion.nodes if exclusion else ())
    for is_excluded, colour, label in ((True, palette.RED, "to exclude"), (False, palette.SKY, None)):
        if bars := [(at, each.error) for at, each in enumerate(shown) if (each in excluded) == is_excluded]:
            axes.bar_label(axes.barh(*zip(*bars, strict=True), color=colour, label=label), fmt=" %.2g", fontsize=8)
    axes.axvline(result.simulated.error, color=palette.VIOLET, linewidth=1, label="all quantised")
    if exclusion:
        axes.axvline(
            exclusion.error, color=palette.GREEN, linewidth=1, linestyle="--", label="after excluding", zorder=0
        )
    scope = len(common_scope(shown))
    axes.set_yticks(range(len(shown)), [shorten(printable(each[scope:]), 40) for each in shown], parse_math=False)
    axes.set(
        xlabel="error", xlim=(0, 1.1 * max(shown[0].error, result.simulated.error) or 1), ylim=(len(shown) - 0.4, -0.6)
    )
    figure.legend(fontsize=8, frameon=False, loc="outside lower right", ncols=3)
    return figure

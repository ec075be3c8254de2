"""Figures as inline SVG, whose text can be searched and takes the page's colours."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.graph.dtypes import is_integer
from explorer.graph.persistent_list import ListValue
from explorer.solver import Fact
from explorer.views.markup import Markup, tag
from explorer.views.tensors.values import first_nonfinite, marks_along
from explorer.views.words import shorten

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PLOTS = 12
_ELEMENTS_OF_A_SEQUENCE = 2


def figures_of(values: Mapping[str, Any], facts: Mapping[str, Fact]) -> list[Figure]:
    """Plots of the first MAX_PLOTS tensors that are too large to read in a table row."""
    from explorer.views.tensors.figures import plot  # matplotlib is slow to import

    tensors = []
    for name, data in values.items():
        elements = data if isinstance(data, ListValue) else [data]
        for at in sorted({*range(len(elements))[:_ELEMENTS_OF_A_SEQUENCE], first_nonfinite(marks_along(data))}):
            each = elements[at] if elements else None
            if isinstance(each, np.ndarray) and each.size > (24 if is_integer(each.dtype) else 4):
                title, shape = shorten(name, 40) + (f"[{at}]" if each is not data else ""), facts[name].shape or ()
                tensors.append((each, title, shape if len(shape) == each.ndim else None))
    return [plot(tensor, title=title, axis_names=shape) for tensor, title, shape in tensors[:MAX_PLOTS]]


def gallery(figures: Iterable[Figure]) -> Markup:
    return tag("div", (tag("figure", _svg(figure)) for figure in figures), class_="gallery")


def _svg(figure: Figure) -> Markup:
    import matplotlib

    written, no_metadata = io.StringIO(), dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.image_inline": True}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with fonts of its own
        figure.savefig(written, format="svg", dpi=144, transparent=True, metadata=no_metadata)
    text = written.getvalue()
    return Markup(text[text.index("<svg") :])

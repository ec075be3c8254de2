"""A static picture of a model."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from explorer.errors import InputError
from explorer.io.writing import Target, sources_of
from explorer.phrases import count
from explorer.solver import Fact
from explorer.views import display
from explorer.views.overlay import Colouring
from explorer.views.picture import export
from explorer.views.picture.drawing import Drawing
from explorer.views.picture.folding import Folding
from explorer.views.picture.layout import LayoutError

if TYPE_CHECKING:
    from explorer.api.model import Model


class Picture:
    """A static picture of a model's graph, folded by scope. Made by `Model.draw`; it displays in a notebook.

    Args:
        model: The model to draw.
        depth: How many levels of scopes and bodies to open. By default, as many as are easy to read.
        open: Further scopes to open, such as "encoder/layer.0".
        facts: The facts to write on the nodes. By default, those of `model.infer()`.
        shape_arithmetic: Whether to draw the nodes that only compute sizes. By default, in small models only.
        colouring: The colours of a result, as its `draw` passes them. By default, nodes are coloured by their kind.

    >>> explorer.examples.load("oscillator").draw(depth=1).save("graph.svg")
    """

    def __init__(
        self,
        model: Model,
        *,
        depth: int | None = None,
        open: str | Iterable[str] = (),
        facts: Mapping[str, Fact] | None = None,
        shape_arithmetic: bool | None = None,
        colouring: Colouring | None = None,
    ) -> None:
        if depth is not None and (not isinstance(depth, int) or depth < 0):
            raise InputError(f"depth is a number of levels to open, 0 or more, not {depth!r}.")
        self.model, self._colouring = model, colouring
        self._drawing = drawing = Drawing(model.network, model.infer() if facts is None else facts, shape_arithmetic)
        if depth is not None:
            drawing.folding = Folding(drawing.outline, drawing.folding.hidden)
            drawing.folding.open_to_depth(depth)
        drawing.folding.open_named([open] if isinstance(open, str) else open)

    @functools.cached_property
    def svg(self) -> str:
        """The picture as SVG text."""
        return str(self._drawing.svg(self._colouring))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the picture to a file.

        Args:
            path: A path that ends in .svg, .png or .pdf.
        """
        target = Target(path, sources_of(self.model.network))
        content = export.FORMATS[target.suffix_among(export.FORMATS, "A picture")](self.svg)
        target.write(lambda draft: draft.write_bytes(content))

    def __repr__(self) -> str:
        shown = f"{count(len(self.model.nodes), 'node')} in {self._drawing.folding.count():,} boxes"
        return f"<picture of {self.model.network.name!r}: {shown}; .save('graph.svg') writes it>"

    def _repr_html_(self) -> str:
        try:
            return display.image(self.svg, f"The graph of {self.model.network.name}")
        except LayoutError as error:
            return display.alarm(str(error))

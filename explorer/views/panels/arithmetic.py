"""The panel that shows how one element was made: a trail, its formula, and pictures of what it read."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence

import numpy as np

from explorer.views import arithmetic, words
from explorer.views.formulas import Line, Term
from explorer.views.markup import Content, Markup, tag
from explorer.views.panels.elements import button
from explorer.views.tensors.thumbnails import Thumbnail

_MOST_CRUMBS = 5
_MOST_SOURCES = 6
_OPERAND_SIDE, _FIELD_SIDE, _LARGEST_CELL, _LETTER = 84, 150, 16, 5.6  # in pixels


def heading(trail: Sequence[str], *more: Content) -> Markup:
    """The elements that the user came by, each a way back. A long trail shows its start and its end."""
    *earlier, last = (words.shorten(each, 48) for each in trail)
    crumbs: list[Content] = [button(each, "back", at, "link") for at, each in enumerate(earlier)]
    if len(crumbs) > _MOST_CRUMBS:
        crumbs[1 : 2 - _MOST_CRUMBS] = ["…"]
    return tag(
        "div",
        tag("nav", ([crumb, " ← "] for crumb in crumbs), tag("b", last), more, aria_label="Trail"),
        button("×", "close", style="remove", aria_label="Close the arithmetic"),
        class_="trail",
    )


def formula(lines: Sequence[Line], notes: Sequence[str], terms: Sequence[Term], key: str) -> Markup:
    """Each of the `terms` is a button, whose key is `key` followed by its position among them."""
    positions = {(term.name, term.index): at for at, term in enumerate(terms)}

    def link(term: Term, text: str) -> Markup:
        if (at := positions.get((term.name, term.index))) is None:
            return tag("span", text)
        return button(text, "follow", f"{key}{at}", "link term", title=f"How {term} was made")

    return arithmetic.html(lines, notes, link)


def operand(picture: Thumbnail, key: str) -> Markup:
    return button(_figure(picture, _OPERAND_SIDE, arithmetic.reading(picture)), "open", key, "thumbnail")


def result(picture: Thumbnail) -> Markup:
    return tag("div", _figure(picture, _OPERAND_SIDE, "result"), class_="thumbnail result")


def field(picture: Thumbnail, sources: Sequence[str], notes: Sequence[str]) -> Markup:
    """The receptive field in one input, with buttons for the other inputs."""
    others = [button(words.shorten(name, 24), "source", name, "link") for name in sources if name != picture.name]
    return tag(
        "div",
        _figure(picture, _FIELD_SIDE, arithmetic.reach(picture)),
        tag("small", "Or in ", [[each, " "] for each in others[:_MOST_SOURCES]]) if others else None,
        (tag("small", note) for note in notes),
        class_="thumbnail field",
    )


def _figure(picture: Thumbnail, side: int, caption: str) -> list[Markup]:
    name = tag("code", arithmetic.part_shown(picture), title=f"{picture.name}{picture.where}")
    return [name, _tokens(picture) if picture.is_tokens else _cells(picture, side), tag("small", caption)]


def _tokens(picture: Thumbnail) -> Markup:
    assert picture.texts is not None
    tokens = zip(picture.texts[0], picture.lit[0], strict=True)
    return tag("span", (tag("mark" if is_lit else "span", text) for text, is_lit in tokens), class_="tokens")


def _cells(picture: Thumbnail, side: int) -> Markup:
    rows, columns = picture.lit.shape
    wide, tall = min(side / columns, _LARGEST_CELL), min(side / rows, _LARGEST_CELL)
    if picture.texts:
        wide, tall = 7 + _LETTER * max(len(text) for row in picture.texts for text in row), _LARGEST_CELL
    elif picture.keeps_shape:
        wide = tall = min(wide, tall)
    size = {"width": columns * wide, "height": rows * tall}
    outline = "".join(
        f"M{left * wide:.1f},{top * tall:.1f}L{right * wide:.1f},{bottom * tall:.1f}"
        for left, top, right, bottom in picture.outline
    )
    numbers = (
        tag("text", text, x=(x + 0.5) * wide, y=(y + 0.5) * tall + 3.5, fill="#fff" if picture.is_dark(y, x) else None)
        for y, row in enumerate(picture.texts or ())
        for x, text in enumerate(row)
    )
    return tag(
        "svg",
        tag("rect", **size),
        tag("image", href=_png(picture.colours), preserveAspectRatio="none", **size),
        numbers,
        tag("path", d=outline),
        role="img",
        **size,
    )


def _png(colours: np.ndarray) -> str:
    from PIL import Image  # on first use, to keep the widget quick to open

    file = io.BytesIO()
    Image.fromarray(colours).save(file, "png", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"

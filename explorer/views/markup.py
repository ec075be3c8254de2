"""Builds HTML and SVG. Any string that is not a `Markup` is escaped, so text from a model stays text."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable
from typing import TypeAlias

from markupsafe import Markup as Markup

Content: TypeAlias = str | Iterable["Content"] | None

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_VOID = frozenset({"img", "input", "wbr"})


def printable(text: str) -> str:
    """Replaces the control characters that XML forbids or that terminals interpret."""
    return _UNPRINTABLE.sub("\ufffd", text)


def join(*contents: Content) -> Markup:
    return Markup("".join(map(_render, contents)))


def tag(name: str, /, *contents: Content, **attributes: str | float | None) -> Markup:
    """`tag("a", "x < y", class_="link", data_node=3)`. Contents and attributes that are None are left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    if name in _VOID:
        return Markup(f"<{name}{written}>")
    return Markup(f"<{name}{written}>{''.join(map(_render, contents))}</{name}>")


def _render(content: Content) -> str:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return html.escape(printable(content), quote=False)
    return "" if content is None else "".join(map(_render, content))


def _attribute(value: str | float) -> str:
    return str(round(value, 2)) if isinstance(value, int | float) else html.escape(printable(value))

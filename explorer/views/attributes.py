"""A node's attributes as text, for the widget's inspector and the report."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.graph import describe
from explorer.views.tensors.summary import glimpse
from explorer.views.words import element, shorten

_MAX_ITEMS = 16


def attribute_text(value: Any, redact: Callable[[str], str] = str) -> str:
    """`redact` sees a long string before it is shortened, since a path that is cut in two cannot be recognised."""
    if isinstance(value, np.ndarray):
        return f"{describe(value)} {glimpse(value)}"
    if isinstance(value, list | tuple):
        rest = f", … {len(value):,} in all" if len(value) > _MAX_ITEMS else ""
        return f"[{', '.join(attribute_text(item, redact) for item in value[:_MAX_ITEMS])}{rest}]"
    return shorten(f"{value:.7g}" if isinstance(value, float) else redact(element(value)), 400)

"""The row of tabs, with a summary of the current inputs beside it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from explorer.graph import describe
from explorer.views.markup import Markup, tag
from explorer.views.panels.elements import button
from explorer.views.tensors.summary import glimpse
from explorer.views.words import shorten


class Badge(NamedTuple):
    text: str
    is_alarming: bool = False


def tab_bar(
    badges: Mapping[str, Badge | None], opened: str | None, inputs: Mapping[str, Any], is_sampled: bool
) -> Markup:
    tabs = (
        button(
            [name, badge and tag("b", badge.text, class_="alarming" if badge.is_alarming else None)],
            "tab",
            name,
            "tab",
            role="tab",
            aria_selected=str(name == opened).lower(),
        )
        for name, badge in badges.items()
    )
    listed = shorten(", ".join(_given(name, data) for name, data in inputs.items()), 1000)
    running = f"Running on {'sample' if is_sampled else 'your'} inputs: {listed}" if inputs else ""
    return tag("div", tabs, tag("small", running, title=running), class_="tab-bar", role="tablist")


def _given(name: str, data: Any) -> str:
    is_scalar = isinstance(data, np.ndarray) and data.ndim == 0
    return f"{name} = {shorten(glimpse(data), 24)}" if is_scalar else f"{name} {describe(data)}"

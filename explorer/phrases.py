"""Bits of English that every layer's messages need."""

from __future__ import annotations

import html
from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str], most: int = 4, noun: str = "more") -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} {noun}"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def as_paragraphs(text: str) -> str:
    """HTML for sentences, since a notebook breaks plain text in the middle of words."""
    return f'<div class="mathjax_ignore tex2jax_ignore" style="white-space:pre-wrap">{html.escape(text)}</div>'

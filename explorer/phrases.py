"""Helpers for the wording of messages."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str], most: int = 4, noun: str = "more", last: str = " and ") -> str:
    """The items as "a, b and c". Beyond `most` items, the last ones are only counted."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} {noun}"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])}{last}{items[-1]}"


def quoted(names: Iterable[object], most: int = 4, last: str = " and ") -> str:
    """The names as "'a', 'b' and 'c'", or "" if there are none."""
    items = [f"'{name}'" for name in names]
    return listed(items, most, last=last) if items else ""


def as_paragraphs(text: str) -> str:
    """HTML for sentences, since a notebook breaks plain text in the middle of words."""
    return f'<div class="mathjax_ignore tex2jax_ignore" style="white-space:pre-wrap">{html.escape(text)}</div>'

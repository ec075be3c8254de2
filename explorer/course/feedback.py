"""What a learner is told about an answer, as text and as HTML."""

from __future__ import annotations

from dataclasses import dataclass

from explorer.views import palette
from explorer.views.markup import Content, printable, tag

_COLOURS = {True: palette.GREEN, False: palette.ORANGE, None: palette.GREY}


@dataclass(frozen=True, repr=False)
class Feedback:
    """It displays in a notebook. In its prose, backticks mark code."""

    correct: bool | None
    """None if there was no answer to mark."""
    _verdict: str
    _message: str
    _hint: str = ""
    _listing: str = ""

    def __bool__(self) -> bool:
        return bool(self.correct)

    def __repr__(self) -> str:
        hint = self._hint and self.correct is False and f"Hint: {self._hint}"
        return printable("\n".join(filter(None, [f"{self._verdict} {self._message}", self._listing, hint or ""])))

    def _repr_html_(self) -> str:
        summary = tag("summary", "Hint", style="cursor:pointer;display:list-item")
        return tag(
            "div",
            tag("b", self._verdict),
            " ",
            tag("pre", self._listing, style="margin:6px 0;background:none") if self._listing else None,
            tag("span", _prose(self._message), style="white-space:pre-line"),
            tag("details", summary, _prose(self._hint), style="margin-top:4px") if self._hint else None,
            class_="tgx-feedback mathjax_ignore tex2jax_ignore",
            style=f"border-left:4px solid {_COLOURS[self.correct]};padding:4px 12px;max-width:54em;line-height:1.5",
        )


def _prose(text: str) -> Content:
    return [tag("code", part) if at % 2 else part for at, part in enumerate(text.split("`"))]

"""How results display in a terminal and in a notebook: a titled list of tables, as text or HTML."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from explorer.views.markup import Markup, printable, tag
from explorer.views.words import columns

Row: TypeAlias = tuple[str, ...]
_Entry = TypeVar("_Entry")

# Styles are inline, so that an output keeps them wherever it is copied or exported.
QUIET = "color:var(--jp-ui-font-color2,#66707d)"
_ALARM = "color:var(--jp-error-color1,#d32f2f)"
CODE = "font-family:var(--jp-code-font-family,monospace);font-size:12px;white-space:pre-wrap"
_CELL = f"{CODE};text-align:left;vertical-align:top;padding:1px 18px 1px 0;max-width:none"


@dataclass(frozen=True)
class Section:
    heading: str
    rows: Sequence[Row]
    alarming: bool = False
    omitted: int = 0
    folded: bool = False
    """In a notebook, the rows show after a click on the heading."""

    @classmethod
    def of(cls, heading: str, entries: Sequence[_Entry], row: Callable[[_Entry], Row], limit: int | None) -> Section:
        """A section of the first `limit` entries. Rows are made only for those, since each may be slow to make."""
        rows = [row(entries[at]) for at in range(len(entries))[:limit]]
        return cls(heading, rows, omitted=len(entries) - len(rows))


class Displayed:
    """A base class for objects that show a `Display`, both as text and in a notebook."""

    def _display(self) -> Display:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._display().text()

    def _repr_html_(self) -> str:
        return self._display().html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # IPython would otherwise print a subclass of dict as a dict


@dataclass(frozen=True, repr=False)
class Display(Displayed):
    title: str
    subtitle: str
    sections: Sequence[Section]

    def _display(self) -> Display:
        return self

    def text(self) -> str:
        return printable("\n".join(self._lines()))

    def html(self) -> Markup:
        return tag(
            "div",
            tag("div", tag("b", self.title), " ", tag("span", self.subtitle, style=QUIET)),
            (_table(section) for section in self.sections if section.rows),
            class_="tgx-report",
        )

    def _lines(self) -> Iterator[str]:
        yield f"{self.title}: {self.subtitle}" if self.subtitle else self.title
        for section in self.sections:
            if section.rows and section.heading:
                yield f"{section.heading}:"
            yield from (line.replace("\n", "\n  ") for line in columns(section.rows, indent="  "))
            if section.omitted:
                yield f"  and {section.omitted:,} more"


def _table(section: Section) -> Markup:
    rows = (tag("tr", (tag("td", cell, style=_CELL) for cell in row), style="background:none") for row in section.rows)
    outer, heading = ("details", "summary") if section.folded else ("div", "div")
    return tag(
        outer,
        tag(heading, section.heading, style=f"margin-top:6px;font-size:12px;{_ALARM if section.alarming else QUIET}"),
        tag("table", rows, style="margin:0;border:0;table-layout:auto"),
        tag("div", f"and {section.omitted:,} more", style=QUIET) if section.omitted else None,
        class_="mathjax_ignore tex2jax_ignore",  # a name may hold dollar signs
        style="max-height:420px;overflow:auto",
    )


def image(svg: str, description: str) -> Markup:
    """An SVG as an `<img>`, which unlike inline SVG survives untrusted notebooks and exports."""
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    picture = tag("img", src=source, alt=description, style="max-width:100%;border-radius:6px")
    return tag("div", picture, style="max-height:640px;overflow:auto;margin-top:8px")


def alarm(message: str) -> Markup:
    return tag("div", message, style=f"{_ALARM};white-space:pre-wrap;margin-top:8px")

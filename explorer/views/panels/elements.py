"""Pieces of the widget's panels. What can be clicked has `data-action`, and names its subject in `data-key`."""

from __future__ import annotations

from collections.abc import Sequence

from explorer.solver.explain.requirements import PinnedSize, Requirement
from explorer.views.markup import Content, Markup, join, tag
from explorer.views.picture.outline import Outline
from explorer.views.plain_words import not_empty_line, notable

MAX_ROWS = 60


def section(heading: str, rows: Sequence[Markup], style: str | None = None, empty: str = "") -> Markup:
    """A heading above rows. With no rows it shows the text `empty`, or is left out if that is empty too."""
    if not rows and not empty:
        return Markup()
    more = f"and {len(rows) - MAX_ROWS:,} more" if len(rows) > MAX_ROWS else None if rows else empty
    return tag("section", tag("h4", heading), rows[:MAX_ROWS], more and tag("small", more), class_=style)


def row(label: Content, content: Content) -> Markup:
    return tag("div", label and tag("i", label), tag("span", content), class_="row")


def button(
    text: Content, action: str, key: str | int | None = None, style: str = "action", **more: str | None
) -> Markup:
    return tag("button", text, type="button", class_=style, data_action=action, data_key=key, **more)


def node_link(outline: Outline, name: str | None) -> Markup | None:
    return button(wrapping(name), "select", outline.key(outline.network.node(name)), "link") if name else None


def wrapping(name: str) -> Markup:
    """A name that wraps after a slash, not inside a word."""
    *scopes, last = name.split("/")
    return join(([scope, "/", tag("wbr")] for scope in scopes), last)


def alarm(message: Content) -> Markup:
    return tag("div", message, class_="error", role="alert")


def notice(message: Content) -> Markup:
    return tag("div", message, class_="notice", role="status")


def explained_alarm(lines: Sequence[str], reasons: Sequence[str], *more: Content) -> Markup:
    """An error whose reasons unfold on request."""
    paragraphs = [tag("p", reason) for reason in reasons if reason]
    return alarm(["\n".join(lines), more, tag("details", tag("summary", "Why"), paragraphs) if paragraphs else None])


def suspects_line(outline: Outline, suspects: Sequence[str]) -> Markup | None:
    """Links to the three likeliest causes of a conflict."""
    links = [node_link(outline, name) for name in suspects[:3]]
    return tag("p", "Look first at ", links[0], [(", then ", link) for link in links[1:]], ".") if links else None


def requirement(found: Requirement | PinnedSize, link: Markup | None) -> Markup:
    advice = tag("span", found.advice) if isinstance(found, Requirement) and found.advice else None
    return tag("div", tag("code", str(found)), advice, tag("small", found.reason), link)


def requirement_rows(requirements: Sequence[Requirement], outline: Outline | None) -> list[Markup]:
    """A row for each requirement, with a link to its node if there is an `outline`. "Not empty" is one quiet row."""
    rows = [requirement(each, node_link(outline, each.node) if outline else None) for each in notable(requirements)]
    quiet = not_empty_line(requirements)
    return [*rows, tag("div", tag("small", quiet))] if quiet else rows


def columns(*contents: Content) -> Markup:
    return tag("div", (tag("div", each) for each in contents if each), class_="columns")


def field(label: Content, name: str, **attributes: str | int | None) -> Markup:
    return tag("label", tag("span", label), tag("input", name=name, spellcheck="false", **attributes))


def form(action: str, *contents: Content) -> Markup:
    """A form that sends `action` to the kernel, with its fields by name."""
    return tag("form", contents, data_action=action, autocomplete="off")


def submit(text: str, action: str | None = None, title: str | None = None) -> Markup:
    """A button that sends its form. With an `action`, it sends that in place of the form's own."""
    return tag("button", text, class_="action", data_submits=action, title=title)

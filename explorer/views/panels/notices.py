"""The widget's banners for errors and notices, and the static picture for when there is no kernel."""

from __future__ import annotations

from explorer.views.display import image
from explorer.views.markup import Markup, join, tag
from explorer.views.panels.elements import alarm, button


def banner(problem: str | None, notice: str, *, offers_samples: bool, is_halted: bool) -> Markup:
    retry = ["\n", button("Run on sample inputs", "sample", style="link")] if offers_samples else None
    again = button("Look ahead again", "look", style="link")
    halted = ["Cancelled. Only what the debugger has reached is shown. ", again] if is_halted else None
    return join(
        alarm([problem, retry]) if problem else None,
        (tag("div", each, class_="notice", role="status") for each in (notice, halted) if each),
    )


def still(svg: str, name: str, style: str) -> Markup:
    """The picture that a saved notebook keeps."""
    caption = tag("small", f"The graph of {name}. Run the cell to explore it.")
    return tag("div", caption, image(svg, f"The graph of {name}"), class_=style)

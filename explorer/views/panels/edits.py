"""What the widget says about the values that the user has set."""

from __future__ import annotations

from collections.abc import Sequence

from explorer.debugger.recording import EditRecord
from explorer.phrases import count, quoted
from explorer.views.markup import Markup, join, tag
from explorer.views.panels.elements import button


def edits_notice(edits: Sequence[EditRecord], revision: int) -> Markup:
    """The last edit, with a button that undoes it. It stays on show for as long as the run has edits."""
    if not edits:
        return Markup()
    earlier = (
        f" {count(len(edits) - 1, 'earlier edit')}: {quoted(each.name for each in edits[:-1])}." if edits[1:] else ""
    )
    undo = button("Undo", "undo", revision, "link", title="Take back the last edit, and go to where it was made")
    return tag("div", tag("b", "This run is edited. "), str(edits[-1]), earlier, " ", undo, class_="notice edit")


def value_edits(edits: Sequence[EditRecord], name: str) -> Markup:
    """For the inspector: where the value on show was set."""
    return join(tag("div", "✎ ", str(edit), class_="notice edit") for edit in edits if edit.name == name)

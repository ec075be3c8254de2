"""Gathers a model's pictures for its report."""

from __future__ import annotations

import time

from explorer.api.facts import Facts
from explorer.views.page.document import Pictures, document
from explorer.views.page.listing import Listing
from explorer.views.page.sheets import plan_sheets
from explorer.views.page.story import Story
from explorer.views.picture.layout import LayoutError
from explorer.views.picture.outline import Outline

_DRAWING_SECONDS = 30  # how long Graphviz takes cannot be told from the number of boxes


def report_page(facts: Facts, story: Story | None) -> str:
    network = facts.model.network
    outline = Outline(network)
    urgent = [incident.node for incident in (story.incidents if story else ())]
    urgent += [name for conflict in facts.conflicts for name in (conflict.node, *conflict.suspects[:3])]
    sheets = plan_sheets(outline, map(network.node, filter(None, urgent)))
    return document(network, facts, Listing(outline, facts), _draw(facts, sheets), story)


def _draw(facts: Facts, sheets: list[list[str]]) -> Pictures:
    svgs: dict[str, None] = {}  # a small model's overview already shows everything
    remark, deadline = "", time.monotonic() + _DRAWING_SECONDS
    try:
        svgs[facts.model.draw(facts=facts).svg] = None
        for number, scopes in enumerate(sheets):
            if number and time.monotonic() > deadline:
                remark = "The model is too large for every scope to open here, but every node is listed."
                break
            svgs[facts.model.draw(facts=facts, depth=0, open=scopes).svg] = None
    except LayoutError as error:
        remark = f"Some scopes cannot be opened. {error}" if svgs else str(error)
    return Pictures(list(svgs), remark)

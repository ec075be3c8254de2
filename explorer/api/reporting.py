"""Gathers a model's pictures for its report."""

from __future__ import annotations

from explorer.api.facts import Facts
from explorer.views.layout import LayoutError
from explorer.views.outline import Outline
from explorer.views.page.document import Pictures, document
from explorer.views.page.listing import Listing
from explorer.views.page.sheets import plan_sheets
from explorer.views.page.story import Story


def report_page(facts: Facts, story: Story | None) -> str:
    network = facts.model.network
    outline = Outline(network)
    urgent = [incident.node for incident in (story.incidents if story else ())]
    urgent += [name for conflict in facts.conflicts for name in (conflict.node, *conflict.suspects[:3])]
    sheets, is_complete = plan_sheets(outline, map(network.node, filter(None, urgent)))
    return document(network, facts, Listing(outline, facts), _draw(facts, sheets, is_complete), story)


def _draw(facts: Facts, sheets: list[list[str]], is_complete: bool) -> Pictures:
    svgs: dict[str, None] = {}  # a small model's overview already shows everything
    remark = "" if is_complete else "The model is too large for every scope to open here, but every node is listed."
    try:
        svgs[facts.model.draw(facts=facts).svg] = None
        for scopes in sheets:
            svgs[facts.model.draw(facts=facts, depth=0, open=scopes).svg] = None
    except LayoutError as error:
        remark = f"Some scopes cannot be opened. {error}" if svgs else str(error)
    return Pictures(list(svgs), remark)

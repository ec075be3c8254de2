"""Facts and requirements in the forms that are shown first: those for inputs that are not empty."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from explorer.graph.dtypes import BOOL
from explorer.solver import Fact
from explorer.solver.blame.sites import BakedSize
from explorer.solver.explain.requirements import Requirement

NON_EMPTY = "for non-empty inputs"


def plain_form(facts: Any, name: str) -> Fact | None:
    """The value's fact for non-empty inputs, if that differs from the exact one. A mere mapping of facts has none."""
    fact = facts[name]
    if not hasattr(facts, "plain") or all(size.weight == 1 for size in fact.formulas):
        return None
    plain: Fact = facts.plain(name)
    is_same = plain.shape == fact.shape if fact.dtype == BOOL else plain == fact  # formulas for bools are not shown
    return None if is_same else plain


def notable(requirements: Iterable[Requirement]) -> list[Requirement]:
    """The requirements that some non-empty inputs break."""
    return [each for each in requirements if not each.says_not_empty]


def shown_baked_sizes(facts: Any) -> list[BakedSize]:
    """The baked sizes that read differently. The search takes several solves, so it waits for a sign of trouble."""
    found = facts.baked_sizes if facts.conflicts or facts.pinned_sizes else []
    return list({str(site): site for site in found}.values())


def not_empty_line(requirements: Iterable[Requirement]) -> str:
    """One line for all the requirements that only rule out empty inputs; "" if there are none."""
    conditions = sorted(str(each) for each in requirements if each.says_not_empty)
    return f"Not empty: {', '.join(conditions)}" if conditions else ""

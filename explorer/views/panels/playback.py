"""Replays the solver's steps: the facts after each step, and its caption. Step 0 is before the first."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence

from explorer.graph import Node, Value
from explorer.phrases import count
from explorer.solver.explain.conflicts import Conflict
from explorer.solver.explain.deductions import Deduction
from explorer.solver.facts import NOTHING_KNOWN, Fact
from explorer.views.markup import Content, Markup, join, tag
from explorer.views.words import shorten

_MAX_ROWS = 8
_MAX_LINKS = 24
_NAME_LENGTH = 30
_HEADINGS = {
    "given": "Given",
    "rule": "Rule",
    "wait": "Nothing to say",
    "symbol": "New symbol",
    "requirement": "Requirement",
    "supposition": "Supposition",
    "guess": "Guess",
    "check": "Check",
    "retraction": "Taken back",
    "conflict": "Conflict",
    "dismissal": "No conflict",
    "end": "Fixed point",
}
_DIRECTIONS = {"forward": "↓ forwards", "backward": "↑ backwards"}
_KEYS = "← → step · Space plays · Shift + ← → goes to a marked step · Home, End"


class Playback:
    def __init__(self, steps: Sequence[Deduction]) -> None:
        self.steps = steps
        self._changed_at: defaultdict[str, list[int]] = defaultdict(list)
        self._acted_at: defaultdict[str | None, list[int]] = defaultdict(list)
        self.landmarks: list[tuple[int, str]] = []
        """The notable steps, which are all but forward inference, each with its CSS class."""
        for number, step in enumerate(steps, 1):
            self._acted_at[step.node].append(number)
            for name in step.changes:
                self._changed_at[name].append(number)
            if (style := _css_class(step)) not in ("forward", "plain"):
                self.landmarks.append((number, style))

    def fact(self, name: str, number: int) -> Fact:
        """What is known of the value after that step."""
        changes = self._changed_at[name]
        made = bisect.bisect_right(changes, number)
        return self.steps[changes[made - 1] - 1].changes[name] if made else NOTHING_KNOWN

    def unfinished(self, names: Iterable[str], number: int) -> dict[str, str]:
        """The text for each of these values whose fact has yet to change after that step."""
        changing = (name for name in names if any(later > number for later in self._changed_at[name][-1:]))
        return {name: _brief(self.fact(name, number)) for name in changing}

    def tripped(self, number: int) -> list[str]:
        """The nodes at which a conflict has been met by then."""
        met = (self.steps[at - 1] for at, style in self.landmarks if style == "conflict" and at <= number)
        return [step.node for step in met if step.node]

    def caption(self, number: int, selected: Node | Value | None) -> Markup:
        body = self._describe(number) if number else self._opening()
        return join(body, self._steps_about(selected, number) if selected else None, tag("footer", _KEYS))

    def _opening(self) -> Content:
        sentence = f"Nothing is known yet. The solver takes {count(len(self.steps), 'step')} to reach its facts."
        return tag("header", tag("b", "Start", class_="chip plain")), tag("p", sentence, class_="sentence")

    def _describe(self, number: int) -> Content:
        step = self.steps[number - 1]
        heading = " ".join(filter(None, [_HEADINGS[step.kind], _DIRECTIONS.get(step.direction or "")]))
        passes = (tag("small", f"pass {at} of '{_tail(loop)}'") for loop, at in step.passes)
        read = [(name, repr(self.fact(name, number - 1))) for name in step.read if step.kind != "given"]
        changed = [
            (name, join(tag("i", repr(self.fact(name, number - 1)), " → "), repr(fact)))
            for name, fact in list(step.changes.items())[:_MAX_ROWS]
        ]
        sentence = step.sentence
        for name in filter(None, (step.node, *step.read, *list(step.changes)[:_MAX_ROWS])):
            sentence = sentence.replace(f"'{name}'", f"'{_tail(name)}'")
        return (
            tag("header", tag("b", heading, class_=f"chip {_css_class(step)}"), passes),
            tag("p", sentence, class_="sentence", title=step.sentence if sentence != step.sentence else None),
            _section("Read", "read", read[:_MAX_ROWS], len(read)),
            _section("Changed", "changed", changed, len(step.changes)),
            _causes(step.conflict) if step.conflict else None,
        )

    def _steps_about(self, selected: Node | Value, number: int) -> Markup:
        names = selected.outputs if isinstance(selected, Node) else [selected.name]
        acts = self._acted_at[selected.name] if isinstance(selected, Node) else []
        numbers = sorted({*acts, *(at for name in names for at in self._changed_at[name])})
        links = (
            tag("b", str(at)) if at == number else tag("button", str(at), class_="link", data_action="go", data_key=at)
            for at in numbers[:_MAX_LINKS]
        )
        more = "…" if len(numbers) > _MAX_LINKS else None if numbers else "none"
        title = tag("h4", "Steps about ", tag("span", _tail(selected.name)))
        return tag("section", title, tag("div", links, more, class_="row"), class_="about")


def _css_class(step: Deduction) -> str:
    if step.kind == "conflict":
        return "conflict"
    if step.direction == "backward":
        return "backward"
    if step.kind in ("guess", "check", "retraction"):
        return "guess"
    return "requirement" if step.kind == "requirement" else step.direction or "plain"


def _tail(name: str) -> str:
    """The end of a long name, which is its most specific part."""
    if len(name) <= _NAME_LENGTH:
        return name
    end = name[-_NAME_LENGTH:]
    return f"…{end[end.index('/') :] if '/' in end[:-8] else end}"


def _brief(fact: Fact) -> str:
    """A fact as text that fits a box, which was sized for the final fact."""
    return repr(fact) if len(repr(fact)) <= len(str(fact)) + 14 else shorten(str(fact), 72)


def _section(title: str, style: str, rows: Sequence[tuple[str, str]], total: int) -> Markup | None:
    lines = (tag("div", tag("span", _tail(name), title=name), tag("code", text), class_="row") for name, text in rows)
    rest = tag("small", f"and {total - len(rows):,} more") if total > len(rows) else None
    return tag("section", tag("h4", title), lines, rest, class_=style) if rows else None


def _causes(conflict: Conflict) -> Markup:
    chains = (tag("div", (tag("p", each) for each in chain.sentences), class_="why") for chain in conflict.chains)
    return tag("section", tag("h4", "Where it comes from"), chains, conflict.advice, class_="alarming")

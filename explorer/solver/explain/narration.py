"""A sentence for each entry of the solver's journal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from explorer.dims import Size
from explorer.graph import Loop, Node, Provider
from explorer.phrases import count, listed
from explorer.solver.control_flow.induction import Slot, describe_step
from explorer.solver.engine.journal import Derived, Entry, Given, Guessing, Learned
from explorer.solver.engine.terms import Aspect, Cell
from explorer.solver.facts import NOTHING_KNOWN, Fact

SECOND_SOLVE = "Solving again, with what the file declares:"
NOT_REPORTED = "That is not reported, as it is in a pass that is given up or in a body that need not run."

_NOUNS = {Aspect.CONTAINER: "kind", Aspect.ITEMS: "elements"}


def given(entry: Entry, event: Given) -> str:
    if event.note:
        return f"{_claims(entry.changes)}, {event.note}."
    return f"{_claims(entry.changes)}: {f'{entry.node.title} holds it' if entry.node else 'they are constants'}."


def derived(entry: Entry, event: Derived, *, is_woken: bool) -> str:
    node, local = entry.node, confined(entry)
    acts = ["wakes"] if is_woken else []
    if read := _reading(entry.read):
        acts.append(f"reads {read}")
    claims = _claims(entry.changes | local)
    if node and node.bodies and not event.is_backward and entry.changes.keys().isdisjoint(node.outputs):
        outcome = f"tells its body that {claims}"
    else:
        manner = ", against the arrows," if event.is_backward else "" if read else " from its own definition"
        outcome = f"learns{manner} that {claims}"
    notes = list(entry.notes.items())[:2] if node and node.bodies else []
    aside = "".join(f" As for {cell}, {note}." for cell, note in notes)
    aside += " That holds only in this body, which may never run." if local else ""
    return f"{_title(node)} {', '.join([*acts, f'and {outcome}']) if acts else outcome}.{aside}"


def confined(entry: Entry) -> dict[str, Fact]:
    return {name: fact for name, fact in entry.confined.items() if str(fact) != str(NOTHING_KNOWN)}


def named(entry: Entry) -> str:
    opening = f"No rule says more of what {entry.node.title} makes" if entry.node else "Nothing says more"
    return f"{opening}, so each number that is still open gets a symbol: {_claims(entry.changes)}."


def silent(node: Node, known: Mapping[str, Fact], fault: str | None) -> str:
    """The sentence for a node whose rule added nothing when it was started."""
    if fault is not None:
        return f"The rule of {node.title} gives up ({fault})."
    if node.op.rule_provider is Provider.NONE:
        return f"There is no rule for {node.title}, so it says nothing of its results."
    operands = {name: known.get(name, NOTHING_KNOWN) for name in node.inputs if name}
    if lacking := {name: fact for name, fact in operands.items() if fact.dtype is None or fact.shape is None}:
        return f"{node.title} can say nothing yet, as {_claims(lacking)}. Its rule waits."
    return f"{node.title} can say nothing yet. Its rule waits."


def learned(entry: Entry, event: Learned) -> str:
    title, why = _title(entry.node), event.reason.text
    if event.constraints is None:
        return f"{title} finds that no run gets to some of the nodes that it guards: {why}, which cannot be."
    own = [constraint for constraint in event.constraints if constraint.reason is event.reason] or event.constraints
    conditions = listed(list(dict.fromkeys(str(constraint.condition) for constraint in own)))
    if entry.node is None:
        opening = f"The solver takes {conditions} as true, since {why}"
    elif event.is_supposed:
        opening = f"{title} supposes {conditions}, but only for nodes that it guards ({why})"
    else:
        read = _reading(entry.read)
        opening = f"{title} {f'reads {read}, and ' if read else ''}needs {conditions} ({why})"
    return f"{opening}. So {_claims(entry.changes)}." if entry.changes else f"{opening}."


def guessing(entry: Entry, event: Guessing) -> str:
    _, number = entry.passes[-1]
    opening = f"{_title(entry.node)} begins pass {number} through its body"
    if not event.guesses:
        return f"{opening}. It carries nothing, so there is nothing to guess."
    changing = [claim for name, guess in event.guesses.items() for claim in _changes_guessed(name, *guess)]
    if not changing:
        return f"{opening}. It guesses that what it carries stays as it starts."
    return f"{opening}. It now guesses that {listed(changing)}."


def checked(entry: Entry, is_wrong: bool, known: Mapping[str, Fact], returning: Mapping[str, Fact]) -> str:
    title, (_, number) = _title(entry.node), entry.passes[-1]
    if not returning:
        return f"{title} ends pass {number}. Nothing comes round to a next iteration, so there is no guess to check."
    rounds = [
        f"'{name}' goes in as {known.get(name, NOTHING_KNOWN)!r} and comes round as {fact!r}"
        if is_wrong or name not in _conditions(entry.node)
        else f"'{name}' is true in any that runs"
        for name, fact in returning.items()
    ]
    found = "; ".join([*rounds[:3], "and so on"] if len(rounds) > 3 else rounds)
    if is_wrong:
        return f"{title} finds its guess wrong: {found}. It forgets all that pass {number} found."
    return f"{title} finds its guess borne out, so it holds in every iteration: {found}."


def _conditions(node: Node | None) -> list[str]:
    """The carried values that decide whether a loop goes on."""
    if node is None or not isinstance(loop := node.op, Loop):
        return []
    ports = (port for port in loop.carried if (port.outer, port.result) == (loop.condition, loop.again))
    return [node.bodies[0].inputs[port.inner] for port in ports]


def set_aside(entry: Entry) -> str:
    opening = f"{_title(entry.node)} sets aside what it made of the two sides, so that one mistake is one conflict"
    return f"{opening}: {_claims(entry.changes)}."


def ending(facts: Sequence[Fact], conflicts: int, missed: Mapping[str, Fact]) -> str:
    if missed:
        return f"Solving again went otherwise than the solve that gave these facts, in which {_claims(missed)}."
    whole = sum(fact.dtype is not None and fact.shape is not None for fact in facts)
    share = "Every value has" if whole == len(facts) else f"Of {len(facts):,} values, {whole:,} have"
    trouble = count(conflicts, "conflict") if conflicts else "no conflict"
    return f"No rule can add anything: this is the fixed point. {share} a dtype and a shape, with {trouble}."


def _title(node: Node | None) -> str:
    return node.title if node else "The solver"


def _claims(facts: Mapping[str, Fact]) -> str:
    claims = [f"'{name}' is {fact!r}" for name, fact in facts.items()]
    return listed(claims, 4, "more values change too")


def _changes_guessed(name: str, start: Fact, steps: Mapping[Slot, Size | None]) -> list[str]:
    claims = [f"'{name}' may have any shape"] if start.shape is None and start.length is None else []
    for (aspect, axis), step in steps.items():
        part = f"axis {axis}" if aspect is Aspect.DIM else "the value" if aspect is Aspect.VALUE else "the length"
        claims.append(f"{part} of '{name}' {describe_step(step)}")
    return claims


def _reading(cells: Iterable[Cell[Any]]) -> str:
    """Like "the dtype and shape of 'x' and axis 1 of 'w'"."""
    by_value: dict[str, list[Cell[Any]]] = {}
    for cell in cells:
        by_value.setdefault(cell.owner.name, []).append(cell)
    phrases = [f"{_parts(cells)} of '{name}'" for name, cells in by_value.items()]
    return listed(phrases, noun="more values") if phrases else ""


def _parts(cells: Sequence[Cell[Any]]) -> str:
    aspects, axes = {cell.aspect for cell in cells}, sorted({cell.axis for cell in cells if cell.axis is not None})
    implied = {Aspect.DIM, Aspect.RANK} if axes or Aspect.VALUE in aspects else set()
    implied |= {Aspect.CONTAINER} if len(aspects) > 1 else set()
    nouns = [_NOUNS.get(aspect, aspect.value) for aspect in Aspect if aspect in aspects - implied]
    if axes and len(axes) == len(cells[0].owner.dims):
        nouns.insert(Aspect.DTYPE in aspects, "shape")
    elif axes:
        some = f"{'axis' if len(axes) == 1 else 'axes'} {listed(list(map(str, axes)))}"
        return f"the {listed([*nouns, some])}" if nouns else some
    return f"the {listed(nouns)}"

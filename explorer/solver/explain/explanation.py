"""Follows the solver's log back from a cell to where its content came from, and words that chain of reasons."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explorer.dims import Constraint, ConstraintStore, Dim, Real, symbols_of
from explorer.graph import Category, Node, Provider, ValueType
from explorer.graph.dtypes import dtype_name
from explorer.phrases import as_paragraphs, listed
from explorer.solver.engine.scope import Scope, Shared
from explorer.solver.engine.symbols import Role
from explorer.solver.engine.terms import Aspect, Element, How, Items, Source, Step, Variable
from explorer.solver.facts import format_value

_AWAITED_THAT_COUNT = {
    Aspect.DTYPE: (Aspect.DTYPE,),
    Aspect.RANK: (Aspect.RANK,),
    Aspect.DIM: (Aspect.DIM, Aspect.VALUE, Aspect.ITEMS),
    Aspect.ITEMS: (Aspect.DIM, Aspect.VALUE, Aspect.ITEMS),
}

_MAX_SENTENCES = 40
_MAX_CONSTRAINTS_WEIGHED = 12


class Link(NamedTuple):
    """`start` holds what `end` does, passed on unchanged by the nodes in `through`. `end` is made from `causes`."""

    start: Source
    through: list[Node]
    end: Source
    causes: list[Source]
    is_repeat: bool
    """Whether an earlier link has already explained `end`."""


def key(source: Source) -> tuple[Any, int | None]:
    return source.cell, source.index if isinstance(source, Element) else None


def written(source: Source) -> Any:
    """The content that the cell was filled with, before any later simplification."""
    content = source.cell.content
    return content.flat[source.index] if isinstance(source, Element) and content is not None else content


def causes_of(source: Source) -> list[Source]:
    cell, step = source.cell, source.cell.step
    if step is None:
        return []
    if isinstance(source, Element):
        if step.trace is not None:
            return list(step.trace(source.index))
        return [Element(other.cell, source.index) for other in step.sources if other.cell.content is not None]
    if step.trace is not None:
        found = [cause for index in range(min(cell.content.size, 16)) for cause in step.trace(index)]  # type: ignore[union-attr]
        found = [cause.cell if isinstance(cause, Element) else cause for cause in found]
    else:
        counted = _AWAITED_THAT_COUNT.get(cell.aspect, ())
        found = list(step.sources) or [other for other in step.awaited if other.cell.aspect in counted]
    return list({key(cause): cause for cause in found if cause.cell.content is not None}.values())


def _passed_on_from(source: Source, step: Step, causes: Sequence[Source]) -> Source | None:
    """The cause whose content the step only handed on."""
    if step.note or not causes:
        return None
    if step.how is How.COPIED and len(causes) == 1 and (step.trace is None or isinstance(source, Element)):
        return causes[0]
    if source.cell.aspect in (Aspect.VALUE, Aspect.ITEMS) and not isinstance(source, Element):
        return None
    content = written(source)
    op = step.node.op if step.node else None
    broadcasts = source.cell.aspect is not Aspect.VALUE and op is not None and op.elementwise
    # A number that equals one of several it was computed from may do so by chance.
    if isinstance(content, Dim) or broadcasts or step.how is How.COPIED or (op and op.category is Category.CAST):
        for cause in causes:
            is_number = isinstance(cause, Element) or cause.aspect not in (Aspect.VALUE, Aspect.ITEMS)
            if is_number and str(cause.peek()) == str(source.peek()) == str(content):
                return cause
    return None


def links(*starts: Source) -> Iterator[Link]:
    """The chain behind these cells, depth first, visiting each cell once."""
    pending, seen = list(reversed(starts)), set()
    while pending:
        start = end = pending.pop()
        if key(start) in seen:
            continue
        through: list[Node] = []
        while True:
            is_new = key(end) not in seen
            seen.add(key(end))
            step, causes = end.cell.step, causes_of(end) if is_new else []
            source = step and _passed_on_from(end, step, causes)
            if step is None or source is None:
                break
            if step.node is not None and step.node not in through[-1:]:
                through.append(step.node)
            end = source
        yield Link(start, through, end, causes, not is_new)
        pending.extend(reversed(causes))


@dataclass(frozen=True)
class Explanation:
    sentences: tuple[str, ...]
    nodes: tuple[str, ...]
    """The names of the nodes on the chain, nearest first."""

    def __str__(self) -> str:
        return "\n".join(self.sentences)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return as_paragraphs(str(self))


def show(content: Any) -> str:
    if isinstance(content, np.dtype):
        return dtype_name(content)
    if isinstance(content, np.ndarray):
        return format_value(content)
    if isinstance(content, Items):
        length = "" if content.length is None else f"{content.length} "
        return f"a sequence of {length}tensors of shape {str(ValueType(None, content.shape)).lstrip('?') or '?'}"
    if isinstance(content, tuple):
        return f"an optional {content[0]}" if content[1] else f"a {content[0]}"
    return str(content)


def explain(shared: Shared, sources: Iterable[Source]) -> Explanation:
    writer = _Writer(shared)
    known = []
    for source in sources:
        if source.cell.content is None:
            writer.unknown(source)
        else:
            known.append(source)
    for link in links(*known):
        writer.link(link)
    sentences = list(writer.sentences)
    if len(sentences) > _MAX_SENTENCES:
        sentences[_MAX_SENTENCES:] = [f"The chain goes on for {len(sentences) - _MAX_SENTENCES} more steps."]
    return Explanation(tuple(sentences), tuple(writer.nodes))


def constraint_text(constraint: Constraint) -> str:
    node, text = constraint.reason.node, constraint.reason.text
    return text if node is None else f"{node.title} needs {constraint.condition} ({text})"


def constraints_about(scope: Scope, symbols: frozenset[str]) -> list[Constraint]:
    """The constraints that mention these symbols, or the symbols that replaced them."""
    found = []
    for constraint in scope.store.constraints:
        if not symbols.isdisjoint(constraint.condition.symbols):
            found.append(constraint)
            symbols |= constraint.condition.symbols
    return found


def _constraints_behind(scope: Scope, before: Dim, after: Any) -> list[Constraint]:
    """A minimal set of constraints that simplifies `before` to `after`."""

    def suffice(constraints: list[Constraint]) -> bool:
        store = ConstraintStore(scope.shared.symbols.precedence)
        conditions = (each.condition.map(scope.shared.symbols.widen) for each in constraints)
        return all(map(store.try_learn, conditions)) and str(store.simplify(before)) == str(after)

    needed = constraints_about(scope, before.symbols)
    for constraint in list(needed) if len(needed) <= _MAX_CONSTRAINTS_WEIGHED else ():
        if suffice(rest := [other for other in needed if other is not constraint]):
            needed = rest
    return needed


class _Writer:
    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self.sentences: dict[str, None] = {}
        self.nodes: dict[str, None] = {}

    def _say(self, text: str, *nodes: Node | None) -> None:
        self.sentences[f"{text[0].upper()}{text[1:]}."] = None
        self.nodes.update(dict.fromkeys(node.name for node in nodes if node is not None))

    def link(self, link: Link) -> None:
        start, through, end = link.start, link.through, link.end
        if through and end.cell.owner.name:
            passers = listed([node.title for node in through], noun="more nodes")
            self._say(f"{start} is {show(start.peek())}: it comes unchanged from {end}, through {passers}", *through)
        if not link.is_repeat:
            self.nodes.update(dict.fromkeys(node.name for node in through))
            self._origin(link, end if end.cell.owner.name else start)
            self._later_constraints(end)

    def _origin(self, link: Link, subject: Source) -> None:
        step, content = link.end.cell.step, written(link.end)
        assert step is not None
        node, claim = step.node, f"{subject} is {show(content)}"
        origins = [self.shared.symbols.origins[name] for name in symbols_of(content)]
        roles_here = {origin.role for origin in origins if origin.node is node}
        causes = [f"{cause} ({show(cause.peek())})" for cause in link.causes if cause.cell.owner.name]
        if step.note and step.how is How.COMPUTED and node is not None:
            basis = f"; that rests on {listed(causes)}" if causes else ""
            self._say(f"{claim}: in {node.title}, {step.note}{basis}", node)
        elif step.note:
            self._say(f"{claim}, {step.note}")
        elif Role.LOST in roles_here or (step.how is How.NAMED and Role.LOST in {origin.role for origin in origins}):
            self._say(f"{subject} could not be worked out, so it is called {show(content)}")
            self._loss(link.end.cell.owner, Aspect.DIM)
        elif node is None:
            self._say(f"{claim}: a name for {'what the input holds' if step.how is How.NAMED else 'it'}")
        elif Role.DATA in roles_here or step.how is How.NAMED:
            self._say(f"{claim}: it depends on the data that reaches {node.title}, so only a run can tell", node)
        elif step.how is How.STATED:
            holder = "holds that constant" if node.op.category is Category.CONSTANT else "has that attribute"
            self._say(f"{claim}, because {node.title} {holder}", node)
        else:
            by_fallback = node.op.rule_provider is Provider.FALLBACK
            aside = " (by onnx's own shape inference)" if by_fallback else ""
            how = f"works it out from {listed(causes)}" if causes else "makes it so"
            self._say(f"{claim}: {node.title} {how}{aside}", node)

    def _later_constraints(self, source: Source) -> None:
        before, after = written(source), source.peek()
        before = before.floor() if isinstance(before, Real) and before.is_whole else before
        if isinstance(before, Dim) and not isinstance(after, Real) and str(before) != str(after):
            constraints = _constraints_behind(source.cell.owner.scope, before, after)
            reasons = f", because {listed(list(map(constraint_text, constraints)))}" if constraints else ""
            self._say(f"here {before} is {after}{reasons}", *(constraint.reason.node for constraint in constraints))

    def unknown(self, source: Source) -> None:
        variable = source.cell.owner
        if source.cell.aspect is Aspect.VALUE:
            self._say(f"{source} is known only in a run: the solver follows small values made of constants and sizes")
        else:
            self._say(f"{source} is not known")
            self._loss(variable, source.cell.aspect)

    def _loss(self, variable: Variable, aspect: Aspect) -> None:
        """Goes upstream to the first node whose inputs are known and whose output is not."""
        network = self.shared.network
        passed: list[Node] = []
        while (node := variable.maker) is not None and node not in passed[-64:]:
            passed.append(node)
            results = [name for body in node.bodies for name in body.outputs]
            feeders = [self.shared.variables.get(name) for name in (*node.inputs, *results)]
            upstream = next((feeder for feeder in feeders if feeder and _is_open(feeder, aspect)), None)
            if upstream is None or node.op.rule_provider is Provider.NONE:
                return self._say(f"it was lost at {node.title}: {self._cause_of_loss(node)}", *passed)
            variable = upstream
        owner = network.values[variable.name].owner if variable.name else None
        if owner is not None:
            loop = network.node(owner)
            text = f"it was lost at {loop.title}, where {variable.title} has no fixed type or rank"
            return self._say(text, *passed, loop)
        text = f"the file does not say it for {variable.title}; state it with model.infer(inputs=...)"
        return self._say(text, *passed)

    def _cause_of_loss(self, node: Node) -> str:
        if node.name in self.shared.faults:
            return f"its rule gave up ({self.shared.faults[node.name]})"
        if node.bodies:
            return "it depends on which way the run goes"
        return {
            Provider.NONE: "there is no rule for it; explorer.register_op can give it one",
            Provider.FALLBACK: "onnx's own shape inference, which stands in for a rule here, does not give it",
            Provider.USER: "the rule registered for it does not give it",
        }.get(node.op.rule_provider, "it depends on values that are known only in a run, or on sizes that conflict")


def _is_open(variable: Variable, aspect: Aspect) -> bool:
    if aspect is Aspect.DTYPE:
        return variable.dtype.content is None
    return variable.rank.content is None and variable.items.content is None

"""What the solver found that cannot hold, and the nodes that may have caused it."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence, Set

from explorer.dims import AtMost, Equal
from explorer.graph import Category, Node, Provider
from explorer.phrases import listed
from explorer.solver.engine.scope import Reason, Violation
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.terms import Aspect, Source
from explorer.solver.explain.explanation import Explanation, constraint_text, constraints_about, explain, links, show

_TYPE_ASPECTS = frozenset([Aspect.CONTAINER, Aspect.DTYPE])

_CHOOSES_SHAPES = (Category.SHAPE, Category.INDEX, Category.REDUCTION, Category.POOL)
_CHOOSES_DTYPES = (Category.CAST, Category.QUANTISATION, Category.CONSTANT)

_CHOOSER, _FAILING, _COMPUTES, _PASSES_ON = 1.0, 0.7, 0.5, 0.1
_PER_CHOOSER_PASSED = 0.6
_ON_BOTH_SIDES = 0.3


class Conflict:
    """Two things that the graph implies and that cannot both be true."""

    def __init__(self, violation: Violation) -> None:
        self._violation = violation
        node = violation.node
        self.node = node.name if node else None
        """The node at which the conflict shows. None if no node is involved."""
        self.key = _key(violation)
        """Equal for conflicts that report the same mistake."""
        detail = violation.detail or _detail(violation)
        self.message: str = f"{f'{node.title}: ' if node else ''}{violation.reason.text}{detail and f', but {detail}'}."

    @functools.cached_property
    def chains(self) -> tuple[Explanation, ...]:
        """Where each side comes from."""
        return tuple(explain(self._violation.scope.shared, side) for side in self._violation.reason.sides if side)

    @functools.cached_property
    def suspects(self) -> tuple[str, ...]:
        """Node names, the likeliest cause first."""
        return rank_suspects(self._violation.node, self._violation.reason.sides)

    @property
    def advice(self) -> str:
        """A sentence that names the three likeliest suspects, or ""."""
        return f"Look first at {', then '.join(map(repr, self.suspects[:3]))}." if self.suspects else ""

    @property
    def reasons(self) -> list[str]:
        """The sentences of all the chains."""
        return [sentence for chain in self.chains for sentence in chain.sentences]

    @property
    def outline(self) -> list[str]:
        """The chains as the lines of a list, with one bullet for each chain."""
        return [f"  {' ' if at else '-'} {text}" for chain in self.chains for at, text in enumerate(chain.sentences)]

    def __str__(self) -> str:
        return "\n".join([self.message, *self.outline, *([f"  {self.advice}"] if self.advice else [])])

    def __repr__(self) -> str:
        return f"<Conflict: {self.message}>"


def _detail(violation: Violation) -> str:
    condition, sides = violation.condition, violation.reason.sides
    if condition is None:
        return ""
    if sides and all(len(side) <= 1 for side in sides) and any(sides):
        text = listed([f"{side[0]} is {show(side[0].peek())}" for side in sides if side])
    elif isinstance(condition, AtMost):
        text = f"that needs {condition.left} <= {condition.right}"
    elif isinstance(condition, Equal) and not all(sides):
        text = f"that needs {condition.left} == {condition.right}"
    else:
        text = f"they are {condition.left} and {condition.right}"
    others = [constraint_text(constraint) for constraint in constraints_about(violation.scope, condition.symbols)]
    return f"{text}, and {listed(others)}" if others else text


def _key(violation: Violation) -> Hashable:
    aspects = frozenset(source.cell.aspect for side in violation.reason.sides for source in side)
    return violation.node or violation.reason.text, aspects


def distinct_conflicts(violations: Iterable[Violation]) -> list[Conflict]:
    """One conflict for each node and aspect, since a rule may report one mistake twice."""
    first: dict[Hashable, Violation] = {}
    for violation in violations:
        first.setdefault(_key(violation), violation)
    return [Conflict(violation) for violation in first.values()]


def static_errors(solution: Solution, reported: Set[Node | None]) -> list[Violation]:
    """The malformed nodes and type errors not yet `reported`. A runtime refuses these even if no run reaches them."""
    network = solution.network
    scopes = dict.fromkeys(variable.scope for variable in solution.shared.variables.values())
    found = [violation for scope in scopes for violation in scope.violations if _is_static(violation)]
    found += [Violation(Reason(network.node(name), why), "", solution.scope) for name, why in network.defects.items()]
    return [violation for violation in found if violation.node not in reported and violation.node not in network.pruned]


def _is_static(violation: Violation) -> bool:
    node, aspects = violation.node, {source.cell.aspect for side in violation.reason.sides for source in side}
    if node is not None and node.op.rule_provider is Provider.NONE:
        return True  # a node without a rule has a violation only if it is malformed
    return bool(aspects) and aspects <= _TYPE_ASPECTS


def rank_suspects(failing: Node | None, sides: Sequence[Sequence[Source]]) -> tuple[str, ...]:
    """Ranks the nodes that may have caused a conflict.

    A mistake is a wrong choice, so the likeliest culprit is a node that had a choice (a permutation, a target
    shape, an axis, a dtype) and made it shortly before the conflict, on one side of it only.
    """
    about_dtype = any(source.cell.aspect is Aspect.DTYPE for side in sides for source in side)
    choosers = _CHOOSES_DTYPES if about_dtype else _CHOOSES_SHAPES
    by_side = [dict(reversed(list(_scores(side, choosers)))) for side in sides]
    appearances = Counter(node for scores in by_side for node in scores)
    scores: dict[Node, float] = {}
    for side in by_side:
        for node, score in reversed(side.items()):
            scores[node] = max(scores.get(node, 0), score * (_ON_BOTH_SIDES if appearances[node] > 1 else 1))
    if failing is not None:
        scores[failing] = _CHOOSER + 0.1 if failing.op.category in choosers else _FAILING
    return tuple(node.name for node in sorted(scores, key=lambda node: (-scores[node], -node.index)))


def _scores(side: Sequence[Source], choosers: Sequence[Category]) -> Iterator[tuple[Node, float]]:
    nearness = dict.fromkeys(side, 1.0)
    for link in links(*side):
        near = nearness.get(link.start, 1.0)
        step = link.end.cell.step
        decider = [(step.node, _COMPUTES)] if step and step.node and not link.is_repeat else []
        for node, prior in [*((node, _PASSES_ON) for node in link.through), *decider]:
            chooses = node.op.category in choosers and (prior == _COMPUTES or not _is_plain(node, choosers))
            yield node, near * (_CHOOSER if chooses else prior)
            near *= _PER_CHOOSER_PASSED if chooses else 1
        nearness.update(dict.fromkeys(link.causes, near))


def _is_plain(node: Node, choosers: Sequence[Category]) -> bool:
    """Whether the node has no choice but to pass the dtype or size on."""
    return choosers is _CHOOSES_DTYPES or node.op.elementwise

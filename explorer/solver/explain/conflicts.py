"""What the solver found that cannot hold, and the nodes that may have caused it."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Set

from explorer.dims import AtMost, Equal
from explorer.graph import Node, Provider
from explorer.phrases import listed
from explorer.solver.blame.sites import BakedSize
from explorer.solver.blame.suspects import Evidence, Ranking
from explorer.solver.engine.scope import Reason, Violation
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.terms import Aspect
from explorer.solver.explain.explanation import Explanation, constraint_text, constraints_about, explain, show

_TYPE_ASPECTS = frozenset([Aspect.CONTAINER, Aspect.DTYPE])
_MAX_CAUSES_SHOWN = 3


class Conflict:
    """Two things that the graph implies and that cannot both be true."""

    def __init__(self, violation: Violation, evidence: Evidence | None = None) -> None:
        self._violation = violation
        self._evidence = evidence or Evidence()
        node = violation.node
        self.node = node.name if node else None
        """The node at which the conflict shows. None if no node is involved."""
        self.key = _key(violation)
        """Equal for conflicts that report the same mistake."""
        detail = violation.detail or _detail(violation)
        self.cause = f"{violation.reason.text}{detail and f', but {detail}'}"
        """What is wrong, as a clause that can follow the node's name."""
        self.message: str = f"{f'{node.title}: ' if node else ''}{self.cause}."
        self.location = node.location if node else None
        """The module, file and line of that node, if the model records them."""

    @functools.cached_property
    def chains(self) -> tuple[Explanation, ...]:
        """Where each side comes from."""
        return tuple(explain(self._violation.scope.shared, side) for side in self._violation.reason.sides if side)

    @functools.cached_property
    def _ranking(self) -> Ranking:
        return self._evidence.rank(self._violation)

    @property
    def baked_sizes(self) -> tuple[BakedSize, ...]:
        """The numbers in constants that cause the conflict, because they do not follow the inputs' sizes."""
        return self._ranking.baked_sizes

    @property
    def suspects(self) -> tuple[str, ...]:
        """Node names, the likeliest cause first."""
        return self._ranking.suspects

    @property
    def advice(self) -> str:
        """A sentence that names the three likeliest suspects, or ""."""
        return f"Look first at {', then '.join(map(repr, self.suspects[:3]))}." if self.suspects else ""

    @property
    def source_lines(self) -> list[str]:
        """Sentences that say where the node and the likeliest suspect come from in the user's program."""
        network = self._violation.scope.shared.network
        names = dict.fromkeys(filter(None, (self.node, *self.suspects[:1])))
        return [sentence for name in names if (sentence := network.node(name).location_sentence)]

    @property
    def reasons(self) -> list[str]:
        """The sentences on the baked sizes, then those of all the chains."""
        return [*self._causes, *(sentence for chain in self.chains for sentence in chain.sentences)]

    @property
    def _causes(self) -> list[str]:
        return [site.sentence for site in self.baked_sizes[:_MAX_CAUSES_SHOWN]]

    @property
    def outline(self) -> list[str]:
        """The chains as the lines of a list, with one bullet for each chain."""
        return [f"  {' ' if at else '-'} {text}" for chain in self.chains for at, text in enumerate(chain.sentences)]

    def __str__(self) -> str:
        ending = filter(None, (*self._causes, self.advice, *self.source_lines))
        return "\n".join([self.message, *self.outline, *(f"  {text}" for text in ending)])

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
    evidence = Evidence()
    return [Conflict(violation, evidence) for violation in first.values()]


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

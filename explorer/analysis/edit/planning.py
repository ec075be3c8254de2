"""Decides what to fold, and which of it must stand behind a guard.

The model is folded twice: for all inputs that its declared types admit, and under the assumptions. What only the
second can fold depends on the assumptions, and is guarded by those that it cannot do without.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Sequence

from explorer.analysis.edit.assumptions import Assumptions, StatedShape
from explorer.analysis.edit.constants import Constants, Pool
from explorer.analysis.edit.declared_types import WrittenTypes
from explorer.analysis.edit.liveness import needed_by
from explorer.graph import Container, Network, Node, ValueType
from explorer.graph.rewriting import Guard, Rewrite, is_guard
from explorer.graph.traversal import descendants
from explorer.solver.engine.solution import Solution

_MAX_TRIALS = 16  # each costs a solve; guards that have not been tried are kept


def plan_folding(sure: Solution, can_check: Callable[[Guard], bool]) -> Rewrite:
    """`sure` holds what the user stated and assumed. A guard is used only if the format `can_check` it."""
    network, assumptions = sure.network, Assumptions(sure)
    pool: Pool = {}
    plain = _Plan(assumptions.unguarded, pool)
    plan, guards = plain, list(filter(can_check, assumptions.guards))
    if guards:
        plan = _Plan(assumptions.solve(guards), pool, plain, guards)
        guards = _fewest(guards, lambda fewer: plan.follows_from(_Plan(assumptions.solve(fewer), pool)), plan)
    stated_before = {guard: _downstream(network, guard.value) for guard in guards if isinstance(guard, StatedShape)}
    guarded = {
        name: [guard for guard in guards if guard not in stated_before or name in stated_before[guard]]
        for name in plan.conditional
    }
    optional = set(network.graph.inputs).difference(network.required_inputs)
    return Rewrite(
        WrittenTypes(assumptions.unguarded, sure, assumptions.inputs),
        plan.constants,
        plan.taken,
        prune=True,
        fixed_inputs=frozenset(optional.difference(assumptions.inputs)),
        guarded={name: needed for name, needed in guarded.items() if needed},
    )


def _fewest(guards: list[Guard], suffice: Callable[[list[Guard]], bool], plan: _Plan) -> list[Guard]:
    """Drops each guard that the plan does not need."""
    if not plan.conditional:
        return []
    for guard in guards[:_MAX_TRIALS]:
        if (fewer := [other for other in guards if other is not guard]) and suffice(fewer):
            guards = fewer
    return guards


class _Plan:
    """What can be folded by the facts of one solve. `plain` is the plan that assumes nothing."""

    def __init__(
        self, solution: Solution, pool: Pool, plain: _Plan | None = None, guards: Sequence[Guard] = ()
    ) -> None:
        self._solution, self._network = solution, solution.network
        found = Constants(solution, pool)
        self.constants, self.taken = found.values, found.taken
        self._measured = [guard.value for guard in guards if isinstance(guard, StatedShape)]
        self._keep_earlier_guards()
        if plain is not None:
            self._unfold_what_cannot_be_guarded(plain)
        self._keep_failures(found.fallible)
        self.conditional = self._beyond(plain) if plain is not None else set()
        """The values that the folded model needs, and that are right only under the assumptions."""

    def follows_from(self, other: _Plan) -> bool:
        return not self._beyond(other)

    def _needed(self) -> set[Node | str]:
        return needed_by(self._network, self.constants, self.taken, self._measured)

    def _beyond(self, other: _Plan) -> set[str]:
        """The needed values that are folded here, but not in the same way in `other`."""
        names = {name for name, weight in self.constants.items() if other.constants.get(name) is not weight}
        for name, body in self.taken.items():
            if other.taken.get(name) != body:
                names.update(result for result in self._network.node(name).outputs if result not in self.constants)
        return names & self._needed()

    def _unfold(self, node: Node) -> None:
        self.taken.pop(node.name, None)
        for name in node.outputs:
            self.constants.pop(name, None)

    def _unfold_from(self, sources: Collection[Node], staying: Collection[Node | str] = ()) -> None:
        """Unfolds these nodes, and what depends on them other than through a node that is `staying`."""
        if sources:
            results = [name for node in sources for name in node.outputs]
            for node in (*sources, *descendants(self._network, results, lambda node: node not in staying)):
                self._unfold(node)

    def _keep_earlier_guards(self) -> None:
        """What an earlier fold has guarded stays behind that guard, unless it is now sure to pass."""
        guards = filter(is_guard, self._network.graph.nodes)
        self._unfold_from({node for node in guards if node.outputs[0] not in self.constants})

    def _keep_failures(self, fallible: Collection[Node]) -> None:
        """A node that rejects some sizes stays even if only its shape is read, or the model would accept them."""
        live = set(fallible) & needed_by(self._network)
        while True:
            needed = self._needed()
            lost = {node for node in live - needed if not self._is_in_untaken_body(node)}
            before = len(self.constants), len(self.taken)
            around = {outer for node in lost for outer in self._network.enclosing(node) if outer not in needed}
            self._unfold_from(lost | around, needed.difference(map(self._network.node, self.taken)))
            if (len(self.constants), len(self.taken)) == before:
                return

    def _is_in_untaken_body(self, node: Node) -> bool:
        path = [*self._network.enclosing(node), node]
        return any(
            outer.name in self.taken and inner not in outer.bodies[self.taken[outer.name]].nodes
            for outer, inner in itertools.pairwise(path)
        )

    def _unfold_what_cannot_be_guarded(self, plain: _Plan) -> None:
        """A guard can only pass on a tensor of an ordinary dtype, and cannot delay a write to state."""
        for node in self._network.nodes:
            names = [name for name in node.outputs if name]
            is_conditional = self.taken.get(node.name) != plain.taken.get(node.name) or any(
                self.constants.get(name) is not plain.constants.get(name) for name in names
            )
            if is_conditional and (node.has_effect or not all(_is_ordinary(self._solution.fact(n)) for n in names)):
                self._unfold(node)


def _is_ordinary(known: ValueType) -> bool:
    is_tensor = known.container is Container.TENSOR and not known.optional
    return is_tensor and known.dtype is not None and known.dtype.kind in "biufO" and known.dtype.isbuiltin == 1


def _downstream(network: Network, start: str) -> set[str]:
    """The values that depend on a top-level value, and all those in the bodies of the nodes that do."""
    return {name for node in descendants(network, [start]) for inner in node.walk() for name in inner.outputs if name}

"""A scope is a region in which facts propagate: the main graph, or a body that may never run."""

from __future__ import annotations

from collections import ChainMap, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from explorer.dims import AtMost, Condition, Constraint, ConstraintStore, Dim, Size, bounds
from explorer.graph import Container, Graph, Network, Node, ValueType
from explorer.graph.axis_roles import AxisRoles
from explorer.solver.axes.routes import Route
from explorer.solver.engine.symbols import Role, Symbols, stem_of
from explorer.solver.engine.terms import Aspect, Cell, How, Items, Source, Step, Variable
from explorer.solver.facts import Fact

if TYPE_CHECKING:
    from explorer.solver.engine.forward import Departure, FindDeparture
    from explorer.solver.engine.journal import Journal
    from explorer.solver.engine.what_if import WhatIf

MAX_DIM_WEIGHT = 160  # a longer expression says less than a name does, and slows every later rule


class Reason(NamedTuple):
    """Something that a node needs in order to run. It explains a Constraint or a Violation."""

    node: Node | None
    text: str
    """A clause that can follow the node's name and a colon."""
    sides: tuple[tuple[Source, ...], ...] = ()
    """The cells behind each of the things compared."""


@dataclass(eq=False)
class Violation:
    reason: Reason
    detail: str
    scope: Scope
    condition: Condition | None = None
    is_avoidable: bool = False
    """Whether it is in a body that a run can skip."""
    failed_scope: Scope | None = None
    """The outermost scope that always fails because of this violation."""

    @property
    def node(self) -> Node | None:
        return self.reason.node


@dataclass
class Shared:
    """What the scopes of one solve have in common."""

    network: Network
    hints: Mapping[str, ValueType] = field(default_factory=dict)
    stated: Mapping[str, Fact] = field(default_factory=dict)
    journal: Journal | None = None
    """Records all events, if the solve is to be replayed."""
    forward_only: bool = False
    """Nothing is learned from what nodes require. See `explorer.solver.engine.forward`."""
    skipped: frozenset[Node] = frozenset()
    """Nodes whose rules are not started."""
    find_departure: FindDeparture | None = None
    what_if: WhatIf | None = None
    """Changes some operands, to find the cause of a conflict."""
    departures: dict[Node, Departure] = field(default_factory=dict)
    """The nodes whose results were partly forgotten, because `find_departure` says that a runtime may differ."""
    symbols: Symbols = field(default_factory=Symbols)
    variables: dict[str, Variable] = field(default_factory=dict)
    trips: dict[str, Size] = field(default_factory=dict)
    counters: dict[str, str] = field(default_factory=dict)
    """For each loop, the symbol that stands for its iteration."""
    faults: dict[str, str] = field(default_factory=dict)
    """Nodes whose rule gave up, and why."""
    remarks: dict[str, str] = field(default_factory=dict)
    zero_sensitive: set[str] = field(default_factory=set)
    """Symbols that make some fact complex only because they may be 0."""
    routes: dict[Variable, list[Route]] = field(default_factory=dict)
    """The routes that rules have stated, by the first output of their node."""
    roles: list[tuple[Node, Variable, AxisRoles]] = field(default_factory=list)
    """The roles of axes that rules have stated."""
    softmaxes: list[Variable] = field(default_factory=list)
    """The values whose last axis a rule has stated to hold probabilities."""
    fallible: set[Node] = field(default_factory=set)
    """In a forward-only solve, the nodes that are not known to accept their operands' sizes."""


class Scope:
    def __init__(self, shared: Shared, parent: Scope | None = None) -> None:
        self.shared = shared
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.store: ConstraintStore = parent.store.branch() if parent else ConstraintStore(shared.symbols.precedence)
        self.violations: list[Violation] = []
        self.dead = False
        """Whether no run reaches this scope."""
        self.named: ChainMap[Hashable, Any] = parent.named.new_child() if parent else ChainMap()
        """The symbols given to the results of each computation, for reuse by a node that repeats it."""
        self._variables: dict[str, Variable] = {}
        self._agenda: deque[Callable[[], None]] = deque()
        self._unnamed: deque[Cell[Size]] = deque()
        self._ranked: list[Variable] = []
        self._shapes: dict[tuple[Size, ...], None] = {}

    def define(self, name: str, maker: Node | None) -> Variable:
        variable = Variable(self, name, maker)
        if name:
            self._variables[name] = self.shared.variables[name] = variable
        return variable

    def variable(self, name: str) -> Variable:
        """The variable for a value. One from an enclosing scope is copied, so that nothing learned here flows out."""
        if name not in self._variables:
            if self.parent is not None:
                return self.adopt(self.parent.variable(name))
            self._variables[name] = Variable(self, name, None)
        return self._variables[name]

    def adopt(self, variable: Variable) -> Variable:
        """Copies a variable from another scope, which need not enclose this one but runs whenever this one does."""
        if variable.name not in self._variables:
            copy = self._variables[variable.name] = Variable(self, variable.name, None)
            self.fill(copy, variable.fact(), Step(How.COPIED), like=[variable])
        return self._variables[variable.name]

    def hand_in(self, name: str, outer: Variable, node: Node) -> None:
        """Defines an input of the node's body as a copy of a value from outside."""
        self.fill(self.define(name, None), outer.fact(), Step(How.COPIED, node), [outer])

    def fact_of(self, variable: Variable) -> Fact:
        """The fact of a variable of this scope or an inner one, simplified by the constraints of both."""
        fact = variable.fact()
        if variable.scope is not self:
            fact = fact.map(self.store.simplify).map(variable.scope.store.simplify)
        return fact

    def shapes(self) -> list[tuple[Size, ...]]:
        """The distinct shapes of the tensors solved so far, here and in the enclosing scopes."""
        for variable in self._ranked:
            self._shapes[tuple(dim.content for dim in variable.dims if dim.content is not None)] = None
        self._ranked.clear()
        shapes = [*self._shapes, *(self.parent.shapes() if self.parent else ())]
        return [tuple(map(self.store.simplify, shape)) for shape in shapes]

    # Filling cells

    def assign(self, cell: Cell[Any], content: Any, step: Step) -> None:
        if cell.aspect is Aspect.DIM and not self._accepts(cell, content, step):
            return
        cell.content, cell.step = content, step
        if cell.aspect is Aspect.RANK:
            cell.owner.dims = [Cell(cell.owner, Aspect.DIM, axis) for axis in range(content)]
            # An input whose rank was derived backwards names its sizes first, so conditions on them are requirements.
            if step.how is not How.STATED and self._is_input(cell.owner):
                self._unnamed.extendleft(reversed(cell.owner.dims))
            else:
                self._unnamed.extend(cell.owner.dims)
            if cell.owner.name:
                self._ranked.append(cell.owner)
        if cell.watchers:
            self._agenda.extend(cell.watchers)
            cell.watchers = None
        if self.shared.journal:
            self.shared.journal.filled(cell)

    def _is_input(self, variable: Variable) -> bool:
        return variable.maker is None and self.parent is None and variable.name in self.shared.network.graph.inputs

    def _accepts(self, cell: Cell[Size], size: Size, step: Step) -> bool:
        if isinstance(size, Dim) and size.weight > MAX_DIM_WEIGHT:
            return False
        if isinstance(size, int) and size >= 0:
            return True
        if step.how is How.COPIED and step.sources and step.sources[0].cell.aspect is Aspect.DIM:
            return True
        if bounds(size)[0] >= 0 or (step.node is not None and step.node.bodies):  # a body's sizes are checked in it
            return True
        return self.learn(AtMost(0, size), Reason(step.node, f"{cell} cannot be negative", (step.sources,)))

    def fill(
        self,
        variable: Variable,
        fact: Fact,
        step: Step,
        like: Sequence[Variable] = (),
        notes: Mapping[Any, str] | None = None,
    ) -> None:
        """Fills the empty cells from `fact`, crediting the matching cells of the variables it is `like`."""

        def put(cell: Cell[Any], content: Any) -> None:
            if content is None or cell.content is not None:
                return
            if not like and not notes:
                self.assign(cell, content, step)
            else:
                sources = tuple(other for source in like if (other := source.counterpart(cell)) is not None)
                reason = step._replace(sources=sources) if sources else step
                if note := (notes or {}).get((cell.aspect, cell.axis)):
                    reason = reason._replace(how=How.COMPUTED, note=note)
                self.assign(cell, content, reason)

        put(variable.container, fact.container and (fact.container, fact.optional))
        put(variable.dtype, fact.dtype)
        if fact.container is Container.SEQUENCE:
            put(variable.items, Items(fact.length, fact.shape, fact.element_shapes))
        elif fact.shape is not None:
            put(variable.rank, len(fact.shape))
            if variable.rank.content == len(fact.shape):
                for cell, size in zip(variable.dims, fact.shape, strict=True):
                    put(cell, size)
                put(variable.value, fact.value)

    def learn(self, condition: Condition, reason: Reason) -> bool:
        """Requires a condition of every run that gets through this scope. If it cannot hold, records a violation."""
        if self.shared.forward_only:
            verdict = self.store.decide(condition)
            if not verdict and reason.node:
                self.shared.fallible.add(reason.node)
            holds = verdict is not False
        elif self.shared.what_if and self.shared.what_if.refuses(condition):
            holds = False
        else:
            holds = self.take(condition, reason)
        if not holds:
            self.violation(reason, condition=condition)
        return holds

    def suppose(self, condition: Condition, reason: Reason) -> None:
        """Assumes a condition for every run that enters this scope. If it cannot hold, the scope is dead."""
        self.dead |= not self.take(condition, reason, is_supposed=True)

    def take(self, condition: Condition, reason: Reason, *, is_supposed: bool = False) -> bool:
        """Takes the condition as true, unless it contradicts what is known."""
        if self.store.decide(condition):
            return True
        earlier, constraints = len(self.store.constraints), None
        if self.store.try_learn(condition, reason):
            # A long condition is not stored as a constraint, but may still change how sizes simplify.
            constraints = self.store.constraints[earlier:] or [Constraint(condition, reason)]
        if self.shared.journal:
            self.shared.journal.learned(constraints, reason, is_supposed)
        return constraints is not None

    def violation(self, reason: Reason, detail: str = "", condition: Condition | None = None) -> None:
        self.violations.append(Violation(reason, detail, self, condition, failed_scope=self))
        if self.shared.forward_only and reason.node:
            self.shared.fallible.add(reason.node)
        if self.shared.journal:
            self.shared.journal.violated(self.violations[-1])

    @property
    def failure(self) -> Violation | None:
        """A violation that makes every run of this scope fail. One in a body that may never run does not count."""
        return next((violation for violation in self.violations if violation.failed_scope is self), None)

    def inherit_violations(self, inner: Scope, *, is_sure_to_run: bool, is_avoidable: bool = False) -> None:
        for each in inner.violations:
            failed = self if is_sure_to_run and each.failed_scope is inner else each.failed_scope
            self.violations.append(replace(each, failed_scope=failed, is_avoidable=each.is_avoidable or is_avoidable))

    def set_aside(self, violations: Sequence[Violation], outputs: Sequence[Variable]) -> None:
        """Forgets what a node derived from conflicting cells, so that one mistake gives only one conflict."""
        compared = [violation.reason.sides for violation in violations if len(violation.reason.sides) > 1]
        disputed = {source.cell for sides in compared for side in sides for source in side}
        for output in outputs if disputed else ():
            cells: list[Cell[Any]] = [output.dtype, *output.dims]
            for cell in cells:
                if cell.step is not None and any(source.cell in disputed for source in cell.step.sources):
                    cell.content = cell.step = None
                    if self.shared.journal:
                        self.shared.journal.emptied(cell)

    # Propagating

    def drain(self) -> None:
        while self._agenda:
            self._agenda.popleft()()

    def settle(self) -> None:
        """Propagates to a fixed point, naming the sizes that stay unknown one at a time."""
        self.drain()
        while self._unnamed:
            cell = self._unnamed.popleft()
            if cell.content is None:
                owner, symbols = cell.owner, self.shared.symbols
                if owner.maker is not None:
                    size = symbols.fresh(f"{stem_of(owner.maker)}_dim{cell.axis}", Role.LOST, owner.maker)
                else:
                    role = Role.UNNAMED_INPUT if self._is_input(owner) else Role.LOST
                    size = symbols.fresh(f"{owner.name}_dim{cell.axis}", role, None)
                self.assign(cell, size, Step(How.NAMED, owner.maker))
                self.drain()


SolveGraph = Callable[[Scope, Graph], None]
"""The type of `solve_graph`. It is passed to the solvers of bodies, since it calls them and they call it."""

"""The vocabulary that an op's rule is written in.

A rule is a coroutine, started once for each node. It states what is equal, and awaits what it must be
given before it can say more:

    async def infer(self, s, x):
        s.equals(s.output.dtype, x.dtype)
        s.equals(s.output.rank, x.rank)
        dims = await x.shape
        s.shaped(s.output, dims[::-1])

Equalities between cells work in both directions. Whatever a rule states must be true of every run in
which the node succeeds; a size that it leaves open is given a symbol. To report operands that cannot
fit, it raises OperandError.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

import numpy as np

from explorer.dims import AtMost, Broadcastable, Condition, Equal, Size, bounds, broadcast, symbols_of
from explorer.errors import FileChangedError
from explorer.graph import Array, Container, Node, OperandError, Operation, Provider, Weight
from explorer.graph.axis_roles import AxisRole
from explorer.graph.memory_limit import TensorTooLargeError
from explorer.graph.operation import CannotRun
from explorer.graph.traversal import copy_chain
from explorer.solver.axes.routes import AxisMap, Route, same
from explorer.solver.engine import values
from explorer.solver.engine.resources import Access, accesses
from explorer.solver.engine.scope import Reason, Scope
from explorer.solver.engine.symbols import Role, stem_of
from explorer.solver.engine.terms import (
    Aspect,
    Cell,
    Element,
    How,
    Source,
    Step,
    Term,
    Variable,
    given,
    peek,
    sources_of,
)
from explorer.solver.engine.values import computation
from explorer.solver.explain.explanation import show
from explorer.solver.facts import Fact


class Rules:
    __slots__ = ("_awaited", "_node", "_scope", "_symbols_made", "outputs")

    def __init__(self, scope: Scope, node: Node, outputs: list[Variable]) -> None:
        self._scope = scope
        self._node = node
        self._awaited: tuple[Source, ...] = ()
        self._symbols_made = 0
        self.outputs = outputs

    @property
    def output(self) -> Variable:
        return self.outputs[0]

    @property
    def assumes_small_sizes(self) -> bool:
        """Whether every size may be taken to be below 2³¹."""
        return not self._scope.shared.forward_only

    def outputs_up_to(self, count: int) -> list[Variable]:
        """Exactly `count` outputs, with stand-ins for those that the node leaves out."""
        return self.outputs[:count] + [self._temporary() for _ in range(count - len(self.outputs))]

    # Stating constraints

    def equals(self, first: Any, *others: Any, why: str = "") -> None:
        """These terms or constants are all equal. `why` is a clause for messages: "the inner sizes must agree"."""
        if type(first) is Cell and first.axis is not None and first.owner in self.outputs:
            first.follows += others
        for other in others:
            self._link(first, other, why, self._awaited)

    @staticmethod
    def follows(dim: Cell[Size], source: Term[Size]) -> None:
        """Records that an axis of the result derives from this axis of an operand, although its size does not."""
        dim.follows += (source,)

    def routes(
        self, source: Variable | None, target: Variable | None, axis_map: AxisMap = same, index: Any = None
    ) -> None:
        """Records where the axes of `source` go if either value is a sequence. See `explorer.solver.axes.routes`.

        `index` is the position of the one element that is read or written.
        """
        if source is not None and target is not None and self.outputs:
            route = Route(self._node, source.name, target.name, axis_map, symbols_of(peek(index)))
            self._scope.shared.routes.setdefault(self.output, []).append(route)

    def roles(self, variable: Variable | None, *roles: AxisRole | None) -> None:
        """Records what the op takes each axis of an operand or a result for. See `explorer.solver.axes.roles`."""
        if variable is not None:
            self._scope.shared.roles.append((self._node, variable, roles))

    def probabilities(self, variable: Variable) -> None:
        """Records that a result is a softmax over its last axis, so it may hold the weights of attention."""
        self._scope.shared.softmaxes.append(variable)

    def require(self, condition: Term[Condition] | Condition, why: str) -> None:
        """The node fails unless this holds: `s.require(size >= 1, "there must be something to pool")`."""
        known = peek(condition)
        if known is None:
            self._watch([condition], lambda: self.require(condition, why))
        elif not self._scope.store.decide(known):
            self._scope.learn(known, Reason(self._node, why, tuple(map(sources_of, getattr(condition, "args", ())))))

    def allows_for_zero(self, size: Size, consequence: str) -> None:
        """Reports that a fact is complex because size 0 is a special case. The solver tries to rule that case out."""
        shared = self._scope.shared
        shared.zero_sensitive |= symbols_of(size)
        shared.remarks[self._node.name] = (
            f"{self._node.title}: if {size} is 0, {consequence}, and the facts allow for that; "
            f"for plainer ones, infer with assume=['{size} >= 1']."
        )

    def ranked(self, variable: Variable, rank: int) -> list[Any]:
        """States the variable's rank, and returns the terms for its dims."""
        self.equals(variable.rank, rank)
        if variable.rank.content != rank:
            raise _Reported
        return list(variable.dims)

    def shaped(self, variable: Variable, dims: Sequence[Any], why: str = "") -> None:
        """States that the variable's shape is these terms or sizes. None leaves a size open."""
        for cell, size in zip(self.ranked(variable, len(dims)), dims, strict=True):
            if size is not None:
                self.equals(cell, size, why=why)

    def same_shape(self, first: Variable, second: Variable) -> None:
        self.equals(first.rank, second.rank)

        def link_dims() -> None:
            if len(first.dims) == len(second.dims):
                for cell, other in zip(first.dims, second.dims, strict=True):
                    self.equals(cell, other)

        self.when(link_dims, first.rank, second.rank)

    def like(self, first: Variable, second: Variable) -> None:
        """States that the two variables have the same dtype and shape."""
        self.equals(first.dtype, second.dtype)
        self.same_shape(first, second)

    def alias(self, output: Variable, source: Variable) -> None:
        """`output` is the very same value, be it a tensor, a sequence or an optional."""
        output.is_alias = True
        self.like(output, source)
        for aspect in (Aspect.CONTAINER, Aspect.VALUE, Aspect.ITEMS):
            self.equals(getattr(output, aspect), getattr(source, aspect))

    def contains(self, variable: Variable, container: Container, optional: bool = False) -> None:
        """States that the variable is a sequence, a map or an optional. By default, outputs are tensors."""
        self.equals(variable.container, (container, optional))

    def stored(self, variable: Variable, weight: Weight) -> None:
        values.store(variable, weight, Step(How.STATED, self._node))

    def lists(self, variable: Variable, elements: Sequence[Any]) -> None:
        """States that the variable's value is these terms or sizes, in row-major order."""

        def assign() -> None:
            shape = variable.static_shape
            if shape is not None and variable.value.content is None:
                value = np.array([peek(element) for element in elements], object).reshape(shape)
                step = Step(How.COPIED, self._node, trace=lambda index: sources_of(elements[index]))
                self._scope.assign(variable.value, value, step)

        self.when(assign, variable.rank, *elements)

    def states(self, variable: Variable, fact: Fact, inputs: Sequence[Variable | None] = ()) -> None:
        """States a fact that another inference derived from the facts of `inputs`."""
        read = tuple(cell for known in inputs if known for cell in known.cells() if cell.content is not None)
        self._scope.fill(variable, fact, Step(How.COMPUTED, self._node, awaited=read))

    def symbol(self, name: str) -> Size:
        """The size that a user's rule calls `name`: a symbol of the inputs, or else one of this node."""
        symbols = self._scope.shared.symbols
        if name in symbols.origins:
            return symbols.originals[name]
        return self.data_dependent(name)

    def accesses(self) -> list[Access]:
        """The maker, then all users, of the resource whose handle is the node's first input."""
        return accesses(self._scope, self._node)

    def resource(self) -> Variable | None:
        """The handle that the node's first input is a copy of, which stands for the resource itself."""
        shared = self._scope.shared
        return shared.variables.get(copy_chain(shared.network, self._node.inputs[0])[-1])

    def count_macs(self, *factors: Any) -> None:
        """States the op's multiply-accumulates, as the product of these terms or sizes. None means unknown.

        Only matrix products and convolutions count, and only ops of the category LAYER. See `explorer.solver.macs`.
        """

    # Making terms

    def broadcast(self, *shapes: Sequence[Any]) -> list[Any]:
        """The terms for the shape that these broadcast to, which the node requires them to do."""
        result = []
        for aligned in itertools.zip_longest(*(reversed(shape) for shape in shapes)):
            sizes = [size for size in aligned if size is not None]
            sizes = [size for size in sizes if peek(size) != 1] or sizes
            for left, right in itertools.combinations(sizes, 2):
                if (known := peek(left)) is None or known != peek(right):
                    why = "sizes that are broadcast together must be equal, or 1"
                    self.require(given(Broadcastable, left, right), why)
            result.append(given(broadcast, *sizes) if len(sizes) > 1 else sizes[0])
        return result[::-1]

    @staticmethod
    def total(sizes: Sequence[Any]) -> Term[Size]:
        """The sum of any number of terms."""
        return given(lambda *known: sum(known), *sizes)

    def data_dependent(self, noun: str = "count", *, at_least: Any = 0, at_most: Any = None) -> Size:
        """A new symbol for a size that depends on the data, named after the node."""
        is_whole_node = any(output.name for output in self.outputs)
        self._symbols_made += 1
        key = (computation(self._scope, self._node) if is_whole_node else self), noun, self._symbols_made
        if key in self._scope.named:
            return self._scope.named[key]
        low, high = peek(at_least), peek(at_most)
        size = self._scope.named[key] = self._scope.shared.symbols.fresh(
            f"{stem_of(self._node)}_{noun}",
            Role.DATA,
            self._node,
            0 if low is None else bounds(low)[0],
            np.inf if high is None else bounds(high)[1],
        )
        if high is not None:
            self._scope.learn(AtMost(size, high), Reason(self._node, f"its {noun} is at most {high}"))
        return size

    def is_certain(self, condition: Term[Condition] | Condition, supposing: Condition | None = None) -> bool:
        """Whether the condition is known to hold; with `supposing`, in the runs where that holds."""
        known = peek(condition)
        store = self._scope.store
        if known is None or supposing is None:
            return known is not None and store.decide(known) is True
        return store.implies(supposing, known)

    def constant(self, operand: Variable | Array | None) -> Variable | None:
        """Wraps an array in a variable. Any other operand is returned unchanged."""
        if not isinstance(operand, np.ndarray):
            return operand
        variable = self._temporary()
        self.stored(variable, Weight.of(operand))
        return variable

    def apply(self, op: Operation, *operands: Variable | Array | None, outputs: int = 1) -> Any:
        """Applies another op's rule, as a fused op does. Returns its result, or a tuple for several `outputs`."""
        results = [self._temporary() for _ in range(outputs)]
        inner = type(self)(self._scope, self._node, results)
        inputs = [self.constant(operand) for operand in operands]
        inner.start(op, inputs)
        inner.finish(op, inputs)
        return results[0] if outputs == 1 else tuple(results)

    def when(self, action: Callable[[], None], *terms: Any) -> None:
        """Calls `action` once all the terms are known, without holding up the rest of the rule."""
        for term in terms:
            if isinstance(term, Term) and term.peek() is None:
                return self._watch([term], lambda: self.when(action, *terms))
        return action()

    # Running a rule

    def start(self, op: Operation, inputs: Sequence[Variable | None]) -> None:
        self.guarded(lambda: self._advance(op.infer(self, *inputs)))
        self._scope.drain()

    def finish(self, op: Operation, inputs: Sequence[Variable | None]) -> None:
        """Gives symbols to the sizes that the rule left open, and folds small values."""
        for output in self.outputs:
            if output.container.content is None and not output.is_alias and op.rule_provider is Provider.OURS:
                self._scope.assign(output.container, (Container.TENSOR, False), Step(How.COMPUTED, self._node))
        self._scope.settle()
        if unvalued := [output for output in self.outputs if output.value.content is None]:
            self.guarded(lambda: values.fold(self._scope, self._node, op, inputs, self.outputs))
            for output in unvalued:
                values.name_unknown_integers(output, Role.LOST if op.kernel_provider is Provider.NONE else Role.DATA)
            self._scope.settle()

    def _advance(self, rule: Coroutine[Any, Any, None], awaited: Term[Any] | None = None) -> None:
        try:
            if awaited is None:
                awaited = rule.send(None)
            while (known := awaited.peek()) is not None:
                self._awaited += awaited.sources()
                awaited = rule.send(known)
        except StopIteration:
            return
        self._watch([awaited], lambda: self._advance(rule, awaited))

    def guarded(self, action: Callable[[], None]) -> None:
        try:
            action()
        except _Reported:
            pass
        except (CannotRun, TensorTooLargeError) as reason:  # the node may be sound, so this is no conflict
            self._scope.shared.faults[self._node.name] = str(reason)
        except OperandError as error:
            self._scope.violation(Reason(self._node, str(error), (self._awaited,)))
        except FileChangedError:
            raise
        except Exception as error:  # a malformed node loses its own facts, but must not stop the solve
            self._scope.shared.faults[self._node.name] = f"{type(error).__name__}: {error}"

    def _watch(self, terms: Sequence[Any], action: Callable[[], None]) -> None:
        """Calls `action` once, when one of the terms may have become known."""
        pending = [action]

        def wake() -> None:
            if pending:
                self.guarded(pending.pop())

        for term in terms:
            if isinstance(term, Term) and (cell := term.missing()) is not None:
                cell.watchers = cell.watchers or []
                cell.watchers.append(wake)

    def _link(self, left: Any, right: Any, why: str, awaited: tuple[Source, ...]) -> None:
        a = left.peek() if isinstance(left, Term) else left
        b = right.peek() if isinstance(right, Term) else right
        if a is not None and b is not None:
            if a is not b:
                self._agree(left, a, right, b, why, awaited)
        elif b is not None and isinstance(left, Cell):
            self._flow(left, right, b, awaited)
        elif a is not None and isinstance(right, Cell):
            self._flow(right, left, a, awaited)
        else:
            self._watch([left, right], lambda: self._link(left, right, why, awaited))

    def _flow(self, cell: Cell[Any], source: Any, content: Any, awaited: tuple[Source, ...]) -> None:
        if cell.content is None:
            how = How.COPIED if isinstance(source, Cell | Element) else How.COMPUTED
            if isinstance(content, np.integer):
                content = int(content)
            sources = (source,) if how is How.COPIED else sources_of(source)
            self._scope.assign(cell, content, Step(how, self._node, sources, awaited))

    def _agree(self, left: Any, a: Any, right: Any, b: Any, why: str, awaited: tuple[Source, ...]) -> None:
        aspect = next((term.aspect for term in (left, right) if isinstance(term, Cell)), Aspect.DIM)
        if aspect in (Aspect.VALUE, Aspect.ITEMS) or a == b:
            return
        sides = (sources_of(left), sources_of(right))
        if not why:
            named = [
                str(term) if isinstance(term, Cell | Element) else show(known)
                for term, known in ((left, a), (right, b))
            ]
            why = f"{named[0]} must {'equal' if isinstance(right, Cell | Element) else 'be'} {named[1]}"
        reason = Reason(self._node, why, sides)
        if aspect is Aspect.DIM:
            self._scope.learn(Equal(a, b), reason)
        else:
            found = f"they are {show(a)} and {show(b)}" if all(sides) else f"it is {show(a if sides[0] else b)}"
            self._scope.violation(reason, found)

    def _temporary(self) -> Variable:
        return self._scope.define("", self._node)


class _Reported(Exception):
    """Ends a rule whose conflict has already been recorded."""

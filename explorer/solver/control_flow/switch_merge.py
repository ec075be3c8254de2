"""Facts through Switches, Merges and frames.

Nodes that are live under the same tests share a scope, so a fact is true whenever its value is live, and what is
learned on one side of a Switch stays there.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from explorer.dims import Dim, Equal, Size, is_equal
from explorer.graph import Gate, GatedLoop, Graph, Network, Node
from explorer.graph.dtypes import INT32
from explorer.graph.pruning import demanded
from explorer.graph.tf_frames import FrameGates, first_input
from explorer.solver.control_flow.branches import joined, truth_of
from explorer.solver.control_flow.induction import Returning
from explorer.solver.control_flow.liveness import ALWAYS, Guard, Liveness, Test, is_impossible
from explorer.solver.control_flow.while_loops import WhileInduction
from explorer.solver.engine.rules import Rules
from explorer.solver.engine.scope import Reason, Scope
from explorer.solver.engine.symbols import Role
from explorer.solver.engine.terms import How, Step, Variable
from explorer.solver.engine.values import name_unknown_integers
from explorer.solver.facts import Fact

SolveNode = Callable[[Scope, Node], None]
Conclude = Callable[[Scope, Variable], None]
"""Adds what the user states and the file declares about a value."""


def has_gates(network: Network, graph: Graph) -> bool:
    """Whether some of the graph's nodes may not run when others do."""
    return (network.on_demand and graph is network.graph) or any(
        node.gate not in (None, Gate.INPUT) or node in network.pruned for node in graph.nodes
    )


def solve_gated(scope: Scope, graph: Graph, solve_node: SolveNode, conclude: Conclude) -> None:
    network = scope.shared.network
    liveness = Liveness(network, graph)
    if graph is network.graph:
        liveness.guard_unneeded(demanded(network, graph.outputs, ()))
    else:
        liveness.guard_unneeded(set(graph.walk()) - network.pruned)
    _GatedSolver(scope, liveness, solve_node, conclude).solve(graph)


class _Arm:
    """The scope of what is live under one guard."""

    def __init__(self, scope: Scope, parent: Guard | None) -> None:
        self.scope = scope
        self.parent = parent
        self.mark = scope.shared.symbols.mark()
        self.given = len(scope.store.constraints)
        """The constraints from this index on come from the arm's own nodes."""


class _GatedSolver:
    def __init__(
        self,
        scope: Scope,
        liveness: Liveness,
        solve_node: SolveNode,
        conclude: Conclude,
        loop: WhileInduction | None = None,
    ) -> None:
        self._network, self._liveness, self._loop = scope.shared.network, liveness, loop
        self._solve_node, self._conclude = solve_node, conclude
        self._arms = {ALWAYS: _Arm(scope, None)}
        self._frames: dict[str, tuple[WhileInduction, _GatedSolver]] = {}
        self._homes: dict[str, Scope] = {}

    def solve(self, graph: Graph) -> None:
        for node in graph.nodes:
            scope = self._scope(self._liveness.nodes[node.name])
            if node.gate is Gate.INPUT:
                continue
            outputs = [self._define(name, node) for name in node.outputs]
            if node.name in self._network.defects or not (
                node.gate in (Gate.SWITCH, Gate.MERGE, Gate.EXIT) or isinstance(node.op, GatedLoop)
            ):
                for name in filter(self._homes.__contains__, node.inputs):
                    scope.adopt(self.variable(name))
                self._solve_node(scope, node)
                continue
            if node.gate is Gate.SWITCH:
                self._switch(node, outputs)
            elif node.gate is Gate.MERGE:
                self._merge(node, *outputs)
            elif node.gate is Gate.EXIT:
                self._exit(node, *outputs)
            else:
                self._frame(scope, node)
            for output in outputs:
                self._conclude(output.scope, output)
                output.scope.settle()
                name_unknown_integers(output, Role.DATA)
        self._gather_violations()

    def variable(self, name: str) -> Variable:
        return self._homes.get(name, self._arms[ALWAYS].scope).variable(name)

    def _define(self, name: str, node: Node) -> Variable:
        home = self._homes[name] = self._scope(self._liveness.values[name])
        return home.define(name, node)

    # Arms

    def _truth(self, test: Test) -> Size | None:
        if test.outcome is None:
            return None
        if test.number is None:
            truth = truth_of(self.variable(test.name))
        else:
            index = self.variable(test.name).scalar.peek()
            truth = is_equal(index, test.number) if isinstance(index, int | Dim) else None
        return truth if truth is None or test.outcome else 1 - truth

    def _scope(self, guard: Guard) -> Scope:
        if guard not in self._arms:
            widest = max((known for known in self._arms if known <= guard), key=len)
            parent = self._arms[widest].scope
            truths = [(test, self._truth(test)) for test in sorted(guard - widest, key=str)]
            # A side that is sure to be taken is live whenever its Switch is, so what it learns holds there too.
            is_sure = all(truth is not None and parent.store.decide(Equal(truth, 1)) for _, truth in truths)
            scope = parent if is_sure else Scope(parent.shared, parent)
            scope.dead |= parent.dead or is_impossible(guard)
            for test, truth in truths:
                if truth is not None:
                    reason = Reason(self._network.producer(test.name), f"it is {test.claim} on this side")
                    scope.suppose(Equal(truth, 1), reason)
            self._arms[guard] = _Arm(scope, widest)
        return self._arms[guard].scope

    def _gather_violations(self) -> None:
        for guard, arm in reversed(self._arms.items()):
            if arm.parent is None or arm.scope.dead or not arm.scope.violations:
                continue
            parent, (test, *more) = self._arms[arm.parent].scope, guard - arm.parent
            if arm.scope is parent:
                continue
            other, truth = self._arms.get(arm.parent | {test.opposite}), self._truth(test)
            is_choice = not more and other and not other.scope.failure and test != self._liveness.again
            if is_choice and isinstance(truth, Dim) and arm.scope.failure:
                # The sizes decide the side, so the failure is a requirement on the sizes rather than a conflict.
                failure = arm.scope.failure.reason
                side = (
                    f"{test.claim.lower()} side" if test.number is None else f"side for an index that is {test.claim}"
                )
                text = f"its {side} cannot run ({failure.text})"
                parent.learn(Equal(truth, 0), Reason(failure.node, text, ((self.variable(test.name).value,),)))
            else:
                parent.inherit_violations(arm.scope, is_sure_to_run=False, is_avoidable=test != self._liveness.again)

    # Gates

    def _switch(self, node: Node, outputs: list[Variable]) -> None:
        for output in outputs:
            operands = [output.scope.adopt(self.variable(name)) for name in node.inputs]
            Rules(output.scope, node, [output]).start(node.operation, operands)

    def _merge(self, node: Node, output: Variable, index: Variable) -> None:
        scope, step, taken = output.scope, Step(How.COPIED, node), None
        if self._loop is not None and node.back_edges:
            self._loop.enter(output.name, output)
        else:
            names = [name for name in node.inputs if not self.variable(name).scope.dead] or list(node.inputs)
            sources = [self.variable(name) for name in names]
            condition, mark = self._choice(node, names)
            scope.fill(output, joined(scope, node, sources, condition, mark), step, sources)
            taken = np.array(node.inputs.index(names[0]), INT32) if len(names) == 1 else None
        scope.fill(index, Fact(INT32, (), value=taken), Step(How.COMPUTED, node))

    def _choice(self, merge: Node, names: list[str]) -> tuple[Size | None, int]:
        """Whether the first of two inputs is the live one, and the mark after which symbols may belong to one side."""
        guard = self._liveness.nodes[merge.name]
        guards = [guard | self._liveness.values.get(name, ALWAYS) for name in names]
        marks = [
            arm.mark for known, arm in self._arms.items() if not known <= guard and any(map(known.issubset, guards))
        ]
        apart = guards[0] - guard
        is_choice = len(guards) == 2 and len(apart) == 1 and guards[1] == guard | {min(apart).opposite}
        mark = min(marks, default=self._arms[ALWAYS].scope.shared.symbols.mark())
        return self._truth(min(apart)) if is_choice else None, mark

    def _frame(self, scope: Scope, node: Node) -> None:
        gates, liveness = FrameGates(self._network, node), self._liveness.frames[node.name]
        starts = {merge.outputs[0]: self.variable(first_input(merge)) for merge in gates.merges}
        loop = WhileInduction(scope, node, starts)

        def attempt(inner: Scope) -> Returning:
            body = _GatedSolver(inner, liveness, self._solve_node, self._conclude, loop)
            self._frames[node.name] = loop, body
            for enter in gates.enters:
                (name,) = enter.outputs
                body._homes[name] = body._scope(liveness.values[name])
                body._homes[name].adopt(self.variable(name))
            body.solve(gates.body)
            return {each.outputs[0]: list(map(body.variable, each.back_edges)) for each in gates.merges}

        loop.solve(attempt)
        _, body = self._frames[node.name]
        trip = body._arms.get(frozenset([liveness.again])) if liveness.again else None
        own = trip.scope.store.constraints[trip.given :] if trip and trip.scope is not loop.inner else []
        loop.conclude(body._truth(liveness.again) if liveness.again else None if gates.nexts else 0, own)

    def _exit(self, node: Node, output: Variable) -> None:
        for frame in filter(self._frames.__contains__, node.after):
            loop, body = self._frames[frame]
            (name,), switch = node.inputs, self._network.producer(node.inputs[0])
            if switch is not None and switch.gate is Gate.SWITCH:
                name = switch.copied_input or name  # the Switch's input, whose fact does not assume the test
            loop.leave(output, body.variable(name), at_the_end=body._liveness.ends_with(node))

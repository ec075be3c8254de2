"""All that the solver says about a model: facts, conflicts, requirements and reasons."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from explorer.dims import AtMost, Constraint, Equal, bounds, substitute
from explorer.errors import InputError
from explorer.graph import Container, Network, Origin, Provider
from explorer.graph.axis_roles import AxisRole
from explorer.graph.traversal import descendants
from explorer.notes import Note
from explorer.phrases import listed, quoted
from explorer.solver.blame.baked import find_baked_sizes, variable_axes
from explorer.solver.blame.sites import BakedSize
from explorer.solver.control_flow.branch_declarations import declared_for_other_branches
from explorer.solver.engine import declarations
from explorer.solver.engine.scope import Reason, Violation
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.terms import Source
from explorer.solver.explain.conflicts import Conflict, distinct_conflicts, static_errors
from explorer.solver.explain.explanation import Explanation, explain, links
from explorer.solver.explain.nonempty import NonEmptyInputs
from explorer.solver.explain.plain_requirements import in_plain_words
from explorer.solver.explain.requirements import (
    PinnedSize,
    Requirement,
    declared_requirements,
    mismatches,
    pinned_sizes,
    requirements_of,
)
from explorer.solver.explain.working_sizes import nearest_size_notes, sizes_in
from explorer.solver.facts import Fact

_MAX_RETRACTIONS = 4  # rounds of dropping hints that conflict, before all are dropped
_MAX_ZEROS_TRIED = 4  # each costs a solve
_ASPECTS = ("dtype", "rank", "shape", "value")


class Inference:
    """Solves first without the file's declarations, for sure facts, and then with those that add something."""

    def __init__(self, network: Network, stated: Mapping[str, Fact] | None = None, assume: Sequence[str] = ()) -> None:
        self.network = network
        self._notes: list[Note] = []
        stated, bound, is_reshaped = declarations.merged_with_stated(network, stated or {})
        # Declarations that were made for other input shapes say nothing about these.
        declared = {} if is_reshaped else declarations.declarations(network, bound)
        if is_reshaped:
            sentence = "The stated inputs differ from those that the file declares, and a run would refuse them."
            self._notes.append(Note(sentence, "inputs_differ_from_declared"))
        self.sure = Solution(network, stated, assume)
        if names := declarations.names_for_unnamed(self.sure, declared):
            renamed = {name: fact.map(lambda size: substitute(size, names)) for name, fact in self.sure.inputs.items()}
            self.sure = replace(self.sure, named_inputs=renamed)
        if constraints := _zeros_ruled_out(self.sure):
            self.sure = replace(self.sure, named_inputs=self.sure.inputs, constraints=constraints)
        if elsewhere := declared_for_other_branches(self.sure, declared):
            self._ignore(f"the declared shapes of {quoted(elsewhere)}, which are those of another branch.", *elsewhere)
            declared = {name: fact for name, fact in declared.items() if name not in elsewhere}
        self.violations = self._unavoidable(self.sure.scope.violations)
        self._unreached = static_errors(self.sure, {violation.node for violation in self.violations})
        self._false_outputs = [
            Violation(Reason(None, f"The output '{name}' is made by no node"), "", self.sure.scope)
            for name in network.graph.outputs
            if name and network.values[name].origin is Origin.MISSING
        ]
        self.hinted = self._solve_with_hints(self._usable_hints(declared))
        self._declared, self._bound, self._is_reshaped = declared, bound, is_reshaped

    def _unavoidable(self, violations: list[Violation]) -> list[Violation]:
        """Leaves out the violations in bodies that need not run and that fail only for the stated sizes."""
        if not (self.sure.stated or self.sure.assumptions) or not any(each.is_avoidable for each in violations):
            return violations
        always = {violation.node for violation in Solution(self.network).scope.violations}
        excused = [violation for violation in violations if violation.is_avoidable and violation.node not in always]
        self._notes += [
            Note(f"A body cannot run with these inputs. {found.message}", "body_cannot_run", [found.node])
            for found in distinct_conflicts(excused)
        ]
        return [violation for violation in violations if violation not in excused]

    def _usable_hints(self, declared: Mapping[str, Fact]) -> dict[str, Fact]:
        hints, uncomputed = {}, self._downstream_of_conflicts()
        for name, fact in declared.items():
            violation = declarations.contradiction(self.sure, name, fact)
            if violation is None:
                if hint := declarations.hint(self.sure, self.network.values[name], fact):
                    hints[name] = hint
            elif name in uncomputed:
                continue
            elif name in self.network.graph.outputs:
                self._false_outputs.append(violation)
            else:
                self._ignore(f"{violation.reason.text}, but {violation.detail}.", name)
        return hints

    def _ignore(self, what: str, *names: str) -> None:
        self._notes.append(Note(f"Ignored: {what}", "declaration_ignored", names))

    def _downstream_of_conflicts(self) -> set[str]:
        """The values that no run computes because of a conflict. Their declarations are not checked."""
        network = self.network
        failing = [
            each for found in self.violations if found.node for each in (*network.enclosing(found.node), found.node)
        ]
        names = {name for node in failing for name in node.outputs}
        return names.union(*(node.outputs for node in descendants(network, names))) if names else names

    def _solve_with_hints(self, hints: dict[str, Fact]) -> Solution:
        known = {violation.node for violation in self.sure.scope.violations}
        for _ in range(_MAX_RETRACTIONS):
            if not hints:
                break
            solution = replace(self.sure, hints=hints, named_inputs=self.sure.inputs)
            violations = [violation for violation in solution.scope.violations if violation.node not in known]
            if not violations:
                return solution
            for violation in violations:
                sources = [source for side in violation.reason.sides for source in side]
                for name in sorted({link.end.cell.owner.name for link in links(*sources)} & hints.keys()):
                    text = f"the file declares '{name}' as {hints.pop(name)}"
                    if name in self.network.graph.outputs:
                        reason = violation.reason._replace(text=f"{text}, and then {violation.reason.text}")
                        self._false_outputs.append(replace(violation, reason=reason))
                    else:
                        self._ignore(f"{text}, which leads to a conflict. {Conflict(violation).message}", name)
        else:
            self._ignore("all the shapes that the file declares, as they lead to conflicts.", *hints)
        return self.sure

    def solution_for(self, name: str) -> Solution:
        if self.hinted is self.sure or declarations.is_complete(self.sure, self.sure.fact(name)):
            return self.sure
        return self.sure if self.hinted.fact(name) == self.sure.fact(name) else self.hinted

    def fact(self, name: str) -> Fact:
        solution = self.solution_for(name)
        return solution.fact(name) if solution is self.sure else replace(solution.fact(name), declared=True)

    @functools.cached_property
    def conflicts(self) -> list[Conflict]:
        return distinct_conflicts([*self.violations, *self._unreached, *self._false_outputs])

    @functools.cached_property
    def requirements(self) -> list[Requirement]:
        """The conditions without which no run succeeds."""
        return in_plain_words(self.sure, requirements_of(self.sure))

    @functools.cached_property
    def declared_requirements(self) -> list[Requirement]:
        """The further conditions under which the outputs have the shapes that the file declares."""
        found = declared_requirements(self.sure, mismatches(self.sure, self._declared_outputs))
        return in_plain_words(self.sure, found, self.requirements) if found else []

    @functools.cached_property
    def nonempty(self) -> NonEmptyInputs:
        return NonEmptyInputs(self.sure.inputs.values())

    @functools.cached_property
    def nearest_sizes(self) -> list[Note]:
        """If the stated or assumed sizes break a periodic requirement, the nearest ones that meet it."""
        if not (self.violations and (self.sure.stated or self.sure.assumptions)):
            return []
        general = Inference(self.network)
        conditions = [each.condition for each in general.requirements]
        return list(nearest_size_notes(conditions, sizes_in(general.sure, self.sure)))

    @functools.cached_property
    def pinned_sizes(self) -> list[PinnedSize]:
        return [] if self._is_reshaped else pinned_sizes(self.sure, self._declared_outputs, self._bound)

    @functools.cached_property
    def baked_sizes(self) -> list[BakedSize]:
        shared, traced = self.sure.shared, {size.name: size.value for size in self.pinned_sizes}
        sites = find_baked_sizes(shared, axes, traced).sites if (axes := variable_axes(shared)) else []
        return [site for site in sites if not site.is_limit]

    @functools.cached_property
    def _declared_outputs(self) -> dict[str, Fact]:
        """The declarations of the outputs that no conflict leads to."""
        computed = set(self.network.graph.outputs) - self._downstream_of_conflicts()
        return {name: fact for name, fact in self._declared.items() if name in computed}

    @functools.cached_property
    def notes(self) -> list[Note]:
        network, shared = self.network, self.sure.shared
        notes = [
            Note(f"The rule for '{name}' gave up ({why}).", "rule_failed", [name])
            for name, why in shared.faults.items()
        ]
        given = {*network.required_inputs, *self.sure.stated}
        if defaults := [name for name in network.graph.inputs if name not in given]:
            sentence = f"The facts take the stored defaults of the optional inputs {quoted(defaults)}."
            notes.append(Note(sentence, "defaults_used", defaults))
        notes += [Note(remark, "rule_remark", [name]) for name, remark in shared.remarks.items()]
        notes += [each for each in network.notes if all(name in network.values for name in each.names)]
        notes += [*self._notes, *self.nearest_sizes]
        if unknown := _ops_without_a_rule(network, {conflict.node for conflict in self.conflicts}):
            sentence = f"There is no rule for {listed(unknown, most=8)}, so those nodes are not checked."
            notes.append(Note(sentence, "no_rule"))
        return notes

    @functools.cached_property
    def axis_roles(self) -> Mapping[tuple[str, int], AxisRole]:
        from explorer.solver.axes.roles import infer_roles  # on first use, to keep `import explorer` quick

        return infer_roles(self.hinted)

    def why(self, name: str, axis: int | None, aspect: str | None) -> Explanation:
        solution = self.solution_for(name)
        variable = solution.shared.variables.get(name)
        if aspect not in (None, *_ASPECTS):
            raise InputError(f"Cannot explain {aspect!r}. Ask about one of: {', '.join(_ASPECTS)}.")
        if variable is None:
            owner = self.network.values[name].owner or ""
            sentence = f"Nothing is known of '{name}', because the node '{owner}' around it is malformed."
            return Explanation((sentence,), (owner,))
        fact = solution.fact(name)
        whole_shape = variable.items if fact.container is Container.SEQUENCE else variable.rank
        shape: list[Source] = [*variable.dims] or [whole_shape]
        if axis is not None and variable.rank.content is not None:
            if not isinstance(axis, int) or not -len(variable.dims) <= axis < len(variable.dims):
                raise InputError(f"'{name}' is {fact}, so it has no axis {axis!r}.")
            return explain(solution.shared, [variable.dims[axis]])
        elements = variable.elements.peek() if fact.value is not None and 0 < fact.value.size <= 8 else None
        value: list[Source] = elements or [variable.value]
        asked = {"dtype": [variable.dtype], "rank": [variable.rank], "shape": shape, "value": value}
        everything = [variable.dtype, *shape, *(value if fact.value is not None else ())]
        return explain(solution.shared, shape if axis is not None else everything if aspect is None else asked[aspect])  # type: ignore[arg-type]


def _ops_without_a_rule(network: Network, failing: set[str | None]) -> list[str]:
    """The op types that have no rule, except at malformed nodes. Unreported, a misspelt op would pass as sound."""
    ruleless = (node for node in network.nodes if node.op.rule_provider is Provider.NONE)
    return sorted({node.op_type for node in ruleless if node.name not in failing})


def _zeros_ruled_out(solution: Solution) -> list[Constraint]:
    """Tries 0 for each input size that complicates the facts by possibly being 0. If that fails, the size is >= 1."""
    constraints = []
    awkward = [size for name, size in solution.input_symbols.items() if name in solution.shared.zero_sensitive]
    for size in [size for size in awkward if bounds(size)[0] == 0 and not solution.scope.violations][:_MAX_ZEROS_TRIED]:
        supposed = [Constraint(Equal(size, 0), Reason(None, "it is supposed"))]
        trial = replace(solution, named_inputs=solution.inputs, constraints=supposed)
        if failure := trial.scope.failure:
            reason = Reason(failure.node, f"with {size} at 0 it fails, as {failure.reason.text}")
            constraints.append(Constraint(AtMost(1, size), reason))
    return constraints

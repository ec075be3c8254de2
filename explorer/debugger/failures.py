"""Explains a node that failed in a run: what is wrong in this run's numbers, and which input or state led to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from explorer.errors import NodeError
from explorer.evaluator import Machine
from explorer.evaluator.causes import is_library_error
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.machine import in_iteration
from explorer.graph import Category, Network, Node, Weight, describe, type_of
from explorer.graph.dtypes import is_float, is_integer
from explorer.graph.operation import UninitialisedStateError
from explorer.graph.rewriting import is_guard
from explorer.phrases import listed
from explorer.solver import Fact
from explorer.solver.blame.lineage import Part, Root, roots
from explorer.solver.blame.provenance import upstream
from explorer.solver.engine.propagation import solve_node
from explorer.solver.engine.scope import Scope, Shared, Violation
from explorer.solver.engine.terms import Aspect, How, Step
from explorer.solver.engine.values import fact_of_weight
from explorer.solver.explain.conflicts import Conflict, distinct_conflicts
from explorer.solver.facts import format_value
from explorer.solver.inference import Inference

_MAX_ROOTS = 4
_MAX_ELEMENTS_SHOWN = 8


def explained(machine: Machine, inputs: Mapping[str, Any]) -> NodeError:
    """The failure of a machine, with the solver's conflict at that node, or else with the data that led to it."""
    network, failure = machine.program.network, machine.failure
    assert failure is not None
    if failure.explanation:
        return failure
    if is_guard(node := network.node(failure.node)):
        assumed = node.source.doc_string
        failure.args = (f"The model was folded on the assumption that {assumed}, and these inputs break it.",)
        failure.advice = "Run the original model, or fold it with assumptions that these inputs meet."
        failure.details = []
        failure.explanation = str(failure)
        return failure
    operands = {name: data for name in node.inputs if name and (data := machine.read(name)) is not ABSENT}
    broken = _broken_rule(network, node, operands) if failure.is_model_fault else None
    if broken is not None and is_library_error(node, failure.__cause__):
        failure.args = (f"{node.title} failed{in_iteration(failure.iterations, ' in')}: {Conflict(broken).cause}.",)
    inference = Inference(network, {name: Fact.of(type_of(data)) for name, data in inputs.items() if data is not None})
    here = [found for found in distinct_conflicts(inference.sure.scope.violations) if found.node == failure.node]
    if conflicts := [found for found in here if found.chains]:
        failure.explanation = "\n".join([*map(str, conflicts), *inference.nearest_sizes])
        failure.is_predicted = True
        failure.suspects = conflicts[0].suspects
        failure.reasons = [
            text for found in conflicts for text in (found.message, *found.reasons, found.advice) if text
        ]
        failure.reasons += inference.nearest_sizes
        return failure
    if failure.is_model_fault and not here and not isinstance(failure.__cause__, UninitialisedStateError):
        _add_roots(failure, machine, inputs, _roots(inference.sure.shared, node, operands, broken))
    shapes = (sentence for name in node.inputs if name for sentence in inference.why(name, None, "shape").sentences)
    verdict = here[0].message if here else "The solver finds no conflict in this node's dtypes and shapes."
    failure.explanation = "\n".join(failure.reasons or [verdict, *dict.fromkeys(shapes)])
    return failure


def _broken_rule(network: Network, node: Node, operands: Mapping[str, Any]) -> Violation | None:
    """What the node's own rule objects to, when it is given the shapes and the small values of this run."""
    if not node.is_pure:
        return None
    scope = Scope(Shared(network))
    for name, data in operands.items():
        fact = fact_of_weight(Weight.of(data)) if isinstance(data, np.ndarray) else Fact.of(type_of(data))
        scope.fill(scope.define(name, None), fact, Step(How.STATED))
    solve_node(scope, node)
    return scope.failure


def _roots(shared: Shared, node: Node, operands: Mapping[str, Any], broken: Violation | None) -> list[Root]:
    """The roots of the parts of the operands that the node's rule objects to, or else of the likeliest parts."""
    arrays = {name: data for name, data in operands.items() if isinstance(data, np.ndarray)}
    floats = [name for name, data in arrays.items() if is_float(data.dtype)]
    compared = upstream(source for side in broken.reason.sides for source in side) if broken else []
    cells = [each.cell for each in compared if each.cell.owner.name in operands and each.cell.aspect is not Aspect.RANK]
    disputed = [Part(cell.owner.name, cell.axis) for cell in cells]
    results = [name for body in node.bodies for name in body.outputs if name]
    settings = [Part(name) for name in (*operands, *results) if name not in floats or node.op.stateful]
    shapes = [Part(name, axis) for name, data in arrays.items() for axis in range(data.ndim)]
    if node.op.category is Category.INDEX:  # a rule takes indices as plain numbers, so their cells are not compared
        disputed += [part for part in settings if part.name not in node.moved_inputs]
    found = (roots(shared, parts) for parts in (disputed, settings, shapes, map(Part, floats)))
    return next(filter(None, found), [])


def _add_roots(failure: NodeError, machine: Machine, inputs: Mapping[str, Any], found: Sequence[Root]) -> None:
    """Tells of contents first, as the solver has accepted the shapes. Floats count only if no integers do."""
    network, state = machine.program.network, machine.memory.state
    stored = {name: network.values[name].weight for name in network.graph.inputs}
    nearest = {root.part: root for root in reversed(found)}
    ordered = sorted(
        (root for root in found if nearest[root.part] is root), key=lambda root: root.part.axis is not None
    )
    data = {root: (state if root.is_state else {**stored, **inputs}).get(root.part.name) for root in ordered}
    contents = [root for root in ordered if root.part.axis is None]
    floats = [root for root in contents if isinstance(array := data[root], np.ndarray) and is_float(array.dtype)]
    shown = [root for root in ordered if root not in floats or floats == contents][:_MAX_ROOTS]
    failure.sources = tuple(dict.fromkeys(root.part.name for root in (*shown, *ordered)))
    failure.reasons = [_sentence(root, data[root], state) for root in shown]
    if others := [repr(name) for name in failure.sources if all(name != root.part.name for root in shown)]:
        failure.reasons.append(f"Its operands also depend on {listed(others)}.")
    failure.suspects = tuple(dict.fromkeys(node.name for root in shown for node in root.path))


def _sentence(root: Root, data: Any, state: Mapping[str, Any]) -> str:
    name, axis, _ = root.part
    source = f"the {'state' if root.is_state else 'input'} '{name}'"
    if not root.is_state and isinstance(data, np.ndarray) and np.may_share_memory(state.get(name, ()), data):
        source += " (fed back by the previous call)"
    if axis is not None and axis < len(shape := getattr(data, "shape", ())):
        source, amount = f"axis {axis} of {source}", f"That axis has size {shape[axis]}."
    else:
        amount = f"'{name}' {'holds nothing yet' if data is None else f'is {_contents(data)}'}."
    if root.operand == root.part:
        return f"The node reads {source}. {amount}"
    operand = "Its operand" if root.operand.axis is None else f"Axis {root.operand.axis} of its operand"
    loop = f"how often {root.loop.title} repeats, and that depends on " if root.loop else ""
    through = f", through {listed([node.title for node in root.path], noun='more nodes')}" if root.path else ""
    return f"{operand} '{root.operand.name}' depends on {loop}{source}{through}. {amount}"


def _contents(data: Any) -> str:
    """A value's type, with its numbers if they are few, or else with the least and the greatest."""
    data = data.array if isinstance(data, Weight) else data
    if not isinstance(data, np.ndarray) or not data.size:
        return describe(data)
    if data.size <= _MAX_ELEMENTS_SHOWN:
        return f"{describe(data)} = {format_value(data)}"
    if not (is_integer(data.dtype) or is_float(data.dtype)):
        return describe(data)
    least, most = (list(map(int, np.unravel_index(at, data.shape))) for at in (data.argmin(), data.argmax()))
    if data[*least] == data[*most]:
        return f"{describe(data)}, and holds {data[*least]!s} throughout"
    return f"{describe(data)}, from {data[*least]!s} at {least} to {data[*most]!s} at {most}"

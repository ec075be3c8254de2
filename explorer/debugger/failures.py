"""Adds what the solver knows to the error of a failed node."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from explorer.errors import NodeError
from explorer.graph import Network, type_of
from explorer.graph.rewriting import is_guard
from explorer.solver import Fact
from explorer.solver.explain.conflicts import distinct_conflicts
from explorer.solver.inference import Inference


def explained(network: Network, failure: NodeError, inputs: Mapping[str, Any]) -> NodeError:
    """The failure, with the solver's conflict at that node, or else with where its operands' shapes come from."""
    if failure.explanation:
        return failure
    if is_guard(node := network.node(failure.node)):
        assumed = node.source.doc_string
        failure.args = (f"The model was folded on the assumption that {assumed}, and these inputs break it.",)
        failure.advice = "Run the original model, or fold it with assumptions that these inputs meet."
        failure.details = []
        failure.explanation = str(failure)
        return failure
    inference = Inference(network, {name: Fact.of(type_of(data)) for name, data in inputs.items() if data is not None})
    here = [found for found in distinct_conflicts(inference.sure.scope.violations) if found.node == failure.node]
    if conflicts := [found for found in here if found.chains]:
        failure.explanation = "\n".join(map(str, conflicts))
        failure.reasons = [
            text for found in conflicts for text in (found.message, *found.reasons, found.advice) if text
        ]
    else:
        reasons = (inference.why(name, None, "shape") for name in network.node(failure.node).inputs if name)
        sentences = dict.fromkeys(sentence for reason in reasons for sentence in reason.sentences)
        verdict = here[0].message if here else "The solver finds no conflict in this node's dtypes and shapes."
        failure.explanation = "\n".join([verdict, *sentences])
    return failure

"""Chooses between measuring costs in a run and estimating them from the facts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from explorer.analysis.cost.costs import Costs
from explorer.analysis.cost.estimates import estimate
from explorer.analysis.cost.measurements import measure
from explorer.errors import NodeError
from explorer.evaluator.runner import ProgressLine
from explorer.inputs.preparation import Inputs, prepare_inputs
from explorer.inputs.stated_facts import infer_with, split_facts
from explorer.model_runner import ModelRunner
from explorer.notes import Note


def find_costs(
    runner: ModelRunner, inputs: Inputs, assume: Sequence[str], max_steps: int
) -> tuple[dict[str, Any] | None, Costs]:
    """Returns the arrays that the model ran on, or None if it did not run, and the costs."""
    network, program, notes = runner.network, runner.plain_program(), []
    stated, rest = split_facts(network, inputs)
    arrays = prepare_inputs(network, rest)
    missing = [name for name in network.required_inputs if program.uses(name) and name not in arrays]
    if inputs is not None and not stated and all(network.values[name].declared.optional for name in missing):
        try:
            with ProgressLine():
                costs = measure(runner.start_plain(arrays), lambda machine: runner.finish(machine, arrays, max_steps))
            if assume:
                costs.notes.append(Note("`assume` was not used, as these are the numbers of a run.", "assume_unused"))
            return arrays, costs
        except NodeError as error:
            sentence = f"Nothing was measured, as the run did not finish. {error.message} {error.advice}"
            notes.append(Note(sentence.rstrip(), "run_failed", [error.node]))
    elif arrays and missing:
        notes.append(Note(f"Nothing was measured, as there is no array for '{missing[0]}'.", "input_missing", missing))
    inference = infer_with(network, stated | arrays, assume)
    if conflict := next(iter(inference.conflicts), None):
        if inference.sure.scope.failure:
            raise NodeError(f"The model cannot run, so it has no cost. {conflict}", conflict.node or "")
        sentence = f"The model has a conflict, which model.infer() explains. {conflict.message}"
        notes.append(Note(sentence, "conflict", [conflict.node]))
    costs = estimate(program, inference)
    costs.notes += notes
    return None, costs

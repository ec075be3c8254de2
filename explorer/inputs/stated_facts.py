"""The input facts for `infer`, `fold` and `cost`: stated as text, or taken from the dtype and shape of data."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from explorer.errors import InputError
from explorer.graph import Container, Network, ValueType, type_of
from explorer.graph.dtypes import STRING
from explorer.graph.types import UNKNOWN, common_shape
from explorer.inputs.arguments import conditions
from explorer.inputs.assumed_values import spelled_out, with_assumed_values
from explorer.inputs.coercion import hint, misfit, type_in_a_run
from explorer.inputs.preparation import Inputs, inputs_by_name, inputs_called, read_inputs
from explorer.inputs.renaming import new_names, old_names, renamed, renamed_in
from explorer.inputs.text.prompts import split_text, text_input
from explorer.inputs.text.tokenizer import has_tokenizer
from explorer.notes import note
from explorer.solver import Fact, parse_fact
from explorer.solver.inference import Inference

_FACT = re.compile(r"\s*(\w*\[.*\]|u?int\d+|\?)\s*")
"""What is taken for a fact, and not for text, at the input for ids."""


def stated_facts(network: Network, inputs: Inputs) -> dict[str, Fact]:
    facts, rest = split_facts(network, inputs)
    for name, data in read_inputs(network, rest).items():
        facts[name] = _fact_of(f"Input '{name}'", data, network.values[name].declared)
    return facts


def split_facts(network: Network, inputs: Inputs) -> tuple[dict[str, Fact], Inputs]:
    """Splits `inputs` into stated facts and data that a run could take."""
    texts, others = split_text(network, inputs) if has_tokenizer(network) else (None, inputs)
    if texts and not any(isinstance(text, str) and _FACT.fullmatch(text) for text in texts):
        stated, data = split_facts(network, others)
        arrays = read_inputs(network, {text_input(network): texts, **(data or {})})
        return stated, {name: array for name, array in arrays.items() if name not in stated}
    if isinstance(inputs, str) and _is_fact(inputs, UNKNOWN):
        inputs = [inputs] if len(network.required_inputs) != 1 else {network.required_inputs[0]: inputs}
    elif inputs is None or isinstance(inputs, str | os.PathLike):
        return {}, inputs
    facts, rest = {}, {}
    for key, given in inputs_by_name(network, inputs).items():
        called = inputs_called(network, key)
        value = network.value(called[0] if len(called) == 1 else str(key))
        is_input = value.name in network.graph.inputs
        if _is_fact(given, value.declared) or (isinstance(given, str) and not is_input):
            facts[value.name] = parse_fact(str(given))  # a Fact's symbols may carry bounds from another solve
        elif is_input:
            rest[value.name] = given
        else:
            facts[value.name] = _fact_of(f"What is given for '{key}'", given, value.declared)
    return facts, rest


def _is_fact(given: Any, declared: ValueType) -> bool:
    """Whether `given` states a fact. A string may also be a path, or the value of a string input."""
    if not isinstance(given, str):
        return isinstance(given, Fact)
    try:
        parse_fact(given)
    except InputError:  # a malformed fact must be reported as a fact, not as a missing file
        may_be_data = "[" not in given and (declared.dtype == STRING or "." in given or os.sep in given)
        return not (may_be_data or os.path.exists(os.path.expanduser(given)))
    return True


def _fact_of(what: str, data: Any, declared: ValueType) -> Fact:
    """The fact for some data. Data that a run would refuse keeps its own type, so the solver shows the conflict."""
    if data is None or isinstance(data, dict):
        return Fact.of(type_of(data) if data else declared)
    if declared.container is Container.SEQUENCE and isinstance(data, list | tuple):
        if not data or isinstance(data[0], dict):
            return Fact.of(declared)
        items = [type_in_a_run(f"{what}[{at}]", item, declared) for at, item in enumerate(data)]
        return Fact(items[0].dtype, common_shape([item.shape for item in items]), Container.SEQUENCE)
    found = type_in_a_run(what, data, declared)
    shape: Any = found.shape
    wanted = declared.shape if declared.container is Container.TENSOR else None
    if wanted is not None and misfit(shape, wanted) and (advice := hint(shape, wanted)):
        note(f"{what} is {found}, but the model expects {declared}.{advice}")
    return Fact.of(found)


def infer_with(
    network: Network, inputs: Inputs, assume: str | Sequence[str] | None, rename: Mapping[str, str] | None = None
) -> Inference:
    """Solves the network for the facts, assumptions and names that a user gives."""
    names = new_names(rename)
    assumptions = [renamed_in(spelled_out(network, text), old_names(names)) for text in conditions(assume)]
    stated = with_assumed_values(network, stated_facts(network, inputs), assumptions)
    inference = Inference(network, stated, assumptions)
    return renamed(inference, names) if names else inference

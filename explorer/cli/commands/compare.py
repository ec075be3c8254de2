"""`tgx compare`: finds the first value in which two models diverge."""

from __future__ import annotations

from argparse import Namespace

import explorer
from explorer.analysis.compare.matching import MATCH_MODES
from explorer.analysis.compare.saved_runs import saved_inputs
from explorer.analysis.compare.sides import SavedSide
from explorer.api.comparison import open_other
from explorer.api.session import Session
from explorer.cli.inputs import add_inputs_option, given_inputs, given_or_sample_inputs
from explorer.cli.shared import (
    MODEL_IS_WRONG,
    NO_VERDICT,
    SUCCESS,
    Commands,
    add_command,
    print_result,
    split_assignment,
)
from explorer.errors import InputError


def add_to(commands: Commands) -> None:
    command = add_command(commands, compare, "find where the model and another diverge", "a divergence or a failure")
    command.add_argument("other", metavar="OTHER", help="a second model, 'onnxruntime', or a file of saved tensors")
    add_inputs_option(command, "those of a saved run, or else seeded sample inputs")
    command.add_argument("--other-inputs", metavar="PATH", help="inputs that the other model needs in another form")
    command.add_argument("--rtol", type=float, default=1e-3, help="relative tolerance (default: %(default)s)")
    command.add_argument("--atol", type=float, default=1e-5, help="absolute tolerance (default: %(default)s)")
    command.add_argument(
        "--map",
        action="append",
        default=[],
        metavar="NAME=OTHER",
        help="pair a value or input of the model with one of the other; may be repeated",
    )
    command.add_argument(
        "--match", choices=MATCH_MODES, default="auto", help="how the rest are paired (default: by name, then content)"
    )
    command.add_argument("--all", action="store_true", help="print every row of every list")


def compare(options: Namespace) -> int:
    model = explorer.load(options.model)
    mapping = dict(_pair(text, model) for text in options.map)
    opened = open_other(options.other, model.network)
    other = opened if isinstance(opened, Session) else options.other
    uses_samples = options.inputs is None and not (
        isinstance(opened, SavedSide) and saved_inputs(other, model.network, mapping)
    )
    comparison = explorer.compare(
        model,
        other,
        given_or_sample_inputs(model, options) if uses_samples else given_inputs(model, options),
        rtol=options.rtol,
        atol=options.atol,
        mapping=mapping,
        match=options.match,
        other_inputs=options.other_inputs,
    )
    print_result(comparison, options, sample_inputs=uses_samples)
    if comparison.agrees:
        return SUCCESS
    could_not_run = any(not failure.is_model_fault for failure in comparison.failures)
    return NO_VERDICT if could_not_run and not comparison.first else MODEL_IS_WRONG


def _pair(text: str, model: explorer.Model) -> tuple[str, str]:
    if "=" not in text:
        raise InputError(f"--map takes NAME=OTHER, like 'logits=output_0', not {text!r}.")
    return split_assignment(text, model.network.values)

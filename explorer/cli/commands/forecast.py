"""`tgx forecast`: what float16 or bfloat16 will break."""

from __future__ import annotations

from argparse import Namespace

import explorer
from explorer.cli.inputs import add_inputs_option, given_or_sample_inputs
from explorer.cli.shared import MODEL_IS_WRONG, SUCCESS, Commands, add_command, print_result
from explorer.model_runner import DEFAULT_MAX_RUNS


def add_to(commands: Commands) -> None:
    purpose = "find what float16 or bfloat16 will break, and which nodes to keep in float32"
    command = add_command(commands, forecast, purpose, "a forecast that is not safe")
    add_inputs_option(command)
    command.add_argument("--dtype", default="float16", help="float16 (the default) or bfloat16")
    command.add_argument("--keep", action="append", metavar="NODE", help="leave it in float32; may be repeated")
    command.add_argument(
        "--tolerance", type=float, metavar="ERROR", help="for the outputs (default: 0.01, or 0.05 for bfloat16)"
    )
    command.add_argument(
        "--max-runs", type=int, default=DEFAULT_MAX_RUNS, metavar="N", help="in search of few nodes to keep"
    )
    command.add_argument("--all", action="store_true", help="list every finding, not only the first few")


def forecast(options: Namespace) -> int:
    model = explorer.load(options.model)
    inputs = given_or_sample_inputs(model, options)
    found = model.forecast(
        inputs, options.dtype, keep=options.keep, tolerance=options.tolerance, max_runs=options.max_runs
    )
    print_result(found, options, sample_inputs=options.inputs is None)
    return SUCCESS if found.safe else MODEL_IS_WRONG

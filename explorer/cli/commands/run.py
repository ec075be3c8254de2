"""`tgx run`: a model's outputs."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

import explorer
from explorer.cli import archives
from explorer.cli.inputs import add_inputs_option, given_or_sample_inputs, input_paths
from explorer.cli.shared import SUCCESS, Commands, add_command, print_json
from explorer.errors import InputError
from explorer.phrases import count
from explorer.views import records, summaries
from explorer.views.report import Report


def add_to(commands: Commands) -> None:
    command = add_command(commands, run, "run the model and print its outputs", "a node that fails")
    add_inputs_option(command)
    command.add_argument(
        "--output", action="append", metavar="NAME", help="a top-level value to compute instead; may be repeated"
    )
    command.add_argument(
        "--init",
        action="append",
        metavar="NODE",
        help="a node to run first, such as TensorFlow's 'init'; may be repeated",
    )
    command.add_argument("--save", metavar="FILE.npz", help="also write the results to this file")


def run(options: Namespace) -> int:
    model = explorer.load(options.model)
    if options.save is not None and Path(options.save).resolve() in [
        Path(options.model).resolve(),
        *input_paths(options),
    ]:
        raise InputError(
            f"Saving to '{options.save}' would overwrite the model or its inputs. Save under another name."
        )
    inputs, session = given_or_sample_inputs(model, options), model.session()
    if options.init:
        session.run(inputs, [], options.init)
    results = session.run(inputs, options.output)
    if options.save is not None:
        archives.write_results(options.save, results)
    name = model.network.name
    if options.json:
        outputs = {output: records.of_data(data) for output, data in results.items()}
        print_json({"model": name, "sample_inputs": options.inputs is None, "outputs": outputs})
    else:
        print(Report(name, count(len(results), "output"), [summaries.values_section("", results, None)]).text())
    return SUCCESS

"""`tgx run`: a model's outputs."""

from __future__ import annotations

from argparse import Namespace

import explorer
from explorer.cli import archives
from explorer.cli.inputs import add_inputs_option, given_or_sample_inputs
from explorer.cli.shared import SUCCESS, Commands, add_command, print_json
from explorer.views import records, summaries
from explorer.views.report import Report
from explorer.views.words import count


def add_to(commands: Commands) -> None:
    command = add_command(commands, run, "run the model and print its outputs", "a node that fails")
    add_inputs_option(command)
    command.add_argument(
        "--output", action="append", metavar="NAME", help="a top-level value to compute instead; may be repeated"
    )
    command.add_argument("--save", metavar="FILE.npz", help="also write the results to this file")


def run(options: Namespace) -> int:
    model = explorer.load(options.model)
    results = model.run(given_or_sample_inputs(model, options), options.output)
    if options.save is not None:
        archives.write_results(options.save, results)
    name = model.network.name
    if options.json:
        outputs = {output: records.of_data(data) for output, data in results.items()}
        print_json({"model": name, "sample_inputs": options.inputs is None, "outputs": outputs})
    else:
        print(Report(name, count(len(results), "output"), [summaries.values_section("", results, None)]).text())
    return SUCCESS

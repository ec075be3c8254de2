"""`tgx run`: a model's outputs."""

from __future__ import annotations

from argparse import Namespace

from explorer.cli.engine import add_engine_options, load_on_engine
from explorer.cli.inputs import add_init_option, add_inputs_option, given_or_sample_inputs
from explorer.cli.shared import SUCCESS, Commands, add_command, print_json
from explorer.inputs.files.writing import results_suffix, results_writer, to_json
from explorer.io.writing import Target, sources_of
from explorer.phrases import count
from explorer.views import summaries
from explorer.views.display import Display


def add_to(commands: Commands) -> None:
    command = add_command(commands, run, "run the model and print its outputs", "a node that fails")
    add_inputs_option(command)
    command.add_argument(
        "--output", action="append", metavar="NAME", help="a top-level value to compute instead; may be repeated"
    )
    add_init_option(command)
    add_engine_options(command)
    command.add_argument("--save", metavar="FILE.npz", help="also write the results, as .npz, .npy or .json")


def run(options: Namespace) -> int:
    model = load_on_engine(options)
    inputs, session = given_or_sample_inputs(model, options), model.session()
    if target := None if options.save is None else Target(options.save, sources_of(model.network)):
        results_suffix(target)  # before the run, which may be long
    if options.init:
        session.initialise(options.init, inputs)
    results = session.run(inputs, options.output)
    if target:
        target.write(results_writer(target, results))
        if target.is_stdout:
            return SUCCESS
    name = model.network.name
    if options.json:
        about = {"model": name, "sample_inputs": options.inputs is None}
        engine = {"engine": model.engine, "engine_notes": model.engine_notes} if model.engine_notes else {}
        print_json({**about, **engine, "outputs": to_json(results)})
    else:
        print(Display(name, count(len(results), "output"), [summaries.values_section("", results, None)]).text())
    return SUCCESS

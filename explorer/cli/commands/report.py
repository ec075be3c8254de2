"""`tgx report`: all that is known of a model, as one HTML file."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import explorer
from explorer.api.target import TargetCheck
from explorer.cli.engine import add_engine_options, load_on_engine
from explorer.cli.inputs import (
    add_fact_options,
    add_init_option,
    add_inputs_option,
    add_rename_option,
    given_inputs,
    stated_facts,
)
from explorer.cli.shared import MODEL_IS_WRONG, NO_VERDICT, SUCCESS, Commands, add_command, remark
from explorer.errors import InputError
from explorer.inputs.renaming import parse_new_names
from explorer.io.writing import Target, sources_of
from explorer.notes import collected_notes
from explorer.views import summaries
from explorer.views.words import shorten

if TYPE_CHECKING:
    from explorer.api.model_diff import Diff


def add_to(commands: Commands) -> None:
    purpose = "write one offline HTML file with the graph, facts, conflicts and, given inputs, plots"
    command = add_command(commands, report, purpose, "a conflict or a node that fails", prints=False)
    command.add_argument("-o", "--save", required=True, metavar="FILE.html", help="the file to write")
    add_inputs_option(command, "the model is not run")
    add_init_option(command)
    add_engine_options(command)
    add_fact_options(command)
    add_rename_option(command)
    command.add_argument("--diff", metavar="OTHER", help="also show the nodes and weights in which this model differs")
    command.add_argument(
        "--target", metavar="FILE", help="also show the nodes outside this target, as `tgx check` does"
    )


def report(options: Namespace) -> int:
    from explorer.report.assembly import report_page  # the other commands need not import the pictures
    from explorer.report.diagnosis import diagnose

    if options.init and options.inputs is None:
        raise InputError("--init prepares a run, and a report runs the model only with --inputs. Give those too.")
    model = load_on_engine(options)
    with collected_notes() as notes:  # how the inputs were converted
        inputs = given_inputs(model, options)
    for note in notes:
        remark(note)
    other = None if options.diff is None else explorer.load(options.diff)
    target = Target(options.save, [*sources_of(model.network), *(sources_of(other.network) if other else ())])
    target.suffix_among((".html", ".htm"), "A report is one HTML file. It")
    facts = model.infer(stated_facts(options), assume=options.assume, rename=parse_new_names(options.rename))
    results: list[Diff | TargetCheck] = [] if other is None else [explorer.diff(model, other)]
    results += [] if options.target is None else [TargetCheck(facts, options.target)]
    run = None if inputs is None else diagnose(model, inputs, options.init)
    engine = [("Engine", model.engine), *(("Note", note) for note in model.engine_notes)] if model.engine_notes else []
    conditions = [*_conditions(options), *(engine if run else ()), *(("Note", note) for note in notes)]
    target.write_text(report_page(facts, run, conditions, results))
    remark(f"Wrote {target.path}: {summaries.verdict(facts)}.")
    for incident in run.incidents if run else ():
        remark(incident.heading)
    if facts.conflicts or (run and run.is_model_fault):
        return MODEL_IS_WRONG
    return NO_VERDICT if run and not run.is_finished else SUCCESS


def _conditions(options: Namespace) -> Iterator[tuple[str, str]]:
    """Each option that the report's findings depend on."""
    yield from (("Stated", f"{name} is {fact}") for name, fact in (stated_facts(options) or {}).items())
    yield from (("Assumed", condition) for condition in options.assume)
    yield from (("Inputs", shorten(_without_folder(text), 200)) for text in options.inputs or ())
    yield from (("Initialiser", name) for name in options.init)
    yield from (("Limit", text) for text in options.limit)


def _without_folder(text: str) -> str:
    """For the value of `--inputs`, which may be a path, NAME=PATH or data."""
    for start in (0, *(at + 1 for at, character in enumerate(text) if character == "=")):
        if os.path.exists(path := os.path.expanduser(text[start:])):
            return text[:start] + Path(os.path.abspath(path)).name
    return text

"""`tgx report`: all that is known of a model, as one HTML file."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

import explorer
from explorer.cli.inputs import add_inputs_option, given_inputs, input_paths
from explorer.cli.shared import MODEL_IS_WRONG, SUCCESS, Commands, add_command, add_fact_options, remark, stated_facts
from explorer.errors import InputError
from explorer.formats.saving import drafting, is_one_of
from explorer.views import summaries


def add_to(commands: Commands) -> None:
    purpose = "write one offline HTML file with the graph, facts, conflicts and, given inputs, plots"
    command = add_command(commands, report, purpose, "a conflict or a run that does not finish", prints=False)
    command.add_argument("-o", "--save", required=True, metavar="FILE.html", help="the file to write")
    add_inputs_option(command, "the model is not run")
    add_fact_options(command)


def report(options: Namespace) -> int:
    from explorer.api.reporting import report_page  # the other commands need not import the pictures
    from explorer.api.telling import tell

    model, target = explorer.load(options.model), Path(options.save).expanduser()
    sources = [Path(options.model).expanduser(), *getattr(model.network.source, "files", ()), *input_paths(options)]
    _check(target, sources)
    facts = model.infer(stated_facts(options), assume=options.assume)
    inputs = given_inputs(model, options)
    story = None if inputs is None else tell(model, inputs)
    _write(target, report_page(facts, story))
    remark(f"Wrote {target}: {summaries.verdict(facts)}.")
    for incident in story.incidents if story else ():
        remark(incident.heading)
    return MODEL_IS_WRONG if facts.conflicts or (story and not story.is_finished) else SUCCESS


def _check(target: Path, sources: Iterable[Path]) -> None:
    """Before the work, which may be long."""
    try:
        if is_one_of(target, sources):
            raise InputError(f"'{target}' is the model, or another file that this report reads. Give another name.")
        if target.suffix.lower() not in (".html", ".htm") or target.is_dir():
            raise InputError(f"A report is one HTML file, so give a name like 'report.html', not '{target}'.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write '{target}', as there is no folder '{target.parent}'. Make it first.")
    except OSError as error:
        raise _unwritable(target, error) from None


def _write(target: Path, page: str) -> None:
    """Whole or not at all."""
    try:
        with drafting(target.parent, [target.name]) as scratch:
            (scratch / target.name).write_bytes(page.encode())
    except OSError as error:
        raise _unwritable(target, error) from None


def _unwritable(target: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write '{target}': {error.strerror}. Check the folder, its permissions and its space.")

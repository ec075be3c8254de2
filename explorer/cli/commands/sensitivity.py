"""`tgx sensitivity`: which quantised nodes harm the outputs, and which to leave in float."""

from __future__ import annotations

from argparse import Namespace

import explorer
from explorer.api.sensitivity import DEFAULT_MAX_SAMPLES
from explorer.cli.shared import MODEL_IS_WRONG, SUCCESS, Commands, add_command, print_json
from explorer.inputs.arguments import relative_error, whole_number
from explorer.io.writing import Target
from explorer.notes import collected_notes


def add_to(commands: Commands) -> None:
    purpose = "measure which quantised nodes harm the outputs, and list those to leave in float"
    command = add_command(commands, sensitivity, purpose, "an --error that no list is confirmed to reach")
    command.add_argument("quantised", metavar="QUANTISED", help="the quantised form of MODEL")
    command.add_argument("dataset", metavar="DATASET", help="a folder of samples, or the file of one")
    command.add_argument("--count", type=int, metavar="N", help="list at most this many nodes to exclude")
    command.add_argument("--error", type=float, metavar="ERROR", help="list enough nodes to get down to this error")
    command.add_argument("--named-copy", metavar="PATH", help="write a copy of MODEL in which every node has a name")
    command.add_argument("--output", action="append", metavar="NAME", help="judge only this output; may be repeated")
    command.add_argument(
        "--max-samples", type=int, default=DEFAULT_MAX_SAMPLES, metavar="N", help="to study (default: %(default)s)"
    )
    command.add_argument("--all", action="store_true", help="list every node, not only the most harmful")
    command.add_argument("--csv", metavar="PATH", help="write the ranking to this file")


def sensitivity(options: Namespace) -> int:
    # Bad options are refused before the long work.
    whole_number(options.count or 0, "--count")
    relative_error(options.error or 0, "--error")
    for path in filter(None, (options.csv, options.named_copy)):
        Target(path)
    study = explorer.sensitivity(
        options.model, options.quantised, options.dataset, outputs=options.output, max_samples=options.max_samples
    )
    if options.csv is not None:
        study.to_csv(options.csv)
    is_met = True
    if any(option is not None for option in (options.count, options.error, options.named_copy)):
        with collected_notes():  # the report holds them too
            exclusion = study.exclude(options.count, error=options.error, named_copy=options.named_copy)
        is_met = options.error is None or exclusion.confirmed
    if options.json:
        print_json(study.to_dict())
    else:
        print(study.full_report() if options.all else study)
    return SUCCESS if is_met else MODEL_IS_WRONG

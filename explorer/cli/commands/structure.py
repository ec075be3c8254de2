"""`tgx diff` and `tgx census`: which nodes a model has."""

from __future__ import annotations

from argparse import Namespace

import explorer
from explorer.cli.shared import MODEL_IS_WRONG, SUCCESS, Commands, add_command, print_json


def add_to(commands: Commands) -> None:
    command = add_command(commands, diff, "list the nodes and weights in which two models differ", "a difference")
    command.add_argument("other", metavar="OTHER", help="the changed model")
    command.add_argument("--all", action="store_true", help="print every row of every list")
    command.add_argument("--picture", metavar="FILE", help="also draw the differences, as .svg, .png or .pdf")
    command = add_command(commands, census, "count the nodes of each op type", "")
    command.epilog = "Exit code: 0 for success, 2 for a bad file."


def diff(options: Namespace) -> int:
    found = explorer.diff(options.model, options.other)
    if options.picture:
        found.draw().save(options.picture)
    if options.json:
        print_json(found.to_dict())
    else:
        print(found.full_report() if options.all else found)
    return SUCCESS if found.same else MODEL_IS_WRONG


def census(options: Namespace) -> int:
    model = explorer.load(options.model)
    if options.json:
        print_json({"model": model.network.name, "ops": model.census()})
    else:
        print(model.census())
    return SUCCESS

"""`tgx cost`: parameters, multiply-accumulates, memory and time."""

from __future__ import annotations

from argparse import Namespace

import explorer
from explorer.cli.inputs import add_inputs_option, given_inputs
from explorer.cli.shared import SUCCESS, Commands, add_command, add_fact_options, print_result, stated_facts


def add_to(commands: Commands) -> None:
    command = add_command(commands, cost, "print parameters, multiply-accumulates, memory and time", "a conflict")
    add_fact_options(command)
    add_inputs_option(command, "no run, and expressions in place of numbers")
    command.add_argument("--all", action="store_true", help="list every node, not only the costliest")


def cost(options: Namespace) -> int:
    model = explorer.load(options.model)
    arrays, stated = given_inputs(model, options), stated_facts(options)
    found = model.cost(arrays if stated is None else {**(arrays or {}), **stated}, assume=options.assume)
    print_result(found, options)
    return SUCCESS

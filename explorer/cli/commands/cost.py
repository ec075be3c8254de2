"""`tgx cost`: parameters, multiply-accumulates, memory and time."""

from __future__ import annotations

from argparse import Namespace

import explorer
from explorer.cli.inputs import add_inputs_option, given_inputs
from explorer.cli.shared import SUCCESS, Commands, add_command, add_fact_options, print_json, stated_facts
from explorer.views import costs


def add_to(commands: Commands) -> None:
    command = add_command(commands, cost, "print parameters, multiply-accumulates, memory and time", "a conflict")
    add_fact_options(command)
    add_inputs_option(command, "no run, and expressions in place of numbers")
    command.add_argument("--all", action="store_true", help="list every node, not only the costliest")


def cost(options: Namespace) -> int:
    model = explorer.load(options.model)
    arrays, stated = given_inputs(model, options), stated_facts(options)
    found = model.cost(arrays if stated is None else {**(arrays or {}), **stated}, assume=options.assume)
    if not options.json:
        print(costs.report(model.network, found._costs, None if options.all else costs.ROWS).text())
        return SUCCESS
    print_json(
        {
            "model": model.network.name,
            **{key: amount for key, amount in costs.record(found._costs.whole).items() if key != "runs"},
            "peak_bytes": found.peak_bytes,
            "nodes": {name: costs.record(share) for name, share in found.nodes.items()},
            "scopes": {name: costs.record(share) for name, share in found.scopes.items()},
            "unknown": found.unknown,
            "symbols": found.symbols,
            "notes": found.notes,
        }
    )
    return SUCCESS

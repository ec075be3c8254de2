"""`tgx facts` and `tgx check`: what is known of a model without running it."""

from __future__ import annotations

from argparse import Namespace

import explorer
from explorer.api.facts import Facts
from explorer.api.repair import may_be_repaired
from explorer.api.target import TargetCheck
from explorer.cli.inputs import add_fact_options, add_rename_option, stated_facts
from explorer.cli.shared import MODEL_IS_WRONG, SUCCESS, Commands, add_command, print_json, remark
from explorer.inputs.renaming import parse_new_names
from explorer.views import summaries
from explorer.views.display import Display
from explorer.views.plain_words import plain_form


def add_to(commands: Commands) -> None:
    listing = add_command(commands, facts, "print the dtype and shape of every value", "a conflict")
    checking = add_command(
        commands,
        check,
        "print conflicts, and what the inputs must satisfy",
        "a conflict, a pinned size or a node outside the target",
    )
    for command in (listing, checking):
        add_fact_options(command)
        add_rename_option(command)
    checking.add_argument(
        "--target", metavar="FILE", help="also list the nodes outside this file's ops, dtypes and static shapes"
    )
    checking.add_argument("--all", action="store_true", help="name every node that is outside the target")
    checking.add_argument(
        "--picture", metavar="FILE", help="draw the graph with those nodes marked: .svg, .png or .pdf"
    )


def facts(options: Namespace) -> int:
    found = _infer(options)
    network = found.model.network
    if options.json:
        values = {name: summaries.fact_record(fact, plain_form(found, name)) for name, fact in found.items()}
        ends = {"inputs": network.required_inputs, "outputs": network.graph.outputs}
        print_json({"model": network.name, **ends, "facts": values, **summaries.findings_record(found)})
    else:
        print(summaries.facts_display(network, found, limit=None).text())
    return MODEL_IS_WRONG if found.conflicts else SUCCESS


def check(options: Namespace) -> int:
    found = _infer(options)
    name = found.model.network.name
    target = None if options.target is None else TargetCheck(found, options.target)
    if options.picture:
        (target or found.model).draw(facts=found).save(options.picture)
    if options.json:
        print_json(
            {"model": name, **summaries.findings_record(found), **({"target": target.to_dict()} if target else {})}
        )
    else:
        print(Display(name, summaries.verdict(found), summaries.finding_sections(found)).text())
        if target:
            print(target.full_report() if options.all else target)
        if may_be_repaired(found):
            remark("`tgx repair` looks for a way to free the baked sizes.")
    return SUCCESS if found.ok and (target is None or target.ok) else MODEL_IS_WRONG


def _infer(options: Namespace) -> Facts:
    stated = stated_facts(options)
    return explorer.load(options.model).infer(stated, assume=options.assume, rename=parse_new_names(options.rename))

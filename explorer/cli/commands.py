"""The commands that print: `facts`, `check` and `run`. Each gives its exit code."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from typing import Any

import explorer
from explorer.api.facts import Facts
from explorer.cli import archives
from explorer.errors import InputError
from explorer.graph import describe
from explorer.views import records, summaries
from explorer.views.markup import printable
from explorer.views.report import Report
from explorer.views.words import count

SUCCESS, MODEL_IS_WRONG, BAD_REQUEST = 0, 1, 2


def facts(options: Namespace) -> int:
    found = _infer(options)
    network = found.model.network
    if options.json:
        values = {name: records.of_fact(fact) for name, fact in found.items()}
        ends = {"inputs": network.required_inputs, "outputs": network.graph.outputs}
        _print_json({"model": network.name, **ends, "facts": values, **records.of_findings(found)})
    else:
        print(summaries.facts_report(network, found, limit=None).text())
    return MODEL_IS_WRONG if found.conflicts else SUCCESS


def check(options: Namespace) -> int:
    found = _infer(options)
    name = found.model.network.name
    if options.json:
        _print_json({"model": name, **records.of_findings(found)})
    else:
        print(Report(name, summaries.verdict(found), summaries.finding_sections(found)).text())
    return MODEL_IS_WRONG if found.conflicts else SUCCESS


def run(options: Namespace) -> int:
    model = explorer.load(options.model)
    if options.inputs is None:
        inputs = model.sample_inputs()
        listed = ", ".join(f"{name} {describe(data)}" for name, data in inputs.items())
        if listed:
            remark(f"No --inputs were given, so it runs on sample inputs: {listed}.")
    else:
        inputs = archives.read_inputs(options.inputs, model.network.graph.inputs)
    results = model.run(inputs, options.output)
    if options.save is not None:
        archives.write_results(options.save, results)
    name = model.network.name
    if options.json:
        outputs = {output: records.of_data(data) for output, data in results.items()}
        _print_json({"model": name, "sample_inputs": options.inputs is None, "outputs": outputs})
    else:
        print(Report(name, count(len(results), "output"), [summaries.values_section("", results, None)]).text())
    return SUCCESS


def remark(message: str) -> None:
    print(f"tgx: {printable(message)}", file=sys.stderr)


def _infer(options: Namespace) -> Facts:
    stated = {}
    for text in options.input:
        name, _, fact = text.rpartition("=")  # a name may hold "=", a fact cannot
        if not name:
            raise InputError(f"--input takes NAME=FACT, like 'x=float32[batch, 3]', not {text!r}.")
        stated[name.strip()] = fact
    return explorer.load(options.model).infer(stated or None, assume=options.assume)


def _print_json(record: dict[str, Any]) -> None:
    print(json.dumps(record, allow_nan=False))

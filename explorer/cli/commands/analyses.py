"""`tgx compare`, `tgx forecast` and `tgx cost`: the commands that print the result of an analysis."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

import explorer
from explorer.analysis.compare.matching.methods import MATCH_MODES
from explorer.analysis.compare.sides.base import SavedSide
from explorer.analysis.compare.sides.saved_runs import saved_inputs
from explorer.analysis.compare.thresholds import Thresholds
from explorer.analysis.optimisations.optimised_graph import LEVELS
from explorer.api.comparer import open_other
from explorer.api.comparison import Comparison
from explorer.api.cost import Cost
from explorer.api.forecast import Forecast
from explorer.api.session import Session
from explorer.cli.engine import add_engine_options, load_on_engine, on_engine
from explorer.cli.inputs import (
    add_fact_options,
    add_inputs_option,
    add_rename_option,
    given_inputs,
    given_or_sample_inputs,
    split_assignment,
    stated_facts,
)
from explorer.cli.shared import MODEL_IS_WRONG, NO_VERDICT, SUCCESS, Commands, add_command, print_json, remark
from explorer.errors import InputError
from explorer.inputs.datasets import holds_samples
from explorer.inputs.renaming import parse_new_names
from explorer.io.writing import Target
from explorer.views.display import Display, Section

_MOST_VIOLATIONS = 8


def add_to(commands: Commands) -> None:
    _add_compare(commands)
    _add_forecast(commands)
    _add_cost(commands)


def _add_compare(commands: Commands) -> None:
    command = add_command(
        commands, compare, "find where the model and another diverge", "a divergence, a failure or a missed threshold"
    )
    command.add_argument("other", metavar="OTHER", help="a second model, 'onnxruntime', or a file of saved tensors")
    add_inputs_option(command, "those of a saved run, or else seeded sample inputs")
    command.add_argument("--dataset", metavar="FOLDER", help="compare on many samples, each a file or folder in it")
    command.add_argument("--other-inputs", metavar="PATH", help="inputs that the other model needs in another form")
    command.add_argument("--rtol", type=float, default=1e-3, help="relative tolerance (default: %(default)s)")
    command.add_argument("--atol", type=float, default=1e-5, help="absolute tolerance (default: %(default)s)")
    command.add_argument(
        "--map",
        action="append",
        default=[],
        metavar="NAME=OTHER",
        help="pair a value or input of the model with one of the other; may be repeated",
    )
    command.add_argument(
        "--match", choices=MATCH_MODES, default="auto", help="how the rest are paired (default: by name, then content)"
    )
    command.add_argument(
        "--optimise", choices=LEVELS, default="none", help="the level of onnxruntime's optimisations (default: none)"
    )
    command.add_argument("--all", action="store_true", help="print every row of every list")
    command.add_argument("--csv", metavar="PATH", help="write the errors of every value to this file")
    _add_thresholds(command)
    add_engine_options(command)
    add_engine_options(command, "OTHER", "--other-")


def _add_thresholds(command: ArgumentParser) -> None:
    group = command.add_argument_group("thresholds", "With any of these, it succeeds if every output meets them.")
    group.add_argument("--min-sqnr", type=float, metavar="DB", help="the least SQNR; wiped-out channels fail it too")
    group.add_argument("--min-channel-sqnr", type=float, metavar="DB", help="the least SQNR of any channel or row")
    group.add_argument("--min-top1", type=float, metavar="SHARE", help="the least top-1 agreement, from 0 to 1")
    group.add_argument("--max-kl", type=float, metavar="NATS", help="the greatest mean KL divergence")


def compare(options: Namespace) -> int:
    thresholds = Thresholds(options.min_sqnr, options.min_channel_sqnr, options.min_top1, options.max_kl)
    if options.csv is not None:
        Target(options.csv)  # refuses a bad path before the long work
    model = load_on_engine(options)
    mapping = dict(_pair(text, model) for text in options.map)
    opened = open_other(options.other, model.network)
    other = options.other
    if isinstance(opened, Session):
        other = on_engine(opened.model, options.other_engine, options.other_provider)
    elif options.other_provider or options.other_engine != "default":
        raise InputError("--other-engine and --other-provider are for a second model. Give a model's file as OTHER.")
    if options.dataset is None and len(options.inputs or ()) == 1 and holds_samples(model.network, options.inputs[0]):
        options.dataset, options.inputs = options.inputs[0], None
    uses_samples = (
        options.inputs is None
        and options.dataset is None
        and not (isinstance(opened, SavedSide) and saved_inputs(other, model.network, mapping))
    )
    comparison = explorer.compare(
        model,
        other,
        given_or_sample_inputs(model, options) if uses_samples else given_inputs(model, options),
        dataset=options.dataset,
        rtol=options.rtol,
        atol=options.atol,
        mapping=mapping,
        match=options.match,
        other_inputs=options.other_inputs,
        optimise=options.optimise,
    )
    if options.csv is not None:
        comparison.to_csv(options.csv)
    violations = comparison.violations(**asdict(thresholds)) if thresholds else []
    passed = not violations if thresholds else comparison.agrees
    _print_result(comparison, options, sample_inputs=uses_samples, passed=passed, violations=violations)
    if thresholds and not options.json:
        reasons = Section.of("", violations, lambda each: (each,), None if options.all else _MOST_VIOLATIONS)
        print(Display("Thresholds", "passed" if passed else "failed", [reasons]))
    if passed:
        return SUCCESS
    could_not_run = any(not failure.is_model_fault for failure in comparison.failures)
    return NO_VERDICT if could_not_run and not comparison.first else MODEL_IS_WRONG


def _pair(text: str, model: explorer.Model) -> tuple[str, str]:
    if "=" not in text:
        raise InputError(f"--map takes NAME=OTHER, like 'logits=output_0', not {text!r}.")
    return split_assignment(text, model.network.values)


def _add_forecast(commands: Commands) -> None:
    purpose = "find what float16 or bfloat16 will break, and which nodes to keep in float32"
    command = add_command(commands, forecast, purpose, "a forecast that is not safe, or with --save not confirmed")
    add_inputs_option(command)
    command.add_argument("--dtype", default="float16", help="float16 (the default) or bfloat16")
    command.add_argument("--keep", action="append", metavar="NODE", help="leave it in float32; may be repeated")
    command.add_argument(
        "--tolerance", type=float, metavar="ERROR", help="for the outputs (default: 0.01, or 0.05 for bfloat16)"
    )
    command.add_argument(
        "--max-runs", type=int, metavar="N", help="in search of few nodes to keep (default: by the model's size)"
    )
    command.add_argument("-o", "--save", metavar="FILE.onnx", help="write the mixed-precision model that was confirmed")
    command.add_argument("--all", action="store_true", help="list every finding, not only the first few")
    add_engine_options(command)


def forecast(options: Namespace) -> int:
    model = load_on_engine(options)
    inputs = given_or_sample_inputs(model, options)
    found = model.forecast(
        inputs, options.dtype, keep=options.keep, tolerance=options.tolerance, max_runs=options.max_runs
    )
    files = [options.save] if options.save is not None and found.confirmed else []
    if files:
        found.convert().save(options.save)
        if Target(options.save).is_stdout:
            return SUCCESS
    _print_result(found, options, sample_inputs=options.inputs is None, files=files)
    if options.save is not None:
        remark(f"Wrote {options.save}." if files else "Nothing was written, because no conversion was confirmed.")
    return SUCCESS if files or (found.safe and options.save is None) else MODEL_IS_WRONG


def _add_cost(commands: Commands) -> None:
    command = add_command(commands, cost, "print parameters, multiply-accumulates, memory and time", "a conflict")
    add_fact_options(command)
    add_rename_option(command)
    add_inputs_option(command, "no run, and expressions in place of numbers")
    command.add_argument("--all", action="store_true", help="list every node, not only the costliest")
    add_engine_options(command)


def cost(options: Namespace) -> int:
    model = load_on_engine(options)
    arrays, stated = given_inputs(model, options), stated_facts(options)
    inputs = arrays if stated is None else {**(arrays or {}), **stated}
    found = model.cost(inputs, assume=options.assume, rename=parse_new_names(options.rename))
    _print_result(found, options)
    return SUCCESS


def _print_result(result: Comparison | Cost | Forecast, options: Namespace, **more_json: Any) -> None:
    """Prints the result of an analysis in the form that `--json` and `--all` ask for."""
    if options.json:
        print_json(result.to_dict() | more_json)
    else:
        print(result.full_report() if options.all else result)

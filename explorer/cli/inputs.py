"""The `--inputs` option of the commands that run a model."""

from __future__ import annotations

import argparse
from typing import Any

from explorer.api.model import Model
from explorer.cli import archives
from explorer.cli.shared import remark
from explorer.graph import describe


def add_inputs_option(command: argparse.ArgumentParser, otherwise: str = "seeded sample inputs") -> None:
    command.add_argument("--inputs", metavar="FILE.npz", help=f"arrays by input name (default: {otherwise})")


def given_inputs(model: Model, options: argparse.Namespace) -> dict[str, Any] | None:
    return None if options.inputs is None else archives.read_inputs(options.inputs, model.inputs)


def given_or_sample_inputs(model: Model, options: argparse.Namespace) -> dict[str, Any]:
    if (given := given_inputs(model, options)) is not None:
        return given
    inputs = model.sample_inputs()
    if listed := ", ".join(f"{name} {describe(data)}" for name, data in inputs.items()):
        remark(f"No --inputs were given, so it runs on sample inputs: {listed}.")
    return inputs

"""The `--inputs` option of the commands that run a model."""

from __future__ import annotations

import argparse
import json
import os
from pathlib import Path
from typing import Any

from explorer.api.model import Model
from explorer.cli.shared import remark, split_assignment
from explorer.errors import NoSamplesError
from explorer.graph import describe
from explorer.inputs.preparation import Inputs, prepare_inputs


def add_inputs_option(command: argparse.ArgumentParser, otherwise: str = "seeded sample inputs") -> None:
    command.add_argument(
        "--inputs",
        action="append",
        metavar="[NAME=]PATH",
        help="an .npz, JSON or test_data_set folder with the inputs; or for one input an .npy, TensorProto, image, "
        f"a sound or a value like 'steps=5'; may be repeated (default: {otherwise})",
    )


def given_inputs(model: Model, options: argparse.Namespace) -> dict[str, Any] | None:
    """The inputs from the command line, or None. If an input is given twice, the later value counts."""
    if options.inputs is None:
        return None
    prepared = (prepare_inputs(model.network, _read_option(model, text)) for text in options.inputs)
    return {name: data for inputs in prepared for name, data in inputs.items()}


def _read_option(model: Model, text: str) -> Inputs:
    if os.path.exists(text):
        return text
    if "=" not in text:
        return _literal(text)
    name, value = split_assignment(text, model.inputs)
    return {name: Path(value) if os.path.exists(os.path.expanduser(value)) else _literal(value)}


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def given_or_sample_inputs(model: Model, options: argparse.Namespace) -> dict[str, Any]:
    if (given := given_inputs(model, options)) is not None:
        return given
    try:
        inputs = model.sample_inputs()
    except NoSamplesError as error:
        if not error.is_complete:
            raise
        remark(error.message)
        inputs = error.inputs
    if listed := ", ".join(f"{name} {describe(data)}" for name, data in inputs.items()):
        remark(f"No --inputs were given, so it runs on sample inputs: {listed}.")
    return inputs

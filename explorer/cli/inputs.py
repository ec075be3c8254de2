"""The options that describe a model's inputs: `--inputs` for data, and `--input` and `--assume` for facts."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from explorer.api.model import Model
from explorer.cli.shared import remark
from explorer.errors import InputError, NoSamplesError
from explorer.graph import describe
from explorer.graph.dtypes import STRING
from explorer.inputs.preparation import Inputs, inputs_called, prepare_inputs
from explorer.inputs.text.prompts import text_input


def add_inputs_option(
    command: argparse.ArgumentParser, otherwise: str = "seeded sample inputs", *, has_prompt: bool = False
) -> None:
    """A command that `has_prompt` takes its text or image in that way, and has no options for them."""
    command.add_argument(
        "--inputs",
        action="append",
        metavar="[NAME=]PATH",
        help="an .npz, safetensors, JSON, CSV or test_data_set folder with the inputs; or for one input an .npy, "
        f"TensorProto, image, sound or a value like 'steps=5'; may be repeated (default: {otherwise})",
    )
    command.add_argument("--tokenizer", metavar="PATH", help="a tokenizer.json (default: the one beside the model)")
    if has_prompt:
        return
    command.add_argument(
        "--text", dest="inputs", action="append", type=lambda text: [text], metavar="TEXT", help="run on this text"
    )
    command.add_argument(
        "--preprocessor",
        metavar="PATH",
        help="a preprocessor_config.json for images (default: the one beside the model)",
    )
    command.add_argument(
        "--mean", metavar="R,G,B", help="subtract this from the pixels of images, like 0.485,0.456,0.406"
    )
    command.add_argument("--std", metavar="R,G,B", help="then divide them by this, like 0.229,0.224,0.225")


def add_init_option(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--init",
        action="append",
        default=[],
        metavar="NODE",
        help="a node to run first, such as TensorFlow's 'init'; may be repeated",
    )


def given_inputs(model: Model, options: argparse.Namespace) -> dict[str, Any] | None:
    """The inputs from the command line, or None. If an input is given twice, the later value counts."""
    if options.inputs is None:
        return None
    prepared = (prepare_inputs(model.network, _read_option(model, text)) for text in options.inputs)
    return {name: data for inputs in prepared for name, data in inputs.items()}


def _read_option(model: Model, text: str | list[str]) -> Inputs:
    """`text` is a list for --text."""
    if isinstance(text, list) and text_input(model.network) is None:
        raise InputError("--text is for a model that takes token ids, and this one does not. Use --inputs.")
    if isinstance(text, list) or os.path.exists(text):
        return text
    if "=" not in text:
        return _literal(text)
    name, value = split_assignment(text, model.inputs)
    if any(model.network.values[each].declared.dtype == STRING for each in inputs_called(model.network, name)):
        return {name: Path(value) if os.path.isfile(os.path.expanduser(value)) else _strings(value)}
    return {name: Path(value) if os.path.exists(os.path.expanduser(value)) else _literal(value)}


def _strings(text: str) -> Any:
    """For an input of strings, only a string or a list in JSON is parsed. Any other text is the value itself."""
    return parsed if isinstance(parsed := _literal(text), str | list) else text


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


def add_input_option(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="NAME=FACT",
        help="state an input's dtype and shape, like 'x=float32[batch, 3, H, W]'; may be repeated",
    )


def add_fact_options(command: argparse.ArgumentParser) -> None:
    add_input_option(command)
    command.add_argument(
        "--assume",
        action="append",
        default=[],
        metavar="CONDITION",
        help="like 'H %% 32 == 0', or 'use_cache_branch == 1' for the value of an input; may be repeated",
    )


def add_rename_option(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--rename",
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="give a symbol another name, like 'ReduceMax=frames'; may be repeated",
    )


def stated_facts(options: argparse.Namespace) -> dict[str, str] | None:
    stated = {}
    for text in options.input:
        name, _, fact = text.rpartition("=")  # a name may hold "=", a fact cannot
        if not name:
            raise InputError(f"--input takes NAME=FACT, like 'x=float32[batch, 3]', not {text!r}.")
        stated[name.strip()] = fact
    return stated or None


def split_assignment(text: str, names: Iterable[str]) -> tuple[str, str]:
    """Splits NAME=VALUE. Either part may contain "=", so the longest of the known `names` that fits is taken."""
    name = max((name for name in names if text.startswith(f"{name}=")), key=len, default=text.partition("=")[0])
    return name, text[len(name) + 1 :]

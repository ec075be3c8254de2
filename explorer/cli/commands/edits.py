"""`tgx fold`, `tgx with-inputs` and `tgx repair`: commands that write a changed model."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

import explorer
from explorer.api.model import Model
from explorer.cli.inputs import add_fact_options, add_input_option, stated_facts
from explorer.cli.shared import MODEL_IS_WRONG, NO_VERDICT, SUCCESS, Commands, add_command, print_json, remark
from explorer.errors import InputError
from explorer.inputs.files.writing import to_json
from explorer.io.writing import Target


def add_to(commands: Commands) -> None:
    command = add_command(commands, fold, "fold constants and remove dead nodes", "a node that fails")
    add_fact_options(command)
    _add_save_option(command)

    purpose = "declare fixed or named sizes for the inputs, and change no node"
    command = add_command(commands, with_inputs, purpose, "a size that is still pinned")
    add_input_option(command)
    command.add_argument(
        "--size",
        action="append",
        default=[],
        metavar="NAME=SIZE",
        help="give a named size a number or another name, like 'batch=1'; may be repeated",
    )
    _add_save_option(command)

    purpose = "free sizes that the export has baked in, and check the result"
    command = add_command(commands, repair, purpose, "a baked size that cannot be freed")
    add_input_option(command)
    _add_save_option(command)


def _add_save_option(command: ArgumentParser) -> None:
    command.add_argument("-o", "--save", metavar="FILE.onnx", help="write the new model")


def fold(options: Namespace) -> int:
    _deliver(explorer.load(options.model).fold(stated_facts(options), options.assume), options)
    return SUCCESS


def with_inputs(options: Namespace) -> int:
    if not (options.input or options.size):
        raise InputError("Say what to declare, as in --input 'x=float32[1, 3, 224, 224]' or --size batch=1.")
    sizes = {}
    for text in options.size:
        name, _, size = text.rpartition("=")
        if not name:
            raise InputError(f"--size takes NAME=SIZE, like 'batch=1', not {text!r}.")
        sizes[name.strip()] = size
    model = explorer.load(options.model).with_inputs(stated_facts(options), sizes=sizes)
    _deliver(model, options)
    return SUCCESS if model.infer().ok else MODEL_IS_WRONG


def repair(options: Namespace) -> int:
    found = explorer.load(options.model).repair(stated_facts(options))
    changes = [{"node": each.node, "old": to_json(each.old), "new": to_json(each.new)} for each in found.changes]
    record = {
        "freed": found.freed,
        "changes": changes,
        "checks": found.checks,
        "stuck": found.stuck,
        "advice": found.advice,
    }
    _deliver(found.model, options, found, record)
    is_missing = options.save is not None and found.model is None
    return MODEL_IS_WRONG if found.stuck else NO_VERDICT if is_missing else SUCCESS


def _deliver(
    model: Model | None, options: Namespace, shown: object = None, record: Mapping[str, Any] | None = None
) -> None:
    """Saves the model if that was asked for, and prints `shown` or the `record`. By default it prints the model."""
    files = []
    if model is not None and options.save is not None:
        model.save(options.save)
        if Target(options.save).is_stdout:
            return
        files.append(str(Target(options.save).path))
    if options.json:
        print_json({**(_description(model) if model else {}), **(record or {}), "files": files})
        return
    print(shown or model)
    hint = " Add --save FILE.onnx." if model else ""
    remark(f"Wrote {files[0]}." if files else f"Nothing was written.{hint}")


def _description(model: Model) -> dict[str, Any]:
    inputs, outputs = (
        {name: str(model.network.values[name].declared) for name in names} for names in (model.inputs, model.outputs)
    )
    return {"model": model.network.name, "node_count": len(model.nodes), "inputs": inputs, "outputs": outputs}

"""The options that choose the engine on which a command runs its model."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import explorer
from explorer.cli.shared import remark
from explorer.engines import ENGINES
from explorer.notes import collected_notes


def add_engine_options(command: ArgumentParser) -> None:
    command.add_argument("--engine", choices=ENGINES, default=ENGINES[0], help="whose kernels run the model")
    command.add_argument(
        "--provider",
        action="append",
        metavar="NAME",
        help="an execution provider for --engine onnxruntime, like CUDAExecutionProvider; may be repeated",
    )


def load_on_engine(options: Namespace) -> explorer.Model:
    """Loads MODEL on the chosen engine, and prints what there is to know about that engine's values."""
    return on_engine(explorer.load(options.model), options.engine, options.provider)


def on_engine(model: explorer.Model, engine: str, providers: list[str] | None) -> explorer.Model:
    with collected_notes():  # they are among the engine's notes
        model = model.with_engine(engine, providers)
    for sentence in model.engine_notes:
        remark(sentence)
    return model

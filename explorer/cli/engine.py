"""The options that choose the engine on which a command runs its model."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import explorer
from explorer.cli.shared import remark
from explorer.engines import ENGINES
from explorer.notes import collected_notes


def add_engine_options(command: ArgumentParser, subject: str = "MODEL", prefix: str = "--") -> None:
    command.add_argument(f"{prefix}engine", choices=ENGINES, default="default", help=f"whose kernels run {subject}")
    command.add_argument(
        f"{prefix}provider",
        action="append",
        metavar="NAME",
        help=f"a provider for {prefix}engine onnxruntime, like CUDAExecutionProvider; may be repeated",
    )


def load_on_engine(options: Namespace) -> explorer.Model:
    """Loads MODEL on the chosen engine, and prints what there is to know about that engine's values."""
    model = explorer.load(options.model, tokenizer=options.tokenizer)
    if (options.preprocessor, options.mean, options.std) != (None, None, None):
        model = model.with_preprocessing(options.preprocessor, mean=options.mean, std=options.std)
    return on_engine(model, options.engine, options.provider)


def on_engine(model: explorer.Model, engine: str, providers: list[str] | None) -> explorer.Model:
    with collected_notes():  # they are among the engine's notes
        model = model.with_engine(engine, providers)
    for sentence in model.engine_notes:
        remark(sentence)
    return model

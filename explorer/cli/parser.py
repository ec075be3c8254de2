"""Reads the command line, and turns errors into messages and exit codes."""

from __future__ import annotations

import argparse
import json
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from explorer.cli import commands, lab
from explorer.errors import ExplorerError, NodeError
from explorer.views.markup import printable

EXIT_CODES = "Exit code: 0 for success, 1 for {}, 2 for a bad file, input or option."


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, unknown = parser.parse_known_args(arguments)
    if unknown and options.command != "lab":
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    try:
        if options.command == "lab":
            return lab.launch(unknown, options.notebook_dir)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: commands.remark(str(message))
            code: int = options.perform(options)
        sys.stdout.flush()
        return code
    except ExplorerError as error:
        print(f"tgx: error: {printable(str(error))}", file=sys.stderr)
        if getattr(options, "json", False):
            node = error.node if isinstance(error, NodeError) else None
            print(json.dumps({"error": {"type": type(error).__name__, "message": str(error), "node": node}}))
        return commands.MODEL_IS_WRONG if isinstance(error, NodeError) else commands.BAD_REQUEST
    except BrokenPipeError:  # as in `tgx facts model.onnx | head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tgx", description="Tensor Graph Explorer: a debugger for tensor graphs.")
    parser.add_argument("--version", action="version", version=f"tgx {version('tensor-graph-explorer')}")
    subparsers = parser.add_subparsers(dest="command", required=True, title="commands")

    # The model is not declared as a positional, or argparse would take the 8889 of `--port 8889` for it.
    lab_parser = subparsers.add_parser(
        "lab",
        help="open JupyterLab on a model, or on the start notebook",
        usage="tgx lab [MODEL] [--notebook-dir DIR] [JupyterLab's flags]",
        description=f"Opens JupyterLab on a notebook for MODEL, or on the start notebook. It is written to "
        f"{lab.FOLDER}/, where nothing is ever overwritten. Lab listens on 127.0.0.1 and asks for a token.",
        epilog="Other flags go to JupyterLab, for example --no-browser --port=8889.",
        allow_abbrev=False,
    )
    lab_parser.add_argument(
        "--notebook-dir", "--ServerApp.root_dir", metavar="DIR", default=".", help="Lab's root (default: here)"
    )

    for name, perform, purpose, failure in (
        ("facts", commands.facts, "print the dtype and shape of every value", "a conflict"),
        ("check", commands.check, "print conflicts, and what the inputs must satisfy", "a conflict"),
        ("run", commands.run, "run the model and print its outputs", "a node that fails"),
    ):
        description = f"{purpose.capitalize()}."
        command = subparsers.add_parser(
            name, help=purpose, description=description, epilog=EXIT_CODES.format(failure), allow_abbrev=False
        )
        command.set_defaults(perform=perform)
        command.add_argument("model", metavar="MODEL", help="the model's file")
        (_add_run_options if name == "run" else _add_fact_options)(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def _add_fact_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="NAME=FACT",
        help="state an input's dtype and shape, like 'x=float32[batch, 3, H, W]'; may be repeated",
    )
    command.add_argument(
        "--assume", action="append", default=[], metavar="CONDITION", help="like 'H %% 32 == 0'; may be repeated"
    )


def _add_run_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--inputs", metavar="FILE.npz", help="arrays by input name (default: seeded sample inputs)")
    command.add_argument(
        "--output", action="append", metavar="NAME", help="a top-level value to compute instead; may be repeated"
    )
    command.add_argument("--save", metavar="FILE.npz", help="also write the results to this file")

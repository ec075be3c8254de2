"""Reads the command line, and turns errors into messages and exit codes."""

from __future__ import annotations

import argparse
import json
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from explorer.cli import shared
from explorer.cli.commands import compare, cost, extract, facts, forecast, lab, report, run
from explorer.errors import ExplorerError, NodeError
from explorer.views.markup import printable


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, unknown = parser.parse_known_args(arguments)
    if unknown and options.command != "lab":
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    try:
        if options.command == "lab":
            return lab.launch(unknown, options.notebook_dir)
        shared.set_limits(options)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: shared.remark(str(message))
            code: int = options.perform(options)
        sys.stdout.flush()
        return code
    except ExplorerError as error:
        print(f"tgx: error: {printable(str(error))}", file=sys.stderr)
        if getattr(options, "json", False):
            node = error.node if isinstance(error, NodeError) else None
            print(json.dumps({"error": {"type": type(error).__name__, "message": str(error), "node": node}}))
        return shared.MODEL_IS_WRONG if isinstance(error, NodeError) else shared.BAD_REQUEST
    except BrokenPipeError:  # as in `tgx facts model.onnx | head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tgx", description="Tensor Graph Explorer: a debugger for tensor graphs.")
    parser.add_argument("--version", action="version", version=f"tgx {version('tensor-graph-explorer')}")
    subparsers = parser.add_subparsers(dest="command", required=True, title="commands")

    for module in (lab, facts, run, report, compare, forecast, cost, extract):
        module.add_to(subparsers)
    return parser

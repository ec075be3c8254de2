"""Reads the command line, and turns errors into messages and exit codes."""

from __future__ import annotations

import argparse
import contextlib
import io
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from explorer.cli import shared
from explorer.cli.commands import (
    analyses,
    edits,
    explain,
    extract,
    facts,
    generate,
    lab,
    report,
    run,
    sensitivity,
    structure,
)
from explorer.errors import ExplorerError, NodeError

_INTERRUPTED, _BROKEN_PIPE = 130, 141  # what a shell reports for SIGINT and SIGPIPE


def main(arguments: Sequence[str] | None = None) -> int:
    shared.open_closed_streams()
    try:
        return _main(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # as in `tgx facts model.onnx | head`
        return _BROKEN_PIPE
    except OSError as error:
        shared.remark(f"error: Cannot write to stdout: {error.strerror}. The output is incomplete.")
        return shared.NO_VERDICT
    finally:
        shared.write_stderr("")  # flushes what argparse has printed


def _main(arguments: Sequence[str] | None) -> int:
    """Buffers stdout until the command ends, so that an error in writing it is not blamed on the command."""
    parser, printed = _parser(), io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            options, unknown = parser.parse_known_args(arguments)
    except SystemExit:  # after --help or --version
        shared.write_stdout(printed.getvalue())
        raise
    if unknown and options.command != "lab":
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    try:
        if options.command == "lab":
            return lab.launch(unknown, options.notebook_dir, options.engine, options.provider)
        shared.set_limits(options)
        with warnings.catch_warnings(), contextlib.redirect_stdout(printed):
            warnings.showwarning = lambda message, *_, **__: shared.remark(str(message))
            shared.choose_signature(options)
            code: int = options.perform(options)
    except Exception as error:
        if sys.flags.dev_mode and not isinstance(error, ExplorerError):
            raise
        with contextlib.redirect_stdout(printed := io.StringIO()):
            _print_error(error, as_json=getattr(options, "json", False))
        code = shared.exit_code(error)
    shared.write_stdout(printed.getvalue())
    return code


def _print_error(error: Exception, *, as_json: bool) -> None:
    if isinstance(error, ExplorerError):
        message = str(error)
    elif isinstance(error, MemoryError):
        message = "There is not enough memory. Give smaller inputs, or use a machine with more."
    else:
        message = (
            f"The explorer itself failed ({type(error).__name__}: {error}), which says nothing about the model. "
            "Please report it; set PYTHONDEVMODE=1 to see where it happened."
        )
    shared.remark(f"error: {message}")
    if as_json:
        node = error.node if isinstance(error, NodeError) else None
        shared.print_json({"error": {"type": type(error).__name__, "message": message, "node": node}})


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tgx", description="Tensor Graph Explorer: a debugger for tensor graphs.")
    parser.add_argument("--version", action="version", version=f"tgx {version('tensor-graph-explorer')}")
    subparsers = parser.add_subparsers(dest="command", required=True, title="commands")
    for module in (lab, facts, run, generate, report, analyses, sensitivity, structure, extract, edits, explain):
        module.add_to(subparsers)
    return parser

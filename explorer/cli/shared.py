"""What the commands have in common: how they are declared, how they print, and their exit codes."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import sys
from collections.abc import Callable
from typing import Any, TextIO, TypeAlias

import explorer
from explorer.errors import ExplorerError, NodeError
from explorer.settings import limits
from explorer.views.markup import printable

SUCCESS, MODEL_IS_WRONG, NO_VERDICT = 0, 1, 2

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"  # noqa: SLF001


def add_command(
    commands: Commands, perform: Callable[[argparse.Namespace], int], purpose: str, failure: str, *, prints: bool = True
) -> argparse.ArgumentParser:
    """Declares a command that takes a model, named after `perform`. `failure` describes exit code 1."""
    command = commands.add_parser(
        perform.__name__.replace("_", "-"),
        help=purpose,
        description=f"{purpose[0].upper()}{purpose[1:]}.",
        epilog=f"Exit code: 0 for success, 1 for {failure}, 2 if there is no verdict, as with a bad file or a limit.",
        allow_abbrev=False,
    )
    command.set_defaults(perform=perform)
    command.add_argument("model", metavar="MODEL", help="the model's file, folder or archive")
    command.add_argument("--signature", metavar="NAME", help="the signature of MODEL, if it has several")
    command.add_argument(
        "--limit",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change a limit, like 'tensor_bytes=16GiB'; may be repeated",
    )
    if prints:
        command.add_argument("--json", action="store_true", help="print one JSON object")
    return command


def exit_code(error: Exception) -> int:
    return MODEL_IS_WRONG if isinstance(error, NodeError) and error.is_model_fault else NO_VERDICT


def set_limits(options: argparse.Namespace) -> None:
    for text in getattr(options, "limit", ()):
        name, _, value = text.partition("=")
        setattr(limits, name.strip().replace("-", "_"), value)


def choose_signature(options: argparse.Namespace) -> None:
    """With --signature, puts the loaded model in the place of its path. Whatever takes a path takes a Model too."""
    if getattr(options, "signature", None) is None:
        return
    options.model = explorer.load(options.model, signature=options.signature)
    for name in ("other", "quantised", "diff"):
        if path := getattr(options, name, None):
            with contextlib.suppress(ExplorerError):  # it may be no model, or lack that signature
                setattr(options, name, explorer.load(path, signature=options.signature))


def remark(message: str) -> None:
    write_stderr(f"tgx: {printable(message)}\n")


def print_json(record: dict[str, Any]) -> None:
    print(json.dumps(record, allow_nan=False))


def open_closed_streams() -> None:
    """Points each closed standard stream at the null device, or the next file to be opened would take its place."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:  # a new file gets the lowest free number, so the order matters
            setattr(sys, name, open(os.devnull, "w" if number else "r", encoding="utf-8"))  # noqa: SIM115


def write_stdout(text: str) -> None:
    """Raises OSError if the text cannot be delivered."""
    _write(sys.stdout, text)


def write_stderr(text: str) -> None:
    """A remark that cannot be delivered is dropped, since there is nowhere else to say so."""
    with contextlib.suppress(OSError):
        _write(sys.stderr, text)


def _write(stream: TextIO, text: str) -> None:
    """Writes to a stream that may be closed, full, or unable to encode some characters."""
    encoding = stream.encoding or "utf-8"
    try:
        text = text.encode(encoding, "backslashreplace").decode(encoding)
        stream.writelines((text[:-1], text[-1:]))  # an unbuffered stream hides a short write, but the next one fails
        stream.flush()
    except OSError:
        # Python flushes the stream again as it exits, and would then print an error and change the exit code.
        with contextlib.suppress(OSError), open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), stream.fileno())
        raise

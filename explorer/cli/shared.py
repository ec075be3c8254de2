"""What the commands have in common: how they are declared, how they print, and their exit codes."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from explorer.api.comparison import Comparison
from explorer.api.cost import Cost
from explorer.api.forecast import Forecast
from explorer.cli.streams import write_stderr
from explorer.errors import InputError, NodeError
from explorer.settings import limits
from explorer.views.markup import printable

SUCCESS, MODEL_IS_WRONG, NO_VERDICT = 0, 1, 2

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"  # noqa: SLF001


def add_command(
    commands: Commands, perform: Callable[[argparse.Namespace], int], purpose: str, failure: str, *, prints: bool = True
) -> argparse.ArgumentParser:
    """Declares a command that takes a model, named after `perform`. `failure` describes exit code 1."""
    command = commands.add_parser(
        perform.__name__,
        help=purpose,
        description=f"{purpose[0].upper()}{purpose[1:]}.",
        epilog=f"Exit code: 0 for success, 1 for {failure}, 2 if there is no verdict, as with a bad file or a limit.",
        allow_abbrev=False,
    )
    command.set_defaults(perform=perform)
    command.add_argument("model", metavar="MODEL", help="the model's file, folder or archive")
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


def add_fact_options(command: argparse.ArgumentParser) -> None:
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


def remark(message: str) -> None:
    write_stderr(f"tgx: {printable(message)}\n")


def print_json(record: dict[str, Any]) -> None:
    print(json.dumps(record, allow_nan=False))


def print_result(result: Comparison | Cost | Forecast, options: argparse.Namespace, **more_json: Any) -> None:
    """Prints the result of an analysis in the form that `--json` and `--all` ask for."""
    if options.json:
        print_json(result.to_dict() | more_json)
    else:
        print(result.full_report() if options.all else result)

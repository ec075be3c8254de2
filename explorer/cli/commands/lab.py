"""`tgx lab`: writes the course or a model's notebook, unless they are there already, and starts JupyterLab."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from explorer.cli.notebooks import FOLDER, write_notebook
from explorer.cli.shared import NO_VERDICT, SUCCESS, Commands
from explorer.errors import InputError


def add_to(commands: Commands) -> None:
    # The model is not declared as a positional, or argparse would take the 8889 of `--port 8889` for it.
    command = commands.add_parser(
        "lab",
        help="open JupyterLab on a model, or on the course",
        usage="tgx lab [MODEL] [--notebook-dir DIR] [JupyterLab's flags]",
        description=f"Opens JupyterLab on a notebook for MODEL, or on the course. Notebooks are written to "
        f"{FOLDER}/, where nothing is ever overwritten. Lab listens on 127.0.0.1 and asks for a token.",
        epilog="Other flags go to JupyterLab, for example --no-browser --port=8889.",
        allow_abbrev=False,
    )
    command.add_argument(
        "--notebook-dir", "--ServerApp.root_dir", metavar="DIR", default=".", help="Lab's root (default: here)"
    )


def launch(arguments: Sequence[str], notebook_dir: str) -> int:
    model, flags = split_arguments(arguments)
    root = Path(notebook_dir).expanduser().resolve()
    notebook = write_notebook(root, model)
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")  # "python3" must be this Python, not a kernel of the user's

    from jupyterlab.labapp import LabApp

    try:
        LabApp.launch_instance(lab_arguments(root, notebook, flags))  # type: ignore[no-untyped-call]
    except SystemExit as stop:  # Jupyter exits with 1, which would say that the model is wrong
        return NO_VERDICT if stop.code else SUCCESS
    return SUCCESS


def split_arguments(arguments: Sequence[str]) -> tuple[Path | None, list[str]]:
    """The model, and JupyterLab's flags. A word after a flag is its value, unless that flag takes none."""
    from jupyterlab.labapp import LabApp

    models, flags = [], []
    for before, word in itertools.pairwise(["", *arguments]):
        is_value = before.startswith("-") and "=" not in before and before.lstrip("-") not in LabApp.flags
        if word.startswith("-") or is_value:
            flags.append(word)
        else:
            models.append(word)
    if len(models) > 1:
        raise InputError(f"tgx lab opens one model, but was given {' and '.join(map(repr, models))}. Name only one.")
    return Path(models[0]).expanduser() if models else None, flags


def lab_arguments(root: Path, notebook: Path, flags: Sequence[str]) -> list[str]:
    """Our default settings, except those that the user's flags set. Jupyter generates the token itself."""
    given = {flag.lstrip("-").partition("=")[0].rpartition(".")[2].replace("-", "_") for flag in flags}
    settings = {
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.allow_root": "True",  # as in a container; it changes nothing for other users
        "ServerApp.root_dir": str(root),
        "LabApp.default_url": f"/lab/tree/{quote(notebook.relative_to(root).as_posix())}",
        # Lab would otherwise go online for news, updates and extensions.
        "LabApp.news_url": "None",
        "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "LabApp.extension_manager": "readonly",
    }
    return [*(f"--{name}={value}" for name, value in settings.items() if name.partition(".")[2] not in given), *flags]

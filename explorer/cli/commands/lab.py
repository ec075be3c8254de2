"""`tgx lab`: writes the course or a model's notebook, unless they are there already, and starts JupyterLab."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import explorer
from explorer.cli.course_copies import bundled_notebooks, copy_course
from explorer.cli.engine import add_engine_options, on_engine
from explorer.cli.shared import NO_VERDICT, SUCCESS, Commands, remark
from explorer.errors import InputError
from explorer.io.writing import write_new
from explorer.phrases import count

FOLDER = "tgx-notebooks"
_ANNOUNCEMENTS = "@jupyterlab/apputils-extension:announcements"


def add_to(commands: Commands) -> None:
    # The model is not declared as a positional, or argparse would take the 8889 of `--port 8889` for it.
    command = commands.add_parser(
        "lab",
        help="open JupyterLab on a model, or on the course",
        usage="tgx lab [MODEL] [--notebook-dir DIR] [--engine ENGINE] [JupyterLab's flags]",
        description=f"Opens JupyterLab on a notebook for MODEL, or on the course. Notebooks are written to "
        f"{FOLDER}/, where nothing is ever overwritten. Lab listens on 127.0.0.1 and asks for a token.",
        epilog="Other flags go to JupyterLab, for example --no-browser --port=8889.",
        allow_abbrev=False,
    )
    command.add_argument(
        "--notebook-dir", "--ServerApp.root_dir", metavar="DIR", default=".", help="Lab's root (default: here)"
    )
    add_engine_options(command)


def launch(
    arguments: Sequence[str], notebook_dir: str, engine: str = "default", providers: list[str] | None = None
) -> int:
    model, flags = split_arguments(arguments)
    root = Path(notebook_dir).expanduser().resolve()
    notebook = write_notebook(root, model, engine, providers)
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")  # "python3" must be this Python, not a kernel of the user's

    from jupyterlab.labapp import LabApp

    LabApp.serverapp_config["tornado_settings"] = {"page_config_hook": _without_announcements}
    try:
        LabApp.launch_instance(lab_arguments(root, notebook, flags))  # type: ignore[no-untyped-call]
    except SystemExit as stop:  # Jupyter exits with 1, which would say that the model is wrong
        return NO_VERDICT if stop.code else SUCCESS
    return SUCCESS


def _without_announcements(_handler: object, page_config: dict[str, Any]) -> dict[str, Any]:
    """Disables the plugin that asks whether to fetch Jupyter's news, which it does even when there is no news URL."""
    return page_config | {"disabledExtensions": [*page_config.get("disabledExtensions", ()), _ANNOUNCEMENTS]}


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


def write_notebook(root: Path, model: Path | None, engine: str = "default", providers: list[str] | None = None) -> Path:
    """Returns the notebook to open: the model's, or the course's index if there is no model."""
    is_default = engine == "default" and not providers
    if model is not None:
        on_engine(explorer.load(model), engine, providers)  # a fault is better reported now than after Lab has started
    elif not is_default:
        raise InputError("--engine and --provider choose how a model runs. Give tgx lab a MODEL too.")
    switch = "" if is_default else f".with_engine({engine!r}, providers={providers!r})"
    folder = root / FOLDER
    try:
        folder.mkdir(exist_ok=True)
        return _start_notebook(folder) if model is None else _model_notebook(folder, model.absolute(), switch)
    except OSError as error:
        raise InputError(
            f"Cannot write a notebook in '{folder}': {error.strerror}. Choose another place with --notebook-dir."
        ) from None


def _start_notebook(folder: Path) -> Path:
    copies = copy_course(folder)
    if copies.outdated:
        remark(
            f"'{folder}' holds {count(len(copies.outdated), 'notebook')} from an older release of the course. "
            f"Your copies are unchanged. The newer versions are beside them, and {copies.start.name} links to both."
        )
    return copies.start


def _model_notebook(folder: Path, model: Path, switch: str) -> Path:
    """The earlier notebook for this model, with the user's edits, or else a new one. `switch` chooses the engine."""
    stem = re.sub(r"[^\w.-]+", "_", model.stem).strip("._")[:80] or "model"
    names = itertools.chain([f"{stem}.ipynb"], (f"{stem}-{number}.ipynb" for number in itertools.count(2)))
    reserved = {file.name for file in bundled_notebooks()}
    for notebook in (folder / name for name in names if name.lower() not in reserved):
        if write_new(notebook, _notebook_for(model, switch)) or _subject_of(notebook) == (str(model), switch):
            return notebook
    raise AssertionError("the names never run out")


def _subject_of(notebook: Path) -> tuple[str, str] | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        about = json.loads(notebook.read_bytes())["metadata"]["tgx"]
        return about["model"], about.get("engine", "")
    return None


def _notebook_for(model: Path, switch: str) -> bytes:
    # The path appears only as a Python literal, so no file name can become code or markup.
    sources = [
        f"# Press Shift+Enter to run this cell.\nimport explorer\n\nmodel = explorer.load({str(model)!r}){switch}\n"
        'view = explorer.explore(model)  # or explore(model, {"name": array}) for inputs of your own\nview',
        "model.infer()",
        "view.debugger  # the widget's own debugger: move it here, and the widget follows",
    ]
    blank: dict[str, object] = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    notebook = {
        "cells": [{**blank, "id": f"cell-{at}", "source": source} for at, source in enumerate(sources)],
        "metadata": {
            "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
            "tgx": {"version": 1, "model": str(model), "engine": switch},
        },
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook, indent=1).encode()

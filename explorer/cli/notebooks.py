"""Writes the course, or a notebook for a model. No existing file is overwritten."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from pathlib import Path

import explorer
from explorer.errors import InputError
from explorer.io.writing import write_new

FOLDER = "tgx-notebooks"
_START = "start.ipynb"


def write_notebook(root: Path, model: Path | None) -> Path:
    """Returns the notebook to open: the model's, or the course's index if there is no model."""
    if model is not None:
        explorer.load(model)  # a bad file is better reported now than after Lab has started
    folder = root / FOLDER
    try:
        folder.mkdir(exist_ok=True)
        return _start_notebook(folder) if model is None else _model_notebook(folder, model.absolute())
    except OSError as error:
        raise InputError(
            f"Cannot write a notebook in '{folder}': {error.strerror}. Choose another place with --notebook-dir."
        ) from None


def _bundled_notebooks() -> list[Path]:
    """The course's notebooks, which are inside the package in a wheel, and beside it in a checkout."""
    package = Path(explorer.__file__).parent
    folder = package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"
    return sorted(folder.glob("*.ipynb"))


def _start_notebook(folder: Path) -> Path:
    for file in _bundled_notebooks():
        write_new(folder / file.name, file.read_bytes())
    return folder / _START


def _model_notebook(folder: Path, model: Path) -> Path:
    """The notebook that was made for this model earlier, with the user's edits, or else a new one."""
    stem = re.sub(r"[^\w.-]+", "_", model.stem).strip("._")[:80] or "model"
    names = itertools.chain([f"{stem}.ipynb"], (f"{stem}-{number}.ipynb" for number in itertools.count(2)))
    reserved = {file.name for file in _bundled_notebooks()}
    for notebook in (folder / name for name in names if name.lower() not in reserved):
        if write_new(notebook, _notebook_for(model)) or _model_of(notebook) == str(model):
            return notebook
    raise AssertionError("the names never run out")


def _model_of(notebook: Path) -> str | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads(notebook.read_bytes())["metadata"]["tgx"]["model"]
    return None


def _notebook_for(model: Path) -> bytes:
    # The path appears only as a Python literal, so no file name can become code or markup.
    sources = [
        f"# Press Shift+Enter to run this cell.\nimport explorer\n\nmodel = explorer.load({str(model)!r})\n"
        'view = explorer.explore(model)  # or explore(model, {"name": array}) for inputs of your own\nview',
        "model.infer()",
        "view.debugger  # the widget's own debugger: move it here, and the widget follows",
    ]
    blank: dict[str, object] = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    notebook = {
        "cells": [{**blank, "id": f"cell-{at}", "source": source} for at, source in enumerate(sources)],
        "metadata": {
            "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
            "tgx": {"version": 1, "model": str(model)},
        },
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook, indent=1).encode()

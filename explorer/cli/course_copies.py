"""Copies the course's notebooks for a learner. A copy is never overwritten: a newer edition goes beside it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import explorer
from explorer.io.writing import write_new

_INDEX = "start.ipynb"


class Copies(NamedTuple):
    start: Path
    """The current edition's start page."""
    outdated: list[str]
    """The names of the learner's copies of which a newer edition exists."""


def bundled_notebooks() -> list[Path]:
    """The course's notebooks, which are inside the package in a wheel, and beside it in a checkout."""
    package = Path(explorer.__file__).parent
    folder = package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"
    return sorted(folder.glob("*.ipynb"))


def copy_course(folder: Path) -> Copies:
    """Writes each notebook of which the folder has no copy in the current edition."""
    names, outdated = {}, []
    for file in bundled_notebooks():
        edition, own = _edition(file), _edition(folder / file.name)
        is_outdated = own is not None and edition is not None and own < edition
        beside = f"{file.stem}-edition-{edition}.ipynb"
        names[file] = beside if is_outdated or (folder / beside).exists() else file.name
        outdated += [file.name] if is_outdated else []
    renamed = {file.name: name for file, name in names.items() if name != file.name}
    for file, name in names.items():
        content = _relinked(file.read_bytes(), renamed)
        write_new(folder / name, _with_notice(content, outdated) if outdated and file.name == _INDEX else content)
    return Copies(folder / renamed.get(_INDEX, _INDEX), outdated)


def _edition(notebook: Path) -> int | None:
    """A notebook that names no edition is of the first. None if the file is missing or is no notebook."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        return int(json.loads(notebook.read_bytes())["metadata"].get("tgx", {}).get("edition", 1))
    return None


def _relinked(content: bytes, renamed: Mapping[str, str]) -> bytes:
    for old, new in renamed.items():
        content = content.replace(f"]({old})".encode(), f"]({new})".encode())
    return content


def _with_notice(content: bytes, outdated: list[str]) -> bytes:
    links = ", ".join(f"[{name.removesuffix('.ipynb')}]({name})" for name in outdated)
    notice = (
        "> **The course has a newer edition**, and the table below links to it. "
        f"Your copies from an older release are unchanged, with all your work in them, and they still run: {links}."
    )
    notebook = json.loads(content)
    notebook["cells"].insert(0, {"cell_type": "markdown", "id": "newer-edition", "metadata": {}, "source": notice})
    return json.dumps(notebook, indent=1).encode()

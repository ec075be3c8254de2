"""The lessons as the tests read them."""

import functools
import re
from pathlib import Path

import nbformat

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
LESSONS = sorted(NOTEBOOKS.glob("[0-9]*.ipynb"), key=lambda path: int(path.name.partition("-")[0]))


def code_cells(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def exercises_in(path):
    return re.findall(r'^check\("([^"]+)"', "\n".join(code_cells(path)), re.MULTILINE)


@functools.cache
def graphs():
    """The text of each `%%graph` cell, by the name that it binds."""
    cells = (re.fullmatch(r"%%graph (\w+).*?\n(.*)", cell, re.DOTALL) for path in LESSONS for cell in code_cells(path))
    return {cell[1]: cell[2] for cell in cells if cell}

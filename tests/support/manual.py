"""Runs the examples of the manual's pages."""

import contextlib
import doctest
import io
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
_EXAMPLE = re.compile(r"^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```)?", re.DOTALL | re.MULTILINE)


def examples_of(page):
    return [example["code"] for example in _EXAMPLE.finditer(page.read_text(encoding="utf-8"))]


def needs_torch(page):
    return any("import torch" in code for code in examples_of(page))


def run_examples(page):
    """Runs a page's `python` blocks in order, and returns their variables.

    A `text` block right after one must be what it prints. There, `...` stands for any text.
    """
    text, variables = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for example in _EXAMPLE.finditer(text):
        padding = "\n" * text.count("\n", 0, example.start("code"))  # so that tracebacks give the page's own lines
        with contextlib.redirect_stdout(io.StringIO()) as stream:
            exec(compile(padding + example["code"], page, "exec"), variables)
        if example["output"]:
            printed = stream.getvalue()
            assert doctest.OutputChecker().check_output(example["output"], printed, doctest.ELLIPSIS), printed
    return variables

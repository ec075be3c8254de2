"""Writes api.md from the docstrings: `python docs/make_api_page.py`."""

import functools
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import explorer
from explorer.api.arithmetic import Arithmetic
from explorer.api.comparison import Comparison
from explorer.api.cost import Cost
from explorer.api.debugger import Debugger
from explorer.api.excerpt import Excerpt
from explorer.api.facts import Facts
from explorer.api.forecast import Forecast
from explorer.api.generation import Generation, GenerationComparison
from explorer.api.history import History
from explorer.api.model_diff import Diff
from explorer.api.picture import Picture
from explorer.api.repair import Repair
from explorer.api.sensitivity import Study
from explorer.api.session import Session
from explorer.api.target import Census, TargetCheck
from explorer.widgets.explorer import Explorer

PAGE = Path(__file__).with_name("api.md")

INTRODUCTION = """\
# Python API

<!-- Written by docs/make_api_page.py from the docstrings. Change those, and run that script. -->

What `explorer`, `explorer.examples`, [`explorer.course`](course.md) and
[`explorer.ext`](architecture.md#adding-a-format) export is public, and so are the members that this manual names.
Everything else is internal. In a notebook, Shift+Tab shows the same text, often with an example.
[Names and values](files.md#names-and-values) explains how nodes and tensors are given.
"""

SECTIONS: dict[str, list[Any]] = {
    "Models": [explorer.load, explorer.Model, Picture, Repair, explorer.InputSpec],
    "Shapes": [Facts, explorer.Fact],
    "Debugging": [Debugger, Arithmetic, History, Excerpt, Session],
    "Comparing": [explorer.compare, Comparison, explorer.sensitivity, Study, explorer.Quantisation, Forecast],
    "Inspecting": [Cost, explorer.diff, Diff, Census, TargetCheck],
    "Language models": [explorer.generate, Generation, GenerationComparison],
    "Widgets and plots": [
        *(explorer.explore, Explorer, explorer.replay),
        *(explorer.GraphView, explorer.Timeline, explorer.TensorView, explorer.plot),
    ],
    "Examples": [explorer.examples.gallery, explorer.examples.load, explorer.examples.text],
    "Errors, limits and custom ops": [explorer.ExplorerError, type(explorer.limits), explorer.register_op],
}
MADE_BY_USERS = (explorer.Fact, explorer.GraphView, explorer.InputSpec, explorer.TensorView, explorer.Timeline)
_FOR_THE_FRONT_ENDS = {"get_state", "kind"}
_ENTRY = re.compile(r"^    (\w[\w, ]*): (.*(?:\n {8}.*)*)", re.MULTILINE)


def name_of(subject: Any) -> str:
    return f"examples.{subject.__name__}" if subject.__module__ == "explorer.examples" else subject.__name__


def heading_of(subject: Any) -> str:
    """Functions get a prefix, so that `diff` and `Diff` have different anchors."""
    return f"explorer.{name_of(subject)}" if inspect.isfunction(subject) else name_of(subject)


def members_of(owner: type) -> dict[str, Any]:
    """The public methods and properties that a class has from the explorer's own classes, its own first."""
    members: dict[str, Any] = {}
    for base in owner.__mro__:
        for name, member in vars(base).items() if base.__module__.startswith("explorer.") else ():
            if not name.startswith("_") and (
                inspect.isfunction(member) or type(member) in (property, functools.cached_property)
            ):
                members.setdefault(name, member)
    return members


def parameters_of(subject: Any) -> str:
    """The parameters that the docstring describes, without type hints. A property has none."""
    if not callable(subject):
        return ""
    described = {name for names, _ in _ENTRY.findall(inspect.getdoc(subject)) for name in names.split(", ")}
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(subject).parameters.items()
        if name in described
    ]
    return str(inspect.Signature(parameters)).replace("<factory>", "{}")


def paragraphs_of(subject: Any) -> Iterator[str]:
    """A docstring as Markdown: `Args:` and `Attributes:` become lists, and an example becomes a code block."""
    for paragraph in inspect.cleandoc(subject.__doc__).split("\n\n"):
        if paragraph.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        elif paragraph.startswith(("Args:", "Attributes:")):
            yield "\n".join(f"- `{names}`: {' '.join(text.split())}" for names, text in _ENTRY.findall(paragraph))
        else:
            yield " ".join(paragraph.split())


def member_row(name: str, member: Any) -> str:
    text = " ".join(paragraph for paragraph in paragraphs_of(member) if not paragraph.startswith("```"))
    text = re.sub(r"\s- (?=`[\w, ]+`: )", "<br>• ", text).replace("|", "\\|")
    return f"| `{name}{parameters_of(member)}` | {text} |"


def entry(subject: Any) -> Iterator[str]:
    yield f"### {heading_of(subject)}"
    if inspect.isfunction(subject) or subject in MADE_BY_USERS:
        yield f"`explorer.{name_of(subject)}{parameters_of(subject)}`"
    yield from paragraphs_of(subject)
    members = members_of(subject) if inspect.isclass(subject) else {}
    if rows := [member_row(name, member) for name, member in members.items() if name not in _FOR_THE_FRONT_ENDS]:
        yield "\n".join(["| Member | Description |", "|---|---|", *rows])


def link(subject: Any) -> str:
    return f"[`{name_of(subject)}`](#{heading_of(subject).lower().replace('.', '')})"


def page() -> str:
    index = [f"| {title} | {', '.join(map(link, subjects))} |" for title, subjects in SECTIONS.items()]
    blocks = [INTRODUCTION.rstrip(), "\n".join(["| Topic | Names |", "|---|---|", *index])]
    for title, subjects in SECTIONS.items():
        blocks += [f"## {title}", *(block for subject in subjects for block in entry(subject))]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

"""Shift+Tab is where a notebook user reads the manual, so every public name has a docstring whose examples run."""

import doctest
import functools
import inspect
import re

import numpy as np
import pytest

import explorer
import explorer.course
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
from explorer.api.sensitivity import Study
from explorer.api.session import Session
from explorer.api.target import Census, TargetCheck
from explorer.ops.base import custom
from explorer.widgets.explorer import Explorer

RETURNED = [Comparison, Cost, Debugger, Excerpt, Explorer, Facts, Forecast, History, Picture, Session]
RETURNED += [Census, Diff, Study, TargetCheck]
RETURNED += [Generation, GenerationComparison]
EXPORTED = [
    getattr(module, name)
    for module in (explorer, explorer.examples, explorer.course)
    for name in module.__all__
    if name not in ("examples", "limits")
]
TOP_LEVEL = {
    each.__qualname__ if each.__module__ != "explorer.examples" else f"examples.{each.__name__}": each
    for each in [*EXPORTED, *RETURNED, type(explorer.limits)]
}
MEMBERS = {
    f"{owner.__name__}.{name}": member
    for owner in filter(inspect.isclass, TOP_LEVEL.values())
    for base in owner.__mro__
    if base.__module__.startswith("explorer.")
    for name, member in vars(base).items()
    if not name.startswith("_")
    and (inspect.isfunction(member) or type(member) in (property, functools.cached_property))
}
PUBLIC = TOP_LEVEL | MEMBERS
MADE_BY_USERS = {"GraphView", "Picture", "TensorView", "Timeline"}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_describes_every_argument(name):
    subject = PUBLIC[name]
    assert subject.__doc__
    if inspect.isfunction(subject) or name in MADE_BY_USERS:
        section = re.search(r"^Args:\n((?: .*\n?)+)", inspect.cleandoc(subject.__doc__), re.MULTILINE)
        labels = re.findall(r"^    (\w[\w, ]*):", section[1], re.MULTILINE) if section else []
        described = {argument for label in labels for argument in label.split(", ")}
        assert described == inspect.signature(subject).parameters.keys() - {"self"}


@pytest.mark.parametrize(
    "name", [name for name in PUBLIC if name in TOP_LEVEL or ">>>" in (PUBLIC[name].__doc__ or "")]
)
def test_the_example_runs_as_shown(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(custom, "_registry", {})
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {"explorer": explorer, "np": np}, name, None, 0)
    assert test.examples
    assert not doctest.DocTestRunner().run(test).failed

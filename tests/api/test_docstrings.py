"""Shift+Tab is where a notebook user reads the manual, so every public name has a docstring whose examples run."""

import doctest
import inspect
import re

import numpy as np
import pytest

import explorer
import explorer.course
from docs.make_api_page import SECTIONS, members_of, name_of
from explorer.ops.base import custom

ON_THE_API_PAGE = [subject for section in SECTIONS.values() for subject in section]
TOP_LEVEL = {
    name_of(each): each
    for each in [*ON_THE_API_PAGE, *(getattr(explorer.course, name) for name in explorer.course.__all__)]
}
MEMBERS = {
    f"{owner.__name__}.{name}": member
    for owner in filter(inspect.isclass, TOP_LEVEL.values())
    for name, member in members_of(owner).items()
}
PUBLIC = TOP_LEVEL | MEMBERS
MADE_BY_USERS = {"GraphView", "Picture", "TensorView", "Timeline"}


def test_every_exported_name_is_on_the_api_page():
    exported = [getattr(module, name) for module in (explorer, explorer.examples) for name in module.__all__]
    assert [each for each in exported if each not in ON_THE_API_PAGE] == [explorer.examples, explorer.limits]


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

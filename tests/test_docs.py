import re
import shlex

import pytest

import explorer
from docs import make_api_page
from explorer.cli.parser import _parser
from explorer.ops.base import custom
from tests.support.manual import PAGES, ROOT, examples_of, needs_torch, run_examples

RUN_HERE = [page for page in PAGES if examples_of(page) and not needs_torch(page)]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("page", RUN_HERE, ids=lambda page: page.name)
def test_the_examples_of_a_page_run_and_print_what_it_shows(page, tmp_path, monkeypatch, request):
    monkeypatch.setattr(custom, "_registry", {})
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(explorer.limits.reset)
    run_examples(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{file}#{anchor}"
    for file in re.findall(r'<img src="([^"]*)"', page.read_text(encoding="utf-8")):
        assert (page.parent / file).exists()


def test_the_commands_in_the_manual_take_those_options():
    commands = [line for page in PAGES for line in re.findall(r"(?m)^tgx (?!lab )(.*)", page.read_text("utf-8"))]
    parser = _parser()
    assert commands and all(parser.parse_args(shlex.split(line, comments=True)).command for line in commands)


def test_the_api_page_is_what_the_docstrings_say():
    assert make_api_page.PAGE.read_text(encoding="utf-8") == make_api_page.page(), "run: python docs/make_api_page.py"


def test_the_architecture_page_names_files_that_exist_and_shows_the_tested_plugin():
    page = ROOT / "docs/architecture.md"
    paths = re.findall(r"`([\w/]+/\w+\.(?:py|js))`", page.read_text(encoding="utf-8"))
    assert (
        paths
        and [path for path in paths if not (ROOT / path).exists() and not (ROOT / "explorer" / path).exists()] == []
    )
    assert (ROOT / "tests/formats/plugin/tgx_toy.py").read_text(encoding="utf-8") in examples_of(page)

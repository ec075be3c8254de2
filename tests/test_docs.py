import re
from pathlib import Path

import pytest

import explorer
from explorer.ops.base import custom

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order_and_their_assertions_hold(page, tmp_path, monkeypatch, request):
    monkeypatch.setattr(custom, "_registry", {})
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(explorer.limits.reset)
    exec("\n".join(examples_of(page)), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{file}#{anchor}"


def test_the_architecture_page_names_files_that_exist_and_shows_the_tested_plugin():
    page = ROOT / "docs/architecture.md"
    paths = re.findall(r"`([\w/]+/\w+\.(?:py|js))`", page.read_text(encoding="utf-8"))
    assert (
        paths
        and [path for path in paths if not (ROOT / path).exists() and not (ROOT / "explorer" / path).exists()] == []
    )
    assert (ROOT / "tests/formats/plugin/tgx_toy.py").read_text(encoding="utf-8") in examples_of(page)

import pytest

from tests.support.manual import PAGES, needs_torch, run_examples


@pytest.mark.parametrize("page", list(filter(needs_torch, PAGES)), ids=lambda page: page.name)
def test_the_examples_of_a_page_run_and_print_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page)

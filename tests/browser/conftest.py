import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.lab import CHROMIUM_FLAGS, PATIENCE_SECONDS, Lab, find_chromium, serve


@pytest.fixture(scope="package")
def shared_lab(tmp_path_factory):
    """One server and one tab for all tests, since starting is slow."""
    if (chromium := find_chromium()) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The browser tests need Chromium on PATH.")
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    folder = tmp_path_factory.mktemp("lab")
    with serve(folder) as address, sync_playwright() as playwright:
        yield Lab(playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS), address, folder)


@pytest.fixture
def lab(shared_lab):
    shared_lab.problems.clear()
    yield shared_lab
    assert not shared_lab.problems

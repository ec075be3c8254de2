"""Takes the pictures in docs/: `python -m tests.browser.screenshots`. It downloads MiniLM."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from benchmarks.published import MINILM
from tests.browser.lab import CHROMIUM_FLAGS, Lab, find_chromium, serve

DOCS = Path(__file__).parents[2] / "docs"


def take(widget, name):
    widget.page.mouse.move(0, 0)
    widget.page.wait_for_timeout(1000)
    widget.screenshot(path=DOCS / name, animations="disabled")


def transformer(lab):
    shutil.copy(MINILM.path, lab.folder / "all-MiniLM-L6-v2.onnx")
    widget = lab.explore("'all-MiniLM-L6-v2.onnx'")
    widget.locator('[data-node$="× 6"]').click(position={"x": 30, "y": 10})
    widget.locator('[data-node="encoder/layer.0/output"]').click()
    expect(widget.locator('[data-scope="encoder/layer.0/output"]')).to_be_attached()
    lab.python("view.debugger.goto('/encoder/layer.0/output/Add')")
    expect(widget.locator(".box.current")).to_be_visible()
    take(widget, "screenshot.png")


def loop(lab):
    with lab.dark():
        widget = lab.explore("explorer.examples.load('oscillator')")
        lab.python("view.debugger.goto('/cell/squash', iteration=17); view.debugger.break_at('/append')")
        widget.get_by_role("button", name="watch", exact=True).click()
        expect(widget.locator(".watches code")).to_be_visible()
        take(widget, "loop.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_FLAGS)
        lab = Lab(browser, address, Path(folder), width=1440, height=1100, scale=1.5)
        transformer(lab)
        loop(lab)

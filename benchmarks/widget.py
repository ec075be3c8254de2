"""The widget in real JupyterLab: `python -m benchmarks.widget [opening] [scale] [moves]`, by default all three.

The peers are Netron and a bare ipywidgets slider, in the same Chromium. Netron is served on 127.0.0.1, and what it asks
of other hosts is refused. These are wall times, since the work is spread over a kernel, a server and a browser.
"""

from __future__ import annotations

import contextlib
import logging
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import netron
import onnx
from playwright.sync_api import Locator, expect, sync_playwright

from benchmarks.measuring import report
from benchmarks.published import MINILM, PIPER
from benchmarks.solver_speed import chain
from tests.browser.lab import CHROMIUM_FLAGS, Lab, find_chromium, serve
from tests.support.models import proto_from_text

PATIENCE_MS = 300_000
OPENINGS, ROUNDS, MOVES_IN_A_ROUND = 3, 4, 10
LOOP = """g (float[32, 64] x, int64 trips) => (y) <float rate = {0.9}> {
    y = Loop<body = b (i, go, h) => (go, next) {
        a = Mul(h, rate)  b = Add(a, x)  next = Tanh(b) }>(trips, "", x) }"""
BARE = """
import explorer, ipywidgets, numpy as np
slider, label = ipywidgets.IntSlider(max=10_000), ipywidgets.Label("0")
slider.observe(lambda change: setattr(label, "value", str(change.new)), "value")
ipywidgets.VBox([slider, label.add_class("answer")]).add_class("bare")
"""

# From the next key press until all the watched elements have changed and the page is laid out again.
STOPWATCH = """(root, watched) => {
    const state = ([selector, attribute]) => {
        const element = root.querySelector(selector);
        return attribute ? element?.getAttribute(attribute) : element?.textContent;
    };
    const before = watched.map(state);
    let began;
    window.addEventListener("keydown", () => (began = performance.now()), { capture: true, once: true });
    window.lap = new Promise((resolve, reject) => {
        const observer = new MutationObserver(() => {
            if (watched.some((each, at) => state(each) === before[at])) return;
            observer.disconnect();
            root.getBoundingClientRect();
            resolve(performance.now() - began);
        });
        observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
        setTimeout(() => reject(new Error(`Not all of ${watched} changed.`)), 60_000);
    });
    window.lap.catch(() => {});
}"""
STATUS, PLOT = (".tgx-status", None), (".tgx-tensor", "data-serial")


class Move(NamedTuple):
    root: Locator
    control: str
    key: str
    watched: Sequence[tuple[str, str | None]]
    """Each a selector, and the attribute that must change, or None for its text."""

    def milliseconds(self) -> float:
        page = self.root.page
        self.root.locator(self.control).first.focus()
        page.wait_for_timeout(80)  # what the last move left to do must not count for this one
        self.root.evaluate(STOPWATCH, self.watched)
        page.keyboard.press(self.key)
        return page.evaluate("window.lap")


def opening(lab: Lab) -> list[bool]:
    """Ours starts in a new kernel, so it counts importing, loading, solving and drawing."""
    model = Path(shutil.copy(PIPER.path, lab.folder / "piper.onnx"))  # Netron does not serve through a link
    ours, theirs = [], []
    for turn in range(OPENINGS):
        theirs.append(netron_seconds(lab, model))
        ours.append(open_anew(lab, f"piper{turn}", model)[1])
        lab.command("notebook:shutdown-kernel")
    detail = f"{min(ours):.1f} s against {min(theirs):.1f} s"
    return [report("Piper's first picture, against Netron's", min(ours) / min(theirs), round(1 / 3, 3), detail=detail)]


def netron_seconds(lab: Lab, model: Path) -> float:
    """The clock starts when its notice about cookies is accepted, so its own start is not counted."""
    logging.getLogger("netron.server").disabled = True
    page = lab.page.context.browser.new_page(viewport=lab.page.viewport_size)
    _, port = netron.start(str(model), ("127.0.0.1", 0), browse=False)
    try:
        page.route(re.compile(rf"^https?://(?!127\.0\.0\.1:{port}/)"), lambda route: route.abort())
        page.goto(f"http://127.0.0.1:{port}/")
        page.get_by_role("button", name="Accept").click()
        began = time.perf_counter()
        page.wait_for_selector("body.default .graph-node", state="attached", timeout=PATIENCE_MS)
        return time.perf_counter() - began
    finally:
        page.close()
        netron.stop()


def open_anew(lab: Lab, name: str, model: Path) -> tuple[Locator, float]:
    lab.open(f"{name}.ipynb", f"import explorer\nexplorer.explore({str(model)!r})")
    lab.page.wait_for_function("jupyterapp.shell.currentWidget.sessionContext.session?.kernel?.status === 'idle'")
    began = time.perf_counter()
    widget = lab.run_all()
    widget.locator(".box").first.wait_for()
    return widget, time.perf_counter() - began


def scale(lab: Lab) -> list[bool]:
    """It has no target but to work, so a failure here is an exception."""
    model = chain(50_000)
    model.graph.node[-2].name = "needle"
    onnx.save(model, path := lab.folder / "chain.onnx")
    widget, seconds = open_anew(lab, "chain", path)
    began = time.perf_counter()
    widget.get_by_label("Search").fill("needle")
    widget.get_by_label("Search").press("Enter")
    expect(widget.locator(".box.selected[data-node='needle']")).to_be_in_viewport(timeout=PATIENCE_MS)
    print(f"50,000 nodes open in {seconds:.1f} s; one is found and shown in {time.perf_counter() - began:.1f} s")
    lab.command("notebook:shutdown-kernel")
    return []


def moves(lab: Lab) -> list[bool]:
    onnx.save(proto_from_text(LOOP), lab.folder / "loop.onnx")
    inputs = "{'x': np.sin(np.arange(2048, dtype='f4')).reshape(32, 64), 'trips': 1000}"
    loop = f"view = explorer.explore('loop.onnx', {inputs})\nview.debugger.goto('Tanh#2', 1)\nview"
    transformer = f"view = explorer.explore({str(MINILM.path)!r})\nview.debugger.seek(200)\nview"
    step = ".tgx-controls [data-shortcut='s']", "Enter", [STATUS, PLOT]
    slide = "[type=range]", "ArrowRight", [PLOT]

    def tensor(*shape: int) -> str:
        array = f"np.random.default_rng(0).standard_normal({shape}, 'f4')"
        return f"ipywidgets.VBox([explorer.TensorView({array})])"

    trials = {
        "A step in a loop": (loop, *step),
        "A step in MiniLM": (transformer, *step),
        "An iteration slider's move": (loop, ".tgx-loop [role=slider]", "ArrowRight", [STATUS, PLOT]),
        "A tensor slider's move, 128 × 384 of 3 million elements": (tensor(64, 128, 384), *slide),
        "A tensor slider's move, 1000 × 1000 of 100 million": (tensor(100, 1000, 1000), *slide),
    }
    return [against_bare(lab, what, *trial) for what, trial in trials.items()]


def bare_move(lab: Lab) -> Move:
    return Move(lab.notebook.locator(".bare"), ".noUi-handle", "ArrowRight", [(".answer", None)])


def bare_round_trip_seconds() -> float:
    """The median time from a key press on a bare slider to the kernel's answer on the page."""
    with jupyter_lab() as lab:
        lab.show(BARE, "explorer.TensorView(np.zeros(1))")  # `show` waits until one of our widgets is drawn
        move = bare_move(lab)
        return statistics.median(move.milliseconds() for _ in range(ROUNDS * MOVES_IN_A_ROUND)) / 1000


def against_bare(lab: Lab, what: str, cell: str, control: str, key: str, watched: list[tuple[str, str | None]]) -> bool:
    lab.show(BARE, cell)
    lab.python("'view' in globals() and view._worker.wait()")
    ours = Move(lab.notebook.locator(".jp-OutputArea").nth(1), control, key, watched)
    bare = bare_move(lab)
    laps: tuple[list[float], list[float]] = [], []
    for _ in range(ROUNDS):
        for move, times in zip((ours, bare), laps, strict=True):
            times += [move.milliseconds() for _ in range(MOVES_IN_A_ROUND)]
    mine, peer = map(statistics.median, laps)
    slowest = statistics.quantiles(laps[0], n=10)[-1]
    return report(
        what, mine / peer, 3, detail=f"median {mine:.0f} ms against {peer:.0f} ms; 9 in 10 by {slowest:.0f} ms"
    )


@contextlib.contextmanager
def jupyter_lab() -> Iterator[Lab]:
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_FLAGS)
        lab = Lab(browser, address, Path(folder))
        lab.page.set_default_timeout(PATIENCE_MS)
        yield lab


def main(names: Sequence[str]) -> int:
    parts = {part.__name__: part for part in (opening, scale, moves)}
    if unknown := set(names) - set(parts):
        sys.exit(f"There is no part {unknown.pop()!r}. Choose from {', '.join(parts)}.")
    with jupyter_lab() as lab:
        met = [is_met for name in names or parts for is_met in parts[name](lab)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

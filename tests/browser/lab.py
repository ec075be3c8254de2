"""Real JupyterLab, started by `tgx lab`, and a notebook in it that Chromium drives."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from urllib.parse import urlsplit

import nbformat

PATIENCE_SECONDS = 60
_ADDRESS = re.compile(r"http://(127\.0\.0\.1|localhost):[1-9]\d*\S*token=[\w-]+(?=\s)")
_SCRATCH = "scratch.ipynb"
_TGX_LAB = ("explorer", "lab", "--no-browser", "--port", "0", "--LabApp.expose_app_in_browser=True")

_SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # or cells out of sight are not rendered
}
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextlib.contextmanager
def serve(folder, arguments=_TGX_LAB):
    """Runs `python -m` with the arguments, and gives the address that it prints. Its own files stay inside `folder`."""
    private = folder / ".jupyter"
    environment = {key: value for key, value in os.environ.items() if not key.startswith("JUPYTER")}
    for name in ("JUPYTER_CONFIG", "JUPYTER_DATA", "JUPYTER_RUNTIME", "JUPYTERLAB_SETTINGS", "JUPYTERLAB_WORKSPACES"):
        environment[f"{name}_DIR"] = str(private / name)
    environment["IPYTHONDIR"] = str(private / "ipython")
    environment |= {f"XDG_{kind}_HOME": str(private / kind) for kind in ("CONFIG", "STATE")}
    environment |= {"MARIMO_SERVER_SKIP_UPDATE_CHECK": "1", "PYTHONUNBUFFERED": "1"}
    for plugin, settings in _SETTINGS.items():
        file = private / "JUPYTERLAB_SETTINGS" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(settings))
    log = private / "log"
    with log.open("w") as stream:
        command = [sys.executable, "-m", *arguments]
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=stream, stderr=stream)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (address := _ADDRESS.search(log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield address[0].replace("localhost", "127.0.0.1")
    finally:
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()


class Lab:
    """One browser tab. `problems` collects script errors and requests to other hosts."""

    def __init__(self, browser, address, folder, width=1300, height=900, scale=1):
        self.address, self.folder, self.problems = address, folder, []
        self.page = page = browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        host = urlsplit(address).netloc

        def refuse(route):
            self.problems.append(f"request to {route.request.url}")
            route.abort()

        page.route(re.compile(rf"^https?://(?!{re.escape(host)}/)"), refuse)
        page.on("pageerror", lambda error: self.problems.append(error.stack or error.message))
        page.on("console", lambda message: message.type == "error" and self.problems.append(message.text))
        page.goto(address)
        page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
        page.wait_for_selector(".jp-Notebook")

    @property
    def notebook(self):
        return self.page.locator(f"[id='{self.page.evaluate('jupyterapp.shell.currentWidget.id')}']")

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }", [name, arguments]
        )

    def open(self, name, *cells):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / name)
        self.command("docmanager:open", path=name)
        self._wait_for(name)

    def run_all(self, waits=True):
        """Gives the first widget of the current notebook, once it is drawn and, if it `waits`, all cells have run."""
        self.page.wait_for_function(
            """() => {
                const kernel = jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel;
                return kernel?.connectionStatus === "connected" && kernel.status === "idle";
            }"""
        )
        if waits:
            self.command("notebook:run-all-cells")
        else:
            self.page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells') }")
        self.notebook.locator("[data-ready], [data-mime-type='application/vnd.jupyter.stderr']").first.wait_for()
        assert not self.notebook.locator("[data-mime-type='application/vnd.jupyter.stderr']").all_inner_texts()
        return self.notebook.locator(".tgx-explorer").first

    def show(self, *cells, waits=True):
        """Runs these cells in place of the last ones. They share one notebook, since a kernel is slow to start."""
        if (self.folder / _SCRATCH).exists():
            self.command("docmanager:open", path=_SCRATCH)
            self._wait_for(_SCRATCH)
            self.python("import ipywidgets; ipywidgets.Widget.close_all()")
            self.page.evaluate(
                """cells => {
                    const notebook = jupyterapp.shell.currentWidget.content.model.sharedModel;
                    const old = notebook.cells.length;
                    notebook.insertCells(old, cells.map(source => ({ cell_type: "code", source })));
                    notebook.deleteCellRange(0, old);
                }""",
                cells,
            )
        else:
            self.open(_SCRATCH, *cells)
        return self.run_all(waits)

    def explore(self, arguments):
        """The widget, which is called `view` in the notebook, once its first run is over."""
        widget = self.show(f"import explorer, numpy\nview = explorer.explore({arguments})\nview")
        self.python("view._worker.wait()")
        return widget

    @contextlib.contextmanager
    def dark(self):
        try:
            self._set_theme("JupyterLab Dark")
            yield
        finally:
            self._set_theme("JupyterLab Light")

    def _set_theme(self, theme):
        self.command("apputils:change-theme", theme=theme)
        self.page.wait_for_selector(f"body[data-jp-theme-name='{theme}']", state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def _wait_for(self, name):
        self.page.wait_for_function("name => jupyterapp.shell.currentWidget?.context?.path === name", arg=name)

    def python(self, code):
        """Runs code in the current notebook's kernel, and gives what it prints."""
        return self.page.evaluate(
            """async code => {
                const future = jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({ code });
                let printed = "";
                future.onIOPub = ({ content }) => { printed += content.text ?? content.traceback?.join("\\n") ?? "" };
                await future.done;
                return printed.trim();
            }""",
            code,
        )

"""Every notebook, copied by `tgx lab` from a wheel, in a kernel of its own that has only the base install."""

import compileall
import importlib.metadata
import os
import re
import subprocess
import sys
import zipfile

import nbformat
import pytest
from hatchling.builders.wheel import WheelBuilder
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from explorer.course.checking import course_exercises
from tests.course.lessons import LESSONS, NOTEBOOKS, code_cells, exercises_in

EVERY_NOTEBOOK = [NOTEBOOKS / "start.ipynb", *LESSONS]
ONLINE = NOTEBOOKS / "9-real-model.ipynb"
OFFLINE = [path for path in EVERY_NOTEBOOK if path != ONLINE]

PRELUDE = """
import os, sys
sys.modules.update(dict.fromkeys({extras!r}))  # importing any of these now fails
import explorer
assert explorer.__file__.startswith(os.environ["PYTHONPATH"])

failures = []  # ipywidgets and IPython's formatters show an exception without raising it
shell = get_ipython()
shell.showtraceback = lambda *given, show=shell.showtraceback, **options: (
    failures.append(sys.exception()), show(*given, **options)
)
"""


def modules_beyond(requirements):
    """The installed modules that these requirements do not bring."""
    needed, pending = set(), [(text, "") for text in requirements]
    while pending:
        text, extra = pending.pop()
        requirement = Requirement(text)
        if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
            wanted = {(canonicalize_name(requirement.name), each) for each in ("", *requirement.extras)} - needed
            needed |= wanted
            pending += [(text, each) for name, each in wanted for text in importlib.metadata.requires(name) or ()]
    names = {name for name, _ in needed} | {"tensor-graph-explorer"}
    owners = importlib.metadata.packages_distributions()
    return sorted(module for module, found in owners.items() if names.isdisjoint(map(canonicalize_name, found)))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder of the unpacked wheel, and the first cell to run."""
    site = tmp_path_factory.mktemp("site")
    (wheel,) = WheelBuilder(str(NOTEBOOKS.parent)).build(directory=str(site), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    compileall.compile_dir(site, quiet=1)  # as pip does; or each kernel might compile it again
    copy = "import pathlib, explorer.cli.commands.lab as lab; lab.write_notebook(pathlib.Path.cwd(), None)"
    subprocess.run([sys.executable, "-c", copy], cwd=site, check=True)
    extras = modules_beyond(next(importlib.metadata.distributions(path=[str(site)])).requires)
    assert {"onnxruntime", "pytest"} <= set(extras)
    return site, PRELUDE.format(extras=extras)


def execute(installed, name, **variables):
    site, prelude = installed
    notebook = nbformat.read(site / "tgx-notebooks" / name, 4)
    notebook.cells = [
        nbformat.v4.new_code_cell(prelude),
        *notebook.cells,
        nbformat.v4.new_code_cell("assert not failures, failures"),
    ]
    private = {key: str(site / key) for key in ("HF_HOME", "IPYTHONDIR", "TGX_MODELS")}
    environment = os.environ | private | {"PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1"} | variables
    client = NotebookClient(notebook, timeout=300, shutdown_kernel="immediate")
    client.execute(cwd=site / "tgx-notebooks", env=environment)
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def assert_ran_cleanly(path, outputs):
    assert not [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]
    shown = [output.data for output in outputs if "data" in output]
    verdicts = [data["text/plain"] for data in shown if "tgx-feedback" in data.get("text/html", "")]
    assert len(verdicts) == len(exercises_in(path))
    assert all(verdict.startswith(("Not answered yet.", "Not yet.")) for verdict in verdicts)
    assert any("application/vnd.jupyter.widget-view+json" in data for data in shown)


@pytest.mark.parametrize("path", OFFLINE, ids=lambda path: path.stem)
def test_a_notebook_runs_unanswered_without_the_hub(installed, path):
    assert_ran_cleanly(path, execute(installed, path.name))


def test_lesson_9_runs_on_the_real_model(installed, minilm_folder):
    assert_ran_cleanly(ONLINE, execute(installed, ONLINE.name, TGX_MODELS=str(minilm_folder)))


def test_lesson_9_stops_kindly_without_the_hub(installed):
    with pytest.raises(CellExecutionError, match="again when you are online") as stop:
        execute(installed, ONLINE.name)
    assert "Traceback" not in stop.value.traceback


@pytest.mark.parametrize("path", EVERY_NOTEBOOK, ids=lambda path: path.stem)
def test_a_notebook_is_committed_without_outputs_and_its_links_lead_somewhere(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert not [cell for cell in notebook.cells if cell.get("outputs") or cell.get("execution_count")]
    assert "widgets" not in notebook.metadata and notebook.metadata.tgx.edition >= 2
    links = re.findall(r"\]\(([^)]+\.ipynb)\)", "\n".join(cell.source for cell in notebook.cells))
    assert set(links) <= {lesson.name for lesson in LESSONS}


def test_the_index_links_to_each_lesson_and_each_lesson_to_the_next():
    texts = [path.read_text(encoding="utf-8") for path in EVERY_NOTEBOOK]
    for before, lesson in zip(texts, LESSONS, strict=False):
        assert f"]({lesson.name})" in before and f"]({lesson.name})" in texts[0]


def test_each_exercise_is_set_once():
    assert len(LESSONS) == 13
    assert [name for lesson in LESSONS for name in exercises_in(lesson)] == list(course_exercises())


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_asks_for_a_prediction_and_holds_no_answer(path):
    assert "### Predict" in path.read_text(encoding="utf-8")
    for cell in code_cells(path):
        assert "reveal(" not in cell
        assert not cell.startswith("check(") or re.fullmatch(r'check\("[\w-]+", (\.\.\.|[a-z]+)\)', cell)

"""What `tgx lab` does before JupyterLab starts. tests/browser starts it for real."""

import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from hatchling.builders.wheel import WheelBuilder

import explorer
from explorer.cli.commands import lab
from tests.support.corpus import case

MODEL = case("cond_dynamo").path
PROJECT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    ("arguments", "model", "flags"),
    [
        ("", None, ""),
        ("--port 8889", None, "--port 8889"),
        ("net --port 8889", "net", "--port 8889"),
        ("--port 8889 net", "net", "--port 8889"),
        ("--no-browser net.onnx --port=8889", "net.onnx", "--no-browser --port=8889"),
    ],
)
def test_the_model_is_told_from_flags(arguments, model, flags):
    assert lab.split_arguments(arguments.split()) == (model and Path(model), flags.split())


def test_lab_listens_on_loopback_unless_told_otherwise(tmp_path):
    notebook = tmp_path / "a b.ipynb"
    assert {"--ServerApp.ip=127.0.0.1", "--LabApp.default_url=/lab/tree/a%20b.ipynb"} <= set(
        lab.lab_arguments(tmp_path, notebook, [])
    )
    assert [flag for flag in lab.lab_arguments(tmp_path, notebook, ["--ip=::1"]) if "ip=" in flag] == ["--ip=::1"]


@pytest.mark.parametrize("model", [None, MODEL])
def test_an_edited_notebook_is_opened_again_as_it_is(tmp_path, model):
    path = lab.write_notebook(tmp_path, model)
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    notebook.cells[0].source = "mine"
    nbformat.write(notebook, path)
    assert lab.write_notebook(tmp_path, model) == path
    assert nbformat.read(path, 4).cells[0].source == "mine"


def test_models_of_one_name_get_a_notebook_each(tmp_path):
    assert lab.write_notebook(tmp_path, MODEL) != lab.write_notebook(tmp_path, case("scan_reverse_axes").path)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such file name")
def test_a_path_stays_a_string(tmp_path):
    model = Path(shutil.copy(MODEL, tmp_path / "a'); print(\"<b>\\\n{x}.onnx"))
    source = nbformat.read(lab.write_notebook(tmp_path, model), 4).cells[0].source
    assert [node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)] == [str(model)]


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(explorer.ExplorerError, match="--notebook-dir"):
        lab.write_notebook(tmp_path / "absent", None)


def test_the_wheel_runs_the_start_notebook_outside_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(PROJECT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    script = """
import os, pathlib, nbformat, explorer.cli.commands.lab
assert pathlib.Path(explorer.__file__).is_relative_to(os.getcwd())
notebook = explorer.cli.commands.lab.write_notebook(pathlib.Path.cwd(), None)
os.chdir(notebook.parent)
for cell in nbformat.read(notebook, 4).cells:
    if cell.cell_type == "code":
        exec(cell.source)
assert "data-node" in view.graph.svg
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)

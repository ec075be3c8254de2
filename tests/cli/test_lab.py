"""What `tgx lab` does before JupyterLab starts. tests/browser starts it for real."""

import ast
import re
import shutil
import sys
from pathlib import Path

import nbformat
import pytest

import explorer
from explorer.cli.commands import lab
from tests.support.corpus import case

MODEL = case("cond_dynamo").path
PROJECT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("arguments", "model", "flags"),
    [
        ("", None, ""),
        ("--port 8889", None, "--port 8889"),
        ("net --port 8889", "net", "--port 8889"),
        ("--port 8889 net", "net", "--port 8889"),
        ("--no-browser net.onnx --port=8889", "net.onnx", "--no-browser --port=8889"),
        ("--no-browser saved_model", "saved_model", "--no-browser"),
        ("--ip 0.0.0.0 -y net.xml", "net.xml", "--ip 0.0.0.0 -y"),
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


def test_the_lessons_are_copied_and_only_a_missing_one_is_copied_again(tmp_path):
    folder = lab.write_notebook(tmp_path, None).parent
    bundled = {file.name: file.read_bytes() for file in (PROJECT / "notebooks").glob("*.ipynb")}
    (folder / "1-tour.ipynb").write_bytes(b"mine")
    (folder / "5-loops.ipynb").unlink()
    lab.write_notebook(tmp_path, None)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == bundled | {"1-tour.ipynb": b"mine"}


def test_copies_from_an_older_release_are_kept_and_the_newer_ones_go_beside_them(tmp_path, capsys):
    folder = tmp_path / lab.FOLDER
    folder.mkdir()
    for name in ("start.ipynb", "1-tour.ipynb", "2-broadcasting.ipynb"):  # the first release named no edition
        nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("my work")]), folder / name)
    old = {file: file.read_bytes() for file in folder.iterdir()}

    index = lab.write_notebook(tmp_path, None)
    assert "3 notebooks from an older release" in capsys.readouterr().err
    assert {file: file.read_bytes() for file in old} == old and index not in old
    nbformat.validate(start := nbformat.read(index, 4))
    notice, *rest = (cell.source for cell in start.cells)
    assert "newer edition" in notice and "](1-tour.ipynb)" in notice
    lessons = [folder / name for name in re.findall(r"\]\((.+?\.ipynb)\)", "".join(rest))]
    assert len(lessons) == 13 and all(lesson.exists() and lesson not in old for lesson in lessons)
    assert f"]({lessons[1].name})" in lessons[0].read_text("utf-8") and lessons[2].name == "3-shapes.ipynb"

    lessons[0].write_bytes(b"more work")
    (folder / "1-tour.ipynb").unlink()
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert lab.write_notebook(tmp_path, None) == index
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_current_copies_are_not_called_older(tmp_path, capsys):
    assert lab.write_notebook(tmp_path, None) == lab.write_notebook(tmp_path, None)
    assert not capsys.readouterr().err


def test_a_model_does_not_take_the_name_of_a_lesson(tmp_path):
    assert lab.write_notebook(tmp_path, Path(shutil.copy(MODEL, tmp_path / "1-tour.onnx"))).name == "1-tour-2.ipynb"


def test_a_notebook_that_could_not_be_written_is_not_left_behind(tmp_path):
    with pytest.raises(TypeError):
        lab.write_new(tmp_path / "half.ipynb", "not bytes")
    assert not list(tmp_path.iterdir())

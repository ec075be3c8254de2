"""Formats and ops from other packages, installed by real entry-point metadata."""

import gzip
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import explorer
from explorer.errors import ModelError
from explorer.formats import op_table, plugins, registry
from tests.io.packing import tarred, write

TOY = b"toy\ninput x\ny = Neg x\nz = Twice y\n"
X = np.float32([1, 2, 3])
Z = [-1, -2, -3, -1, -2, -3]


def onnx_text(body):
    return f'<ir_version: 10, opset_import: ["": 21, "com.example": 1]> g (float[n] x) => (z) {{ {body} }}'.encode()


SAME_IN_ONNX = onnx_text("y = Neg(x) z = Concat<axis = 0>(y, y)")
WITH_CUSTOM_OP = onnx_text("y = Neg(x) z = com.example.Twice(y)")


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A folder on sys.path with the toy package in it, laid out as pip would."""
    folder = tmp_path / "site"
    install(folder, "tgx_toy", "[tgx.formats]\ntoy = tgx_toy:Toy\n[tgx.ops]\ncom.example = tgx_toy:OPS")
    shutil.copy(Path(__file__).parent / "plugin/tgx_toy.py", folder)
    monkeypatch.syspath_prepend(folder)
    forget_plugins()
    yield folder
    forget_plugins()


def install(site, package, entry_points, code=""):
    metadata = f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n"
    files = {"METADATA": metadata.encode(), "entry_points.txt": entry_points.encode()}
    write(site / f"{package}-1.0.dist-info", files)
    write(site, {f"{package}.py": code.encode()})


def forget_plugins():
    for cached in (plugins.installed, registry._plugins, op_table._plugin_ops):
        cached.cache_clear()
    for module in ("tgx_toy", "tgx_bad"):
        sys.modules.pop(module, None)


def test_a_toy_model_is_loaded_solved_run_debugged_and_drawn():
    model = explorer.load(TOY)
    assert "Toy" in repr(model)
    assert str(model.infer()["z"]) == "float32[2 * n]"
    assert model.run(X)["z"].tolist() == Z
    debugger = model.debug(X)
    debugger.goto("z")
    assert debugger.value("y").tolist() == [-1, -2, -3]
    assert "Twice" in model.draw().svg
    assert model.extract("y").run(X)["y"].tolist() == [-1, -2, -3]


def test_a_toy_model_is_compared_with_another_format():
    assert explorer.compare(explorer.load(TOY), explorer.load(SAME_IN_ONNX), X).agrees
    wrong = explorer.load(onnx_text("y = Abs(x) z = Concat<axis = 0>(y, y)"))
    assert not explorer.compare(explorer.load(TOY), wrong, X).agrees


def test_what_a_format_cannot_do_is_refused(tmp_path):
    with pytest.raises(explorer.ExplorerError, match="Only ONNX models can be saved, and this one is Toy"):
        explorer.load(TOY).save(tmp_path / "m.onnx")
    with pytest.raises(explorer.ExplorerError, match="this one is Toy"):
        explorer.compare(explorer.load(TOY), "onnxruntime", X)
    with pytest.raises(explorer.ExplorerError, match="Only a TensorFlow model takes `tags`"):
        explorer.load(TOY, tags=["serve"])


def test_a_toy_model_is_found_in_folders_and_archives(tmp_path):
    files = {"deep/m.toy": TOY, "README": b"hello"}
    for source in (write(tmp_path / "folder", files), tarred(files, "gz"), gzip.compress(TOY)):
        assert explorer.load(source).run(X)["z"].tolist() == Z


def test_errors_list_the_added_format_and_pass_on_its_own():
    with pytest.raises(ModelError, match="not an ONNX, TensorFlow, OpenVINO, TFLite or Toy model"):
        explorer.load(b"hello")
    with pytest.raises(ModelError, match=r"^The given data has the line 'what'"):
        explorer.load(b"toy\nwhat")


def test_an_op_from_a_package_is_solved_and_run_in_onnx():
    model = explorer.load(WITH_CUSTOM_OP)
    assert str(model.infer()["z"]) == "float32[2 * n]"
    assert model.run(X)["z"].tolist() == Z


def test_plugins_are_not_imported_until_they_are_needed():
    explorer.load(SAME_IN_ONNX).run(X)
    assert "tgx_toy" not in sys.modules


def test_the_command_line_opens_a_toy_file(site):
    script = f"import sys; sys.path += [{str(site)!r}]; from explorer.cli import main; main(sys.argv[1:])"
    path = write(site, {"m.toy": TOY}) / "m.toy"
    done = subprocess.run(
        [sys.executable, "-c", script, "run", path, "--inputs", "x=[7]"], capture_output=True, text=True
    )
    assert "float32[2]" in done.stdout and "-7" in done.stdout, done.stderr


SUBCLASS = "from tgx_toy import Toy\nclass Bad(Toy):\n    name = 'Bad'\n"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import not_installed", "ModuleNotFoundError"),
        ("", "AttributeError"),
        ("Bad = dict", "not a subclass"),
        (SUBCLASS + "    name = 'ONNX'", "already named 'ONNX'"),
        (SUBCLASS + "    def sniff(self, head): return 1 / 0", "ZeroDivisionError"),
        (SUBCLASS + "    def sniff(self, head): return head == b'bad'\n    def read(self, file): {}[0]", "KeyError"),
    ],
    ids=["import", "missing", "type", "name", "sniff", "read"],
)
def test_a_broken_format_is_named_and_stops_no_other(site, code, cause):
    install(site, "tgx_bad", "[tgx.formats]\nbad = tgx_bad:Bad", code)
    for source in (TOY, SAME_IN_ONNX, tarred({"m": TOY, "README": b"hello"})):
        assert explorer.load(source).run(X)["z"].tolist() == Z
    with pytest.raises(ModelError, match=f"plug-in 'bad' failed.*{cause}.*uninstall the package 'tgx_bad'"):
        explorer.load(b"bad")


def test_a_format_may_claim_a_file_that_is_otherwise_unsupported(site):
    code = SUBCLASS + "    def sniff(self, head): return head.startswith(b'GGUF')"
    install(site, "tgx_bad", "[tgx.formats]\nbad = tgx_bad:Bad", code)
    assert explorer.load(TOY.replace(b"toy", b"GGUF")).network.format == "Bad"


def test_a_broken_op_package_is_named_at_the_node_that_may_need_it(site):
    install(site, "tgx_bad", "[tgx.ops]\ncom.example = tgx_bad:OPS", "import not_installed")
    assert explorer.load(WITH_CUSTOM_OP).run(X)["z"].tolist() == Z
    model = explorer.load(onnx_text("z = com.example.Thrice(x)"))
    with pytest.raises(explorer.ExplorerError, match=r"ModuleNotFoundError.*uninstall the package 'tgx_bad'"):
        model.run(X)

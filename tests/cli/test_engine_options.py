"""`--engine` and `--provider`."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from explorer.cli import main
from explorer.cli.commands import lab
from tests.engines.models import LOOP, X, whole_graph

INPUTS = {"x": X, "n": np.array(2)}
ON_RUNTIME = ["loop.onnx", "--inputs", "inputs.npz", "--engine", "onnxruntime"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(LOOP, "loop.onnx")
    np.savez("inputs.npz", **INPUTS)


def test_run_gives_the_runtimes_bits(capsys):
    assert main(["run", *ON_RUNTIME, "--save", "out.npz", "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["engine"] == "onnxruntime" and "whole-graph run" in err
    np.testing.assert_array_equal(np.load("out.npz")["y"], whole_graph(LOOP).run(None, INPUTS)[0])


@pytest.mark.parametrize(("other_engine", "code"), [("onnxruntime", 0), ("default", 1)])
def test_each_side_of_a_comparison_has_its_engine(other_engine, code):
    exact = ["--rtol", "0", "--atol", "0"]
    assert main(["compare", "loop.onnx", *ON_RUNTIME, "--other-engine", other_engine, *exact]) == code


def test_a_report_names_the_engine():
    assert main(["report", *ON_RUNTIME, "-o", "report.html"]) == 0
    assert "whole-graph run" in Path("report.html").read_text()


@pytest.mark.parametrize("command", ["run", "cost", "forecast", "extract"])
def test_a_missing_provider_is_named(command, capsys):
    assert main([command, *ON_RUNTIME, "--provider", "NoSuchProvider"]) == 2
    assert "NoSuchProvider is not in this build" in capsys.readouterr().err


def test_lab_writes_a_notebook_for_each_engine(tmp_path):
    plain, on_runtime = (lab.write_notebook(tmp_path, Path("loop.onnx"), name) for name in ("default", "onnxruntime"))
    assert "with_engine('onnxruntime'" in on_runtime.read_text() and "with_engine" not in plain.read_text()

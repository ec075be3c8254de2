"""`tgx explain`."""

import json

import onnx
import pytest

from explorer.cli import main
from tests.support.models import proto_from_text

MODEL = "g (float[2, 3] x, int64 at) => (y, row) { t = Transpose(x)  y = MatMul(x, t)  row = Gather(y, at) }"
RUN = ["--inputs", "x=[[1, 2, 3], [4, 5, 6]]", "--inputs", "at=7"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(proto_from_text(MODEL), "m.onnx")


@pytest.mark.parametrize("index", [["1", "1"], ["1,1"], ["[1, -1]"], ["-1", "1"]])
def test_it_prints_the_arithmetic_and_the_field(index, capsys):
    assert main(["explain", "m.onnx", "y", *index, *RUN, "--field", "x"]) == 0
    out = capsys.readouterr().out
    assert "y[1, 1] = 4·4 + 5·5 + 6·6 = 77" in out and "3 of 6 elements, within [1, 0:3]" in out


def test_json(capsys):
    assert main(["explain", "m.onnx", "t", "2", "0", *RUN, "--field", "x", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["terms"] == [{"name": "x", "index": [0, 2], "iterations": [], "value": 3}]
    assert (record["value"], record["fields"]) == (3, {"x": [[0, 2]]})


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["row", "0"], 1, "index 7"),
        (["y", "5", "0"], 2, "no element"),
        (["y", "a"], 2, "whole number"),
        (["z"], 2, "'z'"),
    ],
)
def test_errors(words, code, cause, capsys):
    assert main(["explain", "m.onnx", *words, *RUN]) == code
    assert cause in capsys.readouterr().err

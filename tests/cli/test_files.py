"""The command line's ways to give inputs."""

import json

import numpy as np
import pytest

from explorer.cli import main
from tests.formats.test_loading import META
from tests.inputs.test_media import image
from tests.io.packing import write

HEADER = '<ir_version: 10, opset_import: ["": 21]>'


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main(["run", *map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        return code, json.loads(out), err

    return run


def test_tgx_takes_a_file_or_a_value_for_each_input(run, tmp_path):
    text = (
        HEADER
        + "g (float[1, 3, h, w] x, float by, string s) => (y, t) { m = ReduceMax<keepdims = 0>(x) y = Mul(m, by) t = Identity(s) }"
    )
    write(
        tmp_path, {"m": text.encode(), "a=b.png": image(np.full((2, 2, 3), 255, np.uint8)), "rest.json": b'{"by": 1}'}
    )
    code, out, err = run(
        "m", "--inputs", "rest.json", "--inputs", "x=a=b.png", "--inputs", "by=2.5", "--inputs", "s=hello"
    )
    assert (code, out["outputs"]["y"]["values"], out["outputs"]["t"]["values"]) == (0, 2.5, "hello")
    assert "layout NCHW, RGB, scaled to [0, 1]" in err


def test_tgx_never_saves_over_what_it_read(run, tmp_path):
    write(tmp_path, {"m": f"{HEADER} g (float x) => (y) {{ y = Neg(x) }}".encode(), "x.json": b"1"})
    for target in ("m", "x.json"):
        code, _, err = run("m", "--inputs", "x=x.json", "--save", target)
        assert code == 2 and "would overwrite" in err


def test_a_report_runs_an_initialiser_first(tmp_path, capsys):
    page = tmp_path / "report.html"
    report = ["report", str(META.path), "-o", str(page)]
    inputs = ["--inputs", str(META.folder / META.about["runs"][0])]
    assert main([*report, *inputs]) == 1 and "not initialised" in page.read_text()
    assert main([*report, *inputs, "--init", "init"]) == 0 and "not initialised" not in page.read_text()
    assert main([*report, *inputs, "--init", "inti"]) == 2 and "Did you mean 'init'" in capsys.readouterr().err
    assert main([*report, "--init", "init"]) == 2 and "--inputs" in capsys.readouterr().err


def test_tgx_runs_an_initialiser_first(run):
    assert run(META.path)[0] == 1
    code, out, _ = run(META.path, "--init", *META.about["init"], "--inputs", META.folder / META.about["runs"][0])
    shared = out["outputs"].keys() & META.runs[0][1].keys()
    assert code == 0 and shared
    for name in shared:
        np.testing.assert_allclose(out["outputs"][name]["values"], META.runs[0][1][name], 1e-5)


def test_tgx_says_which_input_to_supply_and_shows_the_failure(run, tmp_path):
    text = (
        HEADER
        + "g (float[4] t, int64 year) => (y) <int64 first = {2020}> { row = Sub(year, first) [pick] y = Gather(t, row) }"
    )
    code, out, err = run(write(tmp_path, {"m": text.encode()}) / "m")
    assert (code, out["error"]["node"]) == (1, "pick") and "Supply the input 'year'" in err

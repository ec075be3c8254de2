import json

import numpy as np
import onnx
import pytest

from explorer.cli import main
from tests.inputs.test_assumed_values import BY_FLAG
from tests.solver.test_plain_words import DECODING
from tests.support.corpus import case
from tests.support.models import proto_from_text
from tests.views.markup_model import marked_up_model

BERT, BROKEN = case("bert_legacy"), case("wrong_transpose")


@pytest.fixture
def tgx(capsys, tmp_path, monkeypatch):
    """Gives the exit code, what was printed (parsed, with --json), and what went to stderr."""
    monkeypatch.chdir(tmp_path)
    onnx.save(proto_from_text("g (float[n] x) => (y) { h = Neg(x)  y = Log(h) }"), "log.onnx")

    def run(*arguments):
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as exit:
            code = exit.code
        out, err = capsys.readouterr()
        return code, json.loads(out) if "--json" in arguments else out, err

    return run


@pytest.mark.parametrize("command", [[], ["lab"], ["facts"], ["check"], ["run"]])
def test_help(tgx, command):
    code, out, _ = tgx(*command, "--help")
    assert code == 0 and out.startswith("usage: tgx")


@pytest.mark.parametrize("arguments", [[], ["facts"], ["run", "log.onnx", "--no-such-flag"]])
def test_bad_usage(tgx, arguments):
    assert tgx(*arguments)[0] == 2


def test_facts_lists_every_value(tgx):
    code, out, _ = tgx("facts", BERT.path)
    assert code == 0 and "hidden  float32[batch, seq, 32]" in out and "seq <= 64" in out
    assert len(out.splitlines()) > 286


def test_facts_as_json_for_stated_inputs(tgx):
    code, out, _ = tgx("facts", "log.onnx", "--input", "x=float32[2 * k]", "--assume", "k <= 9", "--json")
    assert code == 0
    assert out["facts"]["y"] == {
        "text": "float32[2 * k]",
        "dtype": "float32",
        "shape": ["2 * k"],
        "value": None,
        "declared": False,
    }


def test_check_fails_on_a_conflict(tgx):
    code, out, _ = tgx("check", BERT.path, "--json")
    assert code == 0 and not out["conflicts"] and "seq <= 64" in [each["condition"] for each in out["requirements"]]
    code, out, _ = tgx("check", BROKEN.path, "--json")
    assert code == 1 and out["conflicts"][0]["node"] == BROKEN.about["fails_at"]
    code, out, _ = tgx("check", BERT.path, "--input", "input_ids=int64[1, 65]")
    assert code == 1 and "Conflicts:" in out


def test_run_agrees_with_the_recorded_run(tgx):
    code, out, _ = tgx("run", BERT.path, "--inputs", BERT.folder / "run0.npz", "--save", "out.npz", "--json")
    assert code == 0
    with np.load("out.npz") as saved:
        for name, expected in BERT.runs[0][1].items():
            np.testing.assert_allclose(out["outputs"][name]["values"], expected, atol=1e-4)
            np.testing.assert_allclose(saved[name], expected, atol=1e-4)


def test_run_prints_values_and_valid_json_for_nan(tgx):
    np.savez("x.npz", x=np.array([-1, 0, 1], np.float32))
    assert tgx("run", "log.onnx", "--inputs", "x.npz", "--output", "h")[1].endswith("h  float32[3]  [1, -0, -1]\n")
    assert tgx("run", "log.onnx", "--inputs", "x.npz", "--json")[1]["outputs"]["y"]["values"] == [0, "-inf", "nan"]


def test_run_takes_inputs_written_out(tgx):
    for written in ("[1, 1, 1]", "x=[1, 1, 1]", '{"x": [1, 1, 1]}'):
        assert tgx("run", "log.onnx", "--inputs", written, "--output", "h")[1].endswith("[-1, -1, -1]\n")


def test_run_says_when_it_makes_up_inputs(tgx):
    code, _, err = tgx("run", "log.onnx")
    assert code == 0 and "sample inputs" in err


def test_a_failing_node_is_exit_code_1(tgx):
    code, out, err = tgx("run", BROKEN.path, "--json")
    assert code == 1 and out["error"]["node"] == "project" and "float32[16, 5]" in err


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["facts", "lgo.onnx"], "Did you mean 'log.onnx'"),
        (["check", "damaged"], "'damaged' starts as ONNX does, but is a truncated file"),
        (["facts", "log.onnx", "--input", "float32[3]"], "NAME=FACT"),
        (["facts", "log.onnx", "--assume", "m > 1"], "'m'"),
        (["run", "log.onnx", "--inputs", "absent.npz"], "absent.npz"),
        (["run", "log.onnx", "--inputs", "damaged"], "numpy.savez"),
        (["run", "log.onnx", "--inputs", "pickled.npz"], "numpy.savez"),
        (["run", "log.onnx", "--inputs", "misnamed.npz"], "no input 'z'"),
        (["run", "log.onnx", "--inputs", "matrix.npz"], "float32[2, 2]"),
        (["run", "log.onnx", "--save", "absent/out.npz"], "absent/out.npz"),
        (["lab", "absent.onnx"], "absent.onnx"),
    ],
)
def test_bad_input_is_named(tgx, tmp_path, arguments, named):
    (tmp_path / "damaged").write_bytes(BERT.path.read_bytes()[:999])
    np.savez("pickled.npz", x=np.array([{}]))
    np.savez("misnamed.npz", z=np.ones(2, np.float32))
    np.savez("matrix.npz", x=np.ones((2, 2), np.float32))
    code, out, err = tgx(*arguments)
    assert (code, out) == (2, "") and named in err


def test_names_cannot_drive_the_terminal(tgx):
    onnx.save(marked_up_model(), "names.onnx")
    for command in ("facts", "run"):
        _, out, err = tgx(command, "names.onnx")
        assert "<img" in out and "\x1b" not in out + err


def test_symbols_are_renamed_and_flags_assumed(tgx):
    onnx.save(proto_from_text(BY_FLAG), "merged.onnx")
    options = "merged.onnx", "--assume", "flag == 1", "--rename", "p=cached"
    assert tgx("facts", *options, "--json")[1]["facts"]["present"]["text"] == "float32[cached + n, 9]"
    assert tgx("cost", *options, "--json")[1]["activation_bytes"] == "36 * cached + 72 * n"
    code, _, err = tgx("check", "merged.onnx", "--rename", "cached")
    assert code == 2 and "OLD=NEW" in err


def test_facts_and_the_report_have_the_plain_and_the_exact_form(tgx, tmp_path):
    onnx.save(proto_from_text(DECODING), "decoding.onnx")
    fact = tgx("facts", "decoding.onnx", "--json")[1]["facts"]["so_far"]
    assert (fact["plain"], fact["text"]) == ("float32[seq + i]", "float32[i * min(seq, 1) + seq]")
    assert tgx("report", "decoding.onnx", "--rename", "i=step", "-o", "page.html")[0] == 0
    page = (tmp_path / "page.html").read_text()
    assert "float32[seq + step] (for non-empty inputs)" in page and "float32[min(seq, 1) * step + seq]" in page

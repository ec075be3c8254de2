import numpy as np
import onnx

from tests.cli.test_commands import tgx  # noqa: F401 - a fixture
from tests.support.corpus import case
from tests.support.oracle import assert_same

# ruff: noqa: F811


def test_extract_saves_a_part(tgx):
    code, out, _ = tgx("extract", "log.onnx", "--output", "y", "--start", "h", "--save", "part.onnx", "--json")
    assert (code, out["inputs"], out["files"]) == (0, {"h": "float32[n]"}, ["part.onnx"])
    assert [node.op_type for node in onnx.load("part.onnx").graph.node] == ["Log"]


def test_extract_saves_an_iteration_that_run_repeats(tgx):
    broken = case("nan_at_iteration_37")
    where = "--node", broken.about["culprit"], "--iteration", 37, "--inputs", broken.folder / "run0.npz"
    assert tgx("extract", broken.path, *where, "--body", "--save", "bug.onnx")[0] == 0
    assert tgx("run", "bug.onnx", "--inputs", "bug.inputs.npz", "--save", "again.npz")[0] == 0
    with np.load("bug.inputs.npz") as record, np.load("again.npz") as again:
        assert any(np.isnan(again[name]).any() for name in again)
        for name in again:
            assert_same(again[name], record[f"out/{name}"])
    code, _, err = tgx("extract", "bug.onnx", "--output", name, "--inputs", "bug.inputs.npz", "--save", "bug.pb")
    assert code == 2 and "would overwrite" in err


def test_extract_takes_the_node_that_fails(tgx):
    broken = case("wrong_transpose")
    code, out, _ = tgx("extract", broken.path, "--inputs", broken.folder / "run0.npz", "--json")
    assert (code, out["nodes"]) == (0, [broken.about["fails_at"]])
    code, _, err = tgx("extract", "log.onnx")
    assert code == 2 and "No node fails" in err


def test_cost_gives_expressions_or_the_numbers_of_a_run(tgx):
    mlp = case("quantised_dynamic_mlp")
    code, out, _ = tgx("cost", mlp.path, "--json")
    assert (code, out["macs"], out["seconds"]) == (0, "832 * batch * seq", None)
    assert "4,992" in tgx("cost", mlp.path, "--assume", "batch == 2", "--assume", "seq == 3")[1]
    out = tgx("cost", mlp.path, "--inputs", mlp.folder / "run0.npz", "--json")[1]
    assert out["macs"] == sum(node["macs"] for node in out["nodes"].values()) and out["seconds"] > 0


def test_forecast_saves_the_model_that_it_confirmed(tgx):
    np.savez("x.npz", x=np.array([-1e6], np.float32))
    code, out, _ = tgx("forecast", "log.onnx", "--inputs", "x.npz", "--save", "half.onnx", "--json")
    assert (code, out["safe"], out["confirmed_on"], out["files"]) == (0, False, "onnxruntime", ["half.onnx"])
    assert tgx("compare", "log.onnx", "half.onnx", "--inputs", "x.npz")[0] == 0
    np.savez("x.npz", x=np.array([1], np.float32))
    code, _, error = tgx("forecast", "log.onnx", "--inputs", "x.npz", "--save", "none.onnx")
    assert code == 1 and "Nothing was written" in error


def test_forecast_fails_unless_it_is_safe(tgx):
    np.savez("x.npz", x=np.array([-1e6], np.float32))
    code, out, _ = tgx("forecast", "log.onnx", "--inputs", "x.npz", "--json")
    assert (code, out["errors"], out["overflows"][0]["value"], out["confirmed"]) == (1, {"y": "inf"}, "x", True)
    assert out["overflows"][0]["iterations"] == []
    assert tgx("forecast", "log.onnx", "--inputs", "x.npz", *(f"--keep={node}" for node in out["keep"]))[0] == 0
    code, out, _ = tgx("forecast", "log.onnx", "--inputs", "x.npz", "--dtype", "bfloat16")
    assert code == 0 and "bfloat16 is safe" in out

import numpy as np
import onnx
import pytest

from tests.cli.test_commands import tgx  # noqa: F401 - a fixture
from tests.support.baked import BAKED_CASES, assert_runs_at_another_batch_size
from tests.support.corpus import case
from tests.support.models import proto_from_text
from tests.support.oracle import assert_same, onnxruntime_run

# ruff: noqa: F811

X = np.float32([[1, 2], [3, 4]])


@pytest.fixture
def flatten(tgx):
    text = "g (float[n, 2] x) => (y) { s = Shape(x)  k = ReduceProd(s)  y = Reshape(x, k) }"
    onnx.save(proto_from_text(text), "flatten.onnx")
    return "flatten.onnx"


def test_fold_writes_a_model_without_the_shape_arithmetic(tgx, flatten):
    code, out, _ = tgx("fold", flatten, "--input", "x=float32[2, 2]", "--save", "folded.onnx", "--json")
    assert (code, out["node_count"], out["outputs"], out["files"]) == (0, 1, {"y": "float32[4]"}, ["folded.onnx"])
    assert_same(onnxruntime_run("folded.onnx", {"x": X})["y"], X.ravel())
    assert "Nothing was written" in tgx("fold", flatten, "--assume", "n == 2")[2]
    code, _, err = tgx("fold", flatten, "-o", flatten)
    assert code == 2 and "would overwrite" in err


@pytest.mark.parametrize("option", [("--input", "x=float32[2, 2]"), ("--size", "n=2")])
def test_with_inputs_fixes_sizes_and_keeps_the_nodes(tgx, flatten, option):
    code, out, _ = tgx("with-inputs", flatten, *option, "-o", "fixed.onnx", "--json")
    assert (code, out["node_count"], out["outputs"]) == (0, 3, {"y": "float32[4]"})
    assert_same(onnxruntime_run("fixed.onnx", {"x": X})["y"], X.ravel())


@pytest.mark.parametrize("options", [(), ("--size", "2"), ("--size", "n=-1"), ("--size", "m=1")])
def test_with_inputs_refuses_bad_options(tgx, flatten, options):
    code, _, err = tgx("with-inputs", flatten, *options)
    assert code == 2 and "explorer itself" not in err


@pytest.mark.parametrize("name", BAKED_CASES)
def test_check_points_to_a_repair_that_passes_the_check(tgx, name):
    code, _, err = tgx("check", case(name).path)
    assert code == 1 and "tgx repair" in err
    code, out, _ = tgx("repair", case(name).path, "--save", "repaired.onnx", "--json")
    assert (code, out["freed"], out["changes"][0]["node"]) == (0, {"batch": 1}, "flatten")
    assert_runs_at_another_batch_size(name, "repaired.onnx")
    assert tgx("check", "repaired.onnx")[0] == 0


def test_repair_writes_nothing_unless_it_has_a_repair(tgx, flatten, tmp_path):
    text = "g (float[batch, 2] x) => (y) <int64[1] s = {2}> { v = Reshape(x, s)  y = Softmax(v) }"
    onnx.save(proto_from_text(text), "mixes.onnx")
    code, out, _ = tgx("repair", "mixes.onnx", "--save", "repaired.onnx")
    assert code == 1 and "export again" in out
    assert [tgx("repair", flatten, *options)[0] for options in ((), ("--save", "repaired.onnx"))] == [0, 2]
    assert not (tmp_path / "repaired.onnx").exists()

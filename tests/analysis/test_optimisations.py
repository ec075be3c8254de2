"""`compare(model, "onnxruntime", optimise=...)` judges the runtime's graph optimisations."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from explorer.cli import main
from explorer.errors import InputError
from tests.support.models import from_text, proto_from_text
from tests.support.optimised import CNN, TRANSFORMER, optimised, with_random_weights

# Folding the scale into the weights rounds them, and the two products no longer cancel.
FOLDED_SCALE = """g (float[1, 2, 1, 1] x) => (float[1, 1, 1, 1] y)
<float[1, 2, 1, 1] w = {16777215, -16777214}, float[1, 1, 1] k = {0.7}> {
    [before] r = Abs(x)
    [conv] a = Conv(r, w)
    [scale] b = Mul(a, k)
    [after] y = Neg(b)
}"""
ONES = {"x": np.ones((1, 2, 1, 1), np.float32)}


def run_optimised(proto, inputs):
    return onnxruntime.InferenceSession(proto.SerializeToString()).run(None, inputs)[0]


@pytest.mark.parametrize("level", ["basic", "extended", onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL])
@pytest.mark.parametrize("proto", [CNN, TRANSFORMER], ids=["cnn", "transformer"])
def test_sound_optimisations_agree(proto, level):
    comparison = explorer.compare(proto, "onnxruntime", explorer.load(proto).sample_inputs(), optimise=level)
    assert comparison.agrees
    assert comparison.unmatched and not comparison.fusions


def test_the_inner_values_of_a_cnn_are_compared_in_any_layout():
    inputs = explorer.load(CNN).sample_inputs()
    comparison = explorer.compare(CNN, "onnxruntime", inputs, optimise="all")
    assert {"c", "d", "h", "k", "m"} <= comparison.values.keys()
    assert np.array_equal(comparison.tensors("y")[1], run_optimised(CNN, inputs))


def test_a_saved_copy_of_an_optimised_cnn_agrees_too(tmp_path):
    assert explorer.compare(CNN, optimised(CNN, tmp_path), explorer.load(CNN).sample_inputs()).agrees


def test_it_names_the_fusion_that_changes_the_numbers():
    proto = proto_from_text(FOLDED_SCALE)
    assert not np.allclose(run_optimised(proto, ONES), -0.7, rtol=0.1)
    assert explorer.compare(proto, "onnxruntime", ONES).agrees
    comparison = explorer.compare(proto, "onnxruntime", ONES, optimise="all")
    assert comparison.first.node == "scale"
    assert [each.nodes for each in comparison.fusions] == [("conv", "scale")]
    assert "level 'basic'" in str(comparison) and "fuses Conv 'conv' and Mul 'scale' into Conv" in str(comparison)


def test_it_names_a_fusion_in_a_body():
    model = from_text("""g (float[1, 2, 1, 1] x, bool flag) => (y) {
        [choose] y = If<
            then_branch = yes () => (float[1, 1, 1, 1] t) <float[1, 2, 1, 1] w = {16777215, -16777214}, float[1, 1, 1] k = {0.7}> {
                [conv] a = Conv(x, w)
                [scale] b = Mul(a, k)
                [after] t = Neg(b)
            },
            else_branch = no () => (float[1, 1, 1, 1] e) { e = ReduceSum(x) }
        >(flag)
    }""")
    comparison = explorer.compare(model, "onnxruntime", {**ONES, "flag": True}, optimise=True)
    assert comparison.first.node == "choose"
    assert [each.nodes for each in comparison.fusions] == [("conv", "scale")]


def test_a_fault_that_is_there_without_optimisations_is_not_blamed_on_them():
    model = from_text("g (float[2] x) => (y) { [wrong] y = com.microsoft.Gelu(x) }", com_microsoft=1)
    comparison = explorer.compare(model, "onnxruntime", {"x": [1.3, -2.1]}, optimise="all", rtol=0, atol=0)
    assert comparison.verdict == "diverge" and not comparison.fusions
    assert "without any optimisation too" in str(comparison)


def test_weights_in_another_file_are_optimised_too(tmp_path):
    proto = onnx.ModelProto.FromString(CNN.SerializeToString())
    onnx.save(proto, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    model = explorer.load(tmp_path / "model.onnx")
    comparison = explorer.compare(model, "onnxruntime", model.sample_inputs(), optimise="basic")
    assert comparison.agrees and "a" in comparison.unmatched


def test_a_bad_level_or_side_is_refused():
    with pytest.raises(InputError, match="'basic', 'extended'"):
        explorer.compare(CNN, "onnxruntime", optimise="fast")
    with pytest.raises(InputError, match="only for"):
        explorer.compare(CNN, CNN, optimise="all")


def test_the_command(tmp_path, capsys):
    onnx.save(proto_from_text(FOLDED_SCALE), path := str(tmp_path / "model.onnx"))
    assert main(["compare", path, "onnxruntime", "--optimise", "all", "--inputs", "x=[[[[1]], [[1]]]]", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["fusions"][0]["nodes"] == ["conv", "scale"]


@pytest.mark.parametrize("level", ["basic", "all"])
@pytest.mark.parametrize("last", ["Neg(c)", "Relu(c)", "Conv(c, v)"])
def test_a_name_that_onnxruntime_gives_to_another_value_is_no_divergence(last, level):
    text = (
        f"g (float[1, 3, 4, 4] x) => (float[1, 16, 4, 4] y) {{ a = Conv(x, w) b = Mul(a, k) c = Add(b, s) y = {last} }}"
    )
    proto = with_random_weights(text, w=[16, 3, 1, 1], k=[16, 1, 1], s=[16, 1, 1], v=[16, 16, 1, 1])
    comparison = explorer.compare(proto, "onnxruntime", explorer.load(proto).sample_inputs(), optimise=level)
    assert comparison.agrees and not comparison.notes


def test_a_data_set_is_judged_too():
    comparison = explorer.compare(proto_from_text(FOLDED_SCALE), "onnxruntime", dataset=[ONES, ONES], optimise="all")
    assert [each.nodes for each in comparison.fusions] == [("conv", "scale")]

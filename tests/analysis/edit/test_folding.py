"""Folded and saved models, run in onnxruntime."""

import numpy as np
import onnx
import pytest

import explorer
from explorer import ExplorerError
from tests.support.corpus import case, cases
from tests.support.models import from_text
from tests.support.oracle import assert_same, onnxruntime_run


@pytest.mark.parametrize("working", cases("onnx"), ids=str)
def test_onnxruntime_runs_the_folded_model_to_the_same_results(working, tmp_path):
    model, tolerance = explorer.load(working.path), (working.about["rtol"], working.about["atol"])
    model.fold().save(tmp_path / "general.onnx")
    for inputs, expected in working.runs:
        assert_same(onnxruntime_run(tmp_path / "general.onnx", inputs), expected, *tolerance)
    inputs, expected = working.runs[0]
    fixed = model.fold(inputs)
    fixed.save(tmp_path / "fixed.onnx")
    onnx.checker.check_model(tmp_path / "fixed.onnx")
    assert_same(onnxruntime_run(tmp_path / "fixed.onnx", inputs), expected, *tolerance)
    assert_same(dict(fixed.run(inputs)), expected, *tolerance)


def test_with_fixed_sizes_the_shape_arithmetic_is_gone_and_the_shapes_are_written(tmp_path):
    bert = case("bert_legacy")
    folded = explorer.load(bert.path).fold(bert.inputs)
    assert not {"Shape", "Constant", "ConstantOfShape", "Range"} & {node.op_type for node in folded.nodes}
    folded.save(tmp_path / "m.onnx")
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert len(graph.value_info) == len(graph.node) - len(graph.output)
    assert all(dim.HasField("dim_value") for info in graph.value_info for dim in info.type.tensor_type.shape.dim)


def test_dead_nodes_and_untaken_branches_are_gone():
    model = from_text("""g (float[N] x) => (y) <int64 three = {3}> {
        dead = Exp(x)  n = Size(x)  c = Less(n, three)
        y = If<then_branch = t () => (p) { p = Neg(x) }, else_branch = e () => (p) { p = Abs(x) }>(c) }""")
    assert [node.op_type for node in model.fold().nodes] == ["Size", "Less", "If", "Neg", "Abs"]
    folded = model.fold({"x": "float32[2]"})
    assert [node.op_type for node in folded.nodes] == ["Neg", "Identity"]
    assert folded.run({"x": np.ones(2, np.float32)})["y"].tolist() == [-1, -1]


def test_saving_never_overwrites_the_source_or_leaves_litter(tmp_path):
    source = case("external_data_convnext").path
    for file in source.parent.glob("model.*"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    folded = explorer.load(tmp_path / source.name).fold()
    for name in ("model.onnx", "model.onnx.data", "missing/m.onnx"):
        with pytest.raises(ExplorerError, match=name):
            folded.save(tmp_path / name)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {
        file.name: file.read_bytes() for file in source.parent.glob("model.*")
    }


def test_a_model_with_a_conflict_is_not_folded():
    with pytest.raises(ExplorerError, match="'project'"):
        explorer.load(case("wrong_transpose").path).fold()


@pytest.mark.parametrize(("step", "remaining"), [(0.1, ["Range", "Add"]), (0.5, ["Add"])])
def test_a_range_is_folded_only_if_its_steps_add_up_exactly(step, remaining, tmp_path):
    text = "g (float x) => (y) <float a = {0}, float b = {1000}, float d = {%s}> { r = Range(a, b, d)  y = Add(x, r) }"
    model, inputs = from_text(text % step), {"x": np.zeros((), np.float32)}
    model.save(tmp_path / "source.onnx")
    (folded := model.fold()).save(tmp_path / "folded.onnx")
    assert [node.op_type for node in folded.nodes] == remaining
    assert np.array_equal(*(onnxruntime_run(tmp_path / name, inputs)["y"] for name in ("source.onnx", "folded.onnx")))


@pytest.mark.parametrize(("mode", "remaining"), [("linear", ["Resize"]), ("nearest", [])])
def test_interpolated_integers_are_left_to_the_runtime(mode, remaining):
    text = 'g () => (y) <uint8[1, 2] w = {3, 77}, float[2] s = {1, 7}> { y = Resize<mode = "%s">(w, "", s) }'
    assert [node.op_type for node in from_text(text % mode).fold().nodes] == remaining

import errno
import random
import shutil

import numpy as np
import onnx
import pytest

import explorer
from explorer.inputs.preparation import prepare_inputs
from tests.support.corpus import case, cases
from tests.support.models import from_text
from tests.support.oracle import assert_same, onnxruntime_run

LOOP = """
g (float[n] x, int64 steps) => (total) <float[1] cost = {1}> {
    [scale] unit = Mul(x, x)
    [loop] left, total = Loop<body = step (i, go, have, sum) => (go, rest, more) {
        [pay] rest = Sub(have, cost)
        [log] u = Log(rest)
        [weigh] w = Mul(u, unit)
        [add] more = Add(sum, w)
    }>(steps, "", x, x)
}"""
X = np.array([9, 7.5], np.float32)
INPUTS = {"x": X, "steps": np.array(5)}

FUNCTIONS = """
g (float[n] x) => (float[n] y) { [first] a = my.Scale<by = 2.0>(x)  [second] y = my.Scale<by = 5.0>(a) }
<domain: "my", opset_import: ["": 21, "ai.onnx.ml": 3]>
Scale <by> (v) => (r) { k = Constant<value_float: float = @by>()  m = Mul(v, k)  r = ai.onnx.ml.Binarizer<threshold = 3.0>(m) }
"""


def saved_and_run(part, folder, inputs=None):
    """What onnxruntime makes of the file, once the checker has passed it."""
    path = folder / "part.onnx"
    part.save(path)
    onnx.checker.check_model(path, full_check=True)
    if inputs is None:
        inputs = prepare_inputs(explorer.load(path).network, part.values_path(path))
    return onnxruntime_run(path, inputs)


def names(model):
    return [node.name for node in model.nodes]


def test_a_part_runs_from_its_start_to_its_outputs(tmp_path):
    model = from_text("g (float[n] x) => (y) { [a] a = Neg(x)  [b] b = Exp(a)  [c] c = Sqrt(b)  [d] y = Abs(c) }")
    part = model.extract("c", start="a")
    assert (part.inputs, part.outputs, names(part)) == (("a",), ("c",), ["b", "c"])
    assert str(part.infer()["c"]) == "float32[n]"
    assert_same(saved_and_run(part, tmp_path, {"a": X})["c"], np.exp(X / 2))
    assert model.extract(model.nodes[1]).inputs == ("x",)
    assert names(part.extract("b")) == ["b"]


def test_sizes_that_were_formulas_become_symbols():
    model = from_text("g (float[n] x) => (y) { d = Concat<axis = 0>(x, x)  e = Neg(d)  y = Add(d, e) }")
    facts = model.extract("y", start=["d", "e"]).infer()
    assert [str(facts[name]) for name in "dey"] == ["float32[d_dim0]"] * 3


def test_a_start_may_be_one_output_of_a_node_whose_other_is_needed(tmp_path):
    model = from_text("g (float[2] x) => (y) { a, b = Split<num_outputs = 2>(x)  y = Sub(a, b) }")
    inputs = {"a": np.array([100], np.float32), "x": X}
    assert saved_and_run(model.extract("y", start="a"), tmp_path, inputs)["y"].tolist() == [92.5]


def test_in_a_loop_carried_values_become_inputs_and_captured_ones_are_computed(tmp_path):
    part = from_text(LOOP).extract("w")
    assert (part.inputs, names(part)) == (("x", "have"), ["scale", "pay", "log", "weigh"])
    assert_same(saved_and_run(part, tmp_path, {"x": X, "have": X + 1})["w"], np.log(X) * X * X)


def test_a_cut_may_cross_function_calls(tmp_path):
    part = from_text(FUNCTIONS, my=1).extract("second>r", start="first>m")
    assert part.inputs == ("first>m",)
    assert saved_and_run(part, tmp_path, {"first>m": np.array([2, 4], np.float32)})["second>r"].tolist() == [0, 1]
    assert not onnx.load(tmp_path / "part.onnx").functions


def test_the_node_at_hand_takes_the_inputs_of_this_iteration(tmp_path):
    debugger = from_text(LOOP).debug(INPUTS)
    position = debugger.goto("weigh", 3)
    excerpt = debugger.extract()
    assert debugger.position == position and names(excerpt.model) == ["weigh"]
    assert_same(excerpt.inputs["u"], np.log(X - 4))
    assert_same(saved_and_run(excerpt, tmp_path)["w"], np.log(X - 4) * X * X)
    assert "Inputs:" in repr(excerpt)
    with np.load(tmp_path / "part.inputs.npz") as record:
        assert set(record) == {"version", "in/u", "in/unit", "out/w"}


def test_the_body_at_hand_takes_what_it_captures_and_keeps_its_weights(tmp_path):
    debugger = from_text(LOOP).debug(INPUTS)
    debugger.goto("pay", 1)
    excerpt = debugger.extract(body=True)
    assert set(excerpt.inputs) == {"go", "have", "sum", "unit"}
    assert_same(saved_and_run(excerpt, tmp_path)["more"], X + (np.log(X - 1) + np.log(X - 2)) * X * X)


def test_an_edited_weight_is_taken_as_edited(tmp_path):
    debugger = from_text(LOOP).debug(INPUTS)
    debugger.set("cost", [2])
    debugger.goto("pay", 1)
    assert_same(saved_and_run(debugger.extract(), tmp_path)["rest"], X - 4)


def test_a_failed_node_fails_in_onnxruntime_too(tmp_path):
    debugger = from_text("g (float[n] x, int64[1] at) => (y) { h = Neg(x)  y = Gather(h, at) }").debug(
        {"x": X, "at": [7]}
    )
    debugger.resume()
    excerpt = debugger.extract()
    assert excerpt.outputs == {}
    with pytest.raises(Exception, match="out of data bounds"):
        saved_and_run(excerpt, tmp_path)


@pytest.mark.parametrize("length", [0, 2])
def test_sequences_are_saved_with_the_inputs(tmp_path, length):
    model = from_text("g (seq(float[2]) items, float[2] x) => (y) { y = SequenceInsert(items, x) }")
    debugger = model.debug({"items": [X] * length, "x": -X})
    debugger.step()
    assert_same(saved_and_run(debugger.extract(), tmp_path)["y"], [X] * length + [-X])


SMALL = "cond_dynamo external_data_convnext local_functions ort_optimised_bert scan_reverse_axes script_list_append"


@pytest.mark.parametrize("name", [*SMALL.split(), "script_nested_loops", "sklearn_pipeline", "tf2onnx_while"])
def test_parts_of_the_corpus_give_the_same_values_in_onnxruntime(name, tmp_path):
    debugger, choose = explorer.load(case(name).path).debug(case(name).inputs), random.Random(0)
    steps = debugger.resume().step
    for _ in range(3):
        node = debugger.seek(choose.randint(1, steps)).node
        for excerpt in (debugger.extract(), debugger.extract(body=True), debugger.extract(node)):
            results = saved_and_run(excerpt, tmp_path)
            for output in excerpt.model.outputs:
                assert_same(results[output], debugger.value(output), 1e-3, 1e-4)


@pytest.mark.parametrize("each", [*cases("tensorflow"), *cases("openvino")], ids=str)
def test_parts_of_the_other_formats_give_the_values_of_the_whole(each):
    session, choose = explorer.load(each.path).session(), random.Random(0)
    session.run(outputs=[], targets=each.about.get("init", ()))
    debugger = session.debug(each.inputs)
    steps, checked = list(range(1, debugger.resume().step + 1)), 0
    for step in choose.sample(steps, len(steps)):
        node = debugger.seek(step).node
        if checked < 3 and not node.gate and node.outputs and isinstance(debugger[node.outputs[0]], np.ndarray):
            checked += 1
            for excerpt in (debugger.extract(), debugger.extract(node)):
                assert_same(excerpt.model.run(excerpt.inputs)[node.outputs[0]], debugger[node.outputs[0]])
    assert checked


@pytest.mark.parametrize("name", ["v1_dynamic_rnn_lstm", "keras_lstm", "torch_scripted_loop"])
def test_a_body_of_another_format_takes_its_arrays_and_lists_along(name):
    model = explorer.load(case(name).path)
    debugger = model.debug(case(name).inputs)
    debugger.goto(next(node for node in model.nodes if node.owner and node.op_type in ("MatMul", "Tanh")), 1)
    excerpt = debugger.extract(body=True)
    results = excerpt.model.run(excerpt.inputs)
    tensors = [output for output in results if isinstance(results[output], np.ndarray)]
    assert tensors
    for output in tensors:
        assert_same(results[output], debugger.value(output))


def test_a_saved_models_part_keeps_its_variables():
    each = case("saved_model_variables")
    (inputs, expected), model = each.runs[0], explorer.load(each.path)
    for output in expected:
        assert_same(model.extract(output).run(inputs)[output], expected[output])


def test_a_tensor_array_that_only_a_run_can_fill_is_refused():
    model = explorer.load(case("v1_dynamic_rnn_lstm").path)
    with pytest.raises(explorer.ExplorerError, match=r"debugger\.extract"):
        model.extract("rnn/while/TensorArrayReadV3:0", start="rnn/while/TensorArrayReadV3/Enter_1:0")


@pytest.mark.parametrize(
    ("outputs", "start", "message"),
    [([], None, "nothing to extract"), ("totl", None, "Did you mean 'total'"), ("total", "u", "inside Loop 'loop'")],
)
def test_bad_requests(outputs, start, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        from_text(LOOP).extract(outputs, start=start)


def test_there_is_no_node_at_hand_before_the_first():
    with pytest.raises(explorer.ExplorerError, match="before the first node"):
        from_text(LOOP).debug(INPUTS).extract()


def test_state_is_taken_along_but_cannot_be_saved(tmp_path):
    text = 'g (float x) => (y) <float z = {0}> { [load] b = tract.Load<id = "acc">(z)  a = Add(b, x)  y = tract.Store<id = "acc">(a, a) }'
    session = from_text(text, tract=1).session()
    session.run({"x": 2})
    excerpt = session.debug({"x": 5}).extract("a")
    assert excerpt.model.run(excerpt.inputs)["a"] == 7
    assert excerpt.model.fold().run(excerpt.inputs)["a"] == 7
    for part in (excerpt, excerpt.model, excerpt.model.fold(), excerpt.model.extract("a")):
        with pytest.raises(explorer.ExplorerError, match="state 'acc'"):
            part.save(tmp_path / "part.onnx")


def test_saving_never_overwrites_the_source_or_its_weights(tmp_path):
    folder = shutil.copytree(case("external_data_convnext").folder, tmp_path / "model")
    (folder / "link.onnx").symlink_to(folder / "model.onnx")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    model = explorer.load(folder / "model.onnx")
    for part in (model.extract(model.outputs), model.debug(model.sample_inputs()).extract(model.outputs)):
        for name in ("model.onnx", "model.onnx.data", "link.onnx", "."):
            with pytest.raises(explorer.ExplorerError, match=r"loaded from|is a folder"):
                part.save(folder / name)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_full_disk_leaves_the_older_files_as_they_were(tmp_path, monkeypatch):
    excerpt = from_text(LOOP).debug(INPUTS).extract("unit")
    (tmp_path / "part.onnx").write_text("older")

    def fail(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "save", fail)
    with pytest.raises(explorer.ExplorerError, match="No space left"):
        excerpt.save(tmp_path / "part.onnx")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"part.onnx": "older"}

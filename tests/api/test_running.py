"""Loading, naming and running, and the errors that bad input gets."""

import tracemalloc

import numpy as np
import onnx
import pytest

import explorer
from explorer import ExplorerError
from explorer.evaluator import readonly, runner
from tests.support.corpus import case, cases
from tests.support.loops import DOUBLING
from tests.support.models import from_text, proto_from_text

ADD = "g (float[n, 2] a, float[n, 2] b, int64 unused) => (y) { [neg] m = Neg(a) [add] y = Add(m, b) }"
TWO = np.ones((3, 2), np.float32)


def test_a_model_loads_from_a_path_bytes_or_a_proto():
    path = case("cond_dynamo").path
    names = [
        [node.name for node in explorer.load(source).nodes]
        for source in (path, str(path), path.read_bytes(), onnx.load(path))
    ]
    assert names == [names[0]] * 4 and len(names[0]) > 12


@pytest.mark.parametrize("cut", [None, 0, 1, 100, -50])
def test_a_missing_or_damaged_file_is_named(cut, tmp_path):
    path = tmp_path / "my model.onnx"
    if cut is not None:
        path.write_bytes(case("bert_legacy").path.read_bytes()[:cut])
    with pytest.raises(ExplorerError, match=r"my model\.onnx"):
        explorer.load(path)


def test_without_its_weights_file_a_model_is_solved_and_a_run_names_the_file(tmp_path):
    convnext = case("external_data_convnext")
    (tmp_path / "m.onnx").write_bytes(convnext.path.read_bytes())
    model = explorer.load(tmp_path / "m.onnx")
    assert str(model.infer()["pooled"]) == "float32[batch, 24]"
    with pytest.raises(ExplorerError, match=r"model\.onnx\.data"):
        model.run(convnext.inputs)


def test_every_node_and_value_has_one_name():
    model = from_text("""g (bool c, float x) => (y) { t = Neg(x)  [same] u = Neg(t)  [same] v = Neg(u)
        [if] y = If<then_branch = a () => (r) { [n] r = Neg(v) }, else_branch = b () => (r) { [n] r = Abs(v) }>(c) }""")
    assert [node.name for node in model.nodes] == ["Neg#0", "Neg#1", "Neg#2", "if", "if>n", "if>else>n"]
    with pytest.raises(ExplorerError, match="'if>r', 'if>else>r'"):
        model.infer()["r"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": TWO, "bb": TWO}, "no input 'bb'. Did you mean 'b'"),
        ({"a": TWO}, r"input 'b' \(float32\[n, 2\]\)"),
        ({"a": TWO, "b": TWO.astype(np.int64)}, r"'b' is int64\[3, 2\], but the model expects float32\[n, 2\]"),
        ({"a": TWO, "b": TWO.T}, r"'b' is float32\[2, 3\].*axis 1 must have size 2"),
        ({"a": TWO, "b": TWO[0]}, "must have 2 axes"),
        ({"a": TWO, "b": TWO[:2]}, r"'b' is float32\[2, 2\].*'a' is float32\[3, 2\]"),
        ({"a": TWO, "b": [[1], [1, 2]]}, "'b' cannot be made an array"),
        ({"a": TWO, "b": TWO, "unused": np.uint64(2**63)}, "does not fit"),
    ],
)
def test_a_wrong_input_is_named_with_the_shapes(inputs, message):
    with pytest.raises(ExplorerError, match=message):
        from_text(ADD).run(inputs)


def test_a_wider_float_is_converted_and_noted():
    with pytest.warns(UserWarning, match="'b' was converted from float64"):
        assert from_text(ADD).run({"a": TWO, "b": TWO.astype(np.float64)})["y"].dtype == np.float32


def test_only_what_the_outputs_need_is_run_or_asked_for():
    model = from_text("g (float[2] a, float[3] b) => (y) { m = Neg(a) y = Add(m, b) }")
    assert model.run({"a": [1, 2]}, outputs=["m"])["m"].tolist() == [-1, -2]
    assert model.run({}, outputs=[]) == {}


@pytest.mark.parametrize("name", ["baked_batch_reshape", "int32_mask", "loop_carried_dtype", "wrong_transpose"])
def test_a_failing_node_is_named_with_its_inputs_and_the_culprit(name):
    broken = case(name)
    with pytest.raises(
        ExplorerError,
        match=rf"(?s)'{broken.about['fails_at']}' failed.*Its inputs.*\[.*first at '{broken.about['culprit']}'",
    ):
        explorer.load(broken.path).run(broken.inputs)


def test_results_can_be_changed_without_harm_to_the_model_or_the_inputs():
    model, x = (
        from_text("g (float[2] x) => (y, z) <float[2] w = {1, 2}> { y = Identity(w) z = Identity(x) }"),
        np.ones(2, np.float32),
    )
    for result in model.run({"x": x}).values():
        result[:] = 0
    assert model.run({"x": x})["y"].tolist() == [1, 2] and x.tolist() == [1, 1] and x.flags.writeable


def test_values_are_freed_at_their_last_use():
    chain = " ".join(f"v{at + 1} = Neg(v{at})" for at in range(50))
    model, x = from_text(f"g (float[n] v0) => (v50) {{ {chain} }}"), np.ones(250_000, np.float32)
    tracemalloc.start()
    model.run({"v0": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * x.nbytes


def test_a_long_run_shows_progress_and_a_short_one_does_not(capsys, monkeypatch):
    model, inputs = from_text(DOUBLING), {"x": TWO[0], "n": 100}
    model.run(inputs)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(runner, "QUIET_SECONDS", 0)
    model.run(inputs)
    assert capsys.readouterr().err == ""  # a log or a pipe
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    model.run(inputs)
    assert "Running node 2 of 3" in capsys.readouterr().err


def test_an_interrupt_leaves_the_model_and_the_session_usable():
    calls = []

    def kernel(x):
        calls.append(x)
        if len(calls) == 1:
            raise KeyboardInterrupt
        return x

    explorer.register_op("interrupting", "Once", kernel)
    text = 'g (float x) => (y) { s = tract.Store<id = "k">(x, x) y = interrupting.Once(s) }'
    session = explorer.load(proto_from_text(text, tract=1, interrupting=1)).session()
    with pytest.raises(KeyboardInterrupt):
        session.run({"x": 1.0})
    assert not session.state and session.run({"x": 2.0})["y"] == 2


@pytest.mark.parametrize("working", cases("onnx"), ids=str)
def test_sample_inputs_are_seeded_and_accepted(working):
    model = explorer.load(working.path)
    inputs, again = model.sample_inputs(), model.sample_inputs()
    assert all(np.array_equal(inputs[name], again[name]) for name in inputs)
    assert list(model.run(inputs)) == list(model.outputs)


def test_sample_inputs_meet_the_requirements_and_the_sizes_asked_for():
    model = explorer.load(case("bert_legacy").path)
    assert model.sizes(model.sample_inputs(sizes={"seq": 33})) == {"batch": 1, "seq": 33}
    with pytest.raises(ExplorerError, match="seq <= 64"):
        model.sample_inputs(sizes={"seq": 65})


@pytest.mark.parametrize(
    "misuse",
    [
        lambda model, inputs: model.run(inputs, outputs=5),
        lambda model, inputs: model.run(inputs, seed="a"),
        lambda model, inputs: model.session().run(inputs, targets=3),
        lambda model, inputs: model.session().history(["y"]),
        lambda model, inputs: model.sample_inputs(sizes={"k": "a"}),
        lambda model, inputs: model.sample_inputs(sizes={"k": 10**15}),
        lambda model, inputs: model.infer(assume=5),
        lambda model, inputs: model.save(5),
        lambda model, inputs: model.debug(inputs, memory=0),
        lambda model, inputs: model.debug(inputs).seek(1.5),
        lambda model, inputs: model.debug(inputs).break_at(op_type=5),
        lambda model, inputs: (
            (debugger := model.debug(inputs)).break_at("copy", when=lambda d: d["d"] > 0) and debugger.resume()
        ),
    ],
)
def test_an_argument_of_the_wrong_kind_is_an_explorer_error(misuse):
    with pytest.raises(ExplorerError):
        misuse(from_text(DOUBLING), {"x": TWO[0], "n": 2})


def test_large_weights_are_read_whole_even_after_one_has_been_handed_out():
    weights = np.random.default_rng(0).random((3, 201, 101), np.float32)
    proto = proto_from_text("g () => (y) { y = Sum(w0, w1, w2) }")
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(weight, f"w{at}") for at, weight in enumerate(weights))
    model = explorer.load(proto)
    readonly.read_only(model.network.values["w0"].weight.array)
    np.testing.assert_array_equal(model.run()["y"], weights[0] + weights[1] + weights[2])


def test_a_dangling_input_is_not_said_to_be_free_of_conflict():
    debugger = from_text("g (float[1] x) => (y) { y = Add(x, nowhere) }").debug([1.0])
    debugger.resume()
    assert "nowhere" in debugger.error.explanation and "no conflict" not in debugger.error.explanation


def test_a_weight_with_too_few_numbers_says_so():
    with pytest.raises(explorer.ExplorerError, match=r"'w' is damaged \(its numbers do not fill its shape \[3\]"):
        from_text("g (float[3] x) => (y) <float[3] w = {1, 2}> { y = Add(x, w) }").run([1.0, 2.0, 3.0])


def test_an_operand_of_the_wrong_rank_is_refused_after_a_good_run_too():
    model = from_text("g (float[n] x, int64[] axes) => (y) { y = Unsqueeze(x, axes) }")
    assert model.run({"x": [1], "axes": [0]})["y"].shape == (1, 1)
    with pytest.raises(ExplorerError, match="'axes'"):
        model.run({"x": [1], "axes": [[0]]})

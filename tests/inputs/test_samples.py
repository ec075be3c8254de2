"""Made-up inputs either run, or the error says which input to supply."""

import numpy as np
import pytest

import explorer
from explorer.errors import NodeError, NoSamplesError
from explorer.graph import Loop
from tests.support.corpus import case, cases
from tests.support.models import from_text


@pytest.mark.parametrize("working", cases("tensorflow") + cases("openvino"), ids=str)
def test_the_other_formats_run_with_no_inputs_given(working):
    model = explorer.load(working.path)
    inputs, session = model.sample_inputs(), model.session()
    session.run(inputs, [], working.about.get("init", ()))
    assert list(session.run(inputs)) == list(model.outputs)


@pytest.mark.parametrize(
    "text",
    [
        # An index that is computed, so that no table bounds the input directly.
        "g (int64[4] i) => (y) <float[2] t = {1, 2}, int64 k = {5}> { j = Mul(i, k) y = Gather(t, j) }",
        # Two inputs of which each needs other values.
        "g (int64[9] i, int64[9] d) => (y, z) <float[2] t = {1, 2}, int64 k = {5}> { j = Mul(i, k) y = Gather(t, j) z = Div(k, d) }",
        # More trips than there are rows.
        """g (int64 trips, float[3] x) => (y) { y = Loop<body = b (i, c) => (c, e) { j = Add(i, i) e = Gather(x, j) }>(trips, "") }""",
        # As in wav2vec2, a mask is counted to find a place in the signal, and the file does not tie their sizes.
        """g (float[a] signal, int64[b] mask) => (y) <int64[1] start = {39}, int64[1] end = {9999}, int64[1] span = {40}> {
            frames = Slice(signal, start, end)  count = ReduceSum(mask)  last = Sub(count, span)  y = Gather(frames, last) }""",
    ],
    ids=["index", "two inputs", "trips", "mask"],
)
def test_values_that_the_solver_cannot_bound_are_found_by_trying(text):
    model = from_text(text)
    inputs, again = model.sample_inputs(), model.sample_inputs()
    assert all(np.array_equal(inputs[name], again[name]) for name in inputs)
    assert list(model.run(inputs)) == list(model.outputs)


def test_a_size_that_must_be_a_large_multiple_is_not_left_empty():
    model = from_text("g (float[samples] x) => (y) <int64[2] s = {-1, 8192}> { y = Reshape(x, s) }")
    assert model.sample_inputs()["x"].shape == (8192,)


def test_if_none_work_it_names_the_input_and_keeps_what_it_tried():
    model = from_text("""g (float[n, 2] x, int64[n] code) => (y) <int64 k = {7000}> {
        [shift] j = Sub(code, k)  [pick] y = Gather(x, j) }""")
    words = r"Supply the input 'code' \(int64\[n\];.* read by Sub 'shift'\)\.\n.*'pick' failed: index -"
    with pytest.raises(NoSamplesError, match=words) as raised:
        model.sample_inputs()
    with pytest.raises(NodeError, match="'pick' failed"):
        model.run(raised.value.inputs)
    assert model.run(raised.value.inputs | {"code": [7000] * len(raised.value.inputs["x"])})["y"].shape[1] == 2


def test_an_input_of_unknown_rank_gets_one_that_its_readers_accept():
    model = from_text("g (float[] x, float[2, 3, 4] b) => (y) { t = Neg(x)  y = Concat<axis=0>(t, b) }")
    assert model.sample_inputs()["x"].shape[1:] == (3, 4)


def test_an_input_of_unknown_rank_is_asked_for_if_its_reader_is_unknown():
    with pytest.raises(NoSamplesError, match=r"Supply the input 'x' \(float32\[\.\.\.\]; read by Odd#0\)") as raised:
        from_text("g (float[] x, float b) => (y) { y = my.Odd(x, b) }").sample_inputs()
    assert list(raised.value.inputs) == ["b"]


@pytest.mark.parametrize("broken", cases("broken"), ids=str)
def test_a_model_that_is_itself_wrong_still_gets_inputs_to_debug_with(broken):
    model = explorer.load(broken.path)
    assert list(model.sample_inputs()) == list(model.inputs)


def test_sizes_that_cannot_be_are_refused_with_the_true_reason():
    model = explorer.load(case("baked_batch_minus_one").path)
    with pytest.raises(explorer.ExplorerError, match=r"needs batch == 1 at 'dense'.* Look first at 'flatten'"):
        model.sample_inputs(sizes={"batch": 2})
    with pytest.raises(explorer.ExplorerError, match=r"you set n to 9 and you assumed n <= 4\."):
        explorer.examples.load("scorer").infer(assume=["n <= 4"]).sample_inputs(sizes={"n": 9})


@pytest.mark.parametrize("name", ["doubling_onnx", "doubling_openvino", "doubling_tensorflow"])
def test_a_loop_that_runs_up_to_a_limit_turns_several_times(name):
    model = explorer.examples.load(name)
    assert model.debug(model.sample_inputs()).trips("loop") >= 4


@pytest.mark.parametrize("name", ["torch_scripted_loop", "v1_tensor_array", "v2_while_tensor_list"])
def test_a_loop_over_the_first_axis_turns_several_times(name):
    model = explorer.load(case(name).path)
    debugger = model.debug(model.sample_inputs())
    assert min(debugger.trips(node) for node in model.network.nodes if isinstance(node.op, Loop)) >= 4


@pytest.mark.parametrize(("layer", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize(("sizes", "layout"), [("?, ?", 0), ("N, T", 0), ("?, ?", 1)])
def test_a_recurrent_layer_gets_several_steps_and_one_sequence(layer, gates, sizes, layout):
    model = from_text(f"""g (float[{sizes}, 2] x, float[1, {gates}, 2] w, float[1, {gates}, 1] r) => (y) {{
        y = {layer}<hidden_size = 1, layout = {layout}>(x, w, r)
    }}""")
    shape = model.sample_inputs()["x"].shape
    assert shape[layout] >= 4 and shape[1 - layout] == 1


def test_a_sample_does_not_depend_on_which_other_inputs_are_given():
    facts = from_text("g (float[n] a, float[n] b) => (y) { y = Add(a, b) }").infer()
    alone = facts.sample_inputs()
    np.testing.assert_array_equal(facts.sample_inputs(given={"a": alone["a"] + 1})["b"], alone["b"])


def test_a_square_matrix_is_not_taken_for_a_batch_of_one():
    model = explorer.load(case("v1_loop_invariant").path)  # power iteration, which is done at once for 1 by 1
    debugger = model.debug(model.sample_inputs())
    assert min(debugger.trips(node) for node in model.network.nodes if isinstance(node.op, Loop)) >= 4

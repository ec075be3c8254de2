"""A comparison says "agree" only if it has evidence, and a working model raises no false alarm."""

import cProfile
import json
import pstats

import numpy as np
import onnx
import pytest

import explorer
from explorer.cli import main
from explorer.ops.base import custom
from tests.analysis.compare.test_models import X, counting, graph
from tests.formats.tensorflow import writing
from tests.support.corpus import case
from tests.support.models import from_text, proto_from_text

pytestmark = pytest.mark.filterwarnings("ignore:No divergence was found")

ONES = {"x": np.ones(3, np.float32)}


def vector(body, weights="", outputs="y"):
    return graph(body, weights, outputs, x="float[n] x")


def other_sides(model, inputs):
    return model, model.session(), "onnxruntime", dict(model.run(inputs))


@pytest.mark.parametrize(
    ("body", "outputs", "x", "reason"),
    [
        ("a = Neg(x) y = Log(a)", "y", [1, 2], "'y' is all NaN"),
        ("a = Neg(x) y = Log(a)", "a, y", [1, 2], "'y' is all NaN"),
        ("a = Neg(x) y = Exp(x)", "a, y", [200, 300], "'y' is all infinite"),
        ("a = Neg(x) b = Log(a) y = ArgMax(b)", "y", [1, 2], "only through 'b', which is all NaN"),
        ("a = Neg(x) b = Log(a) y = SequenceConstruct(b, b)", "y", [1, 2], "'y' is all NaN"),
        ("a = Exp(x) y = ArgMax(a)", "y", [200, 300], "only through 'a', which is all infinite"),
        ("y = Neg(x)", "y", [], "'y' is empty"),
        ("y = Neg(x) size = Shape(x)", "y, size", [], "'y' is empty"),
        ("y = ReduceSum(x)", "y", [], "only through 'x', which is empty"),
    ],
)
def test_outputs_without_numbers_show_nothing(body, outputs, x, reason):
    model, inputs = vector(body, outputs=outputs), {"x": np.float32(x)}
    for other in other_sides(model, inputs):
        found = explorer.compare(model, other, inputs)
        assert found.verdict == "inconclusive" and reason in str(found) and reason in found.overlay().headline
    forecast = model.forecast(inputs)
    assert not forecast.safe and not forecast.confirmed and reason in str(forecast)


@pytest.mark.parametrize(
    ("body", "weights"),
    [
        ("c = Less(x, low) side = Where(c, x, low)", "float low = {-inf}"),
        ("s = Shape(x) side = ConstantOfShape<value = float[1] {-inf}>(s)", ""),
        ("side = Slice(x, zero, zero)", "int64[1] zero = {0}"),
        ("side = SequenceEmpty()", ""),
    ],
)
def test_a_mask_or_an_empty_side_output_is_normal(body, weights):
    model = vector(f"y = Tanh(x) {body}", weights, "y, side")
    assert all(explorer.compare(model, other, ONES).agrees for other in other_sides(model, ONES))
    assert model.forecast(ONES).safe


def test_an_empty_cache_is_normal():
    model = graph("all = Concat<axis = 0>(past, x) y = Tanh(all)", x="float[n] x, float[m] past")
    inputs = ONES | {"past": np.float32([])}
    assert explorer.compare(model, "onnxruntime", inputs).agrees and model.forecast(inputs).safe


def test_saved_inner_values_need_numbers_too():
    model = vector("a = Neg(x) b = Log(a) y = IsNaN(b)")
    assert explorer.compare(model, {"b": np.full(3, np.nan, np.float32)}, ONES).verdict == "inconclusive"


def test_an_output_that_onnxruntime_cannot_hand_over_leaves_it_open():
    assert explorer.compare(graph("a = Neg(x) y = Cast<to = 16>(a)"), "onnxruntime", X).verdict == "inconclusive"


@pytest.mark.parametrize(("ours", "theirs"), [(1e-6, -3e-6), (1e-12, 2e-12), (0, 1e-7), (1e-7, 0)])
def test_tiny_tensors_that_differ_wholly_diverge(ours, theirs):
    model, other = (vector("[scale] a = Mul(x, k) y = Tanh(a)", f"float k = {{{k}}}") for k in (ours, theirs))
    inputs = {"x": X["x"][0]}
    for side in (other, dict(other.run(inputs))):
        assert explorer.compare(model, side, inputs).verdict == "diverge"
    assert explorer.compare(model, other, inputs).first.node == "scale"


def test_a_tiny_item_of_a_sequence_is_not_hidden_by_a_large_one():
    model, other = (vector("a = Mul(x, k) y = SequenceConstruct(x, a)", f"float k = {{{k}}}") for k in (1e-6, -1e-6))
    assert explorer.compare(model, dict(other.run(ONES)), ONES).first.name == "y"


@pytest.mark.parametrize("seed", range(5))
def test_rounding_noise_around_zero_agrees(seed):
    inputs = {"x": np.random.default_rng(seed).normal(size=300).astype(np.float32)}
    centred = vector("m = ReduceMean(x) c = Sub(x, m) y = ReduceMean(c)")
    saturated = vector("a = Add(x, k) y = Sigmoid(a)", "float k = {-22}")
    assert all(explorer.compare(model, "onnxruntime", inputs).agrees for model in (centred, saturated))
    assert explorer.compare(centred, {"y": np.float32([0])}, inputs).agrees
    residual, zero = vector("a = Mul(x, k) b = Div(a, k) y = Sub(b, x)", "float k = {3.3}"), vector("y = Sub(x, x)")
    assert explorer.compare(residual, zero, inputs).agrees and explorer.compare(zero, residual, inputs).agrees


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (np.int64([30001]), np.float32([30000])),
        (np.float32([30001, 5]), np.int32([30000, 5])),
        (np.float32([30001, 5]), np.float32([30000, 5])),
        (np.float32([30001]), np.float16([30000])),
        (np.int64([2**53 + 1]), np.float64([2**53])),
        (np.int64([2**62 + 1]), np.uint64([2**62])),
    ],
)
def test_ids_that_differ_by_one_diverge(ours, theirs):
    kind = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(ours.dtype)).lower()
    for body, saved in (("y = Identity(x)", theirs), ("y = SequenceConstruct(x)", [theirs])):
        assert explorer.compare(graph(body, x=f"{kind}[n] x"), {"y": saved}, {"x": ours}).verdict == "diverge"


def test_large_floats_and_near_integers_keep_their_tolerance():
    model = vector("y = Identity(x)")
    assert explorer.compare(model, {"y": np.float32([1e9 + 64])}, {"x": [1e9]}).agrees
    assert explorer.compare(model, {"y": [3, 2000]}, {"x": [3.000001, 2000.001]}).agrees
    assert explorer.compare(model, {"y": np.float32([101])}, {"x": [100]}, rtol=0.02).agrees


def test_rounding_does_not_excuse_a_wrong_id_from_onnxruntime(monkeypatch):
    monkeypatch.setattr(custom, "_registry", {})
    explorer.register_op("", "Abs", kernel=lambda x: np.abs(x) * np.float32(1 - 1e-6))
    found = explorer.compare(vector("a = Abs(x) [id] y = Cast<to = 7>(a)"), "onnxruntime", {"x": [30001]})
    assert found.first.node == "id"


@pytest.mark.parametrize("trips", [0, 3, 5])
def test_a_loop_must_make_the_trips_that_are_saved(trips):
    first = explorer.compare(counting(), {"more": np.float32([0, 1, 3, 6])}, {"n": trips}).first
    assert (first.node, first.remark) == ("loop", f"it made {trips} trips, and the saved 'more' holds 4 iterations")


def test_an_inner_loop_must_make_the_trips_that_are_saved():
    model = from_text("""g (float x, int64 n) => (y) { y = Loop<body = b (i, c, a) => (c, r) {
        [inner] r = Loop<body = d (j, e, v) => (e, w) { w = Abs(v) }>(i, "", a) }>(n, "", x) }""")

    def compare(*trips):
        return explorer.compare(model, {"w": [np.ones(each, np.float32) for each in trips]}, {"x": 1, "n": 3})

    assert compare(0, 1, 2).agrees
    first = compare(0, 2, 1).first
    assert (first.node, first.iterations) == ("inner", (1,))


def test_the_trips_of_a_tensorflow_frame():
    model = writing.graph("x = Placeholder() f[2]" + writing.loop("Add(y, y)")).extract("out:0")
    inputs, saved = {"x:0": np.float32([1, 3]), "n:0": 3}, np.float32([[2, 6], [4, 12], [8, 24], [16, 48]])
    verdicts = [explorer.compare(model, {"step:0": saved[:trips]}, inputs).verdict for trips in (2, 3, 4)]
    assert verdicts == ["diverge", "agree", "diverge"]


def test_other_trips_diverge_even_if_the_outputs_agree():
    text = '[loop] y = Loop<body = b (i, c, a) => (c, r) { r = Abs(a) }>(k, "", x)'
    short, long = (vector(text, f"int64 k = {{{k}}}") for k in (1, 6))
    assert explorer.compare(short, long, ONES).first.node == explorer.compare(long, short, ONES).first.node == "loop"


def test_a_saved_value_from_a_branch_that_is_not_taken():
    model = vector(
        "y = If<then_branch = t () => (p) { p = Abs(x) }, else_branch = e () => (q) { q = Relu(x) }>(c)", "bool c = {1}"
    )
    assert explorer.compare(model, {"y": ONES["x"], "q": ONES["x"]}, ONES).verdict == "inconclusive"


def noisy(name, op):
    weights = "float a = {0.1}, float b = {0.12}, bool on = {1}, bool off = {0}, float[1, 2] p = {0, 0}, float[1, 2] q = {0, 0.1}"
    return vector(f"[{name}] r = {op} f = Cast<to = 1>(r) y = Add(x, f)", weights)


@pytest.mark.parametrize("name", ["noise", "renamed"])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("RandomNormalLike(x)", "RandomUniformLike(x)"),
        ("RandomNormalLike(x)", "RandomNormalLike<scale = 1.05>(x)"),
        ("RandomUniformLike(x)", "RandomUniformLike<high = 0.9>(x)"),
        ("Dropout(x, a, on)", "Dropout(x, b, on)"),
        ("Dropout(x, a, on)", "Dropout(x, a, off)"),
        ("Bernoulli(a)", "Bernoulli(b)"),
        ("Multinomial(p)", "Multinomial(q)"),
    ],
)
def test_random_nodes_must_draw_from_one_distribution(one, other, name):
    assert explorer.compare(noisy("noise", one), noisy(name, one), ONES).agrees
    found = explorer.compare(noisy("noise", one), noisy(name, other), ONES)
    assert found.first.node == "noise"


def test_a_random_node_against_one_that_is_not_random():
    assert not explorer.compare(noisy("noise", "RandomNormalLike(x)"), noisy("same", "Identity(x)"), ONES).agrees


def test_random_nodes_across_formats():
    def tensorflow(op):
        text = f"x = Placeholder() f[3]; s = Shape(x); r = {op}(s); y = AddV2(x, r)"
        return writing.graph(text.replace("; ", "\n"))

    model = vector("[noise] r = RandomNormalLike(x) y = Add(x, r)")
    assert explorer.compare(model, tensorflow("RandomStandardNormal"), ONES).agrees
    for op in ("TruncatedNormal", "RandomUniform"):
        assert explorer.compare(model, tensorflow(op), ONES).first.node == "noise"


def test_saved_draws_must_fit_the_distribution():
    model, random = vector("[noise] r = RandomNormalLike(x) y = Add(x, r)"), np.random.default_rng(0)

    def agrees(draws):
        return explorer.compare(model, {"r": draws, "y": draws + 1}, {"x": np.ones_like(draws, np.float32)}).agrees

    assert agrees(random.normal(size=1000))
    assert not any(map(agrees, (random.uniform(50, 60, 3), random.uniform(size=1000), np.zeros(1000))))


def test_a_body_that_draws_is_checked_too(monkeypatch):
    model = vector(
        """a = Loop<body = b (int64 i, bool c, float[3] s) => (bool on, float[3] t) {
            on = Identity(c) r = RandomNormalLike(s) [add] t = Add(s, r) }>(k, "", x) y = Neg(a)""",
        "int64 k = {2}",
    )
    assert explorer.compare(model, {"a": ONES["x"], "y": -ONES["x"]}, ONES).verdict == "inconclusive"
    monkeypatch.setattr(custom, "_registry", {})
    explorer.register_op("", "Add", kernel=np.subtract)
    assert explorer.compare(model.network.source.model, "onnxruntime", ONES).first.node == "add"


@pytest.fixture(params=["npz", "loaded npz", "json", "folder", "other name"])
def saved_run(request, tmp_path):
    x = np.float32([1, 2, 3])
    if request.param == "json":
        (tmp_path / "run.json").write_text(json.dumps({"inputs": {"x": x.tolist()}, "outputs": {"y": [1.0] * 3}}))
        return tmp_path / "run.json"
    if request.param == "folder":
        onnx.save_tensor(onnx.numpy_helper.from_array(x), tmp_path / "input_0.pb")
        onnx.save_tensor(onnx.numpy_helper.from_array(np.sign(x)), tmp_path / "output_0.pb")
        return tmp_path
    np.savez(tmp_path / "run.npz", **{"in/pixels" if request.param == "other name" else "in/x": x, "out/y": np.sign(x)})
    return dict(np.load(tmp_path / "run.npz")) if request.param == "loaded npz" else tmp_path / "run.npz"


def test_a_saved_run_brings_its_inputs_and_refuses_others(saved_run):
    model = vector("y = Sign(x)")
    assert explorer.compare(model, saved_run, {"x": [1, 2, 3]}).agrees
    assert explorer.compare(model, saved_run).inputs["x"].tolist() == [1, 2, 3]
    with pytest.raises(explorer.ExplorerError, match="another value for the input 'x'"):
        explorer.compare(model, saved_run, {"x": [1, 2, 4]})


def test_saved_tensors_that_name_another_input():
    found = explorer.compare(vector("y = Sign(x)"), {"x": 2 * ONES["x"], "y": ONES["x"]}, ONES)
    assert found.verdict == "inconclusive"


def test_the_command_takes_the_inputs_of_a_saved_run(capsys):
    each = case("script_loop_break")
    assert main(["compare", str(each.path), str(each.folder / each.about["runs"][0]), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["sample_inputs"] is False


def test_weights_that_are_not_compared_are_not_called_identical():
    quantised = vector(
        "w = DequantizeLinear(q, k) a = Mul(x, w) y = Add(a, k)", "int8[3] q = {1, 2, 3}, float k = {0.5}"
    )
    plain = vector("a = Mul(x, w) y = Add(a, k)", "float[3] w = {0.5, 1, 1.5}, float k = {0.5}")
    assert "identical" not in str(explorer.compare(quantised, plain, ONES))
    for pair in ((quantised, plain), (plain, quantised)):
        assert "Only one side stores these weights quantised: 'w'" in explorer.compare(*pair, ONES).notes[0]


def test_the_caller_s_arrays_stay_writable():
    x, both = np.ones(3, np.float32), -np.ones((2, 3), np.float32)
    saved = {"x": x, "y": both[0]}
    found = explorer.compare(vector("y = Neg(x)"), saved, {"x": x})
    found.tensors("x"), found.tensors("y")
    assert x.flags.writeable and both.flags.writeable and saved["y"].flags.writeable


GROWING = """g (float[2] x, int64 k) => (y) <int64 front = {0}> { e = SequenceEmpty()
    s = Loop<body = b (int64 i, bool c, seq(float[2]) a) => (bool on, seq(float[2]) r) {
        on = Identity(c)  o = %s(x)  r = SequenceInsert(a, o%s) }>(k, "", e)
    y = ConcatFromSequence<axis = 0>(s) }"""


@pytest.mark.parametrize("position", ["", ", front"])
@pytest.mark.parametrize("other", ["Neg", "Abs", "onnxruntime", "forecast", "cost"])
def test_work_is_linear_in_the_trips_of_a_growing_sequence(other, position):
    model = from_text(GROWING % ("Neg", position))
    side = proto_from_text(GROWING % (other, position)) if other.istitle() else other

    def calls(trips):
        inputs = {"x": np.ones(2, np.float32), "k": trips}
        with cProfile.Profile() as profile:
            getattr(model, other)(inputs) if other in ("forecast", "cost") else explorer.compare(model, side, inputs)
        return pstats.Stats(profile).total_calls

    calls(2)
    assert calls(240) <= 10 * calls(30)


def test_an_item_is_named_by_its_place_in_the_whole_sequence():
    items = [-np.ones(2, np.float32) for _ in range(2)]
    saved = {"r": [items[:1], items, [*items, np.float32([-1, 7])]]}
    first = explorer.compare(from_text(GROWING % ("Neg", "")), saved, {"x": [1, 1], "k": 3}).first
    assert (first.iterations, first.index) == ((2,), (2, 1))


def test_the_rounding_of_a_sparse_spectrum_agrees():
    model = graph('y = DFT(x, "", axis)', "int64 axis = {1}", x="float[1, 10, 10, 1] x")
    assert explorer.compare(model, "onnxruntime", {"x": np.arange(100, dtype=np.float32).reshape(1, 10, 10, 1)}).agrees


def test_the_commands_exit_with_2_without_a_verdict(tmp_path):
    onnx.save(proto_from_text("g (float[1] x) => (y) { y = Log(x) }"), path := str(tmp_path / "log.onnx"))
    assert main(["compare", path, path, "--inputs", "x=[-1]"]) == main(["forecast", path, "--inputs", "x=[-1]"]) == 1


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("arrange", [np.asarray, np.transpose, lambda table: table[None]])
def test_an_id_in_a_column_beside_fractions_must_be_equal(rows, arrange):
    table = np.float32([[1500.25, 0.5, 30001]] * rows)
    model, inputs = graph("y = Identity(x)", x="float[] x"), {"x": arrange(table)}
    assert explorer.compare(model, {"y": arrange(table + np.float32([1, 0, 0]))}, inputs).agrees
    table = table.copy()
    table[-1, -1] -= 1
    assert explorer.compare(model, {"y": arrange(table)}, inputs).first.beyond == 1
    assert explorer.compare(model, {"y": arrange(table)}, inputs, rtol=0.01).agrees


def test_large_floats_that_are_whole_by_chance_are_no_ids():
    x = np.float32([[0.5, 3_000_000]])
    assert explorer.compare(graph("y = Identity(x)", x="float[] x"), {"y": x + np.float32([0, 1])}, {"x": x}).agrees


def test_a_forecast_is_not_safe_if_it_rounds_a_column_of_ids():
    model = graph("c = Cast<to = 1>(ids) y = Concat<axis = 1>(x, c)", x="float[n, 1] x, int64[n, 1] ids")
    assert model.forecast({"x": [[0.3], [0.7]], "ids": [[2047], [5]]}).safe
    assert not model.forecast({"x": [[0.3], [0.7]], "ids": [[2049], [5]]}).safe


@pytest.mark.parametrize("length", [100, 400])
def test_a_transform_whose_length_is_no_power_of_two_agrees(length):
    model = graph("y = DFT(x)", x="float[1, n, 1] x")
    assert explorer.compare(model, "onnxruntime", {"x": np.sin(np.arange(length, dtype="f"))[None, :, None]}).agrees


def test_iterations_that_onnxruntime_did_not_compute_are_not_compared():
    model = from_text(GROWING % ("Neg", ""))
    for trips, expected in ((10, []), (30, [("r",)])):
        comparison = explorer.compare(model, "onnxruntime", {"x": [1, 2], "k": trips})
        assert comparison.agrees
        assert [note.names for note in comparison.notes if note.kind == "iterations_missing"] == expected


def test_a_comparison_keeps_the_saved_tensors_as_they_were():
    saved = -ONES["x"]
    comparison = explorer.compare(vector("y = Neg(x)"), {"y": saved}, ONES)
    saved[:] = 9
    assert comparison.tensors("y")[1].tolist() == [-1, -1, -1]

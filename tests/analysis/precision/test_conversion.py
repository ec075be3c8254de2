"""The mixed-precision model of a forecast. Each one is saved, checked by onnx, and run by onnxruntime."""

import os
import subprocess
import sys
import threading

import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from explorer.cancellation import Cancelled, CancelToken
from explorer.engines.ort import whole_model
from tests.formats.openvino.nets import Net
from tests.support.corpus import case
from tests.support.models import from_text

X = np.array([0.3, -1.7, 2.9], np.float32)
NORM = """g (float[n] x) => (float[n] y) {
    [shift] h = Neg(x)  [square] s = Mul(h, h)  [mean] m = ReduceMean(s)  [root] r = Sqrt(m)  [scale] y = Div(h, r)
}"""


@pytest.fixture
def convert(tmp_path):
    def convert(model, inputs, **options):
        """Returns the converted model, once onnxruntime has found it to be within the promised error."""
        forecast = model.forecast(inputs, **options)
        assert forecast.confirmed_on == "onnxruntime", forecast
        forecast.convert().save(tmp_path / "half.onnx")
        model.save(tmp_path / "full.onnx")
        onnx.checker.check_model(tmp_path / "half.onnx", full_check=True)
        runs = [onnxruntime.InferenceSession(tmp_path / name).run(None, inputs) for name in ("half.onnx", "full.onnx")]
        for name, actual, expected in zip(model.outputs, *runs, strict=True):
            actual, expected = np.asarray(actual), np.asarray(expected)
            assert actual.dtype == expected.dtype
            error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
            assert error <= forecast.errors_if_kept[name] + 1e-6 and error <= forecast.tolerance
        converted = explorer.load(tmp_path / "half.onnx")
        assert (converted.inputs, converted.outputs) == (model.inputs, model.outputs)
        return converted

    return convert


def dtypes(model, *nodes):
    """The dtype of each node's first result."""
    facts = model.infer()
    return [facts[model.network.node(node).outputs[0]].dtype.name for node in nodes]


def test_kept_nodes_read_each_other_without_casts(convert):
    converted = convert(from_text(NORM), {"x": X * 200})
    assert " ".join(node.op_type for node in converted.nodes) == "Cast Neg Cast Mul ReduceMean Sqrt Cast Div Cast"
    assert dtypes(converted, "shift", "square", "mean", "root", "scale") == ["float16", *["float32"] * 3, "float16"]


def test_the_models_own_cast_makes_no_pair_between_kept_nodes(convert):
    model = from_text("g (float[n] x) => (float[n] y) { [a] h = Sin(x)  [same] f = Cast<to = 1>(h)  [b] y = Cos(f) }")
    assert dtypes(convert(model, {"x": X}, keep=["a", "b"]), "a", "same", "b") == ["float32"] * 3


def test_a_weight_is_narrowed_unless_a_kept_node_shares_it(convert):
    model = from_text("""g (float[3] x) => (float[3] y) <float[3] shared = {0.1, 0.2, 0.3}, float[3] own = {1, 2, 3}> {
        [kept] a = Mul(x, shared)  b = Add(a, shared)  y = Mul(b, own) }""")
    values = convert(model, {"x": X}, keep="kept").network.values
    assert values["own"].weight.dtype == np.float16
    np.testing.assert_array_equal(values["shared"].weight.array, np.float32([0.1, 0.2, 0.3]))


def test_an_output_that_other_nodes_read_and_an_input_with_a_default(convert):
    model = from_text("""g (float[3] x, float[3] k) => (float[3] a, float[3] y) <float[3] k = {1, 2, 3}> {
        [first] a = Mul(x, k)  [kept] b = Sin(a)  y = Add(a, b) }""")
    converted = convert(model, {"x": X}, keep="kept")
    assert dtypes(converted, "first") == ["float16"] and converted.run({"x": X, "k": X})["a"].dtype == np.float32


LOOP = """g (float[3] x, int64 n, bool c) => (float[3] y, float[m, 3] seen) <float k = {2}> {
    [before] h = Abs(x)
    [loop] last, seen = Loop<body = b (int64 i, bool go, float[3] v) => (bool on, float[3] w, float[3] s) {
        on = Identity(go)
        [step] w = Mul(v, k)
        [choice] s = If<then_branch = t () => (float[3] p) { [inner] p = Sin(h) },
                        else_branch = e () => (float[3] q) { q = Constant<value = float[3] {1, 2, 3}>() }>(c)
    }>(n, "", h)
    [log] y = Log(last) }"""


@pytest.mark.parametrize(("trips", "carried"), [(3, "float16"), (20, "float32")])
def test_bodies_are_converted_but_for_what_overflows(convert, trips, carried):
    converted = convert(from_text(LOOP), {"x": X, "n": np.array(trips), "c": np.array(True)})
    assert dtypes(converted, "loop", "step", "choice", "inner") == [carried, carried, "float16", "float16"]


def test_a_branch_that_did_not_run_is_named_and_keeps_its_large_constant(convert):
    model = from_text("""g (float[3] x, bool c) => (float[3] y) <float big = {1e9}> {
        y = If<then_branch = t () => (float[3] p) { p = Neg(x) },
               else_branch = e () => (float[3] q) { q = Div(x, big) }>(c) }""")
    inputs = {"x": X, "c": np.array(True)}
    assert [note.kind for note in model.forecast(inputs).notes] == ["not_reached"]
    assert convert(model, inputs).network.values["big"].weight.array == np.float32(1e9)


def test_each_call_of_a_function_gets_its_own_precision(convert):
    model = from_text(
        """g (float[n] x) => (float[n] small, float[n] large) <float k = {300}> {
            [one] small = my.Length(x)  h = Mul(x, k)  [two] large = my.Length(h) }
        <domain: "my", opset_import: ["": 21, "my": 1]> Length (v) => (r) { [call] s = my.Square(v)  [root] r = Sqrt(s) }
        <domain: "my", opset_import: ["": 21]> Square (v) => (s) { [square] s = Mul(v, v) }""",
        my=1,
    )
    converted = convert(model, {"x": X})
    assert dtypes(converted, *(node for node in converted.nodes if node.op_type == "Sqrt")) == ["float16", "float32"]


@pytest.mark.parametrize(
    "nodes",
    [
        "k = Constant<value_floats = [1.0, 2.0]>()  y = Resize(h, , k)",
        "s = Shape(h)  z = ConstantOfShape(s)  y = Add(h, z)",
        "s = Shape(h)  z = ConstantOfShape<value = float[1] {0.5}>(s)  y = Add(h, z)",
        "e = EyeLike<dtype = 1>(h)  y = Add(h, e)",
        "i = ArgMax(h)  f = Cast<to = 1>(i)  g = CastLike(i, h)  y = Sum(h, f, g)",
        "d = Cast<to = 11>(h)  e = Exp(d)  y = Cast<to = 1>(e)",
        "s = SequenceConstruct(h, h)  y = ConcatFromSequence<axis = 0>(s)",
        "q, s, z = DynamicQuantizeLinear(h)  y = DequantizeLinear(q, s, z)",
        "k = Constant<value = float[3] {1, 2, 3}>()  a, m = LayerNormalization(h, k)  y = Add(a, m)",
        "y = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(h)",
    ],
)
def test_ops_and_attributes_that_state_or_need_float32(convert, nodes):
    model = from_text(f"g (float[1, 3] x) => (float[a, b] y) {{ [first] h = Neg(x)  {nodes} }}", ai_onnx_ml=3)
    assert dtypes(convert(model, {"x": X[None]}), "first") == ["float16"]


def test_sizes_are_not_rounded_for_larger_inputs(convert):
    model = from_text("""g (float[n] x) => (float[m] y) <float half = {0.5}, int64[1] zero = {0}> {
        s = Shape(x)  f = Cast<to = 1>(s)  h = Mul(f, half)  end = Cast<to = 7>(h)  y = Slice(x, zero, end) }""")
    assert convert(model, {"x": X}).run({"x": np.ones(10_006, np.float32)})["y"].shape == (5003,)


@pytest.mark.parametrize("name", ["vit_legacy", "unet_dynamo"])
def test_exported_models(convert, name):
    model = explorer.load(case(name).path)
    weights = [value.weight for value in convert(model, case(name).inputs).network.values.values() if value.weight]
    assert sum(each.array.size for each in weights if each.dtype == np.float16) > 0.9 * model.cost().parameters


def test_a_crash_of_onnxruntimes_optimiser_is_survived():
    """onnxruntime 1.32 crashes when it opens this model with every node in float16."""
    each = case("lstm_gru_legacy")
    forecast = explorer.load(each.path).forecast(each.inputs)
    assert forecast.safe and forecast.confirmed_on == "onnxruntime"
    assert bool(forecast.keep) == ("kept_for_runtime" in [note.kind for note in forecast.notes])


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, explorer\n"
        "multiprocessing.set_start_method('spawn')\n"
        "print(explorer.examples.load('scorer').forecast({'x': [[1, 2]]}).confirmed_on)\n"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment, check=True)
    assert done.stdout.split() == ["onnxruntime"]


def test_a_run_in_the_other_process_can_be_cancelled(monkeypatch):
    endless = from_text(
        """g (float x) => (float y) { y = Loop<body = b (int64 i, bool go, float a) => (bool on, float c) {
            on = Identity(go) c = Sin(a) }>("", "", x) }"""
    )
    token, send = CancelToken(), whole_model._send

    def send_and_cancel(process, message):
        send(process, message)
        if isinstance(message, tuple):
            threading.Thread(target=token.cancel).start()

    with monkeypatch.context() as patch, token.applied(), pytest.raises(Cancelled):
        patch.setattr(whole_model, "_send", send_and_cancel)
        whole_model.run_whole_model(endless.network, {"x": np.array(1, np.float32)})
    assert from_text(NORM).forecast({"x": X}).confirmed_on == "onnxruntime"


def test_the_converted_models_run_decides(monkeypatch):
    """A runtime whose float16 Sin is poor, which no simulation can know."""
    real = whole_model.run_whole_model

    def poor(network, *arguments):
        is_narrow = network.values[network.node("sine").outputs[0]].declared.dtype == np.float16
        return [{"y": run["y"] * (1.1 if is_narrow else 1)} for run in real(network, *arguments)]

    monkeypatch.setattr(whole_model, "run_whole_model", poor)
    forecast = from_text("g (float[n] x) => (y) { a = Neg(x)  [sine] b = Sin(a)  y = Abs(b) }").forecast({"x": X})
    assert not forecast.safe and forecast.errors["y"] == pytest.approx(0.1, abs=0.01)
    assert forecast.keep == ["sine"] and forecast.confirmed


def test_no_kept_node_can_be_dropped(monkeypatch):
    steps = " ".join(f"u{at} = Add(h{at}, k)  d{at} = Sub(u{at}, k)  h{at + 1} = Abs(d{at})" for at in range(12))
    model = from_text(f"g (float[n] h0) => (h12) {{ k = Constant<value = float {{1000}}>()  {steps} }}")
    forecast = model.forecast({"h0": X})
    assert forecast.minimal and [model.network.node(name).op_type for name in forecast.keep] == ["Add", "Sub"] * 12
    for name in forecast.keep[::8]:
        assert not model.forecast({"h0": X}, keep=set(forecast.keep) - {name}, max_runs=1).safe
    assert not model.forecast({"h0": X}, max_runs=3).minimal
    monkeypatch.setattr("explorer.analysis.precision.forecast._SEARCH_WORK", 1)  # as for a very large model
    stopped = model.forecast({"h0": X})
    assert stopped.confirmed and not stopped.minimal and stopped.notes[0].kind == "search_stopped"


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_without_onnxruntime_our_kernels_run_it(monkeypatch, dtype):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    forecast = from_text(NORM).forecast({"x": X}, dtype)
    converted, expected = forecast.convert(), -X / np.sqrt(np.mean(X * X))
    assert forecast.confirmed_on == "default" and dtypes(converted, "square") == [dtype]
    error = np.linalg.norm(converted.run({"x": X})["y"] - expected) / np.linalg.norm(expected)
    assert 0 < error <= forecast.errors_if_kept["y"] + 1e-6


def test_onnxruntime_cannot_judge_random_draws():
    forecast = from_text("g (float[n] x) => (y) { r = RandomUniformLike(x)  y = Add(x, r) }").forecast({"x": X})
    assert forecast.safe and forecast.confirmed_on == "default"
    assert [note.kind for note in forecast.notes] == ["not_run_on_onnxruntime"]


def test_only_a_confirmed_onnx_model_is_converted(tmp_path):
    with pytest.raises(explorer.ExplorerError, match="no confirmed model"):
        from_text("g (float[n] x) => (y) { y = Sqrt(x) }").forecast({"x": -np.abs(X)}).convert()
    net = Net()
    forecast = net.load(tmp_path, net.layer("Exp-1", net.parameter("x", shape=[3]))).forecast({"x": X})
    assert forecast.confirmed and forecast.confirmed_on is None
    with pytest.raises(explorer.ExplorerError, match="Only ONNX models can be converted"):
        forecast.convert()

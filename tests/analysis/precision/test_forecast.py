import copy
import tracemalloc

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16

import explorer
from explorer.evaluator.runner import observed_by
from tests.formats.openvino.nets import Net
from tests.formats.tensorflow.writing import floats, graph, loop
from tests.support.corpus import case
from tests.support.models import from_text, proto_from_text

NORM = """g (float[n] x) => (y) {
    [shift] h = Neg(x)  [square] s = Mul(h, h)  [mean] m = ReduceMean(s)  [root] r = Sqrt(m)  [scale] y = Div(h, r)
}"""
LARGE = {"x": floats(300, -500, 20)}


def places(findings):
    return [(each.node, each.iterations) for each in findings]


def test_an_overflow_is_named_where_it_starts_and_cured():
    forecast = from_text(NORM).forecast(LARGE)
    (found,) = forecast.overflows
    assert (found.node, found.value, found.amount) == ("square", "s", 250_000)
    assert not forecast.safe and forecast.errors == {"y": 1.0}
    assert forecast.keep == ["square", "mean", "root"] and forecast.confirmed and forecast.errors_if_kept["y"] < 1e-3
    assert "2.5e+05 becomes infinite" in repr(forecast) and "square" in forecast._repr_html_()


def test_keeping_the_list_is_safe_and_keeping_less_is_not():
    model = from_text(NORM)
    assert model.forecast(LARGE, keep=["square", "mean", "root"]).safe
    fewer = model.forecast(LARGE, keep=["square", "mean"])
    assert not fewer.safe and places(fewer.overflows) == [("root", ())]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_the_error_is_that_of_arithmetic_in_that_dtype(dtype):
    model = from_text("g (float[n] x) => (y) <float k = {0.3}> { a = Mul(x, k)  b = Add(a, x)  y = Div(b, k) }")
    x, k = np.random.default_rng(0).normal(size=50).astype(np.float32), np.float32(0.3)
    exact, narrow = (x * k + x) / k, (x.astype(dtype) * dtype(k) + x.astype(dtype)) / dtype(k)
    forecast = model.forecast({"x": x}, dtype)
    assert forecast.errors["y"] == pytest.approx(np.linalg.norm(narrow.astype(float) - exact) / np.linalg.norm(exact))
    assert (forecast.safe, forecast.keep, forecast.overflows) == (True, [], [])


def test_bfloat16_has_the_range_that_float16_lacks():
    assert from_text(NORM).forecast(LARGE, "bfloat16").safe


def test_one_overflow_does_not_hide_the_next():
    model = from_text("g (float[n] x) => (y) { [one] a = Exp(x)  b = Log(a)  [two] c = Exp(b)  y = Log(c) }")
    assert places(model.forecast({"x": floats(12)}).overflows) == [("one", ()), ("two", ())]


def test_a_weight_that_overflows_is_laid_at_its_reader_even_in_a_function():
    model = from_text(
        """g (float[n] x) => (y) <float lowest = {-3e38}> { y = my.Mask(x, lowest) }
        <domain: "my", opset_import: ["": 21]> Mask (v, k) => (r) { [mask] r = Mul(v, k) }""",
        my=1,
    )
    forecast = model.forecast({"x": floats(0, 0)})
    assert [(each.node, each.value) for each in forecast.overflows] == [("mask", "k")] and forecast.keep == ["mask"]


def test_an_infinity_that_is_there_anyway_is_no_overflow():
    assert from_text("g (float[n] x) => (y) { y = Log(x) }").forecast({"x": floats(0, -1, 2)}).safe


def test_an_epsilon_that_underflows():
    model = from_text("g (float[n] x) => (y) <float eps = {1e-12}> { [add] a = Add(x, eps)  [log] y = Log(a) }")
    forecast = model.forecast({"x": floats(0, 1)})
    assert [(each.node, each.value, each.amount) for each in forecast.underflows] == [
        ("add", "eps", 1),
        ("add", "a", 0.5),
    ]
    assert (forecast.losses[0].node, forecast.losses[0].amount) == ("log", np.inf)
    assert forecast.keep == ["add", "log"] and forecast.confirmed


def test_a_cancellation_loses_most_and_its_operands_are_kept():
    padding = "  ".join(f"p{at + 1} = Tanh(p{at})" for at in range(12))
    model = from_text(
        f"g (float[n] x) => (p12) <float k = {{1000}}> {{ h = Sin(x)  [up] u = Add(h, k)  [down] p0 = Sub(u, k)  {padding} }}"
    )
    forecast = model.forecast({"x": floats(0.1, 0.3, 0.7)})
    assert forecast.losses[0].node == "down" and not forecast.overflows
    assert forecast.keep == ["up", "down"] and forecast.confirmed
    hurried = model.forecast({"x": floats(0.1, 0.3, 0.7)}, max_runs=1)
    assert hurried.confirmed and len(hurried.keep) > 2 and "max_runs" in hurried.notes[0]


REPEAT = 'g (float x, int64 n) => (y) <float k = {%s}> { y = Loop<body = b (i, go, v) => (go, w) { [step] w = %s(v, k) }>(n, "", x) }'


def test_the_iteration_is_named():
    (over,) = from_text(REPEAT % (2, "Mul")).forecast({"x": 1, "n": 20}).overflows
    assert (over.node, over.iterations, over.times) == ("step", (15,), 5)
    (under,) = from_text(REPEAT % (0.5, "Mul")).forecast({"x": 1, "n": 30}).underflows
    assert (under.node, under.iterations) == ("step", (24,))  # 2**-24 is the least that float16 holds


def test_a_sum_that_stalls_is_kept():
    forecast = from_text(REPEAT % (1, "Add")).forecast({"x": 200, "n": 100}, "bfloat16")
    assert (
        forecast.errors["y"] == pytest.approx(44 / 300) and forecast.keep == ["Loop#0", "step"] and forecast.confirmed
    )


def test_a_loop_that_would_never_end():
    model = from_text("""g (float x) => (y) <float one = {1}, float end = {2060}, bool yes = {1}> {
        y = Loop<body = b (i, go, v) => (more, w) { [count] w = Add(v, one)  more = Less(w, end) }>("", yes, x) }""")
    forecast = model.forecast({"x": 2040})
    assert "still at" in forecast.failure and forecast.errors == {"y": np.inf}
    # Less must be kept too: it would round 2059 up to 2060, and end the loop one trip early.
    assert forecast.keep == ["Loop#0", "count", "Less#1"] and forecast.confirmed and "does not finish" in repr(forecast)


def test_a_loop_that_carries_a_large_value_must_be_kept_too():
    model, inputs = from_text(REPEAT % (2, "Mul")), {"x": 1, "n": 20}
    assert model.forecast(inputs).keep == ["Loop#0", "step"] and model.forecast(inputs, keep="Loop#0").safe
    body_only = model.forecast(inputs, keep="step")
    assert (body_only.safe, body_only.errors, body_only.keep) == (False, {"y": np.inf}, ["Loop#0", "step"])


def test_a_constant_that_a_branch_gives_out_overflows():
    model = from_text("""g (bool c, float x) => (y) {
        [choice] y = If<then_branch = t () => (p) { p = Constant<value = float {1e9}>() }, else_branch = e () => (q) { q = Neg(x) }>(c) }""")
    forecast = model.forecast({"c": True, "x": 1})
    assert (places(forecast.overflows), forecast.keep, forecast.confirmed) == ([("choice", ())], ["choice"], True)


def test_it_says_what_curing_only_the_overflows_would_leave():
    model = from_text("""g (float[n] x) => (y) <float k = {1000}> {
        [square] s = Mul(k, k) [root] r = Sqrt(s) [up] u = Add(x, r) [down] y = Sub(u, k) }""")
    forecast = model.forecast({"x": floats(0.125)})
    assert forecast.keep == ["square", "root", "up", "down"]
    assert "by keeping 2 nodes, which leaves a relative error of 1." in forecast.notes[0]


def converted_run(proto, keep, inputs):
    """In onnxruntime, after its own conversion, less the casts that it puts between two nodes that are kept."""
    narrow = convert_float_to_float16(copy.deepcopy(proto), keep_io_types=True, node_block_list=keep)
    casts = {node.output[0]: node for node in narrow.graph.node if node.op_type == "Cast"}
    for cast in casts.values():
        cast.input[0] = casts.get(cast.input[0], cast).input[0]
    return onnxruntime.InferenceSession(narrow.SerializeToString()).run(None, inputs)[0]


def test_the_list_cures_a_real_conversion():
    proto = proto_from_text("""g (float[2] x, int64 n) => (float[2] y) {
        [loop] last = Loop<body = b (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
            [again] on = Identity(go) [double] w = Add(v, v) }>(n, "", x)
        [log] l = Log(last) [negate] y = Neg(l) }""")
    inputs = {"x": floats(1, 3), "n": np.array(20)}
    forecast = explorer.load(proto).forecast(inputs)
    assert forecast.keep == ["loop", "double", "log"] and forecast.confirmed
    assert np.isinf(converted_run(proto, [], inputs)).all()
    assert np.allclose(converted_run(proto, forecast.keep, inputs), -np.log(inputs["x"] * 2**20), rtol=1e-3)


def test_a_label_must_stay_the_same():
    forecast = from_text("g (float[n] x) => (y) { [pick] y = ArgMax(x) }").forecast(
        {"x": floats(*[0] * 200, 1, 1.0001)}
    )
    assert not forecast.safe and forecast.keep == ["pick"]


def test_in_a_tensorflow_frame():
    model = graph("x = Placeholder() f[2]" + loop("Add(y, y)")).extract("out:0")
    forecast = model.forecast({"x:0": floats(1, 0), "n:0": 18})
    assert places(forecast.overflows) == [("step", (15,))] and "step" in forecast.keep and forecast.confirmed


def test_in_openvino(tmp_path):
    net = Net()
    power = net.layer("Exp-1", net.parameter("x", shape=[2]), name="power")
    forecast = net.load(tmp_path, net.layer("Log-1", power, name="y")).forecast({"x": floats(1, 12)})
    assert places(forecast.overflows) == [("power", ())] and forecast.keep == ["power", "y"] and forecast.confirmed


@pytest.mark.parametrize("name", ["resnet_legacy", "vit_legacy", "unet_dynamo"])
def test_an_overflow_planted_in_the_corpus_is_found(name):
    proto = onnx.load(case(name).path)
    assert explorer.load(proto).forecast(case(name).inputs).safe
    layers = [at for at, node in enumerate(proto.graph.node) if node.op_type in ("Conv", "MatMul")]
    place = layers[len(layers) // 2]
    result, proto.graph.node[place].output[0] = proto.graph.node[place].output[0], "raw"
    proto.graph.initializer.append(numpy_helper.from_array(np.float32(6e4), "gain"))
    planted = [("Mul", "raw", "a"), ("Mul", "a", "b"), ("Div", "b", "c"), ("Div", "c", result)]
    for at, (op_type, source, target) in enumerate(planted):
        proto.graph.node.insert(
            place + 1 + at, onnx.helper.make_node(op_type, [source, "gain"], [target], f"planted{at}")
        )
    forecast = explorer.load(proto).forecast(case(name).inputs)
    assert forecast.overflows[0].node in ("planted0", "planted1") and forecast.confirmed
    assert {"planted1", "planted2"} <= set(forecast.keep) <= {f"planted{at}" for at in range(4)}


def test_the_overlay_leads_to_the_iteration():
    overlay = from_text(REPEAT % (2, "Mul")).forecast({"x": 1, "n": 20}).overlay()
    assert (overlay.rows[0].node, overlay.rows[0].value, overlay.rows[0].iterations) == ("step", "w", (15,))
    assert overlay.colouring.legend[overlay.colouring.places["step"]].label == "overflows"


def test_it_can_be_cancelled_during_the_search():
    calls = iter(range(8))

    def cancel(machine):
        if next(calls, None) is None:
            raise KeyboardInterrupt

    with observed_by(cancel), pytest.raises(KeyboardInterrupt):
        from_text(NORM).forecast(LARGE, tolerance=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "int8"}, "'float16' or 'bfloat16'"),
        ({"dtype": object()}, "'float16' or 'bfloat16'"),
        ({"tolerance": -1}, "tolerance"),
        ({"keep": ["sqare"]}, "Did you mean 'square'"),
        ({"inputs": {}}, "No value was given"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        from_text(NORM).forecast(**{"inputs": LARGE, **options})


def test_handles_are_not_losses():
    each = case("v1_dynamic_rnn_lstm")
    forecast = explorer.load(each.path).forecast(each.inputs)
    assert forecast.losses and all(np.isfinite(loss.amount) for loss in forecast.losses)


@pytest.mark.parametrize("body", ["y = Cast<to = 1>(x)", "f = Cast<to = 1>(x) y = SequenceConstruct(f)"])
def test_an_id_in_a_float_must_stay_the_same(body):
    forecast = from_text(f"g (int64[n] x) => (y) {{ {body} }}").forecast({"x": [30001]})
    assert not forecast.safe and forecast.confirmed and "whole numbers" in repr(forecast)


def test_round_inputs_do_not_make_ids():
    assert from_text("g (float[n] x) => (y) { y = Mul(x, x) }").forecast({"x": floats(101, 203)}).safe


def test_a_loop_that_ends_early_is_not_safe():
    model = from_text("""g (float x) => (y) <float one = {1}, float end = {2001.25}, bool yes = {1}> {
        y = Loop<body = b (i, go, v) => (more, w) { w = Add(v, one)  more = Less(w, end) }>("", yes, x) }""")
    forecast = model.forecast({"x": 1990})
    assert forecast.errors["y"] < 1e-3 and not forecast.safe and forecast.confirmed
    assert "goes another way" in repr(forecast)


def test_a_constant_output_overflows():
    model = from_text("g (float x) => (y, k) { y = Neg(x) [big] k = Constant<value = float {1e9}>() }")
    forecast = model.forecast({"x": 1})
    assert (forecast.safe, forecast.keep, forecast.confirmed) == (False, ["big"], True)


def test_large_weights_are_not_all_held_rounded():
    layers, weight = 24, np.eye(512, dtype=np.float32)
    chain = " ".join(f"h{at + 1} = MatMul(h{at}, w{at})" for at in range(layers))
    proto = proto_from_text(f"g (float[1, 512] h0) => (h{layers}) {{ {chain} }}")
    proto.graph.initializer.extend(numpy_helper.from_array(weight, f"w{at}") for at in range(layers))
    model, inputs = explorer.load(proto), {"h0": weight[:1]}
    model.run(inputs)
    tracemalloc.start()
    assert model.forecast(inputs).safe
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < layers * weight.nbytes / 3


def test_stored_state_is_rounded():
    model = graph("""
        x = Placeholder() f[]
        start = Const() 2048.0
        total = VariableV2() f[]
        reset = Assign(total, start)
        first = AssignAdd(reset, x)
        second = AssignAdd(first, x)
        y = Identity(second)""")
    # In float16, 2048 + 1 is 2048 again, twice over.
    assert model.forecast({"x:0": 1}).errors["y:0"] == pytest.approx(2 / 2050)

"""The onnxruntime engine, against whole-graph runs of onnxruntime."""

import sys

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from explorer.errors import InputError, NodeError
from explorer.inputs.preparation import same_data
from explorer.notes import collected_notes
from tests.engines.models import CODES, LOOP, RANDOM, X, four_bit_layer, parse, whole_graph
from tests.support.corpus import cases


def on_runtime(source, providers=None):
    return explorer.load(source).with_engine("onnxruntime", providers)


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_a_loop_has_the_runtimes_bits_forwards_and_backwards():
    inputs = {"x": X, "n": np.array(6)}
    y, every = whole_graph(LOOP).run(None, inputs)
    model = on_runtime(LOOP)
    assert_same_bits(model.run(inputs)["y"], y)
    assert_same_bits(model.session().run(inputs)["all"], every)
    assert not np.array_equal(model.with_engine("default").run(inputs)["y"], y)
    debugger = model.debug(inputs, memory=1)
    debugger.resume()
    for iteration in reversed(range(6)):
        assert_same_bits(debugger.value("e", iteration), every[iteration])


def test_an_edited_weight_gives_the_bits_of_a_model_that_stores_it():
    before, after = (whole_graph(four_bit_layer(codes)).run(None, {"x": X})[0] for codes in CODES)
    model = on_runtime(four_bit_layer(CODES[0]))
    debugger = model.debug({"x": X})
    assert_same_bits(debugger.value("y"), before)
    debugger.set("w", CODES[1])
    assert_same_bits(debugger.value("y"), after)
    assert_same_bits(model.run({"x": X})["y"], before)


def test_an_edited_constant_and_an_overridden_default_are_read():
    text = (
        "g (float[2] x, float[2] d) => (float[2] y) { k = Constant<value = float {2}>()  p = Mul(x, k)  y = Add(p, d) }"
    )
    model, x = on_runtime(parse(text, d=np.ones(2, np.float32))), [1, 2]
    assert model.run({"x": x})["y"].tolist() == [3, 5]
    assert model.run({"x": x, "d": [0, 10]})["y"].tolist() == [2, 14]
    debugger = model.debug({"x": x})
    debugger.step()
    debugger.set("k", 3)
    assert debugger.value("y").tolist() == [4, 7]


def test_weights_that_are_passed_to_a_function_are_initializers():
    proto = four_bit_layer(CODES[0])
    layer = onnx.helper.make_function("my", "F", ["x", "w", "s"], ["y"], proto.graph.node, proto.opset_import)
    proto.functions.append(layer)
    proto.graph.node[0].CopyFrom(onnx.helper.make_node("F", ["x", "w", "s"], ["y"], domain="my"))
    assert_same_bits(on_runtime(proto).run({"x": X})["y"], whole_graph(proto).run(None, {"x": X})[0])


def random_loop(draw):
    return parse(
        f"""g (float[3, 64] x, int64 n) => (float[n, 3, 64] all) <float p = {{0.5}}, bool yes = {{1}}> {{
            all = Loop(n, yes) <body = b (int64 i, bool c) => (bool c2, float[3, 64] r) {{
                c2 = Identity(c)  r = {draw} }}> }}"""
    )


@pytest.mark.parametrize("draw", ["RandomNormalLike{}(x)", "RandomUniformLike{}(x)", "Dropout{}(x, p, yes)"])
@pytest.mark.parametrize("is_seeded", [False, True])
def test_random_ops_repeat_their_draws(draw, is_seeded):
    seed = "<seed = 7>" if draw.startswith("Dropout") else "<seed = 7.0>"
    proto, inputs = random_loop(draw.format(seed * is_seeded)), {"x": X, "n": np.array(4)}
    model = on_runtime(proto)
    every = model.run(inputs)["all"]
    assert len({each.tobytes() for each in every}) == 4
    debugger = model.debug(inputs, memory=1)
    for iteration in (3, 0, 2, 1):
        assert_same_bits(debugger.value("r", iteration), every[iteration])
    if is_seeded:
        assert_same_bits(every, whole_graph(proto).run(None, inputs)[0])
    else:
        assert not np.array_equal(model.run(inputs, seed=1)["all"], every)


def test_sequences_strings_maps_and_omitted_values():
    proto = parse(
        """g (float[3, 64] x, string[2] s) => (float[4, 64] y, string[2] t, float[3, 64] n, float[3, 1] spread) {
            parts = SplitToSequence(x)  last = SequenceAt(parts, at)  more = SequenceInsert(parts, last)
            y = ConcatFromSequence<axis = 0>(more)  t = StringConcat(s, suffix)
            clipped = Clip(x, , top)  n, , spread = LayerNormalization(clipped, scale) }""",
        at=np.array(-1),
        suffix=np.array("é", object),
        top=np.array(1, np.float32),
        scale=X[0],
    )
    inputs = {"x": X, "s": np.array(["a", "b"], object)}
    for actual, expected in zip(
        on_runtime(proto).run(inputs).values(), whole_graph(proto).run(None, inputs), strict=True
    ):
        assert_same_bits(actual, expected)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn])
def test_types_that_numpy_lacks_as_external_weights_and_as_values(dtype, tmp_path):
    code, weight = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), RANDOM.integers(0, 8, (99, 101)).astype(dtype)
    proto = parse(
        f"""g (float[99, 101] x) => (float[99, 101] y) {{
            v = Cast<to = 1>(w)  narrow = Cast<to = {code}>(x)  u = Cast<to = 1>(narrow)  y = Add(u, v) }}""",
        w=weight,
    )
    x = RANDOM.integers(0, 8, (99, 101)).astype(np.float32)
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True)
    results = on_runtime(tmp_path / "m.onnx").run(x, ["narrow", "y"])
    assert_same_bits(results["narrow"], x.astype(dtype))
    assert_same_bits(results["y"], x + weight.astype(np.float32))


def test_float16_is_rounded_at_each_node_and_the_user_is_told():
    proto = parse("g (float16[1] x) => (float16[1] y) { big = Exp(x)  y = Log(big) }")
    inputs = {"x": np.array([12], np.float16)}
    with pytest.warns(UserWarning, match="whole-graph run drops the casts"):
        model = on_runtime(proto)
    assert np.isinf(model.run(inputs)["y"]) and whole_graph(proto).run(None, inputs)[0] == 12
    assert "float16" in model.engine_notes[0] and "fuses nodes" in repr(model)


def test_a_node_that_the_runtime_lacks_fails_and_does_not_get_our_numbers():
    model = explorer.load(parse("g (double[2] x) => (double[2] y) { y = Atanh(x) }"))
    assert model.run([0.0, 0.0])["y"].tolist() == [0, 0]
    with pytest.raises(NodeError, match=r"onnxruntime cannot run it: .*implementation") as raised:
        model.with_engine("onnxruntime").run([0.0, 0.0])
    assert not raised.value.is_model_fault


def test_a_failure_has_the_runtimes_message_and_can_be_repaired():
    model = on_runtime(parse("g (float[3] x, int64 i) => (float y) { y = Gather(x, i) }"))
    with pytest.raises(NodeError, match="onnxruntime says: indices element out of data bounds") as raised:
        model.run({"x": [1, 2, 3], "i": 5})
    assert raised.value.is_model_fault
    debugger = model.debug({"x": [1, 2, 3], "i": 5})
    debugger.resume()
    debugger.set("i", 1)
    assert debugger.value("y") == 2


def test_the_memory_limits_hold(limits):
    model = on_runtime(parse("g (int64[1] n) => (float[?] y) { a = ConstantOfShape(n)  b = Exp(a)  y = Add(a, b) }"))
    with pytest.raises(NodeError, match="tensor_bytes"):
        model.run({"n": [2**50]})
    limits.live_bytes = "1 MB"
    with pytest.raises(NodeError, match="live_bytes"):
        model.run({"n": [100_000]})


def test_experiments_on_a_node_use_the_runtimes_kernel(monkeypatch):
    proto = parse("g (float[3, 64] x) => (float[3, 64] y) { [root] h = Sqrt(x)  y = Softmax(h) }")
    model = on_runtime(proto)
    calls = []
    monkeypatch.setattr(type(model.nodes[1].op), "run", lambda *operands: calls.append(operands))
    debugger = model.debug({"x": X})
    debugger.break_on_nan()
    assert debugger.resume().node.name == "root"
    assert debugger.resume().node.op_type == "Softmax" and "NaN" not in debugger.stop_reason
    assert "root" in str(debugger.origin("y", (0, 0)))
    assert model.forecast({"x": np.abs(X)}).safe and not calls


@pytest.mark.parametrize("case", cases("onnx"), ids=str)
def test_exported_models_have_the_bits_of_a_whole_graph_run(case):
    proto = onnx.load(case.path)
    with collected_notes():
        model, whole = on_runtime(proto), whole_graph(proto)
        for inputs, _ in case.runs[:2]:
            assert same_data(list(model.run(inputs).values()), whole.run(None, inputs))


def test_a_loop_that_a_whole_graph_run_would_stop_early_is_named():
    proto = parse(
        """g (int64 n) => (int64[?] all) { [count] all = Loop(n, "") <body = b (int64 i, bool c) => (bool go, int64 j) {
            go = Less(i, i)  j = Identity(i) }> }"""
    )
    with pytest.warns(UserWarning, match="'count'. A whole-graph run obeys it"):
        model = on_runtime(proto)
    assert len(model.run(3)["all"]) == 3 > len(whole_graph(proto).run(None, {"n": np.array(3)})[0])


def test_derived_models_keep_the_engine():
    model = on_runtime(LOOP)
    assert model.fold().engine == model.extract("y").engine == "onnxruntime"
    assert explorer.load(LOOP).engine == "default"


def test_a_missing_provider_is_named():
    with pytest.raises(InputError, match="NoSuchProvider is not in this build"):
        on_runtime(LOOP, ["NoSuchProvider"])
    with pytest.warns(UserWarning, match="NoSuchProvider is not .* runs on CPUExecutionProvider"):
        model = on_runtime(LOOP, [("NoSuchProvider", {"device_id": 0}), "CPUExecutionProvider"])
    assert model.engine_notes[0].kind == "provider_missing"


@pytest.mark.skipif("AzureExecutionProvider" not in onnxruntime.get_available_providers(), reason="needs two providers")
def test_nodes_that_fall_back_to_the_cpu_are_named():
    model = on_runtime(
        parse("g (float[1] x) => (float[1] y) { [a] h = Neg(x)  [b] y = Abs(h) }"), "AzureExecutionProvider"
    )
    with collected_notes() as notes:  # this provider has no kernels at all
        assert model.run([2.0])["y"] == 2
    assert len(notes) == 1 and "Neg 'a' falls back from AzureExecutionProvider" in notes[0]
    assert (model.engine_notes[0].kind, model.engine_notes[0].names) == ("provider_fallback", ("a", "b"))
    assert "CPUExecutionProvider, as a fallback" in model.runtime_of("b")


@pytest.mark.parametrize(
    ("example", "arguments", "message"),
    [
        ("scorer", ["onnxruntim"], "Did you mean 'onnxruntime'"),
        ("scorer", ["onnxruntime", []], "`providers` is a list"),
        ("scorer", ["default", ["CPUExecutionProvider"]], "settings of the engine 'onnxruntime'"),
        ("doubling_openvino", ["onnxruntime"], "runs only ONNX models"),
    ],
)
def test_bad_arguments(example, arguments, message):
    with pytest.raises(InputError, match=message):
        explorer.examples.load(example).with_engine(*arguments)


def test_state_ops_that_the_runtime_does_not_know_are_named():
    with pytest.warns(UserWarning, match="do not run on onnxruntime"):
        session = explorer.examples.load("tally_tract").with_engine("onnxruntime").session()
    assert [float(session.run({"x": 2})["y"]) for _ in range(3)] == [2, 4, 6]


INVERSE = parse("g (float[2, 2] x) => (float[2, 2] y) { [invert] h = com.microsoft.Inverse(x)  [flip] y = Neg(h) }")


def test_an_op_without_a_kernel_runs_on_the_runtime_and_is_labelled():
    model, x = explorer.load(INVERSE), X[:2, :2].copy()
    assert_same_bits(model.run(x)["y"], whole_graph(INVERSE).run(None, {"x": x})[0])
    assert [model.runtime_of(node) for node in model.nodes] == ["onnxruntime", ""]
    assert model.engine_notes[0].names == ("invert",) and "run on onnxruntime" in repr(model)


def test_without_the_runtime(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    model = explorer.load(INVERSE)
    assert model.engines == ("default",) and not model.engine_notes
    with pytest.raises(NodeError, match="no kernel for it"):
        model.run(X[:2, :2])
    with pytest.raises(InputError, match="pip install"):
        model.with_engine("onnxruntime")

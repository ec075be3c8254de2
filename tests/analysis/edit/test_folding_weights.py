"""`fold` leaves quantised weights quantised, and mapped weights mapped."""

import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import explorer
from tests.support.models import proto_from_text
from tests.support.oracle import assert_same, onnxruntime_run

RANDOM = np.random.default_rng(0)
INT4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)


def with_weights(text, **weights):
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1, "my": 1]>{text}')
    proto.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return proto


@pytest.mark.parametrize("size", [4, 96], ids=["followed by the solver", "too large for the solver"])
@pytest.mark.parametrize(
    ("dtype", "unpacking"),
    [
        (np.int8, "w = DequantizeLinear(stored, s)"),
        (np.int8, "d = DequantizeLinear(stored, s) w = Transpose(d)"),
        (np.int8, "w = com.microsoft.DequantizeLinear(stored, s)"),
        (INT4, "w = DequantizeLinear(stored, s)"),
        (np.int32, "w = DequantizeLinear(stored, s)"),
        (np.float32, "q = QuantizeLinear(stored, s) w = DequantizeLinear(q, s)"),
        (np.float16, "w = Cast<to = 1>(stored)"),
        (np.int8, "c = Cast<to = 1>(stored) w = Mul(c, s)"),
        (np.int8, "i = Cast<to = 6>(stored) c = Cast<to = 1>(i) w = Mul(c, s)"),
    ],
)
def test_weights_stay_as_they_are_stored(dtype, unpacking, size, tmp_path):
    stored = RANDOM.integers(-7, 7, (size, size)).astype(dtype)
    text = f"g (float[n, {size}] x) => (y) <float s = {{0.1}}> {{ {unpacking} y = MatMul(x, w) }}"
    onnx.save(with_weights(text, stored=stored), tmp_path / "source.onnx")
    model = explorer.load(tmp_path / "source.onnx")
    inputs = {"x": RANDOM.standard_normal((2, size), np.float32)}
    model.fold(inputs).save(tmp_path / "folded.onnx")

    graph = onnx.load(tmp_path / "folded.onnx").graph
    assert [node.op_type for node in graph.node] == [node.op_type for node in model.nodes]
    assert max(map(numpy_helper.to_array, graph.initializer), key=np.size).dtype == dtype
    sessions = (onnxruntime.InferenceSession(tmp_path / name) for name in ("source.onnx", "folded.onnx"))
    np.testing.assert_equal(*(session.run(None, inputs) for session in sessions))


def test_the_shape_of_a_dequantised_weight_is_folded():
    text = "g () => (y) <float s = {0.1}> { w = DequantizeLinear(stored, s) y = Shape(w) }"
    assert not explorer.load(with_weights(text, stored=np.ones((2, 3), np.int8))).fold().nodes


def test_external_weights_are_not_read_by_folding_or_extracting_and_are_saved_whole(tmp_path):
    text = """g (float[n, 1024] x) => (y) <float two = {2}> {
        t = Transpose(a)  scaled = Mul(t, two)  h = MatMul(x, scaled)  same = Identity(b)  y = MatMul(h, same) }"""
    weights = {name: RANDOM.standard_normal((1024, 1024), np.float32) / 32 for name in "ab"}
    onnx.save(with_weights(text, **weights), tmp_path / "m.onnx", save_as_external_data=True)
    model = explorer.load(tmp_path / "m.onnx")
    tracemalloc.start()
    folded = model.fold().fold().extract("y")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weights["a"].nbytes
    assert [node.op_type for node in folded.nodes] == ["MatMul", "MatMul"]
    assert folded.network.values["same"].weight is model.network.values["b"].weight

    inputs = {"x": RANDOM.standard_normal((2, 1024), np.float32)}
    (tmp_path / "elsewhere").mkdir()
    folded.save(saved := tmp_path / "elsewhere/m.onnx")
    assert_same(onnxruntime_run(saved, inputs), onnxruntime_run(tmp_path / "m.onnx", inputs), atol=1e-4)


def test_an_external_tensor_in_a_function_comes_along(tmp_path):
    proto = with_weights("""g (float[2048] x) => (y) { y = my.Shift(x) }
        <domain: "my", opset_import: ["": 21]> Shift (a) => (b) { c = Constant<value = float {0}>() b = Add(a, c) }""")
    shift = np.arange(2048, dtype=np.float32)
    proto.functions[0].node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(shift, "shift"))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, convert_attribute=True)
    (tmp_path / "elsewhere").mkdir()
    explorer.load(tmp_path / "m.onnx").fold().save(saved := tmp_path / "elsewhere/m.onnx")
    np.testing.assert_array_equal(onnxruntime_run(saved, {"x": shift})["y"], 2 * shift)


@pytest.mark.parametrize("dtype", [INT4, np.int8])
def test_a_folded_model_with_large_weights_is_compared_with_onnxruntime(dtype):
    text = "g (float[2, 96] x) => (y) <float s = {0.1}> { w = DequantizeLinear(stored, s) y = MatMul(x, w) }"
    folded = explorer.load(with_weights(text, stored=RANDOM.integers(-7, 7, (96, 96)).astype(dtype))).fold()
    assert explorer.compare(folded, "onnxruntime", folded.sample_inputs()).agrees


def test_an_external_tensor_comes_along_from_a_function_that_is_never_called(tmp_path):
    proto = proto_from_text(
        """g (float[2] x) => (y) { y = Neg(x) }
        <domain: "local", opset_import: ["": 21]> Unused () => (k) { k = Constant<value = float[1] {0}>() }""",
        local=1,
    )
    stored = np.arange(5000, dtype=np.float32)
    proto.functions[0].node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(stored, "stored"))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="m.data", convert_attribute=True)
    model = explorer.load(tmp_path / "m.onnx")
    (tmp_path / "m.data").unlink()
    for each in (model, model.fold()):
        each.save(tmp_path / "saved.onnx")
        (function,) = onnx.load(tmp_path / "saved.onnx").functions
        assert np.array_equal(numpy_helper.to_array(function.node[0].attribute[0].t), stored)

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import explorer
from explorer.evaluator.runner import observed_by
from explorer.ops.base import custom
from tests.formats.openvino.nets import Net
from tests.formats.tensorflow.writing import text_of
from tests.support.corpus import case, cases
from tests.support.models import from_text, one_node
from tests.support.oracle import onnxruntime_run

MS = {"domain": "com.microsoft", "opset": 1}


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def codes(*shape):
    return ones(*shape, dtype=np.uint8)


def at(size, **sizes):
    """As a user reads an expression: it is Python."""
    return eval(str(size), {"broadcast": lambda *each: next((n for n in each if n != 1), 1), **sizes})


def counted(op_type, operands, **options):
    """The count of a run, which the expression in the symbols must give too."""
    proto, inputs = one_node(op_type, operands, symbolic=True, **options)
    model = explorer.load(proto)
    measured = model.cost(inputs)
    assert measured.seconds > 0 and at(model.cost().macs, **model.sizes(inputs)) == measured.macs
    return measured.macs


ONE, ZERO = np.array(1, np.float32), np.array(0, np.uint8)


@pytest.mark.parametrize(
    ("op_type", "operands", "options"),
    [
        ("MatMul", [ones(2, 1, 3, 4), ones(5, 4, 6)], {}),
        ("MatMul", [ones(4), ones(5, 4, 6)], {}),
        ("Gemm", [ones(4, 3), ones(5, 4)], {"transA": 1, "transB": 1}),
        ("Einsum", [ones(2, 3, 4), ones(2, 4, 5)], {"equation": "...ij,...jk"}),
        ("Conv", [ones(2, 6, 9, 8), ones(4, 3, 3, 2)], {"group": 2, "strides": [2, 1], "dilations": [1, 2]}),
        ("ConvTranspose", [ones(2, 6, 5), ones(6, 2, 3)], {"group": 3, "strides": [2]}),
        ("MatMulInteger", [codes(3, 4), codes(4, 5)], {}),
        ("ConvInteger", [codes(1, 2, 5, 5), codes(3, 2, 2, 2)], {}),
        ("QLinearMatMul", [codes(3, 4), ONE, ZERO, codes(4, 5), ONE, ZERO, ONE, ZERO], {}),
        ("QLinearConv", [codes(1, 2, 5, 5), ONE, ZERO, codes(3, 2, 2, 2), ONE, ZERO, ONE, ZERO], {}),
        ("FusedMatMul", [ones(2, 4, 3), ones(4, 5)], {"transA": 1, **MS}),
        ("FusedConv", [ones(1, 2, 5, 5), ones(3, 2, 2, 2)], {"activation": "Relu", **MS}),
        ("FusedGemm", [ones(3, 4), ones(4, 5)], {"activation": "Relu", **MS}),
        ("MatMulIntegerToFloat", [codes(3, 4), codes(4, 5), ONE, ONE], MS),
        ("QGemm", [codes(3, 4), ONE, ZERO, codes(4, 5), ONE, ZERO], MS),
    ],
)
def test_a_product_of_ones_adds_up_to_its_count_in_onnxruntime(op_type, operands, options):
    (result,) = onnxruntime_run(*one_node(op_type, operands, **options)).values()
    assert counted(op_type, operands, **options) == result.sum(dtype=np.int64)


TOTAL, LAST = np.array(7, np.int32), np.array([6], np.int32)


@pytest.mark.parametrize(
    ("op_type", "operands", "options", "expected"),
    [
        ("LSTM", [ones(5, 2, 3), ones(2, 16, 3), ones(2, 16, 4)], {"hidden_size": 4, "direction": "bidirectional"}, 5 * 2 * 2 * 16 * (3 + 4)),
        ("GRU", [ones(5, 2, 3), ones(1, 12, 3), ones(1, 12, 4)], {"hidden_size": 4}, 5 * 2 * 12 * (3 + 4)),
        ("Einsum", [ones(2, 3), ones(3, 4), ones(4, 5)], {"equation": "ij,jk,kl->il"}, 2 * 3 * 4 + 2 * 4 * 5),
        ("Einsum", [ones(2, 3)], {"equation": "ij->ji"}, 0),
        ("Attention", [ones(2, 4, 3, 8), ones(2, 2, 5, 8), ones(2, 2, 5, 6)], {"opset": 23}, 2 * 4 * 3 * 5 * (8 + 6)),
        ("Attention", [ones(2, 3, 8), ones(8, 12), ones(12)], {"num_heads": 2, **MS}, 2 * 3 * 8 * 12 + 2 * 3 * 3 * (4 + 4)),
        ("MultiHeadAttention", [ones(2, 3, 8), ones(2, 5, 8), ones(2, 5, 4)], {"num_heads": 2, **MS}, 2 * 3 * 5 * (8 + 4)),
        ("GroupQueryAttention", [ones(1, 1, 32), ones(1, 1, 16), ones(1, 1, 16), ones(1, 2, 6, 8), ones(1, 2, 6, 8), LAST, TOTAL], {"num_heads": 4, "kv_num_heads": 2, **MS}, 4 * 7 * (8 + 8)),
        ("DynamicQuantizeMatMul", [ones(3, 4), codes(4, 5), ONE], MS, 3 * 4 * 5),
        ("MatMulNBits", [ones(3, 32), codes(5, 2, 8), ones(10)], {"K": 32, "N": 5, "block_size": 16, **MS}, 3 * 32 * 5),
        ("LinearRegressor", [ones(7, 3)], {"coefficients": [1.0] * 6, "intercepts": [0.0] * 2, "targets": 2, "domain": "ai.onnx.ml", "opset": 1}, 7 * 6),
        ("Softmax", [ones(3, 4)], {}, 0),
    ],
)  # fmt: skip
def test_layers_count_the_products_of_their_definitions(op_type, operands, options, expected):
    assert counted(op_type, operands, **options) == expected


@pytest.mark.parametrize(
    "node",
    [
        "y = Conv2D(x, w) T=DT_FLOAT strides=[1,2,1,1] padding=VALID",
        "y = DepthwiseConv2dNative(x, w) T=DT_FLOAT strides=[1,1,1,1] padding=VALID",
        "y = Conv2DBackpropInput(sizes, w, x) T=DT_FLOAT strides=[1,1,1,1] padding=VALID",
        "y = BatchMatMulV2(x, x) T=DT_FLOAT adj_y=true",
    ],
)
def test_tensorflows_products_of_ones_add_up_to_their_count(node):
    text = text_of(f"x = Placeholder() f[2,5,4,3]\nw = Placeholder() f[2,2,3,3]\nsizes = Const() [2,6,5,3]\n{node}")
    model = explorer.load(re.sub(r"s: '(\[.*?\])'", r"list { i: \1 }", text).encode()).extract(
        "y:0", start=["x:0", "w:0"]
    )
    inputs = {"x:0": ones(2, 5, 4, 3), "w:0": ones(2, 2, 3, 3)}
    assert model.cost().macs == model.cost(inputs).macs == model.run(inputs)["y:0"].sum()


WINDOW = {"strides": [2], "dilations": [1], "pads_begin": [0], "pads_end": [0]}


@pytest.mark.parametrize(
    ("kind", "shapes", "data", "expected"),
    [
        ("GroupConvolution-1", [(2, 6, 9), (3, 4, 2, 3)], WINDOW, None),
        ("GroupConvolutionBackpropData-1", [(2, 6, 9), (3, 2, 4, 3)], WINDOW, None),
        ("MatMul-1", [(2, 4, 3), (5, 4)], {"transpose_a": True, "transpose_b": True}, None),
        ("ScaledDotProductAttention-13", [(2, 3, 8), (1, 5, 8), (1, 5, 6)], {"causal": False}, 2 * 3 * 5 * (8 + 6)),
        ("GRUCell-3", [(2, 3), (2, 4), (12, 3), (12, 4)], {"hidden_size": 4}, 2 * 12 * (3 + 4)),
    ],
)
def test_openvinos_layers(kind, shapes, data, expected, tmp_path):
    net, inputs = Net(), {f"in{at}": ones(*shape) for at, shape in enumerate(shapes)}
    operands = [net.parameter(name, shape=array.shape) for name, array in inputs.items()]
    model = net.load(tmp_path, net.layer(kind, *operands, name="y", **data))
    assert model.cost().macs == model.cost(inputs).macs == (expected or model.run(inputs)["y"].sum())


def test_resnet_50_costs_what_torchs_flop_counter_says():
    path = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
    assert explorer.load(path).cost().macs == 4_089_184_256


def test_one_network_costs_the_same_however_it_is_exported():
    found = [
        explorer.load(case(name).path).cost() for name in ("bert_legacy", "bert_dynamo_opset23", "ort_optimised_bert")
    ]
    assert len({(str(each.macs), each.parameters) for each in found}) == 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("keras_lstm", lambda batch, steps, width: batch * steps * (4 * 8 * (width + 8) + 8 * 3)),
        ("v1_dynamic_rnn_lstm", lambda batch, steps, width: batch * steps * 4 * 8 * (width + 8)),
    ],
)
def test_a_tensorflow_lstm_is_multiplied_out(name, expected):
    model, inputs = explorer.load(case(name).path), case(name).inputs
    (shape,) = [array.shape for array in inputs.values() if array.ndim == 3]
    assert at(model.cost().macs, **model.sizes(inputs)) == expected(*shape)


NAMES = """cond_dynamo gpt2_kv_legacy local_functions lstm_gru_legacy quantised_qdq_cnn scan_reverse_axes
    script_list_append script_nested_loops sliding_window_legacy"""


@pytest.mark.parametrize("each", [*map(case, NAMES.split()), *cases("tensorflow"), *cases("openvino")], ids=str)
def test_the_expressions_agree_with_a_run(each):
    model = explorer.load(each.path)
    inferred, measured, sizes = model.cost(), model.cost(each.inputs), model.sizes(each.inputs)
    assert (measured.inputs is None) == ("init" in each.about) and measured.parameters == inferred.parameters
    for name, share in inferred.nodes.items() if measured.inputs else ():
        for measure in ("macs", "activation_bytes", "runs"):
            size = getattr(share, measure)
            if size is not None and inferred.symbols.keys().isdisjoint(getattr(size, "symbols", ())):
                assert at(size, **sizes) == getattr(measured.nodes[name], measure), (name, measure)


CHAIN = """g (float[n, 4] x) => (y) <float[4, 4] w = {1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1}, float[4] b = {1,1,1,1},
    int64[2] shape = {-1, 4}, float half = {0.5}> {
    t = Transpose(w)  ["net/one/product"] p = MatMul(x, t)  ["net/one/bias"] q = Add(p, b)
    ["net/two/product"] r = MatMul(q, w)  s = Reshape(r, shape)  y = Mul(s, half)  unused = MatMul(y, w)
}"""


def test_nodes_and_scopes_have_their_shares():
    cost = from_text(CHAIN).cost()
    assert (cost.parameters, str(cost.macs), str(cost.activation_bytes)) == (20, "32 * n", "80 * n")
    assert {name: (share.parameters, str(share.macs)) for name, share in cost.scopes.items()} == {
        "net": (20, "32 * n"),
        "net/one": (20, "16 * n"),
        "net/two": (0, "16 * n"),
    }
    assert (cost.inputs, cost.seconds, cost.peak_bytes, cost.unknown) == (None, None, None, {})
    assert "32 * n" in repr(cost) and "net/one/product" in cost._repr_html_()


def test_facts_give_numbers_and_arrays_give_time_too():
    model = from_text(CHAIN)
    stated, measured = model.cost({"x": "float32[10, 4]"}), model.cost({"x": ones(10, 4)})
    assert (stated.macs, stated.peak_bytes, stated.seconds) == (320, 2 * 160, None)
    assert (measured.macs, measured.peak_bytes, measured.inputs["x"].shape) == (320, 2 * 160, (10, 4))
    assert measured.seconds == pytest.approx(sum(share.seconds for share in measured.nodes.values()))
    assert str(model.cost({"x": "float32[2 * k, 4]"}).macs) == "64 * k"


def test_each_packed_code_is_a_parameter():
    operands = [ones(3, 32), codes(5, 2, 8), ones(10)]
    proto, _ = one_node("MatMulNBits", operands, constants=[1, 2], K=32, N=5, block_size=16, **MS)
    assert explorer.load(proto).cost().parameters == 32 * 5 + 10


GROWING = """g (float[1, 4] x, int64 n) => (y) {
    [loop] y = Loop<body = step (i, go, keys) => (go, more) {
        t = Transpose(keys)  [scores] s = MatMul(keys, t)  m = MatMul(s, keys)  more = Concat<axis = 0>(m, x)
    }>(n, "", x)
}"""


@pytest.mark.parametrize("n", [-1, 0, 1, 6])
def test_a_loop_whose_sizes_grow_is_summed(n):
    model, expected = from_text(GROWING), sum(4 * length**2 for length in range(1, n + 1))
    cost = model.cost()
    assert at(cost.nodes["scores"].macs, n=n) == expected and at(cost.nodes["loop"].macs, n=n) == 2 * expected
    assert model.cost({"x": ones(1, 4) / 9, "n": n}).nodes["scores"].macs == expected


BRANCH = """g (float[n, n] x, bool flag) => (y) <int64 two = {2}> {
    size = Size(x)  large = Greater(size, two)
    [pick] y = If<then_branch = a () => (p) { [once] p = MatMul(x, x) }, else_branch = b () => (q) { q = Neg(x) }>(%s)
}"""


def test_a_branch_counts_if_it_is_taken():
    assert [at(from_text(BRANCH % "large").cost().macs, n=n) for n in (1, 3)] == [0, 27]
    model = from_text(BRANCH % "flag")
    cost = model.cost()
    assert at(cost.macs, n=3, pick_then_runs=1) == 27 and "then branch of If 'pick'" in cost.symbols["pick_then_runs"]
    assert [model.cost({"x": ones(3, 3), "flag": flag}).macs for flag in (False, True)] == [0, 27]


def test_trips_that_depend_on_the_data_are_a_symbol():
    cost = explorer.load(case("script_loop_break").path).cost()
    assert "Loop_trips" in cost.macs.symbols and "number of iterations" in cost.symbols["Loop_trips"]
    assert "only a run can tell" in repr(cost)


def test_sizes_that_change_with_the_data_in_a_loop_are_unknown():
    model = from_text("""g (float[k] x, int64 n) => (y) { y = Loop<body = step (i, go, v) => (go, w) {
        at = NonZero(v)  f = Cast<to = 1>(at)  t = Transpose(f)  [dot] d = MatMul(f, t)  s = ReduceSum<keepdims = 0>(d)  w = Mul(v, s)
    }>(n, "", x) }""")
    assert model.cost().macs is None and "dot" in model.cost().unknown
    assert model.cost({"x": [0, 1, 1], "n": 2}).macs == 4


def test_an_unknown_op_is_never_counted_as_nothing(monkeypatch):
    monkeypatch.setattr(custom, "_registry", {})
    model = from_text("g (float[3, 3] x) => (y) { p = MatMul(x, x)  [odd] y = my.Odd(p) }", my=1)
    failed = model.cost({"x": ones(3, 3)})
    assert failed.inputs is None and "no kernel" in failed.notes[0]
    explorer.register_op("my", "Odd", kernel=np.negative)
    for cost in (failed, model.cost({"x": ones(3, 3)})):
        assert (cost.macs, cost.known_macs, cost.nodes["odd"].macs, list(cost.unknown)) == (None, 27, None, ["odd"])
        assert "at least 27" in repr(cost)
    colouring = failed.overlay().colouring
    assert colouring.legend[colouring.places["odd"]].label == "unknown"


def test_a_fourier_transform_is_unknown():
    assert explorer.load(one_node("DFT", [ones(1, 8, 1)])[0]).cost().macs is None


def test_the_overlay_ranks_the_nodes():
    overlay = from_text(GROWING).cost({"x": "float32[1, 4]"}).overlay()
    assert overlay.rows[0].node == "scores" and {len(row.cells) for row in overlay.rows} == {len(overlay.columns)}


def test_a_run_can_be_cancelled():
    def cancel(machine):
        raise KeyboardInterrupt

    with observed_by(cancel), pytest.raises(KeyboardInterrupt):
        from_text(CHAIN).cost({"x": ones(1, 4)})


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"z": "float32[2, 4]"}, "no value 'z'"),
        ({"x": "flaot32[2, 4]"}, "float32"),
        ({"x": "float32[2, 5]"}, "inner sizes"),
    ],
)
def test_bad_inputs(inputs, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        from_text(CHAIN).cost(inputs)


def test_a_model_s_summary_has_the_same_parameters():
    model = from_text("""g (float[n, 2] x) => (y) <float[2] bias = {1, 2}, int64[1] flat = {-1}, float[3] unused = {1, 2, 3}> {
        w = Constant<value = float[2, 2] {1, 2, 3, 4}>()  h = Gemm(x, w, bias)  y = Reshape(h, flat) }""")
    assert model.cost().parameters == 6 and "6 parameters" in repr(model)


def test_what_is_passed_over_is_noted():
    model = from_text("""g (float[n, k] x, int64 steps) => (y) <float[2, 2] w = {3, 1, 1, 3}> {
        y = Loop<body = b (i, go, h) => (go, next) { next = MatMul(h, w) }>(steps, "", x) }""")
    assert "`assume` was not used" in model.cost({"x": [[1, 2]], "steps": 1}, ["n == 7"]).notes[0]
    assert "has a conflict" in model.cost({"x": "float32[5, 3]"}).notes[0]

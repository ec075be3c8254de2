"""The roles of axes. The expected layouts are those of each op's specification, or of the exported model's source."""

import pytest

import explorer
from tests.support.corpus import case, cases
from tests.support.models import from_text

NCHW = ("batch", "channel", "height", "width")
NHWC = ("batch", "height", "width", "channel")
SCORES = ("batch", "head", "time", "time")


def roles_after(model, op_type):
    facts = model.infer()
    return {facts.axis_roles(node.outputs[0]) for node in model.nodes if node.op_type == op_type}


@pytest.mark.parametrize(
    ("name", "op_type", "expected"),
    [
        ("keras_mobilenet_frozen", "Conv2D", NHWC),
        ("keras_mobilenet_frozen", "DepthwiseConv2dNative", NHWC),
        ("keras_mobilenet_frozen", "Placeholder", NHWC),
        ("keras_transformer_frozen", "Placeholder", ("batch", "time")),
        ("resnet_legacy", "Relu", NCHW),
        ("quantised_qdq_cnn", "Conv", NCHW),
        ("torch_cnn", "Convolution", NCHW),
        ("bert_legacy", "Softmax", SCORES),
        ("vit_legacy", "Softmax", SCORES),
        ("gpt2_kv_legacy", "Softmax", SCORES),
        ("llama_kv_dynamo", "Softmax", SCORES),
        ("bert_dynamo_opset23", "Attention", ("batch", "head", "time", None)),
        ("torch_tiny_bert", "ScaledDotProductAttention", ("batch", "head", "time", None)),
        ("ort_optimised_bert", "Attention", ("batch", "time", None)),
        ("lstm_gru_legacy", "LSTM", ("time", None, "batch", None)),
        ("torch_lstm", "LSTMSequence", ("batch", None, "time", None)),
    ],
)
def test_layers_of_exported_models(name, op_type, expected):
    assert roles_after(explorer.load(case(name).path), op_type) == {expected}


@pytest.mark.parametrize("name", ["bert_legacy", "gpt2_kv_legacy", "llama_kv_dynamo", "lstm_gru_legacy"])
def test_roles_reach_the_tokens_at_the_input(name):
    model = explorer.load(case(name).path)
    assert model.infer().axis_roles(model.network.required_inputs[0])[:2] == ("batch", "time")


def test_no_role_contradicts_the_name_that_the_exporter_gave_a_size():
    allowed = {"batch": "batch", "seq": "time", "height": "height", "width": "width"}
    checked = 0
    for each in cases("onnx"):
        facts = explorer.load(each.path).infer()
        for name in facts:
            for size, role in zip(facts[name].shape or (), facts.axis_roles(name), strict=False):
                if role and str(size) in allowed:
                    assert role == allowed[str(size)], (str(each), name)
                    checked += 1
    assert checked > 1000


def test_roles_follow_transposes_and_not_sizes():
    facts = from_text(
        """g (float[3, 3, 3, 3] x, float[3, 3, 1, 1] w) => (y, flat) <int64[2] two = {3, -1}> {
            first = Transpose<perm = [3, 2, 0, 1]>(x)
            conv = Conv(first, w)
            y = Transpose<perm = [0, 3, 2, 1]>(conv)
            flat = Reshape(conv, two)
        }"""
    ).infer()
    assert facts.axis_roles("x") == ("height", "width", "channel", "batch")
    assert facts.axis_roles("y") == ("batch", "width", "height", "channel")
    assert facts.axis_roles("flat") == ("batch", None)


def test_an_axis_that_two_ops_use_differently_has_no_role_between_them():
    facts = from_text(
        """g (float[n, 2, 5, 7] x) => (a, b) {
            shared = Relu(x)
            first = Neg(shared)
            a = GlobalMaxPool(first)
            second = Transpose<perm = [0, 3, 1, 2]>(shared)
            b = GlobalMaxPool(second)
        }"""
    ).infer()
    assert facts.axis_roles("shared") == ("batch", None, None, None)
    assert facts.axis_roles("first") == facts.axis_roles("second") == NCHW


def test_a_shared_constant_passes_no_role_on():
    facts = from_text(
        """g (float[n, 2, 2, 2] x, float[2, 2] other) => (y, z) {
            ones = Constant<value = float[2, 2] {1, 1, 1, 1}>()
            scaled = Mul(x, ones)
            y = GlobalMaxPool(scaled)
            z = Mul(other, ones)
        }"""
    ).infer()
    assert facts.axis_roles("x") == NCHW and facts.axis_roles("z") == (None, None)


def test_a_one_dimensional_convolution_has_no_height_or_width():
    facts = from_text("g (float[n, 2, 1, t] x, float[4, 2, 1, 3] w) => (y) { y = Conv(x, w) }").infer()
    assert facts.axis_roles("y") == ("batch", "channel", None, None)


def test_time_does_not_pass_through_a_fourier_transform():
    facts = from_text(
        """g (float[t, n, 2] x, float[1, 4, 2] w, float[1, 4, 4] r) => (y, spectrum) <int64 axis = {0}> {
            y = RNN<hidden_size = 4>(x, w, r)
            spectrum = DFT(x, , axis)
        }"""
    ).infer()
    assert facts.axis_roles("spectrum") == ("frequency", "batch", None)


ATTENTION = """g (float[n, t, 8] x) => (y) <int64[4] heads = {0, 0, 2, 4}> {
    split = Reshape(x, heads)
    rows = Transpose<perm = [0, 2, %s]>(split)
    columns = Transpose<perm = [0, 1, 3, 2]>(rows)
    scores = MatMul(rows, columns)
    weights = Softmax(scores)
    y = MatMul(weights, rows)
}"""


def test_attention_needs_heads_and_tokens():
    assert from_text(ATTENTION % "1, 3").infer().axis_roles("weights") == SCORES
    between_features = from_text(ATTENTION % "3, 1").infer()
    assert between_features.axis_roles("weights") == (None,) * 4
    classes = from_text("g (float[n, 2, 5, 5] x, float[n, 2, 5, 3] v) => (y) { p = Softmax(x) y = MatMul(p, v) }")
    assert classes.infer().axis_roles("p") == (None,) * 4


def test_roles_enter_and_leave_a_loop_without_the_scanned_axis():
    facts = from_text(
        """g (float[frames, n, 3, h, w] video) => (all) {
            all = Scan<num_scan_inputs = 1, body = body (frame) => (pooled) {
                pooled = MaxPool<kernel_shape = [2, 2]>(frame)
            }>(video)
        }"""
    ).infer()
    assert facts.axis_roles("video") == facts.axis_roles("all") == (None, *NCHW)


def test_values_without_axes_have_no_roles_and_a_wrong_name_is_refused():
    facts = from_text("g (float[n, 2, 5] x) => (s) { y = GlobalMaxPool(x) s = SequenceConstruct(y) }").infer()
    assert facts.axis_roles("s") == ()
    with pytest.raises(explorer.ExplorerError, match="nowhere"):
        facts.axis_roles("nowhere")

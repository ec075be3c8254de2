"""What `explain` and the fields say of ONNX layers. The expected numbers are worked out from the specification."""

import numpy as np
import pytest

import explorer
from tests.support.models import one_node
from tests.support.oracle import onnxruntime_run

RAMP = np.arange(1, 8, dtype=np.float32).reshape(1, 1, 7)


def debug(op_type, *operands, **options):
    proto, inputs = one_node(op_type, list(operands), **options)
    return explorer.load(proto).debug(inputs)


def test_a_dilated_window_has_holes_and_says_what_is_padding():
    debugger = debug("Conv", RAMP, np.float32([[[1, 2, 3]]]), dilations=[2], pads=[1, 1])
    told = str(debugger.explain("out0", (0, 0, 0)))
    assert "0·1 + 2·2 + 4·3 = 16" in told and "1 of the 3 terms is padding." in told
    assert np.flatnonzero(debugger.receptive_field("out0", (0, 0, 2), "in0")).tolist() == [1, 3, 5]
    assert np.flatnonzero(debugger.projective_field("in0", (0, 0, 3), "out0")).tolist() == [0, 2, 4]


def test_padding_never_wins_a_maximum():
    debugger = debug("MaxPool", np.zeros((1, 1, 2), np.uint8), kernel_shape=[2], pads=[1, 0])
    assert "in0[0, 0, 0] wins: it is the largest." in debugger.explain("out0", (0, 0, 0)).notes


@pytest.mark.parametrize(
    ("x", "code", "note"),
    [
        (1.25, 5, "2.5 is rounded to 2: a tie goes to the even number."),
        (1.3, 6, "2.6 is rounded to 3."),
        (150, 255, "303 lies outside the range of uint8, so it is clipped to 255."),
    ],
)
def test_quantising_shows_its_rounding_and_clipping(x, code, note):
    debugger = debug("QuantizeLinear", np.float32([x]), np.array(0.5, np.float32), np.array(3, np.uint8))
    told = debugger.explain("out0", 0)
    assert (told.value, told.notes) == (code, [note])


def test_causal_attention_reads_no_later_token():
    tokens = np.ones((1, 3, 4), np.float32)
    debugger = debug("Attention", tokens, tokens, tokens, is_causal=1, q_num_heads=2, kv_num_heads=2, opset=23)
    told = debugger.explain("out0", (0, 1, 3))
    assert "1 of the 3 keys is masked." in told.notes
    assert np.argwhere(told.reads["in1"][0]).tolist() == [[0, 2], [0, 3], [1, 2], [1, 3]]
    assert np.argwhere(told.reads["in2"][0]).tolist() == [[0, 3], [1, 3]]


def test_a_tap_on_padding_is_not_read_unless_it_is_not_finite():
    weights = np.float32([[[1, 2, 3]]])
    debugger = debug("Conv", RAMP, weights, pads=[1, 1])
    assert debugger.explain("out0", (0, 0, 0)).reads["in1"].tolist() == [[[False, True, True]]]
    assert np.flatnonzero(~debugger.projective_field("in1", (0, 0, 2), "out0")).tolist() == [6]
    weights[0, 0, 0] = np.inf
    told = debug("Conv", RAMP, weights, pads=[1, 1]).explain("out0", (0, 0, 0))
    assert np.isnan(told.value) and told.reads["in1"].all()


def test_a_region_does_not_read_a_neighbour_of_weight_0():
    image, box = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4), np.float32([[1, 1, 2, 2]])
    told = debug("RoiAlign", image, box, np.int64([0]), sampling_ratio=1).explain("out0", (0, 0, 0, 0))
    assert told.value == 5 and np.argwhere(told.reads["in0"]).tolist() == [[0, 0, 1, 1]]


@pytest.mark.parametrize(("direction", "order"), [("forward", [0, 1, 2]), ("reverse", [2, 1, 0])])
def test_the_previous_states_of_an_lstm_lead_back_step_by_step(direction, order):
    rng = np.random.default_rng(0)
    x, w, r = (rng.standard_normal(shape, np.float32) for shape in [(3, 1, 2), (1, 8, 2), (1, 8, 2)])
    options = {"hidden_size": 2, "direction": direction, "outputs": 3}
    told = debug("LSTM", x, w, r, **options).explain("out1", (0, 0, 1))
    for symbol, output, steps in [("c_previous[1]", "out2", order[:2]), ("h_previous[0]", "out1", order[:1])]:
        told = told.follow(next(term for term in told.terms if term.symbol == symbol))
        shorter = onnxruntime_run(*one_node("LSTM", [x[sorted(steps)], w, r], **options))[output]
        assert told.value == pytest.approx(shorter[told.index[1:]], abs=1e-6) and not told.lines[0].computed
        assert np.flatnonzero(told.reads["in0"].any((1, 2))).tolist() == sorted(steps)
        assert [picture.name for picture in told.pictures()] == ["in0", "in1", "in2", told.name]
    assert told.follow(told.terms[0]).node is None
    assert not told.reads["in2"].any()  # the first step starts from zeros

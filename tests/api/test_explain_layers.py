"""What `explain` and the fields say of ONNX layers. The expected numbers are worked out from the specification."""

import numpy as np
import pytest

import explorer
from tests.support.models import one_node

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

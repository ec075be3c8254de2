"""The pictures of an element's operands and of its receptive field, and the way into earlier calls."""

import io

import numpy as np
import pytest

import explorer
from explorer.errors import InputError
from explorer.views import palette
from tests.support import attending
from tests.support.models import proto_from_text


def debug(text, **inputs):
    return explorer.load(proto_from_text(text)).debug(inputs)


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def cells(picture):
    return set(map(tuple, np.argwhere(picture.lit).tolist()))


def test_a_product_lights_a_row_and_a_column():
    text = "m (float[2, 3] a, float[3, 2] b) => (y) { y = MatMul(a, b) }"
    a, b, y = debug(text, a=[[1, 2, 3], [4, 5, 6]], b=[[7, 8], [9, 10], [11, 12]]).explain("y", (1, 0)).pictures()
    assert (cells(a), cells(b), cells(y)) == ({(1, 0), (1, 1), (1, 2)}, {(0, 0), (1, 0), (2, 0)}, {(1, 0)})
    assert y.texts == [["58", "64"], ["139", "154"]]
    assert set(a.outline) == {(0, 1, 3, 1), (0, 2, 3, 2), (0, 1, 0, 2), (3, 1, 3, 2)}


def test_a_dilated_window_is_cropped_in_the_operand_and_whole_in_the_field():
    text = "m (float[1, 3, 80, 80] x, float[2, 3, 2, 2] w) => (y) { y = Conv<dilations = [2, 2]>(x, w) }"
    told = debug(text, x=noise(1, 3, 80, 80), w=noise(2, 3, 2, 2)).explain("y", (0, 1, 40, 19))
    x = told.pictures()[0]
    assert (x.where, x.count) == ("[0, :, 32:64, 16:48]", 12)
    assert cells(x) == {(8, 3), (8, 5), (10, 3), (10, 5)}
    assert cells(told.field_picture()) == {(40, 19), (40, 21), (42, 19), (42, 21)}
    assert cells(told.at((0, 1, 40, 20)).field_picture()) == {(40, 20), (40, 22), (42, 20), (42, 22)}
    figure = told.plot()
    figure.savefig(io.BytesIO(), format="png")
    captions = ["reads 12 of 19,200", "reads 12 of 24", "result", "receptive field: 12 of 19,200"]
    assert [axes.get_xlabel() for axes in figure.axes] == captions
    with pytest.raises(InputError, match=r"can be drawn in \['x', 'w'\], not 'y'"):
        told.field_picture("y")


@pytest.mark.parametrize(
    ("declared", "x"),
    [
        ("float", np.float32(2)),
        ("string[2]", np.array(["$x$", "<b>"], object)),
        ("bool[1, 1, 1]", np.ones((1, 1, 1), bool)),
        ("double[2]", np.array([-1.7e308, 1.7e308])),
        ("complex64[2]", np.array([1j, 2], np.complex64)),
        ("float16[5000]", np.zeros(5000, np.float16)),
        ("int64[2, 3, 4, 5, 6]", np.arange(720).reshape(2, 3, 4, 5, 6)),
    ],
)
def test_any_tensor_has_a_picture(declared, x):
    told = debug(f"m ({declared} x) => (y) {{ y = Identity(x) }}", x=x).explain("y", (-1,) * x.ndim)
    for picture in (*told.pictures(), told.field_picture()):
        assert picture.lit[-1, -1] and picture.lit.sum() == picture.count == 1


def test_a_nan_keeps_its_colour():
    x, _ = debug("m (float[2] x) => (y) { y = Neg(x) }", x=[1, np.nan]).explain("y", 1).pictures()
    assert f"#{x.colours[0, 1, :3].tobytes().hex()}" == palette.NAN


def test_the_field_of_a_decoder_is_on_its_tokens(tmp_path):
    told = attending.session(attending.write(tmp_path)).debug(call=0).explain("scores", (0, 2, 0))
    picture = told.field_picture()
    assert (picture.texts, picture.lit.tolist()) == ([["cat", "sat", "on"]], [[True, False, True]])
    assert [text.get_text() for text in told.plot().axes[-1].texts] == ["cat", "sat", "on"]


@pytest.mark.parametrize("name", ["tally_tract", "tally_tensorflow", "tally_openvino"])
def test_state_leads_into_the_previous_call(name):
    session = explorer.examples.load(name).session()
    for node in session.initialisers:
        session.initialise(node)
    for x in (2, 5):
        session.run({"x": [x], "opening": [0]} if name == "tally_openvino" else {"x": x})
    told = session.debug(call=1).explain(session.model.network.graph.outputs[0])
    while not told.is_carried:
        told = told.follow(told.terms[0])
    earlier = told.in_previous_call()
    assert (earlier.call, earlier.value, earlier.is_carried) == (0, 2, False)
    assert earlier.node.name == "write"


def test_state_that_was_set_between_calls_is_not_credited_to_the_previous_one():
    session = explorer.examples.load("tally_tract").session()
    session.run({"x": 2})
    session.state["total"] = 9
    with pytest.raises(InputError, match="Call 0 did not leave this value in 'total'"):
        session.debug({"x": 1}).explain("before").in_previous_call()

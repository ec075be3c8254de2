"""Quantised values in the tensor view and in figures."""

import numpy as np
import pytest

import explorer
from explorer.errors import InputError
from tests.support.quantised import INPUTS, quantised_model
from tests.widgets.driving import explore, post

CODES = np.uint8([[10, 12, 14], [16, 18, 20]])
HALVES = explorer.Quantisation(0.5, 10, dtype=CODES.dtype)


def extremes(view):
    return [float(each["text"]) for each in view._view["statistics"] if each["name"] in ("min", "max")]


@pytest.mark.parametrize("is_real", [False, True])
def test_the_view_switches_between_real_numbers_and_codes(is_real):
    view = explorer.TensorView((CODES - np.float32(10)) / 2 if is_real else CODES, "histogram", quantisation=HALVES)
    for numbers, shown, ends in (("real", [0, 5], [-5, 122.5]), ("codes", [10, 20], [0, 255])):
        post(view, "numbers", key=numbers)
        drawing = view._view["drawing"]
        assert (extremes(view), drawing["representable"]["ends"], sum(drawing["counts"])) == (shown, ends, 6)
        assert drawing["edges"][0] < ends[0] and ends[1] < drawing["edges"][-1]
        assert [line[0, 0] for line in view.plot().axes[0].collections[0].get_segments()] == ends
    view.show(CODES)
    assert "quantisation" not in view._view and extremes(view) == [10, 20]


def test_a_figure_shows_floats_beyond_the_range():
    axes = explorer.plot(np.float32([-20, 0, 300]), "histogram", quantisation=HALVES).axes[0]
    assert [line[0, 0] for line in axes.collections[0].get_segments()] == [-5, 122.5]
    assert axes.get_xlim()[0] <= -20 and axes.get_xlim()[1] >= 300


@pytest.mark.parametrize("make", [explorer.plot, explorer.TensorView])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"quantisation": 0.5}, "model.quantisation"),
        ({"quantisation": HALVES, "numbers": "floats"}, "`numbers` is"),
        ({"quantisation": explorer.Quantisation((1, 2, 3), axis=0)}, "does not fit"),
    ],
)
def test_bad_options_are_named(make, options, words):
    with pytest.raises(InputError, match=words):
        make(CODES, **options)


@pytest.mark.parametrize(("form", "name"), [("dynamic", "hidden_quantized"), ("4_bits", "w3_Q4")])
def test_the_inspector_shows_real_numbers(form, name):
    view = explore(explorer.load(quantised_model(form)), INPUTS)
    view.select(name)
    view._worker.wait()
    low, high = extremes(view._inspector.tensor)
    assert -1.1 < low < 0 < high < 1.1
    view.close()

"""Tensors are reduced a box at a time. NumPy on the whole tensor says what must come out."""

import itertools
import tracemalloc
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from explorer.views.tensors import summary as tensors
from explorer.views.tensors.charts import Histogram, Line, Page
from explorer.views.tensors.cuts import choose
from explorer.views.tensors.extremes import Extremes
from explorer.views.tensors.rasters import Raster
from explorer.views.tensors.summary import Summary
from tests.views.tensor_kinds import TENSORS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NUMBERS = st.integers(-9, 9).map(float) | st.sampled_from([np.nan, np.inf, -np.inf])


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(arrays(np.float32, array_shapes(max_dims=3, max_side=7), elements=NUMBERS), st.data())
def test_boxes_of_any_size_and_order_give_what_one_pass_would(array, data):
    array = array.transpose(data.draw(st.permutations(range(array.ndim))))[::-1]
    block = [data.draw(st.integers(1, size + 1)) for size in array.shape]
    with mock.patch.object(tensors, "BOX_ELEMENTS", data.draw(st.integers(2, 40))):
        found, summary = Extremes.of(array, block), Summary(array)
        finite = array[np.isfinite(array)].astype(float)
        if finite.size:
            assert (summary.low, summary.high) == (finite.min(), finite.max())
            assert summary.moments == pytest.approx((finite.mean(), finite.std()))
            assert summary.find("max") == tuple(np.argwhere(array == finite.max())[0])
        assert (summary.nan, summary.infinite) == (np.isnan(array).sum(), np.isinf(array).sum())
    for cell in itertools.product(*map(range, found.low.shape)):
        part = array[tuple(slice(at * size, (at + 1) * size) for at, size in zip(cell, block, strict=True))]
        finite = part[np.isfinite(part)]
        flags = np.isnan(part).any(), (part == np.inf).any(), (part == -np.inf).any()
        assert [each[cell] for each in found] == [finite.min(initial=np.inf), finite.max(initial=-np.inf), *flags]


def test_statistics_are_of_the_finite_elements_and_exact_for_integers():
    found = tensors.statistics(np.array([1, 3, np.nan, -np.inf], ml_dtypes.bfloat16))
    assert found == {"min": 1, "max": 3, "mean": 2, "std": 1, "NaN": 1, "inf": 1}
    assert tensors.statistics(np.array([0, 2**63 - 1]))["max"] == 2**63 - 1
    assert tensors.statistics(np.array([1e308, 1e308, 1e308]))["mean"] == pytest.approx(1e308)


@pytest.mark.parametrize("scale_spec", [None, "usual", (0.5, 1.5)])
@pytest.mark.parametrize("name", [name for name, array in TENSORS.items() if tensors.is_numeric(array)])
def test_a_histogram_counts_every_element(name, scale_spec):
    histogram = Histogram.of(Summary(TENSORS[name]), scale_spec)
    assert histogram.counts.sum() + sum(histogram.apart.values()) == TENSORS[name].size


@pytest.mark.parametrize(
    ("shape", "dtype", "names", "kind", "axes"),
    [
        ((1, 4), "float32", (), "table", (0, 1)),
        ((1, 9), "int64", (), "table", (0, 1)),
        ((1, 1, 900), "float32", (), "line", (2,)),
        ((2, 9, 384), "float32", (), "heatmap", (1, 2)),
        ((3, 20, 384), "float32", ("batch", "seq", ""), "heatmap", (1, 2)),
        ((2, 3, 48, 64), "float32", (), "image", (1, 2, 3)),
        ((48, 64, 3), "uint8", (), "image", (2, 0, 1)),
        ((1, 3, 20, 20), "float32", ("", "heads", "seq", "seq"), "channels", (1, 2, 3)),
        ((1, 64, 14, 14), "float32", (), "channels", (1, 2, 3)),
        ((1, 14, 14, 64), "float32", (), "channels", (3, 1, 2)),
        ((1, 8, 12, 20), "float32", ("N", "", "(H + 1) // 2", "W // 2"), "channels", (1, 2, 3)),
    ],
)
def test_the_default_suits_the_tensor(shape, dtype, names, kind, axes):
    cut = choose(Summary(np.zeros(shape, dtype)), names=names)
    assert (cut.kind, cut.axes) == (kind, axes)


def test_a_hundred_million_elements_take_little_memory_and_no_kind_hides_the_odd_ones():
    array = np.zeros((4, 5000, 5000), np.float32)  # the system backs untouched zeros with one page
    array[0, :50] = np.random.default_rng(0).random((50, 5000))
    nan, outlier = (2, 4321, 17), (2, 4321, 4998)
    array[nan], array[outlier] = np.nan, -1e4
    tracemalloc.start()
    try:
        summary = Summary(array)
        assert (summary.statistics["NaN"], summary.statistics["min"]) == (1, -1e4)
        for kind in ("heatmap", "image", "channels"):
            raster = Raster.of(cut := choose(summary, kind), 200, 300)
            assert raster.cells.size <= 4 * 200 * 300
            for index in (nan, outlier):
                within = [0, *(index[axis] for axis in cut.axes)][-3:]
                cell = [at // size for at, size in zip(within, raster.block, strict=True)]
                np.testing.assert_equal(raster.cells[tuple(cell)], array[index])
                assert cell in raster.rings
        line = Line.of(choose(summary, "line"), 300).extremes
        assert line.nan.sum() == 1 and line.low.min() == -1e4
        histogram = Histogram.of(summary)
        assert histogram.counts[0] == 1 and histogram.apart == {"NaN": 1}
        assert "NaN" in np.ravel(Page.of(choose(summary, "table"), 60).texts)
        assert tracemalloc.get_traced_memory()[1] < array.nbytes / 20
    finally:
        tracemalloc.stop()

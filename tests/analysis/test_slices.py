"""Errors that one norm over a tensor hides: in a channel, in a row, or beside a mask."""

import numpy as np
import pytest

from explorer.analysis.differences import difference, norm_of
from explorer.analysis.slices import SliceErrors, slice_errors

NUMBERS = np.random.default_rng(0).normal(size=(16, 8)).astype(np.float32)


def test_a_wiped_out_channel_is_the_worst_slice():
    expected = NUMBERS * np.float32([500] * 7 + [0.001])
    actual = expected * np.float32([1] * 7 + [0])
    found = slice_errors(actual, expected)
    assert difference(actual, expected).relative < 1e-5
    assert found.worst == (1, 7, 1)
    assert found.balanced == pytest.approx((1 / 8) ** 0.5)


def test_an_outlier_row_does_not_hide_the_others():
    expected, actual = NUMBERS.copy(), np.zeros_like(NUMBERS)
    expected[3] = actual[3] = 31_234
    assert slice_errors(actual, expected).balanced == pytest.approx((15 / 16) ** 0.5)


def test_a_large_tensor_gives_the_figures_of_numpy():
    expected, noise = np.random.default_rng(0).normal(size=(2, 1, 90, 50, 40)).astype(np.float32)
    noise[0, 77] *= 9
    errors = np.sqrt((noise**2).sum((0, 2, 3)) / (expected**2).sum((0, 2, 3))) / 10
    assert slice_errors(expected + noise / 10, expected).worst == pytest.approx((1, 77, errors[77]), rel=1e-4)


def test_classes_that_do_not_occur_may_be_rounded_away():
    expected = np.abs(np.tanh(NUMBERS)) * np.float32([1, 1] + [1e-4] * 6)
    assert slice_errors(np.round(expected * 255) / 255, expected).balanced < 0.02


def test_the_columns_of_single_rows_are_judged_once_samples_are_pooled():
    rows = NUMBERS[:, None] * np.float32([500] * 7 + [1])
    each = [slice_errors(row * np.float32([1] * 7 + [0]), row) for row in rows]
    assert each[0].worst is None
    assert sum(each, SliceErrors()).worst == (1, 7, 1)


@pytest.mark.parametrize(("ours", "theirs"), [(-3.4e38, -3.4e38), (-1e9, -1e9), (-1e4, -1e4), (-3.4e38, -65504)])
def test_a_mask_is_left_out_of_every_norm(ours, theirs):
    masked = np.triu(np.ones(NUMBERS.shape, np.float32), 1)
    expected, actual = NUMBERS + masked * np.float32(ours), NUMBERS * np.float32(1.1) + masked * np.float32(theirs)
    assert difference(actual, expected).relative == pytest.approx(0.1, rel=1e-4)
    assert slice_errors(actual, expected).balanced == pytest.approx(0.1, rel=1e-4)
    assert norm_of(expected) == pytest.approx(np.linalg.norm(np.tril(NUMBERS)))


def test_a_massive_activation_is_no_mask():
    expected, actual = np.float32([-31_234, 1, 2]), np.float32([-31_234, 1, 3])
    assert difference(actual, expected).relative == pytest.approx(1 / 31_234)


def test_a_mask_on_one_side_only_is_an_error():
    assert difference(np.float32([5, -1e9, 1]), np.float32([-1e9, -1e9, 1])).relative == pytest.approx(1)

import math

import ml_dtypes
import numpy as np
import pytest

from explorer.analysis.differences import Tolerance, difference


def test_the_measures_are_those_of_numpy():
    random = np.random.default_rng(0)
    expected = random.normal(size=(3, 40_000)).astype(np.float32)
    actual = expected + random.normal(scale=1e-4, size=expected.shape).astype(np.float32)
    actual[2, 77] += 1
    found, (one, other) = difference(actual, expected), (actual.astype(float), expected.astype(float))
    assert found.absolute == np.abs(one - other).max()
    assert found.relative == pytest.approx(np.linalg.norm(one - other) / np.linalg.norm(other))
    assert 1 - found.cosine == pytest.approx(1 - np.vdot(one, other) / np.linalg.norm(one) / np.linalg.norm(other))
    assert found.beyond == (~np.isclose(one, other, rtol=1e-3, atol=1e-5)).sum()
    assert (found.size, found.index, found.agrees) == (120_000, (2, 77), False)
    assert difference(actual, expected, Tolerance(0, 2)).agrees


def test_nan_and_infinity_equal_only_themselves():
    special = np.array([np.nan, np.inf, -np.inf, 1])
    assert difference(special, special.copy())[:3] == (0, 0, 1)
    found = difference(np.array([0, -np.inf, -np.inf, 1]), special)
    assert (found.absolute, found.relative, found.beyond, found.nonfinite) == (math.inf, math.inf, 2, 2)


def test_integers_and_strings_must_be_equal():
    assert not difference(np.array([30_001], np.int32), np.array([30_000])).agrees
    assert not difference(np.array(2**62 + 1), np.array(2**62)).agrees
    assert difference(np.array([0], np.uint8), np.array([255], np.uint8)).absolute == 255
    assert difference(np.array(["a", "b"], object), np.array(["a", "c"], object)).index == (1,)
    assert difference(np.array(["a"], object), np.array(["a"])).agrees


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_doubles_do_not_overflow(scale):
    found = difference(np.array([3.0, 5.0]) * scale, np.array([3.0, 4.0]) * scale)
    assert found.relative == pytest.approx(0.2)


def test_other_kinds_of_number():
    assert difference(np.array([1.5], ml_dtypes.bfloat16), np.array([1.5], np.float32)).agrees
    assert difference(np.array([1j]), np.array([-1j]))[:3] == (2, 2, -1)
    assert difference(np.array([True]), np.array([False])).beyond == 1
    assert difference(np.ones(2), np.zeros(2))[:3] == (1, math.inf, None)
    assert difference(np.ones((0, 2)), np.ones((0, 2))).agrees


def test_containers():
    one, two = np.ones(2), np.array([1.0, 2.0])
    assert difference([one, two], [one, one]).index == (1, 1)
    assert difference([{"a": 1.0, "b": 2.0}], [{"b": 2.0, "a": 1.0}]).agrees
    assert difference(None, None).agrees
    for actual, expected in [([one], [one, one]), (None, one), ({1: 1.0}, {2: 1.0}), (np.array(["a", "b"]), one)]:
        assert difference(actual, expected).mismatch
    assert difference([np.ones(3)], [one]).mismatch == "float64[2] against float64[3] in item 0"

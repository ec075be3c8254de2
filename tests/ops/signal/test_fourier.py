import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support.oracle import assert_op_matches
from tests.support.tensors import filled, flags, int64s, one_of, randoms, shapes

TEXTS = np.array(["a b", "the  Cat", " ", "é,f"], object)


@given(shapes(2, 3, smallest=2), one_of(1, 2), flags, flags, one_of(17, 20), st.none() | st.integers(2, 6), randoms)
def test_dft(shape, parts, inverse, one_sided, opset, length, random):
    operands = [filled(random, (*shape, parts), "float32"), None if length is None else int64s(length)]
    options = {"inverse": inverse, "onesided": one_sided * (parts == 1) * (1 - inverse), "opset": opset}
    assert_op_matches("DFT", operands, constants=[1], atol=1e-3, **options)


@given(st.integers(8, 20), st.integers(1, 4), st.integers(2, 8), flags, flags, randoms)
def test_stft(samples, step, length, windowed, one_sided, random):
    window = filled(random, [length], "float32") if windowed else None
    operands = [filled(random, (2, samples, 1)[: 2 + windowed], "float32"), int64s(step), window, int64s(length)]
    assert_op_matches("STFT", operands, onesided=one_sided, constants=[1, 3], atol=1e-3)

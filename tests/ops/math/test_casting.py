import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from onnx import TensorProto, helper

import explorer
from tests.support.layers import assert_refused, ours
from tests.support.models import from_text, one_node, proto_from_text
from tests.support.oracle import assert_facts_hold, assert_op_matches, assert_same, onnxruntime_run
from tests.support.tensors import (
    INTEGERS,
    NUMBERS,
    flags,
    int64s,
    one_of,
    randoms,
    tensors,
)

PLAIN = (*NUMBERS, "float16", "int8", "uint8", "int16", "uint16", "uint64", "bool")
NARROW = ["BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"]


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@given(tensors(PLAIN, low=0, high=100), one_of(*PLAIN, "object"))
def test_cast(x, dtype):
    assert_op_matches("Cast", [x], to=code(dtype), rtol=1e-3)


@given(tensors(INTEGERS, low=-70000, high=70000), one_of("int8", "uint8", "int16", "uint32"))
def test_integers_wrap(x, dtype):
    assert_op_matches("CastLike", [x, np.zeros(2, dtype)])


@pytest.mark.parametrize(
    ("texts", "dtype"),
    [
        (["3.14", "1e-5", "1E8", "+INF", "-inf", "NaN", "-7"], "float32"),
        (["9007199254740993", "-12", "100.5"], "int64"),
        (["18446744073709551615"], "uint64"),
        (["0", "2"], "bool"),
    ],
)
def test_from_strings(texts, dtype):
    assert_op_matches("Cast", [np.array(texts, object)], to=code(dtype))


def test_special_floats_as_strings():
    assert_op_matches("Cast", [np.float32([np.nan, np.inf, -np.inf, -0.0, 1e20, 1e-7])], to=TensorProto.STRING)


def test_a_string_that_is_no_number_is_named():
    proto, inputs = one_node("Cast", [np.array(["seven"], object)], to=TensorProto.FLOAT)
    with pytest.raises(explorer.ExplorerError, match="'seven' is not a number"):
        explorer.load(proto).run(inputs)


@given(one_of(*NARROW), flags, randoms)
def test_through_narrow_floats(name, saturate, random):
    proto = proto_from_text(f"""g (float[n] x) => (y) {{
        narrow = Cast<to = {getattr(TensorProto, name)}, saturate = {int(saturate or name == "BFLOAT16")}>(x)
        y = Cast<to = 1>(narrow)
    }}""")
    x = random.normal(size=50) * 10.0 ** random.integers(-2, 3 if saturate else 2, 50)
    inputs = {"x": np.float32([*x, np.nan, 1e9, -1e9])}
    assert_facts_hold(explorer.load(proto), inputs)
    assert_same(explorer.load(proto).run(inputs), onnxruntime_run(proto, inputs), 0, 0)


@pytest.mark.parametrize(("opset", "expected"), [(21, np.nan), (24, 240)])
def test_whether_infinity_saturates_depends_on_the_opset(opset, expected):
    (y,) = ours("Cast", [np.float32([np.inf])], to=TensorProto.FLOAT8E4M3FNUZ, opset=opset)
    np.testing.assert_equal(y.astype(float), [expected])


@pytest.mark.parametrize(
    ("mode", "saturate", "expected"),
    [
        ("up", 1, [2, 2, 2, 2.0**127, 2.0**-127]),
        ("down", 1, [1, 1, 2, 2.0**127, 2.0**-127]),
        ("nearest", 0, [1, 2, 2, np.nan, np.nan]),
    ],
)
def test_to_powers_of_two(mode, saturate, expected):
    x = np.float32([1.25, 1.5, 2, np.inf, 0])
    (y,) = ours("Cast", [x], to=TensorProto.FLOAT8E8M0, round_mode=mode, saturate=saturate, opset=24)
    np.testing.assert_equal(y.astype(float), expected)


def test_low_precision_types_convert_to_each_other():
    (y,) = ours("Cast", [np.array([-3, 7], ml_dtypes.int4)], to=TensorProto.FLOAT8E5M2)
    assert y.astype(float).tolist() == [-3, 7]


def test_a_size_survives_being_cast_like_an_unknown_tensor():
    model = from_text("""g (float[n] x, int64[k] like) => (y) {
        shape = Shape(x)
        same = CastLike(shape, like)
        y = ConstantOfShape(same)
    }""")
    inputs = {"x": np.ones(2, np.float32), "like": int64s([5])}
    assert str(assert_facts_hold(model, inputs).fact("y")) == "float32[n]"


def test_a_bit_cast_keeps_the_width():
    assert_refused("BitCast", [np.ones(2, np.float32)], "has 32 bits", to=TensorProto.INT64, opset=26)

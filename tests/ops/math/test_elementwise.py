import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import explorer
from tests.support.models import one_node
from tests.support.oracle import assert_op_matches
from tests.support.tensors import (
    INTEGERS,
    NUMBERS,
    broadcastable,
    filled,
    flags,
    int64s,
    one_of,
    randoms,
    tensors,
)

UNARY = {
    (-4, 4): "Abs Neg Sign Floor Ceil Round Exp Sin Cos Atan Sinh Cosh Asinh IsNaN",
    (-0.9, 0.9): "Asin Acos Atanh Tan",
    (1, 9): "Sqrt Log Reciprocal Acosh",
}
WHOLE = (*INTEGERS, "int8", "uint8", "uint32", "uint64")


@pytest.mark.parametrize(("op_type", "domain"), [(op, domain) for domain, ops in UNARY.items() for op in ops.split()])
def test_unary(op_type, domain):
    for shape in [(), (0, 2), (3, 40)]:
        assert_op_matches(op_type, [filled(np.random.default_rng(0), shape, "float32", *domain)])
    assert_op_matches(op_type, [np.float32([np.nan, np.inf, -np.inf, 0, 0.5, 2.5] if op_type != "Sign" else [0])])


@given(
    one_of("Add", "Sub", "Mul", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"), broadcastable(2, NUMBERS)
)
def test_binary(op_type, operands):
    assert_op_matches(op_type, operands)


@given(one_of(("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1})), broadcastable(2, NUMBERS, -9, 9))
def test_division(op, operands):
    (op_type, options), (a, b) = op, operands
    assume(op != ("Mod", {}) or a.dtype.kind == "i")
    assert_op_matches(op_type, [a, np.where(b == 0, 1, b)], **options)


def test_an_integer_cannot_be_divided_by_zero():
    proto, inputs = one_node("Div", [int64s([1]), int64s([0])])
    with pytest.raises(explorer.ExplorerError, match="divides an integer by zero"):
        explorer.load(proto).run(inputs)


@given(broadcastable(2, ["float64"], 1, 4), one_of(*NUMBERS), one_of(*NUMBERS))
def test_power(operands, base, exponent):
    assert_op_matches("Pow", [operands[0].astype(base), operands[1].astype(exponent)])


@given(st.data(), one_of("Min", "Max", "Sum", "Mean"), st.integers(1, 4))
def test_variadic(data, op_type, count):
    assert_op_matches(op_type, data.draw(broadcastable(count, NUMBERS if op_type in ("Min", "Max") else ["float32"])))


@given(st.data(), tensors(NUMBERS), flags, flags)
def test_clip(data, x, has_low, has_high):
    limits = [data.draw(tensors([x.dtype], ())) if present else None for present in (has_low, has_high)]
    assert_op_matches("Clip", [x, *limits])


@given(tensors(["float32"]), one_of({}, {"min": -1.0}, {"max": 1.0}, {"min": 0.0, "max": 2.0}))
def test_clip_with_attributes(x, limits):
    assert_op_matches("Clip", [x], opset=9, **limits)


@given(one_of("And", "Or", "Xor"), broadcastable(2, ["bool"]))
def test_logic(op_type, operands):
    assert_op_matches(op_type, operands)
    assert_op_matches("Not", operands[:1])


@given(broadcastable(3, (*NUMBERS, "object")), randoms)
def test_where(operands, random):
    assert_op_matches("Where", [filled(random, operands[0].shape, "bool"), *operands[1:]])


@given(flags, flags)
def test_is_inf(negative, positive):
    x = np.float32([np.inf, -np.inf, np.nan, 1])
    assert_op_matches("IsInf", [x], detect_negative=negative, detect_positive=positive)


@given(one_of("BitwiseAnd", "BitwiseOr", "BitwiseXor"), broadcastable(2, WHOLE, -99, 99))
def test_bitwise(op_type, operands):
    assert_op_matches(op_type, operands)
    assert_op_matches("BitwiseNot", operands[:1])


@given(one_of("LEFT", "RIGHT"), broadcastable(2, ["uint8", "uint32", "uint64"], 0, 7))
def test_shift(direction, operands):
    assert_op_matches("BitShift", operands, direction=direction)


@given(broadcastable(2, ["object"]))
def test_strings(operands):
    assert_op_matches("StringConcat", operands)
    assert_op_matches("Equal", operands)

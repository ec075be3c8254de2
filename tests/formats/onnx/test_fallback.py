"""The ops that are left to onnx's own code, which is held to the same standard as ours."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.graph import Provider
from tests.support.layers import symbolic_shape
from tests.support.models import from_text, one_node
from tests.support.oracle import assert_facts_hold, assert_op_matches
from tests.support.tensors import filled, flags, int64s, one_of, randoms, shapes, tensors

TEXTS = np.array(["a b", "the  Cat", " ", "é,f"], object)


def test_it_is_labelled():
    (node,) = explorer.load(one_node("Det", [np.eye(2)])[0]).nodes
    assert node.op.rule_provider is node.op.kernel_provider is Provider.FALLBACK


def test_symbols_pass_through():
    assert symbolic_shape("Det", [np.ones((5, 2, 2), np.float32)]) == ["in0_0"]


@given(shapes(max_rank=2, smallest=1), st.integers(1, 3), randoms)
def test_det(batch, size, random):
    assert_op_matches("Det", [filled(random, (*batch, size, size), "float32")], atol=1e-3)


@given(one_of("HannWindow", "HammingWindow", "BlackmanWindow"), st.integers(2, 9), flags, one_of(1, 11))
def test_windows(op_type, size, periodic, dtype):
    assert_op_matches(op_type, [int64s(size)], periodic=periodic, output_datatype=dtype, constants=[0])


@given(tensors(["float32"], min_rank=2, max_rank=2, smallest=1), shapes(2, 2, smallest=1, largest=6))
def test_center_crop_pad(x, shape):
    assert_op_matches("CenterCropPad", [x, int64s(shape)], constants=[1])


@given(
    one_of("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"),
    shapes(2, 4, smallest=1),
    one_of("none", "sum", "mean"),
    one_of(12, 13),
    randoms,
)
def test_losses(op_type, shape, reduction, opset, random):
    labels = filled(random, (shape[0], *shape[2:]), "int64", 0, shape[1] - 1)
    operands = [filled(random, shape, "float32"), labels, filled(random, shape[1:2], "float32", 1, 2)]
    assert_op_matches(op_type, operands, reduction=reduction, opset=opset, atol=1e-4)


@pytest.mark.parametrize(
    ("op_type", "options"),
    [
        ("StringSplit", {"outputs": 2}),
        ("StringSplit", {"outputs": 2, "delimiter": ","}),
        ("RegexFullMatch", {"pattern": "[a-z ]+"}),
    ],
)
def test_strings(op_type, options):
    assert_op_matches(op_type, [TEXTS], resolved=False, **options)


def test_strings_pass_between_our_ops_and_the_fallback():
    model = from_text("""g (string[n] x) => (y) {
        parts, counts = StringSplit<delimiter = ",">(x)
        first = Constant<value_int = 0>()
        column = Gather<axis = 1>(parts, first)
        twice = StringConcat(column, column)
        y = Cast<to = 7>(twice)
    }""")
    assert model.run({"x": ["1,a", "23"]})["y"].tolist() == [11, 2323]
    assert_facts_hold(model, {"x": np.array(["1,a", "23"], object)})

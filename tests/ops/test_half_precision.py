"""Ops of several steps neither overflow nor round in between, where their runtime does not."""

import ml_dtypes
import numpy as np
import pytest

import explorer
from tests.formats.tensorflow.writing import graph
from tests.support.models import one_node
from tests.support.oracle import assert_facts_hold, assert_op_matches, assert_same, onnxruntime_run

RANDOM = np.random.default_rng(0)
MICROSOFT = {"domain": "com.microsoft", "opset": 1}
LEAKY = {"activation": "LeakyRelu", **MICROSOFT}


def large(*shape):
    """So near to float16's limit that the sum of two with one sign overflows."""
    return RANDOM.uniform(35000, 65000, shape) * RANDOM.choice([-1, 1], shape)


def small(*shape):
    return RANDOM.normal(size=shape)


CASES = [
    ("SkipLayerNormalization", [*large(2, 2, 3, 16), *small(2, 16), large(16)], MICROSOFT),
    ("SkipLayerNormalization", [*small(2, 2, 3, 16), *small(3, 16)], {"outputs": 4, **MICROSOFT}),
    ("SkipSimplifiedLayerNormalization", [*large(2, 2, 3, 16), small(16), large(16)], {"outputs": 4, **MICROSOFT}),
    ("BiasGelu", [large(4, 16), large(16)], MICROSOFT),
    ("FastGelu", [large(4, 16), large(16)], MICROSOFT),
    ("QuickGelu", [large(4, 16)], MICROSOFT),
    ("FusedMatMul", [large(3, 8), large(8, 3)], {"alpha": 1e-7, **MICROSOFT}),
    ("FusedGemm", [large(3, 8), small(8, 3), large(3)], {"activation_alpha": 0.01, **LEAKY}),
    ("FusedConv", [large(1, 2, 4, 4), small(2, 2, 3, 3), large(2)], {"activation_params": [0.01], **LEAKY}),
    ("Attention", [large(1, 3, 8), small(8, 24) * [*[2] * 16, *[0.1] * 8], small(24)], {"num_heads": 2, **MICROSOFT}),
    ("MultiHeadAttention", [*large(2, 1, 3, 8), small(1, 3, 8), large(24)], {"num_heads": 2, **MICROSOFT}),
    ("LayerNormalization", [large(3, 16), small(16)], {"outputs": 3}),
    ("InstanceNormalization", [large(1, 2, 16), *small(2, 2)], {"opset": 22}),
    ("LRN", [large(1, 4, 2, 2)], {"size": 3}),
    ("AveragePool", [large(1, 2, 4, 4)], {"kernel_shape": [3, 3], "opset": 22}),
    ("Sum", list(large(4, 32)), {}),
    ("Mean", list(large(4, 32)), {}),
    ("DeformConv", [large(1, 2, 4, 4), small(2, 2, 3, 3) / 2, small(1, 18, 2, 2)], {"opset": 22}),
    ("ReduceMean", [large(3, 16)], {}),
]
each_case = pytest.mark.parametrize(("op_type", "operands", "options"), CASES, ids=[case[0] for case in CASES])


@each_case
def test_float16_matches_onnxruntime(op_type, operands, options):
    assert_op_matches(op_type, [x.astype(np.float16) for x in operands], rtol=1e-3, **options)


@each_case
def test_bfloat16_is_the_float32_result_rounded_once(op_type, operands, options):
    narrow = [x.astype(ml_dtypes.bfloat16) for x in operands]
    expected = onnxruntime_run(*one_node(op_type, [x.astype(np.float32) for x in narrow], **options))["out0"]
    proto, inputs = one_node(op_type, narrow, **options)
    model = explorer.load(proto)
    assert_facts_hold(model, inputs)
    assert_same(model.run(inputs)["out0"], expected.astype(ml_dtypes.bfloat16))


@pytest.mark.parametrize(
    ("op_type", "y", "dy", "expected"), [("SqrtGrad", 6e4, 6e4, 0.5), ("RsqrtGrad", 64, 2**-6, -2048)]
)
def test_tensorflow_gradients_do_not_overflow_on_the_way(op_type, y, dy, expected):
    model = graph(f"y = Placeholder() dtype=DT_HALF \n dy = Placeholder() dtype=DT_HALF \n dx = {op_type}(y, dy)")
    assert model.run({"y:0": np.float16([y]), "dy:0": np.float16([dy])})["dx:0"].tolist() == [expected]


def test_a_cube_is_rounded_once():
    assert_op_matches("Pow", [(small(200) * 10).astype(np.float16), np.array(3, np.float16)], rtol=0, atol=0)

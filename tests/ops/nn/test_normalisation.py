import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.layers import assert_dtypes_agree, assert_refused, normal, ours, randoms, sizes
from tests.support.oracle import assert_op_matches, assert_same

RANDOM = np.random.default_rng(0)
LOOSE = {"rtol": 2e-3, "atol": 2e-3}  # onnxruntime takes some variances as E[x²] - E[x]², which cancels


def shapes(min_rank, batch=0):
    return st.tuples(st.integers(batch, 3), st.lists(st.integers(1, 4), min_size=min_rank - 1, max_size=3)).map(
        lambda drawn: [drawn[0], *drawn[1]]
    )


@given(randoms, shapes(2, batch=1), st.sampled_from([7, 9, 14, 15]), st.booleans())
def test_batch_norm(random, shape, opset, unusual):
    options = {"spatial": 0} if unusual and opset == 7 else {}
    scale, bias, mean, deviation = normal(random, 4, *(shape[1:] if options else shape[1:2]))
    if unusual and opset >= 14:
        options = {"training_mode": 1, "momentum": 0.7, "outputs": 3}
    operands = [normal(random, *shape), scale, bias, mean, deviation**2]
    assert_op_matches("BatchNormalization", operands, opset=opset, epsilon=0.01, **options)


@given(randoms, shapes(3))
def test_instance_norm(random, shape):
    assert_op_matches("InstanceNormalization", [normal(random, *shape), *normal(random, 2, shape[1])], epsilon=0.01)


@given(randoms, shapes(3, batch=1), st.integers(1, 3))
def test_group_norm(random, shape, groups):
    shape[1] *= groups
    operands = [normal(random, *shape), *normal(random, 2, shape[1])]
    assert_op_matches("GroupNormalization", operands, num_groups=groups, epsilon=0.01, **LOOSE)


def test_group_norm_had_parameters_for_each_group_in_opset_18():
    x, parameters = normal(RANDOM, 2, 6, 3), normal(RANDOM, 2, 2)
    expected = ours("GroupNormalization", [x, *parameters.repeat(3, 1)], num_groups=2)
    assert_same(ours("GroupNormalization", [x, *parameters], num_groups=2, opset=18), expected)


@given(randoms, shapes(2), st.data(), st.sampled_from([12, 17]), st.booleans(), st.integers(1, 3))
def test_layer_norm(random, shape, data, opset, biased, outputs):
    axis = data.draw(st.integers(1 - len(shape), len(shape) - 1).filter(bool))
    operands = [normal(random, *shape), *normal(random, 1 + biased, *shape[axis:])]
    assert_op_matches("LayerNormalization", operands, opset=opset, axis=axis, epsilon=0.01, outputs=outputs, **LOOSE)


@given(randoms, shapes(2), st.data(), st.sampled_from([("RMSNormalization", 23), ("SimplifiedLayerNormalization", 14)]))
def test_rms_norm(random, shape, data, version):
    axis = data.draw(st.integers(1 - len(shape), len(shape) - 1).filter(bool))
    assert_op_matches(version[0], [normal(random, *shape), normal(random, *shape[axis:])], opset=version[1], axis=axis)


@given(randoms, shapes(1, batch=1), st.data(), st.integers(1, 2))
def test_lp_norm(random, shape, data, p):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    assert_op_matches("LpNormalization", [np.round(normal(random, *shape))], axis=axis, p=p)


@given(randoms, sizes(4, 2, 4), st.sampled_from([[0, 2, 3], [1, 2], [0, 1, 2, 3]]), st.sampled_from([9, 13]))
def test_mean_variance_norm(random, shape, axes, opset):
    assert_op_matches("MeanVarianceNormalization", [normal(random, *shape)], opset=opset, axes=axes, **LOOSE)


@given(randoms, sizes(4, 1, 5), st.sampled_from([1, 3, 5]))
def test_lrn(random, shape, size):
    assert_op_matches("LRN", [normal(random, *shape)], size=size, alpha=0.5, beta=0.6, bias=2.0)


def test_an_even_lrn_window_reaches_further_up():
    (y,) = ours("LRN", [np.float32([[1, 2]])], size=2, alpha=2.0, beta=1.0, bias=0.0)
    assert_same(y, np.float32([[1 / 5, 2 / 4]]))


@pytest.mark.parametrize(
    ("op_type", "parameters", "options"),
    [
        ("BatchNormalization", 4, {}),
        ("InstanceNormalization", 2, {}),
        ("GroupNormalization", 2, {"num_groups": 2}),
        ("LayerNormalization", 2, {"outputs": 3}),
        ("RMSNormalization", 1, {}),
        ("LpNormalization", 0, {}),
        ("MeanVarianceNormalization", 0, {}),
        ("LRN", 0, {"size": 3}),
    ],
)
def test_other_floats_and_empty_tensors(op_type, parameters, options):
    x, others = normal(RANDOM, 2, 4, 3, 4), np.abs(normal(RANDOM, parameters, 4))
    assert_dtypes_agree(op_type, [x * 200, *others], opset=23, **options)  # whose squares overflow float16
    for empty in (x[:0], x[:, :, :0]):
        assert ours(op_type, [empty, *others], opset=23, **options)[0].shape == empty.shape


def test_misfits():
    x = normal(RANDOM, 2, 4, 3)
    assert_refused("BatchNormalization", [x, *normal(RANDOM, 4, 1)], r"scale must have shape \[4\]")
    assert_refused("LayerNormalization", [x, normal(RANDOM, 4)], "does not broadcast")
    assert_refused("GroupNormalization", [x, *normal(RANDOM, 2, 4)], "divide evenly", num_groups=3)

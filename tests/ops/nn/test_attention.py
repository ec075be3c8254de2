import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.layers import assert_dtypes_agree, assert_refused, normal, ours, randoms, sizes, symbolic_shape
from tests.support.oracle import assert_op_matches, assert_same

RANDOM = np.random.default_rng(0)


def merged(x):
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


@given(randoms, sizes(7, 1, 3), st.integers(0, 3), st.data())
def test_attention(random, dims, past, data):
    batch, groups, sharing, queries, keys, size, value_size = dims
    operands = [normal(random, batch, groups * sharing, queries, size)]
    operands += [normal(random, batch, groups, keys, each) for each in (size, value_size)]
    options = {"is_causal": data.draw(st.integers(0, 1)), "softcap": data.draw(st.sampled_from([0.0, 1.5]))}
    assume(not (options["is_causal"] and past and queries == 1 < keys))  # there, onnxruntime drops the causal mask
    if data.draw(st.booleans()):
        operands = list(map(merged, operands))
        options |= {"q_num_heads": groups * sharing, "kv_num_heads": groups, "scale": 0.3}
    mask = normal(random, *data.draw(st.sampled_from([(), (batch, 1), (1, groups * sharing)])), queries, past + keys)
    operands.append(data.draw(st.sampled_from([None, mask, mask > -0.5])))
    if past:
        operands += [normal(random, batch, groups, past, each) for each in (size, value_size)]
        options |= {"outputs": 4, "qk_matmul_output_mode": data.draw(st.sampled_from([0, 1, 3]))}
    assert_op_matches("Attention", operands, opset=data.draw(st.sampled_from([23, 24])), **options)


@given(randoms, st.integers(0, 1), sizes(2, 2, 5))
def test_key_lengths(random, causal, lengths):
    operands = [normal(random, 2, 2, 2, 4), *normal(random, 2, 2, 2, 5, 4), None, None, None, np.array(lengths)]
    assert_op_matches("Attention", operands, opset=24, is_causal=causal)


def test_a_window_is_a_band_shaped_mask():
    operands = list(normal(RANDOM, 3, 1, 2, 6, 4))
    mask = np.triu(np.tril(np.ones((6, 6), bool), 1), -2)
    windowed = ours("Attention", operands, opset=25, left_window_size=2, right_window_size=1)
    assert_same(windowed, ours("Attention", [*operands, mask], opset=25))


def test_keys_beyond_the_mask_are_hidden_and_a_query_with_none_gives_zeros():
    q, k, v = normal(RANDOM, 3, 1, 1, 2, 4)
    for mask in (np.array([[True], [False]]), np.float32([[0], [-np.inf]])):
        assert_same(ours("Attention", [q, k, v, mask], opset=24)[0][0, 0], np.stack([v[0, 0, 0], np.zeros(4, "f")]))


@pytest.mark.parametrize(("batch", "queries", "keys"), [(0, 2, 2), (1, 0, 2), (1, 2, 0)])
def test_empty_tensors(batch, queries, keys):
    operands = [normal(RANDOM, batch, 2, queries, 4), *normal(RANDOM, 2, batch, 1, keys, 4)]
    assert_same(ours("Attention", operands, opset=23, is_causal=1)[0], np.zeros_like(operands[0]))


@given(randoms, sizes(4, 1, 3), st.integers(0, 2), st.integers(0, 1), st.booleans(), st.booleans())
def test_rotary(random, dims, unturned, interleaved, flat, looked_up):
    batch, heads, tokens, pairs = dims
    x = normal(random, batch, heads, tokens, 2 * (pairs + unturned))
    angles = normal(random, 2, 7, pairs) if looked_up else normal(random, 2, batch, tokens, pairs)
    operands = [merged(x) if flat else x, *angles, random.integers(0, 7, (batch, tokens)) if looked_up else None]
    options = {"num_heads": heads, "rotary_embedding_dim": 2 * pairs * bool(unturned), "interleaved": interleaved}
    assert_op_matches("RotaryEmbedding", operands, opset=23, **options)


def test_other_floats():
    assert_dtypes_agree("Attention", [*normal(RANDOM, 3, 1, 2, 3, 4), normal(RANDOM, 3, 2)], opset=24)


def test_sizes_are_readable():
    x = normal(RANDOM, 1, 3, 8)
    shape = symbolic_shape("Attention", [x, x, x], opset=23, q_num_heads=2, kv_num_heads=2, constants=[1, 2])
    assert shape == ["1", "in0_1", "8"]


def test_misfits():
    q, k = normal(RANDOM, 1, 3, 2, 4), normal(RANDOM, 1, 2, 2, 4)
    assert_refused("Attention", [q, k, k], "same number of query heads", opset=23)
    assert_refused("Attention", [q, q[..., :3], q], "key must have shape", opset=23)
    assert_refused("Attention", [q[0]] * 3, "number of heads", opset=23)

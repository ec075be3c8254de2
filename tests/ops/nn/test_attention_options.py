"""The rarer options of onnxruntime's attention ops. One that its CPU kernels lack is held to an equivalent form."""

import numpy as np
import onnx
import pytest

import explorer
from tests.support.layers import normal
from tests.support.models import one_node
from tests.support.oracle import assert_facts_hold, assert_same, onnxruntime_run

RANDOM = np.random.default_rng(0)
MICROSOFT = {"domain": "com.microsoft", "opset": 1}
GROUPS = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}


def ours(op_type, operands, **options):
    for symbolic in (True, False):
        proto, inputs = one_node(op_type, operands, symbolic=symbolic, **MICROSOFT, **options)
        model = explorer.load(proto)
        assert_facts_hold(model, inputs)
    return list(model.run(inputs).values())


def theirs(op_type, operands, **options):
    proto, inputs = one_node(op_type, operands, **MICROSOFT | options)
    for output in proto.graph.output[3:]:  # onnxruntime cannot infer the dtype of the scores
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return list(onnxruntime_run(proto, inputs).values())


def check(op_type, operands, **options):
    assert_same(ours(op_type, operands, **options), theirs(op_type, operands, **options), 1e-4, 1e-4)


def grouped(batch, tokens):
    return [normal(RANDOM, batch, tokens, 64), *normal(RANDOM, 2, batch, tokens, 32)]


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("padding", [None, np.int32([[1, 0, 1]])])
def test_the_scores_of_multi_head_attention(causal, padding):
    operands = [*normal(RANDOM, 3, 1, 3, 8), None, padding, normal(RANDOM, 1, 2, 3, 3)]
    check("MultiHeadAttention", operands, num_heads=2, unidirectional=causal, outputs=4)


def test_packed_queries_keys_and_values():
    q, k, v = normal(RANDOM, 3, 2, 3, 2, 4)
    rest = [normal(RANDOM, 24), np.int32([2, 3])]
    expected = theirs("MultiHeadAttention", [*(x.reshape(2, 3, 8) for x in (q, k, v)), *rest], num_heads=2)
    for packed in ([np.stack([q, k, v], 3), None], [q.reshape(2, 3, 8), np.stack([k, v], 3)]):
        assert_same(ours("MultiHeadAttention", [*packed, None, *rest], num_heads=2), expected)


def test_a_buffer_gives_what_a_growing_cache_gives():
    projection, buffer = (
        [normal(RANDOM, 2, 2, 8), normal(RANDOM, 8, 24), normal(RANDOM, 24)],
        normal(RANDOM, 2, 2, 2, 7, 4),
    )
    how = {"num_heads": 2, "unidirectional": 1, "outputs": 2}
    y, cache = theirs("Attention", [*projection, None, buffer[:, :, :, :3]], **how)
    actual = ours("Attention", [*projection, None, buffer, None, np.int32([3])], past_present_share_buffer=1, **how)
    assert_same(actual, [y, np.concatenate([cache, buffer[:, :, :, 5:]], 3)])


def test_a_mask_of_rank_4_is_cut_to_the_tokens_of_the_run():
    projection = [normal(RANDOM, 1, 2, 8), normal(RANDOM, 8, 24), normal(RANDOM, 24)]
    mask, past = (
        RANDOM.integers(0, 2, (1, 1, 7, 7), np.int32) | np.eye(7, dtype=np.int32),
        normal(RANDOM, 2, 1, 2, 3, 4),
    )
    expected = theirs("Attention", [*projection, mask[:, 0, 3:5, :5], past], num_heads=2, outputs=2)
    assert_same(ours("Attention", [*projection, mask, past], num_heads=2, outputs=2), expected)


@pytest.mark.parametrize("features", [4, 8])
def test_attention_rotates_as_gpt_neox_does(features):
    x, w, b, past = normal(RANDOM, 1, 2, 8), normal(RANDOM, 8, 48), normal(RANDOM, 48), normal(RANDOM, 2, 1, 2, 3, 8)
    angles = np.outer(np.arange(8), 10000.0 ** -(np.arange(0, features, 2) / features)).astype(np.float32)
    rotary, how = (
        [np.int64([[3, 4]]), np.cos(angles), np.sin(angles)],
        {"num_heads": 2, "rotary_embedding_dim": features},
    )
    *unrotated, v = np.split(x @ w + b, 3, -1)
    q, k = (theirs("RotaryEmbedding", [each, *rotary], **how)[0] for each in unrotated)
    y, *cache = theirs("MultiHeadAttention", [q, k, v, None, None, None, *past], num_heads=2, outputs=3)
    actual = ours("Attention", [x, w, b, None, past], do_rotary=1, outputs=2, **how)
    assert_same(actual, [y, np.stack(cache)], 1e-4, 1e-4)


def test_rotary_embedding_with_a_scale_and_packed_batching():
    operands = [normal(RANDOM, 1, 5, 8), np.int64([[0, 1, 2, 0, 1]]), *normal(RANDOM, 2, 3, 2)]
    check("RotaryEmbedding", operands, scale=2.0, is_packed_batching=1)


@pytest.mark.parametrize("stage", [1, 2])
@pytest.mark.parametrize("tokens", [1, 3])
def test_the_scores_of_group_query_attention(stage, tokens):
    operands = [*grouped(1, tokens), *normal(RANDOM, 2, 1, 2, 5 - tokens, 16), np.int32([4]), np.int32(5)]
    operands += [None, None, None, normal(RANDOM, 1, 1, tokens, 5)]
    check("GroupQueryAttention", operands, qk_output=stage, softcap=2.0, local_window_size=3, **GROUPS | {"outputs": 4})


def test_queries_and_keys_are_normalised_before_they_are_rotated():
    (q, k, v), weights = grouped(2, 3), normal(RANDOM, 2, 16)
    rest, how = [None, None, np.int32([2, 2]), np.int32(3), *normal(RANDOM, 2, 4, 8)], {"do_rotary": 1, **GROUPS}

    def normalised(x, weight, epsilon):
        heads = x.reshape(2, 3, -1, 16)
        return (heads / np.sqrt((heads**2).mean(-1, keepdims=True) + epsilon) * weight).reshape(x.shape)

    expected = theirs(
        "GroupQueryAttention", [normalised(q, weights[0], 0.5), normalised(k, weights[1], 2), v, *rest], **how
    )
    operands = [q, k, v, *rest, *[None] * 5, *weights]
    assert_same(ours("GroupQueryAttention", operands, qk_norm_epsilon=0.5, k_norm_epsilon=2.0, **how), expected)


@pytest.mark.parametrize(("bits", "dtype"), [(8, np.int8), (4, np.uint8)])
@pytest.mark.parametrize("kind", ["PER_TENSOR", "PER_CHANNEL"])
@pytest.mark.parametrize(("tokens", "cached"), [(1, 3), (4, 0)])
def test_quantised_caches(bits, dtype, kind, tokens, cached):
    caches = RANDOM.integers(0, 256, (2, 2, 2, cached, 2 * bits)).astype(dtype)
    scales = RANDOM.uniform(0.1, 0.2, (2, 1) if kind == "PER_TENSOR" else (2, 1, 2, 1, 16)).astype(np.float32) / bits
    operands = [*grouped(2, tokens), *caches, np.int32([3, 3]), np.int32(4), *[None] * 5, *scales]
    check("GroupQueryAttention", operands, k_quant_type=kind, v_quant_type=kind, kv_cache_bit_width=bits, **GROUPS)


def test_padded_chunks_of_queries():
    counts, ends = [3, 1, 0], [5, 5, 2]
    operands = [*grouped(3, 3), *normal(RANDOM, 2, 3, 2, 8, 16), np.int32(ends) - 1, np.int32(8)]
    operands += [*normal(RANDOM, 2, 8, 8), *[None] * 7, np.int32(counts)]
    results = [run("GroupQueryAttention", operands, do_rotary=1, **GROUPS) for run in (ours, theirs)]
    for at, (count, end) in enumerate(zip(counts, ends, strict=True)):  # the rest is unspecified
        assert_same(*([y[at, :count], k[at, :, :end], v[at, :, :end]] for y, k, v in results), 1e-4, 1e-4)


@pytest.mark.parametrize(("tokens", "total", "resident"), [(1, 3, 3), (1, 6, 3), (1, 8, 5), (4, 9, 3), (7, 7, 4)])
def test_sliding_caches(tokens, total, resident):
    operands = [*grouped(1, tokens), *normal(RANDOM, 2, 1, 2, 5, 16), np.int32([total - 1]), np.int32(total)]
    operands += [*normal(RANDOM, 2, 12, 8)]
    how = {"sliding_window_cache": 1, "local_window_size": 3, "do_rotary": 1, **GROUPS}
    results = [run("GroupQueryAttention", operands, **how) for run in (ours, theirs)]
    assert_same(*([y, k[:, :, :resident], v[:, :, :resident]] for y, k, v in results), 1e-4, 1e-4)

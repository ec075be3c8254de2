import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.solver.engine.solution import Solution
from tests.support.layers import assert_refused, normal, randoms, sizes
from tests.support.models import one_node
from tests.support.oracle import assert_op_matches

RANDOM = np.random.default_rng(0)
MICROSOFT = {"domain": "com.microsoft", "opset": 1}


def check(op_type, operands, **options):
    assert_op_matches(op_type, operands, atol=1e-4, **MICROSOFT, **options)


def maybe(data, operand):
    return operand if data.draw(st.booleans()) else None


def padding(data, random, batch, queries, keys):
    """Every sample keeps its first key."""
    flags = (random.random((batch, queries, keys)) < 0.6).astype(np.int32)
    flags[..., 0] = 1
    return data.draw(st.sampled_from([None, flags, flags[:, 0], random.integers(1, keys + 1, batch, np.int32)]))


def test_gelus():
    x, bias = normal(RANDOM, 2, 3, 8) * 3, normal(RANDOM, 8)
    for op_type, operands in [("Gelu", [x]), ("BiasGelu", [x, bias]), ("FastGelu", [x]), ("FastGelu", [x, bias])]:
        check(op_type, operands)
    check("QuickGelu", [x])
    check("QuickGelu", [x], alpha=1.0)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [("Relu", []), ("Tanh", []), ("Sigmoid", []), ("LeakyRelu", [0.2]), ("HardSigmoid", [0.3, 0.4])],
)
def test_fused_activations(activation, parameters):
    named = dict(zip(["activation_alpha", "activation_beta"], parameters, strict=False))
    check("FusedGemm", normal(RANDOM, 3, 4, 4), activation=activation, transB=1, alpha=0.5, **named)
    operands = [normal(RANDOM, *shape) for shape in [(1, 2, 5, 5), (3, 2, 3, 3), (3,), (1, 3, 3, 3)]]
    for count in (2, 4):
        check("FusedConv", operands[:count], activation=activation, activation_params=parameters or None)


@given(randoms, sizes(4, 0, 1), sizes(4))
def test_fused_matmul(random, flags, dims):
    batch, rows, inner, columns = dims
    operands = [normal(random, batch, rows, inner), normal(random, batch, inner, columns)]
    operands = [x.mT if flag else x for x, flag in zip(operands, flags[:2], strict=True)]
    operands = [x.swapaxes(0, 1) if flag else x for x, flag in zip(operands, flags[2:], strict=True)]
    options = dict(zip(["transA", "transB", "transBatchA", "transBatchB"], flags, strict=True))
    check("FusedMatMul", operands, alpha=0.5, **options)


@given(randoms, sizes(3, 2, 5), st.data(), st.booleans())
def test_skip_layer_norm(random, shape, data, simplified):
    skip = normal(random, *data.draw(st.sampled_from([shape, shape[1:], [1, *shape[1:]]])))
    scale, shift, bias = normal(random, 3, shape[2])
    operands = [normal(random, *shape), skip, scale, *[maybe(data, shift)] * (not simplified), maybe(data, bias)]
    check(f"Skip{'Simplified' * simplified}LayerNormalization", operands, epsilon=0.1, outputs=4)


@given(randoms, sizes(3, 1, 5), st.data())
def test_embed_layer_norm(random, dims, data):
    batch, tokens, hidden = dims
    words, segments, positions = random.integers(0, 6, (3, batch, tokens), np.int32)
    tables, segments = normal(random, 3, 6, hidden), maybe(data, segments)
    mask = (np.arange(tokens) < random.integers(0, tokens + 1, (batch, 1))).astype(np.int32)
    operands = [words, segments, *tables[:2], None if segments is None else tables[2], *normal(random, 2, hidden)]
    check("EmbedLayerNormalization", [*operands, maybe(data, mask), maybe(data, positions)], epsilon=0.1, outputs=3)


@given(randoms, sizes(5, 1, 3), st.integers(0, 2), st.integers(0, 1), st.data())
def test_attention(random, dims, past, causal, data):
    batch, tokens, features, heads, size = dims
    widths = [heads * size, heads * size, heads * (size + (not past))]
    operands = [normal(random, batch, tokens, features), normal(random, features, sum(widths))]
    operands += [normal(random, sum(widths)), padding(data, random, batch, tokens, past + tokens)]
    if past:
        operands += [normal(random, 2, batch, heads, past, size)]
    else:
        operands += [None, maybe(data, normal(random, 1, heads, tokens, tokens))]
    options = {"outputs": 2} if past else {"qkv_hidden_sizes": widths}
    check("Attention", operands, num_heads=heads, unidirectional=causal, **options)


def test_attention_with_padding_at_both_ends():
    operands = [normal(RANDOM, 2, 5, 4), normal(RANDOM, 4, 12), normal(RANDOM, 12), np.int32([5, 4, 2, 1])]
    check("Attention", operands, num_heads=2)


@given(randoms, sizes(4, 1, 3), st.integers(0, 2), st.integers(0, 1), st.data())
def test_multi_head_attention(random, dims, past, causal, data):
    batch, tokens, heads, size = dims
    operands = [*normal(random, 3, batch, tokens, heads * size), maybe(data, normal(random, 3 * heads * size))]
    operands += [padding(data, random, batch, tokens, past + tokens)]
    operands += [maybe(data, normal(random, batch, 1, tokens, past + tokens))]
    operands += list(normal(random, 2, batch, heads, past, size)) if past else []
    check("MultiHeadAttention", operands, num_heads=heads, unidirectional=causal, outputs=3 if past else 1)


def test_cross_attention_to_keys_that_come_split():
    operands = [normal(RANDOM, 2, 3, 8), *normal(RANDOM, 2, 2, 2, 5, 4), normal(RANDOM, 24)]
    check("MultiHeadAttention", operands, num_heads=2, scale=0.3)


@given(randoms, sizes(4, 1, 3), st.integers(0, 4), st.data())
def test_group_query_attention(random, dims, past, data):
    batch, tokens, groups, sharing = dims
    tokens = 1 if past and batch > 1 else tokens  # onnxruntime continues a prompt for one sample only
    operands = [normal(random, batch, tokens, 16 * heads) for heads in (groups * sharing, groups, groups)]
    if data.draw(st.booleans()):
        operands = [np.concatenate(operands, 2), None, None]
    lasts = (random.integers(1, past + 1, batch) if past else np.zeros(batch)) + tokens - 1
    operands += [*normal(random, 2, batch, groups, past, 16), lasts.astype(np.int32), np.array(past + tokens, np.int32)]
    choices = {"local_window_size": [-1, 2], "softcap": [0.0, 2.0], "smooth_softmax": [0, 1], "do_rotary": [0, 1]}
    options = {name: data.draw(st.sampled_from(values)) for name, values in choices.items()}
    operands += list(normal(random, 2, 8, 8)) if options["do_rotary"] else [None, None]
    operands += [None, maybe(data, normal(random, batch, 1, tokens, past + tokens))]
    operands += [maybe(data, normal(random, groups * sharing))]
    options |= {"num_heads": groups * sharing, "kv_num_heads": groups, "rotary_interleaved": tokens % 2}
    check("GroupQueryAttention", operands, outputs=3, constants=[6], **options)


@given(randoms, sizes(4, 1, 3), st.integers(0, 1), st.booleans(), st.booleans())
def test_rotary(random, dims, interleaved, flat, first_only):
    batch, heads, tokens, pairs = dims
    x = normal(random, batch, tokens, heads * 2 * pairs) if flat else normal(random, batch, heads, tokens, 2 * pairs)
    positions = np.array([2]) if first_only else random.integers(0, 7, (batch, tokens))
    check("RotaryEmbedding", [x, positions, *normal(random, 2, 7, pairs)], interleaved=interleaved)


def test_what_is_not_implemented_stops_a_run_but_is_no_conflict():
    cache, scale = [None, None, np.int32([0]), np.int32(1)], np.float32([1])
    operands = [*normal(RANDOM, 3, 1, 1, 8), *cache, *[None] * 5, scale, scale]
    how = {"num_heads": 1, "kv_num_heads": 1, "k_quant_type": "PER_TENSOR", "v_quant_type": "PER_TENSOR"}
    proto, inputs = one_node("GroupQueryAttention", operands, **how, **MICROSOFT)
    model = explorer.load(proto)
    assert not Solution(model.network).scope.violations
    with pytest.raises(explorer.ExplorerError, match="without past_key is not implemented"):
        model.run(inputs)


def test_misfits():
    x = normal(RANDOM, 1, 2, 4)
    assert_refused("BiasGelu", [x], "it has 1 input, but BiasGelu takes 2", **MICROSOFT)
    assert_refused("Attention", [x, normal(RANDOM, 4, 12)], "lacks the attribute 'num_heads'", **MICROSOFT)
    table = normal(RANDOM, 3, 4)
    operands = [np.zeros((1, 4), np.int32), None, table, table, None, table[0], table[0]]
    assert_refused("EmbedLayerNormalization", operands, "position 3, but its table has 3", **MICROSOFT)


def grouped_operands(queries, keys, past, lengths):
    """For two query heads and one key head of size 16, up to the rotary tables."""
    batch = len(lengths)
    operands = [normal(RANDOM, batch, queries, 32), *normal(RANDOM, 2, batch, keys, 16)]
    operands += [*normal(RANDOM, 2, batch, 1, past, 16), np.int32(lengths) - 1, np.array(max(lengths), np.int32)]
    return [*operands, *normal(RANDOM, 2, 16, 8)]


GROUPED = {"num_heads": 2, "kv_num_heads": 1, "do_rotary": 1, "outputs": 3, "constants": [6]}


@pytest.mark.parametrize("options", [{}, {"local_window_size": 2}, {"local_window_size": 2, "softcap": 1.5}])
@pytest.mark.parametrize("gives_positions", [False, True])
@pytest.mark.parametrize("shares_cache", [False, True])
@pytest.mark.parametrize(
    ("queries", "past", "lengths"),
    [(4, 4, [4]), (4, 7, [4, 1]), (1, 1, [1, 1]), (3, 8, [8]), (3, 9, [5]), (1, 9, [6, 2])],
    ids=["first prompt", "padded prompts", "first token", "later prompt", "long buffer", "ragged step"],
)
def test_group_query_positions_and_caches(queries, past, lengths, shares_cache, gives_positions, options):
    operands = grouped_operands(queries, 0 if shares_cache else queries, past, lengths)
    positions = RANDOM.permutation(10)[: len(lengths) * queries].reshape(-1, queries) if gives_positions else None
    check("GroupQueryAttention", [*operands, positions], **options, **GROUPED)


def test_group_query_attention_with_more_positions_than_queries():
    check("GroupQueryAttention", [*grouped_operands(1, 1, 5, [6, 3]), np.int64([[5, 1], [2, 7]])], **GROUPED)


def test_group_query_attention_needs_a_key_for_each_query_or_none():
    proto, inputs = one_node("GroupQueryAttention", grouped_operands(3, 2, 5, [5]), **GROUPED, **MICROSOFT)
    model = explorer.load(proto)
    assert model.infer().conflicts
    with pytest.raises(explorer.ExplorerError, match="its key must have shape"):
        model.run(inputs)


@pytest.mark.parametrize("keys", [2, 5])
def test_unidirectional_attention_with_another_number_of_keys(keys):
    operands = [normal(RANDOM, 1, 3, 4), *normal(RANDOM, 2, 1, keys, 4)]
    check("MultiHeadAttention", operands, num_heads=1, unidirectional=1)


def test_a_padding_mask_with_offsets():
    mask = np.int32([3, 2, 0, 3, 6, 0, 3, 5])
    check("MultiHeadAttention", [*normal(RANDOM, 3, 2, 3, 4), None, mask], num_heads=2)


def test_partial_rotation_with_tables_for_a_whole_head():
    operands = [normal(RANDOM, 1, 2, 8), np.int64([[1, 2]]), *normal(RANDOM, 2, 4, 4)]
    check("RotaryEmbedding", operands, num_heads=1, rotary_embedding_dim=4)

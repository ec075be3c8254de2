"""The dependence and the formulas of attention, rotary embeddings and recurrent layers, on random attributes."""

import numpy as np
import pytest

from explorer.graph.dependence.flows import one_element, reads_of
from explorer.graph.dependence.parts import Computation
from explorer.ops.nn.activations import SIGMOID, SOFTSIGN, TANH
from explorer.ops.nn.attention import Attention, ScaledDotProductAttention
from explorer.ops.nn.attention_core import Stage
from explorer.ops.nn.fused_attention import MultiHeadAttention
from explorer.ops.nn.group_query_attention import GroupQueryAttention
from explorer.ops.nn.recurrent import BACKWARDS, Direction, Gru, Lstm, Rnn
from explorer.ops.nn.rotary import EmbedAndNormalise, Rotary
from tests.support.draws import Draws
from tests.support.elements import assert_elements_hold

SEEDS = pytest.mark.parametrize("seed", range(6))


@SEEDS
def test_attention(seed):
    draw = Draws(seed)
    op = Attention(4, 2, draw.maybe(0.7), draw.choice(0, 2), draw.maybe(1), draw.maybe(0), draw.choice(*Stage))
    shapes = draw.choice([(2, 3, 8), (2, 3, 4), (2, 3, 6)], [(2, 4, 3, 2), (2, 2, 3, 2), (2, 2, 3, 3)])
    past = [draw.floats(2, 2, 2, 2), draw.floats(2, 2, 2, 3)] if seed % 2 else [None, None]
    mask = draw.choice(None, draw.floats(3, 3) > 0, draw.floats(2, 1, 3, 3), np.float32([0, -np.inf, 0]))
    lengths = None if seed % 2 else draw.maybe(np.array([3, 2]))
    operands = [*(draw.floats(*shape) for shape in shapes), mask, *past, lengths]
    assert_elements_hold(op, *operands, linear=(2, 5), samples=2)


@SEEDS
def test_scaled_dot_product_attention(seed):
    draw = Draws(seed)
    batch = draw.choice((), (2,), (2, 2))
    q, k, v = draw.floats(*batch, 3, 2), draw.floats(*batch[1:], 4, 2), draw.floats(*batch, 4, 3)
    lowest = np.float32([0, 0, 0, np.finfo(np.float32).min])
    mask, scale = draw.choice(None, draw.floats(3, 4) > 0, lowest), draw.maybe(np.float32([0.3]))
    op = ScaledDotProductAttention(causal=seed % 3 == 0)
    assert_elements_hold(op, q, k, v, mask, scale, draw.maybe(draw.floats(1)), linear=(2,), samples=2)


def test_a_masked_value_is_read_only_if_it_is_not_finite():
    q, k, v = Draws(0).floats(3, 1, 4, 2)
    v[0, 3, 0] = np.nan
    op = ScaledDotProductAttention(causal=True)
    y = op.run(q, k, v)
    _, keys, values = reads_of(Computation.of(op, [q, k, v], y), one_element(y.shape, (0, 1, 0))).masks
    assert np.isnan(y[0, 1, 0])
    assert keys[0].tolist() == [[True, True]] * 2 + [[False, False]] * 2
    assert values[0].T.tolist() == [[True, True, False, True], [False] * 4]


@SEEDS
def test_multi_head_attention(seed):
    draw = Draws(seed)
    past = draw.choice([None, None], list(draw.floats(2, 2, 2, 1, 2)))
    keys = 3 if past[0] is None else 4
    padding = draw.choice(None, np.int32([3, 2]), np.int32(np.arange(keys) < [[2], [3]]))
    operands = [*draw.floats(3, 2, 3, 4), draw.maybe(draw.floats(12)), padding, draw.maybe(draw.floats(1, 2, 3, keys))]
    assert_elements_hold(MultiHeadAttention(2, causal=seed % 2 == 0), *operands, *past, samples=2)


@SEEDS
def test_group_query_attention(seed):
    draw = Draws(seed)
    flags = {name: draw.choice(False, True) for name in ("rotates", "interleaved", "smooth")}
    op = GroupQueryAttention(4, 2, cap=draw.choice(0, 2), behind=draw.maybe(1), **flags)
    tokens, lasts, total = [(3, [2, 1], 3), (1, [3, 1], 4), (2, [3, 3], 4)][seed % 3]
    apart = [draw.floats(2, tokens, 16), *draw.floats(2, 2, tokens, 8)]
    given = draw.choice(apart, [np.concatenate(apart, -1), None, None])
    caches, lengths = draw.floats(2, 2, 2, 5, 4), [np.int32(lasts), np.array(total, np.int32)]
    extras = [None, draw.maybe(draw.floats(2, 1, tokens, 5)), draw.maybe(draw.floats(4))]
    assert_elements_hold(op, *given, *caches, *lengths, *draw.floats(2, 6, 2), *extras, linear=(2, 4), samples=2)


@pytest.mark.parametrize("stage", [Stage.MASKED, Stage.NORMALISED])
def test_the_scores_of_group_query_attention_with_norms(stage):
    draw = Draws(0)
    operands = [
        draw.floats(1, 2, 8),
        *draw.floats(2, 1, 2, 4),
        *draw.floats(2, 1, 1, 4, 4),
        np.int32([2]),
        np.int32([4]),
    ]
    extras = [*[None] * 7, *draw.floats(2, 4), np.int32([1])]
    assert_elements_hold(GroupQueryAttention(2, 1, shown=stage), *operands, *extras, samples=2)


@pytest.mark.parametrize(("bits", "dtype"), [(8, np.int8), (4, np.uint8)])
def test_group_query_attention_with_quantised_sliding_caches(bits, dtype):
    draw, cache = Draws(0), np.arange(bits * 3 // 2, dtype=dtype).reshape(1, 1, 3, -1)
    operands = [draw.floats(1, 2, 8), *draw.floats(2, 1, 2, 4), cache, cache + 1, np.int32([6]), np.int32([7])]
    op = GroupQueryAttention(2, 1, behind=1, cache_bits=bits, slides=True)
    assert_elements_hold(op, *operands, *[None] * 5, np.float32([0.3]), np.float32([0.1, 0.2, 0.3, 0.4]), samples=2)


def test_multi_head_attention_with_rotation_buffers_and_scores():
    draw, mask = Draws(0), np.tri(6, dtype=np.int32)[None, None]
    operands = [*draw.floats(3, 1, 2, 8), None, mask, None, *draw.floats(2, 1, 2, 5, 4), np.int32([2])]
    assert_elements_hold(MultiHeadAttention(2, rotated=0, shows_scores=True), *operands, samples=2)


@SEEDS
def test_rotary(seed):
    draw = Draws(seed)
    op = Rotary(draw.choice(False, True), 2, draw.maybe(4), draw.choice(False, True))
    x = draw.floats(*draw.choice((2, 3, 12), (2, 2, 3, 6)))
    positions = [None, np.array([1]), np.array([[0, 2, 1], [3, 3, 0]])][seed % 3]
    tables = draw.floats(2, 2, 3, 3) if positions is None else draw.floats(2, 6, 3)
    assert_elements_hold(op, x, *tables, positions, linear=(0, 1, 2), samples=2)


def test_embedding():
    draw, ids = Draws(0), np.int32([[0, 2, 1], [3, 3, 0]])
    tables = [*draw.floats(3, 4, 3), *draw.floats(2, 3)]
    assert_elements_hold(EmbedAndNormalise(0.1), ids, ids % 2, *tables, ids % 2, linear=range(2, 7))
    assert_elements_hold(EmbedAndNormalise(0.1), ids, None, *tables, None, ids[::-1], linear=range(2, 7))


@SEEDS
@pytest.mark.parametrize("family", [Rnn, Gru, Lstm])
def test_recurrent_layers(family, seed):
    draw = Draws(seed)
    functions = {Rnn: [TANH], Gru: [SIGMOID, TANH], Lstm: [SIGMOID, TANH, SOFTSIGN]}[family]
    directions = [Direction(way, functions) for way in draw.choice(*BACKWARDS.values())]
    variant = {Rnn: [], Gru: [seed % 2 == 0], Lstm: [seed % 2 == 0]}[family]
    op = family(directions, None, seed % 4 == 3, draw.choice(None, None, 0.5), *variant)
    count, rows = len(directions), 2 * op.gates
    state = (3, count, 2) if op.batch_first else (count, 3, 2)
    shapes = [(3, 3, 2), (count, rows, 2), (count, rows, 2), (count, 2 * rows), state, state, (count, 6)]
    x, w, r, bias, *states = (draw.floats(*shape).astype(np.float64) / 2 for shape in shapes)
    operands = [x, w, r, draw.maybe(bias), draw.maybe(np.int32([3, 1, 0])), *states[: 3 if family is Lstm else 1]]
    assert_elements_hold(op, *operands, linear=() if op.clip else (0, 1, 2, 3, 5, 6, 7), samples=2)

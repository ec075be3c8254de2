"""Decoders with other axes than `[batch, tokens]`. Each scores the next token from the sum of all embeddings."""

import numpy as np
import pytest
from onnx import numpy_helper

import explorer
from tests.support.models import proto_from_text

RANDOM = np.random.default_rng(1)
TABLE, HEAD = RANDOM.normal(size=(11, 6)), RANDOM.normal(size=(6, 11))
PROMPT = [1, 5, 2]
OVER = "l = Gather<axis = {0}>(x, last)  s = ReduceSum<keepdims = 0>({1}, axis{0})"
APPEND = "{2} = Concat<axis = {0}>({1}, x)"
BATCH_FIRST = f"{APPEND.format(1, 'memory', 'new_memory')} {OVER.format(1, 'new_memory')}"
TIME_FIRST = f"{APPEND.format(0, 'past', 'present')} {OVER.format(0, 'present')}"
DECODERS = {
    "a cache called memory": ("int32[b, t] q, float[b, p, 6] memory", "z, new_memory", BATCH_FIRST),
    "float16": ("int64[1, t] q, float16[1, p, 6] memory", "z, new_memory", BATCH_FIRST),
    "no batch": ("int64[t] q, float[p, 6] past", "z, present", TIME_FIRST),
    "time first": ("int64[t, u] q, float[p, u, 6] past", "z, present", TIME_FIRST),
    "time first, one token": ("int64[1, u] q, float[p, u, 6] past", "z, present", TIME_FIRST),
    "time first, batch of one": ("int64[seq, 1] q, float[p, 1, 6] past", "z, present", TIME_FIRST),
    "time first, no cache": ("int64[t, u] q", "z", OVER.format(0, "x")),
    "one token of each row": (
        "int64[u] q, float[u, 6] sum_in",
        "z, sum_out",
        "l = Identity(x)  s = Add(sum_in, x)  sum_out = Identity(s)",
    ),
}


@pytest.mark.parametrize("kind", DECODERS)
def test_the_tokens_are_those_of_numpy(kind):
    inputs, outputs, body = DECODERS[kind]
    proto = proto_from_text(
        f"""g ({inputs}) => ({outputs}) <int64[1] axis0 = {{0}}, int64[1] axis1 = {{1}}, int64 last = {{-1}}> {{
            x = Gather(table, q)  {body}  bent = Tanh(s)  h = Add(bent, l)  z = MatMul(h, head) }}"""
    )
    weights = (each.astype(np.float16 if kind == "float16" else np.float32) for each in (TABLE, HEAD))
    proto.graph.initializer.extend(map(numpy_helper.from_array, weights, ("table", "head")))
    ids = list(PROMPT)
    for _ in range(5):
        ids.append(int(((np.tanh(TABLE[ids].sum(0)) + TABLE[ids[-1]]) @ HEAD).argmax()))
    generation = explorer.generate(proto, PROMPT, tokens=5)
    assert PROMPT + generation.ids == ids and generation.session.tokens().all == tuple(ids[:-1])

"""A tiny decoder with one attention layer and a cache, beside its tokenizer. A token's embedding is its id, repeated."""

import json

import numpy as np
import onnx

import explorer
from tests.support.models import proto_from_text

WORDS = ["the", "cat", "sat", "on", "a", "mat", "and", "slept", "<b>", "$x$"]
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "model": {"type": "WordLevel", "vocab": {word: at for at, word in enumerate(WORDS)}, "unk_token": "a"},
}
DECODER = """
decoder (int64[batch, seq] input_ids, float[batch, past, 4] past_key) => (logits, present_key)
<int64[1] zero = {0}, int64[1] one = {1}, int64[1] minus = {-1}, int64[1] far = {-9223372036854775807},
 int64[1] end = {9223372036854775807}, int64[2] flat = {-1, 4}> {
    x = Gather(table, input_ids)
    KEYS
    turned = Transpose<perm = [0, 2, 1]>(present_key)
    scores = MatMul(x, turned)
    [softmax] weights = Softmax(scores)
    mixed = MatMul(weights, present_key)
    [head] logits = MatMul(mixed, unembed)
}"""
APPEND = "present_key = Concat<axis = 1>(past_key, x)"


def write(folder, keys=APPEND):
    """Saves the decoder, in which the nodes `keys` make `present_key`, and returns its path."""
    proto = proto_from_text(DECODER.replace("KEYS", keys))
    table = np.arange(len(WORDS), dtype=np.float32).repeat(4).reshape(-1, 4)
    unembed = np.random.default_rng(0).normal(size=table.T.shape).astype(np.float32)
    proto.graph.initializer.extend(map(onnx.numpy_helper.from_array, (table, unembed), ("table", "unembed")))
    onnx.save(proto, folder / "decoder.onnx")
    (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    return folder / "decoder.onnx"


def session(path):
    """A session that has been given "cat sat on", "the" and "mat"."""
    made = explorer.load(path).session(feedback={"present_key": "past_key"})
    made.run({"input_ids": [[1, 2, 3]], "past_key": np.zeros((1, 0, 4), np.float32)})
    for token in (0, 5):
        made.run({"input_ids": [[token]]})
    return made

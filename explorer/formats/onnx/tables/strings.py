"""Strings. Splitting, normalising and matching them are left to the fallback."""

from __future__ import annotations

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.onnx.tables.features import listed
from explorer.formats.op_schema import Entries, OpSchema
from explorer.graph import OperandError
from explorer.ops.math import special
from explorer.ops.ml.features import CountNgrams
from explorer.ops.op import Op


def _tf_idf(node: OnnxNode) -> Op:
    pool, starts = listed(node, "pool_strings", "pool_int64s").tolist(), node["ngram_counts"]
    grams = [
        tuple(pool[at : at + length])
        for length, (start, end) in enumerate(zip(starts, [*starts[1:], len(pool)], strict=True), 1)
        for at in range(len(pool))[start:end:length]
    ]
    places, mode = node["ngram_indexes"], node.one_of("mode", "TF", "IDF", "TFIDF")
    weights = (mode != "TF" and node.get("weights")) or [1.0] * len(places)
    if min(len(places), len(weights)) < len(grams) or min(places) < 0:
        raise OperandError(f"it needs an index from 0 up, and a weight if any, for each of its {len(grams)} n-grams")
    return CountNgrams(
        dict(zip(grams, zip(places, weights, strict=False), strict=False)),
        range(max(node["min_gram_length"], 1), min(node["max_gram_length"], len(starts)) + 1),
        max(places) + 1,
        node["max_skip_count"],
        only_once=mode == "IDF",
    )


TABLE: Entries = {"StringConcat": special.JOIN_STRINGS, "TfIdfVectorizer": OpSchema("X:(1-2/0-2)", _tf_idf)}

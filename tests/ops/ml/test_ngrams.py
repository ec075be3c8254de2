"""TfIdfVectorizer, against onnxruntime."""

import numpy as np
import pytest

from tests.support.oracle import assert_op_matches

POOL = [0, 2, 0, 1, 1, 1, 2, 0, 0, 1, 2, 1, 1, 0]  # two single tokens, three pairs and two triples
TOKENS = np.random.default_rng(0).integers(0, 3, (3, 14))


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("shortest", "longest", "skip"), [(1, 3, 0), (1, 1, 2), (2, 3, 2), (1, 2, 50)])
def test_counts_and_weights(mode, shortest, longest, skip):
    options = {
        "mode": mode,
        "min_gram_length": shortest,
        "max_gram_length": longest,
        "max_skip_count": skip,
        "ngram_counts": [0, 2, 8],
        "ngram_indexes": [6, 0, 3, 1, 2, 5, 4],
        "weights": [0.5, 1.5, 2.0, 3.0, 4.0, 5.0, 7.0],
    }
    assert_op_matches("TfIdfVectorizer", [TOKENS], pool_int64s=POOL, **options)
    words = TOKENS[0].astype(str).astype(object)
    assert_op_matches("TfIdfVectorizer", [words], pool_strings=list(map(str, POOL)), **options)

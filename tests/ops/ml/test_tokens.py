import numpy as np
import pytest

import explorer
from tests.support.models import one_node
from tests.support.oracle import assert_op_matches

TEXTS = np.array([["The cat, ab abc; a  b", "naïve café 中文 x"], ["", " ;a;; "]], object)
USUAL = {"domain": "com.microsoft", "opset": 1, "pad_value": "#", "mark": 0, "mincharnum": 1}


@pytest.mark.parametrize(
    "options",
    [
        {"tokenexp": "[a-zA-Z0-9_]+"},
        {"tokenexp": r"\b\w\w+\b", "mark": 1},
        {"tokenexp": "a|ab|abc"},  # the longest match wins
        {"tokenexp": r"\pL*", "mincharnum": 3},
        {"tokenexp": "."},
        {"tokenexp": "absent", "mark": 1},
        {"separators": [" ", "[,;]"]},
        {"separators": [r"\s+", ";"], "mincharnum": 2, "mark": 1},
        {"separators": [""]},
        {"separators": [""], "mark": 1},
    ],
    ids=str,
)
def test_tokenizer(options):
    for texts in (TEXTS, TEXTS[0], TEXTS[1, :1]):
        assert_op_matches("Tokenizer", [texts], resolved=False, **USUAL | options)


def test_a_pattern_that_re2_lacks_is_named():
    proto, inputs = one_node("Tokenizer", [TEXTS], tokenexp="(?=a)", **USUAL)
    with pytest.raises(explorer.ExplorerError, match="is not valid in RE2's syntax"):
        explorer.load(proto).run(inputs)

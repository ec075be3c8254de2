"""A divisor that is known to hold 0."""

import numpy as np
import pytest

from tests.support.models import from_text, proto_from_text
from tests.support.oracle import onnxruntime_run


@pytest.mark.parametrize("op", ["Div", "Mod", "Mod<fmod = 1>"])
def test_dividing_integers_by_a_stored_zero_is_a_conflict(op):
    text = f"g (int32[n, 2] x) => (y) <int32[2] d = {{3, 0}}> {{ [divide] y = {op}(x, d) }}"
    with pytest.raises(Exception, match="by zero"):
        onnxruntime_run(proto_from_text(text), {"x": np.ones((1, 2), np.int32)})
    facts = from_text(text).infer()
    assert [conflict.node for conflict in facts.conflicts] == ["divide"]
    assert str(facts["y"]) == "int32[n, 2]"


def test_floats_may_be_divided_by_zero():
    text = "g (float[1] x) => (y) <float d = {0}> { y = Div(x, d) }"
    assert onnxruntime_run(proto_from_text(text), {"x": np.ones(1, np.float32)})["y"] == np.inf
    assert from_text(text).infer().ok

"""The rounding of float16 builds up past the default tolerance in any model of a few layers."""

import numpy as np
from onnx import numpy_helper

import explorer
from tests.support.models import proto_from_text


def test_rounding_that_builds_up_in_float16_is_no_divergence():
    random = np.random.default_rng(0)
    layers = " ".join(f"m{at} = MatMul(h{at}, w)  s{at} = Sin(m{at})  h{at + 1} = Add(s{at}, h{at})" for at in range(8))
    proto = proto_from_text(f"g (float16[8, 16] h0) => (float16[8, 16] h8) {{ {layers} }}")
    proto.graph.initializer.append(numpy_helper.from_array(random.normal(0, 0.3, (16, 16)).astype(np.float16), "w"))
    x = random.normal(size=(8, 16)).astype(np.float16)
    comparison = explorer.compare(proto, "onnxruntime", x)
    assert comparison.agrees and comparison.values["h8"].relative > 1e-3, comparison
    assert not explorer.compare(proto, "onnxruntime", x, rtol=9e-4).agrees

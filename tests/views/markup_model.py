"""A model in which every name is markup, quotes and DOT."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

MARKUP = "<img src=x onerror=alert(1)>\"'&amp;\\N$_{$}\x1b"


def marked_up_model():
    x, weight, inner, y = (f"{name}{MARKUP}" for name in "xwhy")
    nodes = [
        helper.make_node("Add", [x, weight], [inner], name=f"{MARKUP}/add{MARKUP}"),
        helper.make_node("Relu", [inner], [y], name=f"{MARKUP}/relu{MARKUP}"),
        helper.make_node(MARKUP, [y], ["unused"], name="custom", domain="custom", note=MARKUP),
    ]
    graph = helper.make_graph(
        nodes,
        MARKUP,
        [helper.make_tensor_value_info(x, TensorProto.FLOAT, [MARKUP, 3])],
        [helper.make_empty_tensor_value_info(y)],
        [numpy_helper.from_array(np.ones(3, np.float32), weight)],
    )
    imports = [helper.make_opsetid("", 21), helper.make_opsetid("custom", 1)]
    return helper.make_model(graph, opset_imports=imports, producer_name=MARKUP)


def assert_only_text(html):
    assert "<img src=x" not in html and "\x1b" not in html

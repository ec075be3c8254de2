"""Small models, and whole-graph runs of onnxruntime to check the engines against."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3, 64)).astype(np.float32)


def parse(text, **weights):
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1, "my": 1]>{text}')
    proto.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return proto


def whole_graph(proto):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])


LOOP = parse(
    """g (float[3, 64] x, int64 n) => (float[3, 64] y, float[n, 3, 64] all) {
        y, all = Loop(n, , x) <body = b (int64 i, bool c, float[3, 64] h) => (bool c2, float[3, 64] h2, float[3, 64] e) {
            c2 = Identity(c)  m = MatMul(h, w)  [squash] h2 = Tanh(m)  e = Erf(m) }> }""",
    w=RANDOM.normal(size=(64, 64)).astype(np.float32),
)


def four_bit_layer(codes):
    """With accuracy_level 4, onnxruntime rounds the input to int8, but only if the weights are initializers."""
    return parse(
        """g (float[3, 64] x) => (float[3, 256] y) {
            y = com.microsoft.MatMulNBits<K = 64, N = 256, bits = 4, block_size = 32, accuracy_level = 4>(x, w, s) }""",
        w=codes,
        s=np.linspace(0.1, 1, 512, dtype=np.float32),
    )


CODES = RANDOM.integers(0, 256, (2, 256, 2, 16), np.uint8)

"""Small models with patterns that onnxruntime fuses."""

import numpy as np
import onnx
import onnxruntime

from tests.support.models import proto_from_text


def with_random_weights(text, opset=17, **shapes):
    proto, random = proto_from_text(text, opset), np.random.default_rng(0)
    for name, shape in shapes.items():
        weight = random.uniform(0.5, 1.5, shape) if len(shape) == 1 else random.normal(0, 0.2, shape)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(weight.astype(np.float32), name))
    return proto


def optimised(proto, folder):
    """The model as onnxruntime saves it at its default level."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.optimized_model_filepath = str(folder / "optimised.onnx")
    onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return onnx.load(options.optimized_model_filepath)


TRANSFORMER = with_random_weights(
    """g (float[1, 4, 8] x) => (float[1, 4, 8] y)
    <float two = {2}, float tiny = {1e-5}, float root2 = {1.4142135}, float one = {1}, float half = {0.5}, float heat = {3}> {
        [mean] m = ReduceMean<axes = [-1]>(x)
        [centre] c = Sub(x, m)
        [square] s = Pow(c, two)
        [variance] v = ReduceMean<axes = [-1]>(s)
        [pad] p = Add(v, tiny)
        [root] r = Sqrt(p)
        [divide] d = Div(c, r)
        [gain] g = Mul(d, gamma)
        [offset] n = Add(g, beta)
        [scores] q = MatMul(n, w)
        [temper] t = Div(q, heat)
        [softmax] a = Softmax(t)
        [bias] b = Add(a, shift)
        [narrow] z = Div(b, root2)
        [erf] e = Erf(z)
        [lift] l = Add(e, one)
        [gate] h = Mul(b, l)
        [halve] k = Mul(h, half)
        [last] y = Neg(k)
    }""",
    gamma=[8],
    beta=[8],
    shift=[8],
    w=[8, 8],
)

CNN = with_random_weights(
    """g (float[1, 3, 8, 8] x) => (float[1, 20] y) {
        [conv1] a = Conv<pads = [1, 1, 1, 1]>(x, w1)
        [norm] b = BatchNormalization(a, gamma, beta, mean, variance)
        [relu1] c = Relu(b)
        [pool] d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)
        [conv2] e = Conv<pads = [1, 1, 1, 1]>(d, w2, bias)
        [skip] f = Add(e, d)
        [relu2] h = Relu(f)
        [conv3] k = Conv(h, w3)
        [squash] l = Erf(k)
        [average] m = GlobalAveragePool(l)
        [flatten] y = Flatten(m)
    }""",
    w1=[32, 3, 3, 3],
    w2=[32, 32, 3, 3],
    w3=[20, 32, 1, 1],
    **{name: [32] for name in ("gamma", "beta", "mean", "variance", "bias")},
)

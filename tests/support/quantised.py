"""A small network, and the forms that onnxruntime's own quantisers make of it."""

import functools
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

INPUTS = {"x": np.random.default_rng(1).normal(size=(2, 3, 8, 8)).astype(np.float32)}
STATIC = {
    "qdq": {"quant_format": QuantFormat.QDQ},
    "qdq_per_channel": {"quant_format": QuantFormat.QDQ, "per_channel": True, "activation_type": QuantType.QUInt8},
    "qoperator": {"quant_format": QuantFormat.QOperator, "per_channel": True, "activation_type": QuantType.QUInt8},
}
FORMS = [*STATIC, "dynamic", "4_bits"]


def float_model():
    """Its Gemm's weights are square and transposed, and two MatMuls of one shape read the same value."""
    random = np.random.default_rng(0)
    shapes = {"w0": (16, 3, 3, 3), "b0": (16,), "w1": (16, 16, 3, 3), "b1": (16,), "w2": (16, 16), "b2": (16,)}
    shapes |= {"w3": (16, 20), "w4": (16, 20)}
    weights = {name: random.normal(size=shape) * (0.03 if name == "w2" else 0.3) for name, shape in shapes.items()}

    def node(op_type, inputs, output, **attributes):
        return helper.make_node(op_type, inputs.split(), [output], f"make_{output}", **attributes)

    nodes = [
        node("Conv", "x w0 b0", "c0", pads=[1] * 4),
        node("Relu", "c0", "r0"),
        node("MaxPool", "r0", "pooled", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", "pooled w1 b1", "c1", pads=[1] * 4),
        node("Add", "c1 pooled", "sum"),
        node("Relu", "sum", "r1"),
        node("GlobalAveragePool", "r1", "mean"),
        node("Flatten", "mean", "flat"),
        node("Gemm", "flat w2 b2", "dense", transB=1),
        node("Tanh", "dense", "hidden"),
        node("MatMul", "hidden w3", "up"),
        node("MatMul", "hidden w4", "gate"),
        node("Mul", "up gate", "y"),
    ]
    x, y = (helper.make_tensor_value_info(name, 1, shape) for name, shape in (("x", [2, 3, 8, 8]), ("y", [2, 20])))
    tensors = [numpy_helper.from_array(array.astype(np.float32), name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "net", [x], [y], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self._left = [INPUTS]

    def get_next(self):
        return self._left.pop() if self._left else None


@functools.cache
def _quantised_bytes(form):
    if form == "4_bits":
        quantiser = MatMulNBitsQuantizer(float_model(), block_size=16, is_symmetric=False)
        quantiser.process()
        return quantiser.model.model.SerializeToString()
    with tempfile.TemporaryDirectory() as folder, mock.patch("logging.warning"):  # it advises preprocessing
        source, target = Path(folder, "float.onnx"), Path(folder, "quantised.onnx")
        onnx.save(float_model(), source)
        if form == "dynamic":
            quantization.quantize_dynamic(source, target, per_channel=True, weight_type=QuantType.QUInt8)
        else:
            quantization.quantize_static(source, target, _Calibration(), **STATIC[form])
        return target.read_bytes()


def quantised_model(form, *, renamed=False):
    """With `renamed`, only the input keeps its name."""
    model = onnx.load_from_string(_quantised_bytes(form))
    if renamed:
        graph, names = model.graph, {"x": "x", "": ""}
        del graph.value_info[:]
        for at, node in enumerate(graph.node):
            node.name = f"node{at}"
            for ports in (node.input, node.output):
                ports[:] = [names.setdefault(name, f"v{len(names)}") for name in ports]
        for each in (*graph.initializer, *graph.output):
            each.name = names.setdefault(each.name, f"v{len(names)}")
    return model


def run_in_onnxruntime(model, name, inputs=INPUTS):
    """One value of a model, from the nodes as they are written."""
    model = onnx.load_from_string(model.SerializeToString())
    if name not in [output.name for output in model.graph.output]:
        model.graph.output.add().name = name
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
        1,
    )
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run([name], inputs)[0]


def write_study_files(folder, form="dynamic"):
    """Writes float.onnx, quantised.onnx, and the folder `samples`."""
    onnx.save(float_model(), folder / "float.onnx")
    onnx.save(quantised_model(form), folder / "quantised.onnx")
    (folder / "samples").mkdir()
    for number, factor in enumerate((1, -0.9)):
        np.savez(folder / "samples" / f"{number}.npz", x=INPUTS["x"] * np.float32(factor))

"""Activation functions, and the softmax family."""

from __future__ import annotations

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries, OpFactory
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.nn import activations
from explorer.ops.nn.softmax import Hardmax, LogSoftmax, Softmax


def _gelu(node: OnnxNode) -> Elementwise:
    return node.choice("approximate", {"none": activations.GELU, "tanh": activations.TANH_GELU})


def _softmax(kind: type[Softmax]) -> OpFactory:
    return lambda node: kind(node["axis"], flatten=node.version < 13)


TABLE: Entries = {
    "Celu": lambda node: activations.celu(node["alpha"]),
    "Elu": lambda node: activations.elu(node["alpha"]),
    "Erf": activations.ERF,
    "GeGLU": lambda node: activations.GatedActivation(_gelu(node)),
    "Gelu": _gelu,
    "HardSigmoid": lambda node: activations.hard_sigmoid(node["alpha"], node["beta"]),
    "HardSwish": activations.HARD_SWISH,
    "Hardmax": _softmax(Hardmax),
    "LeakyRelu": lambda node: activations.leaky_relu(node["alpha"]),
    "LogSoftmax": _softmax(LogSoftmax),
    "Mish": activations.MISH,
    "PRelu-7": activations.PRelu(),
    "Relu": activations.RELU,
    "Selu": lambda node: activations.selu(node["alpha"], node["gamma"]),
    "Shrink": lambda node: activations.shrink(node["lambd"], node["bias"]),
    "Sigmoid": activations.SIGMOID,
    "Softmax": _softmax(Softmax),
    "Softplus": activations.SOFTPLUS,
    "Softsign": activations.SOFTSIGN,
    "SwiGLU": lambda node: activations.GatedActivation(activations.swish(node["alpha"])),
    "Swish": lambda node: activations.swish(node["alpha"]),
    "Tanh": activations.TANH,
    "ThresholdedRelu": lambda node: activations.thresholded_relu(node["alpha"]),
}

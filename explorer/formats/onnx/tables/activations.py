"""Activation functions, and the softmax family."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from explorer.formats.onnx.nodes import Entry, OnnxNode, Table
from explorer.graph import OperandError
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.nn import activations
from explorer.ops.nn.softmax import Hardmax, LogSoftmax, Softmax

T = TypeVar("T")


def choice(node: OnnxNode, name: str, options: Mapping[str, T], default: str | None = None) -> T:
    """What a string attribute stands for."""
    word = node.get(name, default)
    if word not in options:
        raise OperandError(f"its attribute '{name}' is {word!r}, but must be one of {', '.join(options)}")
    return options[word]


def _gelu(node: OnnxNode) -> Elementwise:
    return choice(node, "approximate", {"none": activations.GELU, "tanh": activations.TANH_GELU})


def _softmax(kind: type[Softmax]) -> Entry:
    return lambda node: kind(node["axis"], flatten=node.version < 13)


TABLES: dict[str, Table] = {
    "": {
        "Celu": lambda node: activations.celu(node["alpha"]),
        "Elu": lambda node: activations.elu(node["alpha"]),
        "Erf": activations.ERF,
        "GeGLU": lambda node: activations.Gated(_gelu(node)),
        "Gelu": _gelu,
        "HardSigmoid": lambda node: activations.hard_sigmoid(node["alpha"], node["beta"]),
        "HardSwish": activations.HARD_SWISH,
        "Hardmax": _softmax(Hardmax),
        "LeakyRelu": lambda node: activations.leaky_relu(node["alpha"]),
        "LogSoftmax": _softmax(LogSoftmax),
        "Mish": activations.MISH,
        "PRelu": lambda node: activations.PRelu() if node.version >= 7 else None,
        "Relu": activations.RELU,
        "Selu": lambda node: activations.selu(node["alpha"], node["gamma"]),
        "Shrink": lambda node: activations.shrink(node["lambd"], node["bias"]),
        "Sigmoid": activations.SIGMOID,
        "Softmax": _softmax(Softmax),
        "Softplus": activations.SOFTPLUS,
        "Softsign": activations.SOFTSIGN,
        "SwiGLU": lambda node: activations.Gated(activations.swish(node["alpha"])),
        "Swish": lambda node: activations.swish(node["alpha"]),
        "Tanh": activations.TANH,
        "ThresholdedRelu": lambda node: activations.thresholded_relu(node["alpha"]),
    }
}

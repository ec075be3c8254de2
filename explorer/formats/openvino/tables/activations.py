"""Activations."""

from __future__ import annotations

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.openvino.tables.elementwise import floats_only
from explorer.ops.base.wrappers import Parametrised
from explorer.ops.nn import activations
from explorer.ops.nn.softmax import LogSoftmax, Softmax

_GELUS = {"erf": activations.GELU, "tanh": activations.TANH_GELU}
_HARD_SIGMOID = Parametrised(activations.hard_sigmoid, "A cheap sigmoid: clip(alpha * x + beta, 0, 1).")
_SELU = Parametrised(activations.selu, "Replaces negative elements with alpha * (exp(x) - 1), then scales all.")
_SWISH = Parametrised(lambda beta=1.0: activations.swish(beta), "A smooth ReLU: x * sigmoid(beta * x).")

TABLE: Entries = {
    "Elu-1": OpSchema("data:F", lambda layer: activations.elu(layer.real("alpha"))),
    "Erf-1": OpSchema("data:N", floats_only(activations.ERF)),
    "Gelu-2": OpSchema("data:F", activations.GELU),
    "Gelu-7": OpSchema("data:F", lambda layer: layer.choice("approximation_mode", _GELUS, "erf")),
    "HardSigmoid-1": OpSchema("data:F alpha:F(0) beta:F(0)", _HARD_SIGMOID),
    "HSigmoid-5": OpSchema("data:F", activations.hard_sigmoid(1 / 6, 0.5)),
    "HSwish-4": OpSchema("data:F", activations.HARD_SWISH),
    "LogSoftmax-5": OpSchema("data:F", lambda layer: LogSoftmax(layer.integer("axis", 1))),
    "Mish-4": OpSchema("data:F", activations.MISH),
    "PReLU-1": OpSchema("data:T slope:T", activations.PRelu(channel_slopes=True)),
    "ReLU-1": OpSchema("data:N", activations.RELU_HIDING_NAN),
    "Selu-1": OpSchema("data:F alpha:F lambda:F", _SELU),
    "Sigmoid-1": OpSchema("data:N", floats_only(activations.SIGMOID)),
    "SoftMax-1 SoftMax-8": OpSchema("data:F", lambda layer: Softmax(layer.integer("axis", 1))),
    "SoftPlus-4": OpSchema("data:F", activations.SOFTPLUS),
    "SoftSign-9": OpSchema("data:F", activations.SOFTSIGN),
    "Swish-4": OpSchema("data:F beta:F(0)?", _SWISH),
    "Tanh-1": OpSchema("data:N", floats_only(activations.TANH)),
}

"""RNN, GRU and LSTM."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries
from explorer.graph import OperandError
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.nn import activations
from explorer.ops.nn.recurrent import BACKWARDS, Direction, Gru, Lstm, Rnn

# Each activation's constructor, and the defaults of its parameters: alpha, then beta.
_ACTIVATIONS: dict[str, tuple[Callable[..., Elementwise], tuple[float, ...]]] = {
    "affine": (activations.affine, (1, 0)),
    "elu": (activations.elu, (1,)),
    "hardsigmoid": (activations.hard_sigmoid, (0.2, 0.5)),
    "leakyrelu": (activations.leaky_relu, (0.01,)),
    "relu": (lambda: activations.RELU, ()),
    "scaledtanh": (activations.scaled_tanh, (1, 1)),
    "sigmoid": (lambda: activations.SIGMOID, ()),
    "softplus": (lambda: activations.SOFTPLUS, ()),
    "softsign": (lambda: activations.SOFTSIGN, ()),
    "tanh": (lambda: activations.TANH, ()),
    "thresholdedrelu": (activations.thresholded_relu, (1,)),
}


def _activations(node: OnnxNode, names: Iterable[str]) -> Iterator[Elementwise]:
    """The named activations. Each that has parameters consumes the next alpha and the next beta."""
    supplies = iter(node.get("activation_alpha", ())), iter(node.get("activation_beta", ()))
    for name in names:
        if name.lower() not in _ACTIVATIONS:
            raise OperandError(f"there is no activation {name!r}")
        make, defaults = _ACTIVATIONS[name.lower()]
        yield make(*map(next, supplies, defaults))


def settings(node: OnnxNode, *defaults: str) -> dict[str, Any]:
    ways, count = node.choice("direction", BACKWARDS), len(defaults)
    functions = list(_activations(node, node.get("activations") or defaults * len(ways)))
    if len(functions) < count * len(ways):
        raise OperandError(f"it has {len(functions)} activations, but needs {count * len(ways)}")
    return {
        "directions": [Direction(way, functions[at * count : (at + 1) * count]) for at, way in enumerate(ways)],
        "hidden": node.get("hidden_size"),
        "batch_first": bool(node.get("layout")),
        "clip": node.get("clip"),
    }


TABLE: Entries = {
    "GRU": lambda node: Gru(**settings(node, "Sigmoid", "Tanh"), resets_last=bool(node.get("linear_before_reset"))),
    "LSTM": lambda node: Lstm(**settings(node, "Sigmoid", "Tanh", "Tanh"), coupled=bool(node["input_forget"])),
    "RNN": lambda node: Rnn(**settings(node, "Tanh")),
}

"""Recognises the objects of PyTorch and Keras that become a graph by way of the framework's own exporter.

No framework is imported to recognise its objects: whoever holds one has imported the framework already.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from explorer.errors import InputError


class Export(NamedTuple):
    source: Any
    """A parsed model or bytes, as `load_network` takes them."""
    name: str
    description: str
    """Tells the user that the graph is an export, and of what."""
    example: Mapping[str, Any] | Sequence[Any]
    """The example's tensors, by name or in the order of the graph's inputs."""


def is_instance(source: object, module: str, name: str) -> bool:
    """`isinstance`, for a class that may not be imported."""
    kind = getattr(sys.modules.get(module), name, None)
    return isinstance(kind, type) and isinstance(source, kind)


def is_torch_module(source: object) -> bool:
    return is_instance(source, "torch.nn", "Module")


def is_keras_model(source: object) -> bool:
    return is_instance(source, "keras", "Layer") and not is_torch_module(source)  # as it is on the torch backend


def is_torch_program(source: object) -> bool:
    return is_instance(source, "torch.export", "ExportedProgram") or is_instance(source, "torch.onnx", "ONNXProgram")


def takes_example(source: object) -> bool:
    return is_torch_module(source) or is_keras_model(source)


def is_exportable(source: object) -> bool:
    return takes_example(source) or is_torch_program(source)


def check_export_options(source: object, example: Any, dynamic_shapes: Any) -> None:
    if example is not None and not is_exportable(source):
        raise InputError("Only a PyTorch module or a Keras model takes an `example`. Leave it out.")
    if dynamic_shapes is not None and not is_torch_module(source):
        raise InputError("Only a PyTorch module takes `dynamic_shapes`. Leave it out.")

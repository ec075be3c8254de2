"""Exports a module or an ExportedProgram with torch.onnx.export."""

from __future__ import annotations

import contextlib
import importlib.util
import logging
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_map

from explorer.errors import InputError, ModelError
from explorer.formats.exporting import Export
from explorer.formats.torch.arguments import Arguments, parameter_names, tensors_within
from explorer.formats.torch.failures import describe_failure
from explorer.formats.torch.state import borrowed, uncompiled


def export_torch(source: Any, example: Any, dynamic_shapes: Any) -> Export:
    """`source` is a module, an ExportedProgram or an ONNXProgram."""
    arguments = None if example is None else Arguments.of(example)
    if isinstance(source, torch.nn.Module):
        module = uncompiled(source)
        name = type(module).__name__
        if arguments is None:
            raise InputError(
                f"The module {name} can only be exported with an example of its arguments.",
                advice="Give one, as in explorer.load(module, example=(x,)), or a dict of keyword arguments.",
            )
        order = [key for key in parameter_names(module) if key in arguments.kwargs]
        kwargs = dict.fromkeys(order) | arguments.kwargs  # the graph's inputs follow this order
        arguments = Arguments(arguments.args, kwargs).copied_for(module)
        with borrowed(module):
            module.register_forward_hook(lambda _module, _args, result: tree_map(_exportable, result))
            program = _export(name, module, *arguments.copied_for(module), dynamic_shapes)
        description = f"an export of the module {name} in eval mode by torch.onnx.export, not the module itself"
    else:
        name = type(source).__name__
        program = source if isinstance(source, torch.onnx.ONNXProgram) else _export(name, source, (), {}, None)
        arguments = arguments or getattr(program.exported_program, "example_inputs", None)
        description = f"an export by torch.onnx.export, from an {name}"
    return Export(program.model_proto, name, description, [tensor for _, tensor in tensors_within(arguments)])


def _exportable(leaf: Any) -> Any:
    """The exporter refuses a result of a class that it does not know, such as a cache, so that becomes its tensors."""
    is_opaque = not isinstance(leaf, torch.Tensor) and hasattr(leaf, "__dict__")
    return ([tensor for _, tensor in tensors_within(leaf)] if is_opaque else None) or leaf


def _export(name: str, source: Any, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any) -> Any:
    if importlib.util.find_spec("onnxscript") is None:
        raise ModelError("PyTorch's exporter needs the package onnxscript.", advice="Run `pip install onnxscript`.")
    try:
        with _only_errors_logged():
            return torch.onnx.export(
                source, args, kwargs=kwargs, dynamo=True, dynamic_shapes=dynamic_shapes, verbose=False
            )
    except Exception as error:
        place, cause = describe_failure(error)
        raise ModelError(
            f"torch.onnx.export cannot export {name}. It fails{place} with {cause}.",
            advice="For PyTorch's full report, call torch.onnx.export yourself.",
        ) from error


@contextlib.contextmanager
def _only_errors_logged() -> Iterator[None]:
    """The exporter warns of every op of torchvision that it cannot register, whether the model uses it or not."""
    logger = logging.getLogger("torch.onnx._internal.exporter._registration")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)

"""The engines that can run a model: the explorer's own kernels, and onnxruntime's."""

from __future__ import annotations

from typing import Any

from explorer.engines.default import DefaultEngine
from explorer.engines.ort import ONNXRUNTIME, has_onnxruntime
from explorer.errors import InputError, suggestion
from explorer.evaluator.engine import Engine
from explorer.formats.registry import format_of
from explorer.graph import Network

ENGINES = (DefaultEngine.name, ONNXRUNTIME)
WARNING_KINDS = ("whole_graph_float16", "whole_graph_loop", "not_on_onnxruntime")
"""The kinds of an engine's notes that are given as warnings too, since they are about this model in particular."""


def open_engine(name: str, network: Network, providers: Any = None, threads: int = 1) -> Engine:
    """The engine with this name. Raises InputError if it cannot run the network."""
    if not isinstance(name, str) or name not in ENGINES:
        hint = suggestion(name, ENGINES) if isinstance(name, str) else ""
        raise InputError(f"There is no engine {name!r}.{hint} The engines are {' and '.join(map(repr, ENGINES))}.")
    if name == DefaultEngine.name:
        if providers is not None or threads != 1:
            raise InputError(f"Providers and threads are settings of the engine '{ONNXRUNTIME}'. Leave them out.")
        return DefaultEngine(network)
    if name not in format_of(network).runtimes:
        raise InputError(
            f"onnxruntime runs only ONNX models, and this one is {network.format}.",
            advice="Use the default engine, or load the model's conversion to ONNX.",
        )
    from explorer.engines.ort.engine import OnnxRuntimeEngine  # it imports onnx, which other formats do not need

    return OnnxRuntimeEngine(network, providers, threads)


def usable_engines(network: Network) -> tuple[str, ...]:
    """The names of the engines that are installed and can run the network's format."""
    return ENGINES if ONNXRUNTIME in format_of(network).runtimes and has_onnxruntime() else (DefaultEngine.name,)

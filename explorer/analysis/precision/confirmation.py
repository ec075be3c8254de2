"""Builds the converted model for a set of kept nodes, and runs it.

A simulation is not enough. A runtime fuses nodes, adds casts of its own, and has its own float16 kernels.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.edit.declared_types import types_to_save
from explorer.analysis.precision.conversion import Planner
from explorer.engines import usable_engines
from explorer.engines.default import DefaultEngine
from explorer.engines.ort import ONNXRUNTIME
from explorer.evaluator.runner import run
from explorer.formats.registry import writable_format
from explorer.graph import Network, Node
from explorer.graph.dtypes import DType
from explorer.graph.operation import CannotRun
from explorer.model_runner import ModelRunner
from explorer.notes import Note
from explorer.solver.engine.solution import Solution

Outputs = Mapping[str, Any]


class Conversion(NamedTuple):
    network: Network
    engine: str
    """The name of the engine that ran it."""
    runs: Sequence[Outputs]
    failure: str = ""


class Converter:
    """Converts the network of `runner`, whose facts are `sure`, and runs the result on `inputs`."""

    def __init__(self, runner: ModelRunner, sure: Solution, inputs: Mapping[str, Any], dtype: DType) -> None:
        self._network, self._inputs = runner.network, inputs
        self._providers = runner.engine.options.get("providers")
        self._planner = Planner(self._network, types_to_save(sure), dtype)
        self._uses_runtime = ONNXRUNTIME in usable_engines(self._network)
        self._dtype = dtype
        self.notes: list[Note] = []

    def convert(self, kept: Collection[Node], is_close: Callable[[Outputs], bool], max_steps: int) -> Conversion:
        """Runs on onnxruntime if that can judge the conversion, and otherwise on the explorer's own kernels."""
        network = writable_format(self._network, "converted").rewrite(self._network, self._planner.plan(kept))
        if self._uses_runtime:
            found = self._on_runtime(network)
            if not found.failure and all(map(is_close, found.runs)):
                return found
            if not (reason := self._why_runtime_cannot_judge(found, is_close)):
                return found
            self._uses_runtime = False
            sentence = f"The converted model was run on the explorer's own kernels, because onnxruntime {reason}."
            self.notes.append(Note(sentence, "not_run_on_onnxruntime"))
        machine = ModelRunner(network).start_plain(self._inputs)
        run(machine, max_steps)
        if not machine.finished:
            failure = machine.failure.message if machine.failure else f"It is still {machine.position}."
            return Conversion(network, DefaultEngine.name, [], failure)
        return Conversion(network, DefaultEngine.name, [{name: machine.read(name) for name in network.graph.outputs}])

    def _why_runtime_cannot_judge(self, found: Conversion, is_close: Callable[[Outputs], bool]) -> str:
        """Returns "" if the conversion is to blame for what onnxruntime `found`."""
        # Its CPU provider computes in float32 where it lacks a float16 kernel, but does not do so for bfloat16.
        if found.failure and self._dtype != np.float16:
            return f"cannot run it in {self._dtype.name}: {found.failure}"
        if self._original.failure:
            return f"cannot run the original model: {self._original.failure}"
        return "" if all(map(is_close, self._original.runs)) else "gives other outputs for the original model too"

    @functools.cached_property
    def _original(self) -> Conversion:
        return self._on_runtime(self._network)

    def _on_runtime(self, network: Network) -> Conversion:
        from explorer.engines.ort.whole_model import run_whole_model  # it imports onnx

        try:
            runs = run_whole_model(network, self._inputs, self._providers)
        except CannotRun as error:
            return Conversion(network, ONNXRUNTIME, [], str(error))
        return Conversion(network, ONNXRUNTIME, runs)

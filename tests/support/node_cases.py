"""The node tests that the onnx package generates, as models with plain inputs and expected outputs."""

import functools
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper


@dataclass(frozen=True)
class NodeCase:
    name: str
    proto: onnx.ModelProto
    inputs: dict
    expected: dict
    rtol: float
    atol: float

    def variants(self):
        """Models and their inputs: as it is, with symbolic sizes, with no shapes, and with constants for settings."""
        yield self.proto, self.inputs
        yield self._undeclared(symbolic=True), self.inputs
        yield self._shapeless(), self.inputs
        if any(self._is_setting(info) for info in self.proto.graph.input):
            for symbolic in (False, True):
                yield self._with_constants(self._undeclared(symbolic))

    def _undeclared(self, symbolic):
        """A copy that does not tell the solver the answer."""
        proto = onnx.ModelProto()
        proto.CopyFrom(self.proto)
        del proto.graph.value_info[:]
        for output in proto.graph.output:
            output.ClearField("type")
        for at, info in enumerate(proto.graph.input if symbolic else ()):
            for axis, dim in enumerate(info.type.tensor_type.shape.dim):
                dim.dim_param = f"in{at}_{axis}"
        return proto

    def _shapeless(self):
        proto = self._undeclared(symbolic=False)
        for info in proto.graph.input:
            if info.type.HasField("tensor_type"):
                info.type.tensor_type.ClearField("shape")
        return proto

    def _is_setting(self, info):
        """Whether an input may hold sizes, axes, indices or scales."""
        array = self.inputs[info.name]
        if not info.type.HasField("tensor_type") or array.size > 16:
            return False
        return array.dtype.kind in "iub" or (array.dtype.kind == "f" and array.ndim <= 1)

    def _with_constants(self, proto):
        for info in list(filter(self._is_setting, proto.graph.input)):
            proto.graph.initializer.append(numpy_helper.from_array(self.inputs[info.name], info.name))
            proto.graph.input.remove(info)
        return proto, {info.name: self.inputs[info.name] for info in proto.graph.input}


def _plain(value):
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, dict):
        return value
    array = numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    return array.astype(object) if array.dtype.kind == "U" else array


@functools.cache
def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):  # the generators overflow on purpose
        collected = collect_testcases(None)
    cases = []
    for case in collected:
        ((inputs, outputs),) = case.data_sets
        graph = case.model.graph
        named = [
            {info.name: _plain(value) for info, value in zip(infos, values, strict=True)}
            for infos, values in ((graph.input, inputs), (graph.output, outputs))
        ]
        cases.append(NodeCase(case.name.removeprefix("test_"), case.model, *named, case.rtol, case.atol))
    return cases

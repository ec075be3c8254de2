"""The memory that a comparison by name takes, against one run's: `python -m benchmarks.compare_memory`.

It makes three runs at once: the model, the other, and the model on the other's values. If the other side rounds
weights, a fourth run has those. Weights are not counted.
"""

from __future__ import annotations

import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.quantization import quantize_dynamic

import explorer
from benchmarks.measuring import report
from benchmarks.published import MINILM, RESNET, Published

TARGET = 5

LOOP = """<ir_version: 10, opset_import: ["": 21]>
    g (int64 n, float[250000] x) => (y) <float k = {%s}> {
        y = Loop<body = b (int64 i, bool go, float[250000] a) => (go, d) { c = Sin(a) d = Mul(c, k) }>(n, "", x) }"""

Pair = tuple[str, explorer.Model, explorer.Model, dict[str, Any]]


def with_a_changed_weight(published: Published) -> Pair:
    proto = onnx.load(published.path)
    tensor = next(each for each in proto.graph.initializer if len(each.dims) > 1 and each.data_type == each.FLOAT)
    tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(1.1), tensor.name))
    return str(published), explorer.load(published.path), explorer.load(proto), published.inputs


def with_int8_weights(published: Published) -> Pair:
    with tempfile.TemporaryDirectory() as folder:
        quantize_dynamic(published.path, path := Path(folder, "int8.onnx"), op_types_to_quantize=["MatMul"])
        other = explorer.load(onnx.load(path))
    return f"{published}, against int8", explorer.load(published.path), other, published.inputs


def pairs() -> Iterator[Pair]:
    yield from map(with_a_changed_weight, (RESNET, MINILM))
    yield with_int8_weights(MINILM)
    one, other = (explorer.load(onnx.parser.parse_model(LOOP % k)) for k in (1, 1.1))
    yield "A loop of 300 trips", one, other, {"n": 300, "x": np.ones(250_000, np.float32)}


def peak_megabytes(action: Callable[[], object]) -> float:
    action()  # reads the weights
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def measure(name: str, model: explorer.Model, other: explorer.Model, inputs: dict[str, Any]) -> bool:
    comparison = explorer.compare(model, other, inputs)
    assert comparison.first is not None
    run = peak_megabytes(lambda: model.run(inputs))
    compared = peak_megabytes(lambda: explorer.compare(model, other, inputs))
    replayed = peak_megabytes(lambda: comparison.tensors(model.outputs[0]))
    held, debugger = 0, model.debug(inputs)
    while not debugger.finished:
        debugger.step()
        held += 2 * sum(debugger[value].nbytes for value in debugger.position.node.outputs)
    detail = f"{compared:.0f} MB, a replay {replayed:.0f} MB, a run {run:.0f} MB, all values {held / 2**20:.0f} MB"
    return report(f"{name}: peak memory of compare, to a run's", max(compared, replayed) / run, TARGET, "×", detail)


if __name__ == "__main__":
    met = [measure(*pair) for pair in pairs()]
    sys.exit(0 if all(met) else 1)

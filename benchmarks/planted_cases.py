"""Small networks with one planted cause of quantisation error, quantised by onnxruntime's own quantiser."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, quantize_static

from benchmarks.published import Inputs

TOKENS, WIDTH, SIDE, CHANNELS = 12, 32, 8, 12


class Reader(CalibrationDataReader):
    def __init__(self, samples: Iterable[Inputs]) -> None:
        self._samples = iter(samples)

    def get_next(self) -> Inputs | None:
        return next(self._samples, None)


@dataclass
class Case:
    """A network under construction, and the values whose quantisation is the planted fault."""

    random: np.random.Generator
    shape: tuple[int, ...] = ()
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    weights: list[onnx.TensorProto] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    candidates: list[str] = field(default_factory=list)
    """The weights and results of layers, which may be given a bad scale."""
    guilty: set[str] = field(default_factory=set)
    bad_scale: float | None = None

    def add(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        name = f"{op_type.lower()}{len(self.nodes)}"
        operands = [each if isinstance(each, str) else self.store(each) for each in inputs]
        self.nodes.append(helper.make_node(op_type, operands, [f"{name}.out"], name, **attributes))
        return f"{name}.out"

    def store(self, data: Any) -> str:
        array = np.asarray(data)
        self.weights.append(
            numpy_helper.from_array(array.astype("f") if array.dtype == float else array, f"w{len(self.weights)}")
        )
        return self.weights[-1].name

    def dense(self, x: str, before: int, after: int, *, relu: bool = False) -> str:
        weight = self.store(self.random.normal(size=(before, after)) / before**0.5)
        return self._layer(weight, self.add("MatMul", x, weight), relu)

    def conv(self, x: str, before: int, after: int, *, relu: bool = False) -> str:
        weight = self.store(self.random.normal(size=(after, before, 3, 3)) / (6 * before) ** 0.5)
        return self._layer(weight, self.add("Conv", x, weight, self.random.normal(0.1, 0.1, after), pads=[1] * 4), relu)

    def _layer(self, weight: str, result: str, relu: bool) -> str:
        result = self.add("Relu", result) if relu else result
        self.candidates += [weight, result]
        return result

    def normalised(self, x: str) -> str:
        return self.add("LayerNormalization", x, np.ones(WIDTH), np.zeros(WIDTH))

    def samples(self, count: int) -> list[Inputs]:
        return [{"x": self.random.normal(size=self.shape).astype(np.float32)} for _ in range(count)]

    def write(self, folder: Path) -> tuple[Path, Path]:
        """Writes the float model and its QDQ form."""
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.shape)
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "planted", [x], outputs, self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
        plain, quantised = folder / "float.onnx", folder / "quantised.onnx"
        onnx.save(onnx.shape_inference.infer_shapes(model), plain)
        calibration = self.samples(8)
        quantize_static(plain, quantised, Reader(calibration))
        if self.bad_scale is not None:
            (name,) = self.guilty
            stored = {each.name: numpy_helper.to_array(each) for each in onnx.load(quantised).graph.initializer}
            scale, zero = stored[f"{name}_scale"] * np.float32(self.bad_scale), stored[f"{name}_zero_point"]
            overrides = {name: [{"scale": np.array(scale.item(), np.float32), "zero_point": zero.reshape(())}]}
            quantize_static(plain, quantised, Reader(calibration), extra_options={"TensorQuantOverrides": overrides})
        return plain, quantised


def perceptron(case: Case) -> str:
    case.shape, x = (TOKENS, WIDTH), "x"
    for _ in range(case.random.integers(3, 7)):
        x = case.dense(x, WIDTH, WIDTH, relu=True)
    return case.dense(x, WIDTH, 10)


def residual_network(case: Case) -> str:
    case.shape = (1, 3, SIDE, SIDE)
    x = case.conv("x", 3, CHANNELS, relu=True)
    for _ in range(case.random.integers(2, 5)):
        branch = case.conv(case.conv(x, CHANNELS, CHANNELS, relu=True), CHANNELS, CHANNELS)
        x = case.add("Relu", case.add("Add", x, branch))
    return case.conv(x, CHANNELS, CHANNELS)


def transformer(case: Case, outlier: float = 0) -> str:
    """With an `outlier`, one block's hidden layer gets a massive activation on one token."""
    case.shape = (TOKENS, WIDTH)
    x, blocks = case.dense("x", WIDTH, WIDTH), case.random.integers(2, 5)
    planted = case.random.integers(blocks) if outlier else None
    for block in range(blocks):
        query, key, value = (case.dense(x, WIDTH, WIDTH) for _ in range(3))
        scores = case.add("Mul", case.add("MatMul", query, case.add("Transpose", key)), WIDTH**-0.5)
        x = case.normalised(case.add("Add", x, case.add("MatMul", case.add("Softmax", scores), value)))
        hidden = case.dense(x, WIDTH, 2 * WIDTH, relu=True)
        first = len(case.nodes)
        if block == planted:
            spike = np.zeros((TOKENS, 2 * WIDTH))
            spike[case.random.integers(TOKENS), case.random.integers(2 * WIDTH)] = outlier
            hidden = case.add("Add", hidden, spike)
        x = case.add("Add", x, case.dense(hidden, 2 * WIDTH, WIDTH))
        if block == planted:
            case.guilty = {node.output[0] for node in case.nodes[first:]}
        x = case.normalised(x)
    return case.dense(x, WIDTH, 20)


def bad_scale(case: Case) -> None:
    """One weight or activation clips most of its range, or uses only a few codes."""
    case.outputs = [[perceptron, residual_network, transformer][case.random.integers(3)](case)]
    case.guilty = {str(case.random.choice(case.candidates))}
    case.bad_scale = case.random.uniform(0.03, 0.15) if case.random.integers(2) else case.random.uniform(30, 80)


def outlier_token(case: Case) -> None:
    """One token's activation sets the scale of a few values, and all other tokens are rounded away."""
    case.outputs = [transformer(case, outlier=10 ** case.random.uniform(2.5, 4))]


def mixed_range(case: Case) -> None:
    """A detector joins boxes in pixels with scores from 0 to 1, so that they share a scale."""
    features, classes = residual_network(case), int(case.random.choice([1, 4, 20, 80]))
    boxes = case.add("Mul", case.add("Sigmoid", case.conv(features, CHANNELS, 4)), case.random.choice([160.0, 640.0]))
    scores = case.add("Sigmoid", case.conv(features, CHANNELS, classes))
    first = len(case.nodes)
    y = case.add("Concat", boxes, scores, axis=1)
    if case.random.integers(2):
        y = case.add("Transpose", case.add("Reshape", y, [1, 4 + classes, -1]), perm=[0, 2, 1])
    case.guilty = {node.output[0] for node in case.nodes[first:]}
    case.outputs = [y, case.conv(features, CHANNELS, 8)] if case.random.integers(2) else [y]


FAULTS: dict[str, Callable[[Case], None]] = {
    "bad scales": bad_scale,
    "outlier tokens": outlier_token,
    "outputs of mixed range": mixed_range,
}


def planted(fault: str, seed: int) -> Case:
    case = Case(np.random.default_rng(seed))
    FAULTS[fault](case)
    return case

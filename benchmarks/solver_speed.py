"""The solver's time beside onnx-shape-inference's, and how it grows: `python -m benchmarks.solver_speed`."""

from __future__ import annotations

import logging
import sys
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import onnx_ir
import onnx_shape_inference
from onnx import helper

import explorer
from benchmarks.measuring import report, take_turns
from benchmarks.published import MODELS


def chain(count: int) -> onnx.ModelProto:
    """Blocks of five nodes that measure, reshape and add, so that values, sizes and broadcasts all have to flow."""
    nodes = []
    for at in range(count // 5):
        x, y = f"x{at}", f"x{at + 1}"
        nodes += [
            helper.make_node("Shape", [x], [f"shape{at}"]),
            helper.make_node("Relu", [x], [f"relu{at}"]),
            helper.make_node("Reshape", [f"relu{at}", f"shape{at}"], [f"same{at}"]),
            helper.make_node("MatMul", [f"same{at}", "w"], [f"product{at}"]),
            helper.make_node("Add", [f"product{at}", x], [y]),
        ]
    inputs = [helper.make_tensor_value_info(n, 1, shape) for n, shape in (("x0", ["batch", "seq", 8]), ("w", [8, 8]))]
    graph = helper.make_graph(nodes, "chain", inputs, [helper.make_empty_tensor_value_info(nodes[-1].output[0])])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def ours(source: Any) -> list[explorer.Fact]:
    """Both sides start from a file and end with a type for every value."""
    return list(explorer.load(source).infer().values())


def theirs(path: Path) -> object:
    return onnx_shape_inference.infer_symbolic_shapes(onnx_ir.load(path))


def main() -> int:
    logging.disable()
    totals = [0.0, 0.0]
    for published in MODELS:
        times = take_turns(partial(ours, published.path), partial(theirs, published.path))
        print(f"{published!s:<12} ours {times[0]:.3f} s, onnx-shape-inference {times[1]:.3f} s")
        totals = [total + time for total, time in zip(totals, times, strict=True)]
    small, large = chain(10_000), chain(100_000)
    assert str(ours(small)[-1]) == "float32[batch, seq, 8]"
    # Ten short solves in a row last as long as the long one, so the machine's moods touch both alike.
    tenfold, long = take_turns(lambda: [len(ours(small)) for _ in range(10)], lambda: ours(large), repeats=2)
    verdicts = [
        report("Published models together, against onnx-shape-inference", totals[0] / totals[1], 1),
        report("A chain of 100,000 nodes, against one of 10,000", 10 * long / tenfold, 13, detail=f"{long:.1f} s"),
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

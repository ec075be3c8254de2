"""How loading, solving and drawing grow, from Piper's size to ten times it: `python -m benchmarks.growth`."""

from __future__ import annotations

import gc
import math
import sys
from collections.abc import Callable

import onnx
from onnx import compose, helper

import explorer
from benchmarks.measuring import cpu_seconds, report
from benchmarks.published import MODELS

PIPER_NODES = 6_423
TIMES = 10
AT_MOST = 15
"""Ten is linear, and a hundred quadratic. The rest allows for caches that hold the small model but not the large."""


def pipers(copies: int) -> bytes:
    """Side by side, each with inputs and sizes of its own. Large weights become inputs, to leave only the graph."""
    piper = onnx.load(next(model for model in MODELS if model.name == "Piper").path)
    for weight in [weight for weight in piper.graph.initializer if math.prod(weight.dims) > 1024]:
        piper.graph.input.append(helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims))
        piper.graph.initializer.remove(weight)
    whole = onnx.ModelProto(ir_version=piper.ir_version, opset_import=piper.opset_import)
    for number in range(copies):
        graph = compose.add_prefix_graph(piper.graph, f"/voice{number}")
        for dim in (dim for info in (*graph.input, *graph.output) for dim in info.type.tensor_type.shape.dim):
            if dim.dim_param:
                dim.dim_param += str(number)
        whole.graph.MergeFrom(graph)
    return whole.SerializeToString()


def untidy_onnx(copies: int) -> bytes:
    """One chain, last node first, with one name for all its nodes."""
    count = copies * PIPER_NODES
    nodes = [helper.make_node("Add", [f"x{at}", "x0"], [f"x{at + 1}"], "add") for at in reversed(range(count))]
    ends = ([helper.make_tensor_value_info(f"x{at}", onnx.TensorProto.FLOAT, ["n"])] for at in (0, count))
    return helper.make_model(helper.make_graph(nodes, "chain", *ends)).SerializeToString()


def tensorflow_text(copies: int) -> bytes:
    first = "node { name: 'x0' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"
    rest = (f"node {{ name: 'x{at + 1}' op: 'Relu' input: 'x{at}' }}" for at in range(copies * PIPER_NODES))
    return "\n".join([first, *rest]).encode()


def untidy_ir(copies: int) -> bytes:
    """One chain, with one name for all its layers."""
    count, taken, given = copies * PIPER_NODES, '<input><port id="0"/></input>', '<output><port id="1"/></output>'
    layers = [
        f'<layer id="0" name="x" type="Parameter"><data shape="?" element_type="f32"/>{given}</layer>',
        *(f'<layer id="{at + 1}" name="relu" type="ReLU">{taken}{given}</layer>' for at in range(count)),
        f'<layer id="{count + 1}" type="Result">{taken}</layer>',
    ]
    edges = (f'<edge from-layer="{at}" from-port="1" to-layer="{at + 1}" to-port="0"/>' for at in range(count + 1))
    return f'<net version="11"><layers>{"".join(layers)}</layers><edges>{"".join(edges)}</edges></net>'.encode()


def stage_times(data: bytes) -> list[float]:
    gc.collect()
    loaded: list[explorer.Model] = []
    loading = cpu_seconds(lambda: loaded.append(explorer.load(data)))
    (model,) = loaded
    solving = cpu_seconds(lambda: (list(model.infer().values()), model.infer().requirements))
    assert not model.infer().conflicts
    return [loading, solving, cpu_seconds(lambda: model.draw().svg)]


def measure(name: str, make: Callable[[int], bytes]) -> list[bool]:
    small, large = make(1), make(TIMES)
    rounds = [(stage_times(small), stage_times(large)) for _ in range(2)]
    least = ([min(times) for times in zip(*side, strict=True)] for side in zip(*rounds, strict=True))
    return [
        report(f"{name}: {stage}", long / short, AT_MOST, detail=f"{short:.2f} s, then {long:.2f} s")
        for stage, short, long in zip(("loading", "solving", "drawing"), *least, strict=True)
    ]


def main() -> int:
    makers = {"Piper": pipers, "Untidy ONNX": untidy_onnx, "TensorFlow text": tensorflow_text, "Untidy IR": untidy_ir}
    verdicts = [verdict for name, make in makers.items() for verdict in measure(name, make)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Measures how often the first suspect of a conflict is the size that an export baked in.

    python -m benchmarks.blame

Each module of `baked_cases.py` is exported with both of PyTorch's exporters, and solved at another size. The truth
does not come from the explorer: the module is also exported at that other size, and the culprits are the constants
and attributes in which the two files differ, with the nodes that read those constants. It needs torch and onnxscript.
"""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path

import onnx
import torch

import explorer
from benchmarks import more_baked_cases  # noqa: F401  (it adds to CASES)
from benchmarks.baked_cases import CASES, Case
from benchmarks.measuring import report
from explorer.course.hub import model_folder

EXPORTERS = ("torchscript", "dynamo")


def shape_at(case: Case, n: int) -> list[int]:
    return [n if isinstance(size, str) else size for size in case.shape]


def exported(name: str, exporter: str, n: int) -> Path:
    """The case's ONNX file at size `n`. TorchScript declares the size dynamic, and dynamo declares it fixed."""
    case, path = CASES[name], model_folder() / "baked" / f"{name}-{exporter}-{n}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        forward = case.build(n)
        module = type("Module", (torch.nn.Module,), {"forward": lambda self, x: forward(x)})().eval()
        axes = {axis: size for axis, size in enumerate(case.shape) if isinstance(size, str)}
        options = {"external_data": False} if exporter == "dynamo" else {"dynamo": False, "dynamic_axes": {"x": axes}}
        torch.onnx.export(module, (torch.randn(shape_at(case, n)),), path, input_names=["x"], verbose=False, **options)
    return path


def culprits(path: Path, other: Path) -> set[str] | None:
    """The nodes of the first file that hold or read what differs in the second. None if the two do not line up."""
    graphs = [onnx.load(each).graph for each in (path, other)]
    nodes = [[node for node in graph.node if node.op_type != "Constant"] for graph in graphs]
    if [node.op_type for node in nodes[0]] != [node.op_type for node in nodes[1]]:
        return None
    ours, theirs = map(_sizes_in_constants, graphs)
    found, baked, data = set(), set(), {"x"}
    for node, twin in zip(*nodes, strict=True):
        baked |= {name for name, same in zip(node.input, twin.input, strict=True) if ours.get(name) != theirs.get(same)}
        is_culprit = not baked.isdisjoint(node.input) or node.attribute != twin.attribute
        if is_culprit:
            found.add(node.name)
        if not data.isdisjoint(node.input) and node.op_type != "Shape":
            data.update(node.output)
        elif is_culprit:
            baked.update(node.output)
    return found | {node.name for node in graphs[0].node if node.op_type == "Constant" and node.output[0] in baked}


def _sizes_in_constants(graph: onnx.GraphProto) -> dict[str, object]:
    """The shape of each constant, and its elements if they are integers."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    arrays = {name: onnx.numpy_helper.to_array(tensor) for name, tensor in tensors.items() if tensor.data_type}
    return {name: (array.shape, array.dtype.kind == "i" and array.tolist()) for name, array in arrays.items()}


def outcome(name: str, exporter: str) -> tuple[str, str]:
    """The verdict, which is "first", "missed" or "left out", and a remark on it."""
    case = CASES[name]
    paths = [exported(name, exporter, n) for n in case.sizes]
    truth = culprits(*paths)
    facts = explorer.load(paths[0]).infer({"x": f"float32{shape_at(case, case.sizes[1])}"})
    if not truth or not facts.conflicts:
        return "left out", "the two exports differ in structure" if truth is None else "there is no conflict"
    suspects = facts.conflicts[0].suspects
    place = next((at for at, suspect in enumerate(suspects, 1) if suspect in truth), None)
    return ("first", "") if place == 1 else ("missed", f"place {place}, behind {suspects[0]}")


def main() -> int:
    first, measured = Counter[int](), Counter[int]()
    for name, case in CASES.items():
        for exporter in EXPORTERS:
            verdict, remark = outcome(name, exporter)
            first[case.batch] += verdict == "first"
            measured[case.batch] += verdict != "left out"
            print(f"{name:26}{exporter:13}{verdict:10}{remark}")
    for batch in sorted(measured):
        print(f"Batch {batch}: the culprit is first in {first[batch]} of {measured[batch]}")
    missed = 100 * (1 - first.total() / measured.total())
    return 0 if report("Conflicts whose first suspect is not the culprit", missed, at_most=10, unit="%") else 1


if __name__ == "__main__":
    sys.exit(main())

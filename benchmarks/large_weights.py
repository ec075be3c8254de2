"""The memory that it takes to open and solve a model with 3 GB of weights: `python -m benchmarks.large_weights`."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from benchmarks.measuring import report

LAYERS, WIDTH = 48, 4096
LAYER_BYTES = 4 * WIDTH * WIDTH

# Each runs in a process of its own, which prints its peak resident memory in kB.
OURS = "import explorer; assert str(explorer.load(path).infer()['x48']) == 'float32[batch, 4096]'"
PEER = "import onnx; onnx.load(path)"
HARNESS = "import resource, sys; path = sys.argv[1]; {}; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"


def write_model(path: Path) -> None:
    with path.with_name("weights.bin").open("wb") as file:
        file.truncate(LAYERS * LAYER_BYTES)
    weights = []
    for at in range(LAYERS):
        weight = TensorProto(name=f"w{at}", data_type=1, dims=[WIDTH, WIDTH], data_location=TensorProto.EXTERNAL)
        for key, value in {"location": "weights.bin", "offset": at * LAYER_BYTES, "length": LAYER_BYTES}.items():
            weight.external_data.add(key=key, value=str(value))
        weights.append(weight)
    nodes = [helper.make_node("MatMul", [f"x{at}", f"w{at}"], [f"x{at + 1}"]) for at in range(LAYERS)]
    first, last = helper.make_tensor_value_info("x0", 1, ["batch", WIDTH]), onnx.ValueInfoProto(name=f"x{LAYERS}")
    path.write_bytes(helper.make_model(helper.make_graph(nodes, "large", [first], [last], weights)).SerializeToString())


def peak_megabytes(code: str, path: Path) -> float:
    return int(subprocess.check_output([sys.executable, "-c", HARNESS.format(code), str(path)])) / 1024


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        write_model(path := Path(folder, "large.onnx"))
        ours, theirs = peak_megabytes(OURS, path), peak_megabytes(PEER, path)
    detail = f"{ours / theirs:.3f}× the {theirs:.0f} MB of onnx.load"
    return 0 if report("Opening and solving a model with 3 GB of external data", ours, 300, " MB", detail) else 1


if __name__ == "__main__":
    sys.exit(main())

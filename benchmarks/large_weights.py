"""Peak memory on models with large external weights: `python -m benchmarks.large_weights`.

One is opened and solved. The other has the matrices of a 7B Llama in 4 bits, and is run.
"""

from __future__ import annotations

import itertools
import math
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from benchmarks.measuring import report

LAYERS, WIDTH = 48, 4096
LLAMA_LAYERS, LLAMA_HIDDEN, BLOCK = 32, 11008, 32

# Each runs in a process of its own, which prints its peak resident memory in kB.
OURS = "import explorer; assert str(explorer.load(path).infer()['x48']) == 'float32[batch, 4096]'"
RUN = "import explorer; explorer.load(path).run([[1.0] * 4096])"
PEER = "import onnx; onnx.load(path)"
HARNESS = "import resource, sys; path = sys.argv[1]; {}; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"


class ZeroWeights:
    """Tensors of zeros in one external file, which is sparse and so takes no disk space."""

    def __init__(self) -> None:
        self.tensors: list[TensorProto] = []
        self.nbytes = 0

    def add(self, data_type: int, *shape: int) -> str:
        name, size = f"w{len(self.tensors)}", math.prod(shape) * helper.tensor_dtype_to_np_dtype(data_type).itemsize
        tensor = TensorProto(name=name, data_type=data_type, dims=shape, data_location=TensorProto.EXTERNAL)
        for key, value in {"location": "weights.bin", "offset": self.nbytes, "length": size}.items():
            tensor.external_data.add(key=key, value=str(value))
        self.tensors.append(tensor)
        self.nbytes += size
        return name

    def save(self, path: Path, nodes: Sequence[onnx.NodeProto]) -> None:
        """Writes the weights, and a model that is a chain of the nodes."""
        with path.with_name("weights.bin").open("wb") as file:
            file.truncate(self.nbytes)
        first = helper.make_tensor_value_info("x0", TensorProto.FLOAT, ["batch", WIDTH])
        graph = helper.make_graph(nodes, "large", [first], [onnx.ValueInfoProto(name=f"x{len(nodes)}")], self.tensors)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        path.write_bytes(helper.make_model(graph, opset_imports=opsets).SerializeToString())


def write_model(path: Path) -> None:
    weights = ZeroWeights()
    names = [weights.add(TensorProto.FLOAT, WIDTH, WIDTH) for _ in range(LAYERS)]
    weights.save(path, [helper.make_node("MatMul", [f"x{at}", name], [f"x{at + 1}"]) for at, name in enumerate(names)])


def write_packed_model(path: Path) -> int:
    """Returns the size of the weights. The three feed-forward matrices of a layer alternate, so that they chain."""
    weights, nodes = ZeroWeights(), []
    sizes = [WIDTH] * (4 * LLAMA_LAYERS + 1) + [LLAMA_HIDDEN, WIDTH] * (3 * LLAMA_LAYERS // 2)
    for at, (depth, width) in enumerate(itertools.pairwise(sizes)):
        blocks = (width, depth // BLOCK)
        inputs = [
            f"x{at}",
            weights.add(TensorProto.UINT8, *blocks, BLOCK // 2),
            weights.add(TensorProto.FLOAT, *blocks),
        ]
        attributes = {"K": depth, "N": width, "block_size": BLOCK}
        nodes.append(helper.make_node("MatMulNBits", inputs, [f"x{at + 1}"], domain="com.microsoft", **attributes))
    weights.save(path, nodes)
    return weights.nbytes


def peak_megabytes(code: str, path: Path) -> float:
    return int(subprocess.check_output([sys.executable, "-c", HARNESS.format(code), str(path)])) / 1024


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        write_model(path := Path(folder, "large.onnx"))
        ours, theirs = peak_megabytes(OURS, path), peak_megabytes(PEER, path)
        stored, running = write_packed_model(path) / 2**20, peak_megabytes(RUN, path)
    detail = f"{ours / theirs:.3f}× the {theirs:.0f} MB of onnx.load"
    opens = report("Opening and solving a model with 3 GB of external data", ours, 300, " MB", detail)
    detail = f"{running:.0f} MB for a file of {stored:.0f} MB"
    runs = report("Running a 7B model in 4 bits, against its file's size", running / stored, 1.1, detail=detail)
    return 0 if opens and runs else 1


if __name__ == "__main__":
    sys.exit(main())

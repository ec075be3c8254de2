"""How long a run takes, as a multiple of onnxruntime's time: `python -m benchmarks.run_speed`.

Both use one thread, onnxruntime has its optimisations off, and they take turns in one process. The exit status is
not 0 if a ratio misses its target or a model's outputs differ from onnxruntime's.
"""

from __future__ import annotations

import os

# BLAS reads these when NumPy is first imported.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

import argparse
import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime

import explorer
from benchmarks.measuring import take_turns
from benchmarks.published import MINILM, PIPER, RESNET, SILERO, Inputs

LOOP = """
<ir_version: 10, opset_import: ["": 21]>
loop (int64 trips, float start) => (float last) <bool yes = {1}> {
    last = Loop(trips, yes, start) <body = step (int64 i, bool go, float x) => (bool again, float y)
        <float rate = {0.999}, float limit = {1e30}> {
        n = Cast<to = 1>(i)
        decayed = Mul(x, rate)
        root = Sqrt(n)
        y = Add(decayed, root)
        again = Less(y, limit)
    }>
}
"""
TOLERANCE = 1e-4
PIPER_TOLERANCE = 1e-3  # its decoder magnifies differences in rounding a hundredfold


class Race(NamedTuple):
    name: str
    target: float | None
    ours: Callable[[], list[Any]]
    theirs: Callable[[], list[Any]]
    tolerance: float = TOLERANCE

    def difference(self) -> float:
        pairs = list(zip(self.ours(), self.theirs(), strict=True))
        if any((a.dtype, a.shape) != (b.dtype, b.shape) for a, b in pairs):
            return math.inf
        return float(np.max([np.abs(a - b).max() for a, b in pairs]))


def one_thread_session(source: Path | bytes, *, optimised: bool = False) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def _whole_run(name: str, target: float | None, source: Path | bytes, inputs: Inputs) -> Race:
    model, session = explorer.load(source), one_thread_session(source)
    return Race(name, target, lambda: list(model.run(inputs).values()), lambda: session.run(None, inputs))


def _file_to_tensor(name: str, path: Path, inputs: Inputs) -> Race:
    """Opening the file and getting the result of its middle Softmax or Conv."""
    nodes = [node for node in onnx.load(path).graph.node if node.op_type in ("Softmax", "Conv")]
    tensor = nodes[len(nodes) // 2].output[0]

    def theirs() -> list[Any]:
        proto = onnx.load(path)
        del proto.graph.output[:]
        proto.graph.output.add(name=tensor)
        return one_thread_session(proto.SerializeToString()).run([tensor], inputs)

    return Race(name, 1, lambda: [explorer.load(path).run(inputs, [tensor])[tensor]], theirs)


def races() -> Iterator[Race]:
    yield _whole_run(MINILM.name, 1.6, MINILM.path, MINILM.inputs)
    yield _whole_run(RESNET.name, 1.4, RESNET.path, RESNET.inputs)
    yield _whole_run(PIPER.name, 3, PIPER.path, PIPER.inputs)._replace(tolerance=PIPER_TOLERANCE)
    yield _whole_run(SILERO.name, None, SILERO.path, SILERO.inputs)
    loop = onnx.parser.parse_model(LOOP).SerializeToString()
    yield _whole_run("Scalar loop", 2.5, loop, {"trips": np.array(10_000), "start": np.array(0, np.float32)})
    for model in (MINILM, RESNET, PIPER):
        yield _file_to_tensor(f"{model}, file to one tensor", model.path, model.inputs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    repeats, passed = parser.parse_args().repeats, True
    print("| Case | Ours (ms) | onnxruntime (ms) | Ratio | Target | Largest difference |\n|---|---|---|---|---|---|")
    for race in races():
        difference, (ours, theirs) = race.difference(), take_turns(race.ours, race.theirs, repeats=repeats)
        is_fast, is_right = ours / theirs <= (race.target or math.inf), difference <= race.tolerance
        passed &= is_fast and is_right
        print(
            f"| {race.name} | {ours * 1e3:.1f} | {theirs * 1e3:.1f} | {ours / theirs:.2f}{' MISSED' * (not is_fast)} "
            f"| {race.target or ''} | {difference:.1e}{' WRONG' * (not is_right)} |",
            flush=True,
        )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

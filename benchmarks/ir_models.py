"""Published models converted to IR, against OpenVINO on one thread: `python -m benchmarks.ir_models`."""

from __future__ import annotations

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy reads it once, on import

import sys
import tempfile
from pathlib import Path

import numpy as np

import explorer
from benchmarks.measuring import report, take_turns
from benchmarks.published import MINILM, RESNET, Published
from tests.formats.openvino.runtime import real


def measure(source: Published, folder: Path) -> float:
    """Prints the model's row, and returns its run time as a multiple of OpenVINO's."""
    path, inputs = real.rewritten(source.path, folder / f"{source}.xml"), source.inputs
    model, request = explorer.load(path), real.request(path)
    pairs = zip(model.run(inputs).values(), request.infer(inputs).to_tuple(), strict=True)
    difference = max(np.abs(ours - theirs).max() for ours, theirs in pairs)
    seconds = take_turns(
        lambda: explorer.load(path),
        lambda: explorer.load(path).infer(),
        lambda: model.run(inputs),
        lambda: request.infer(inputs),
        repeats=20,
    )
    times = " | ".join(f"{each * 1000:.0f}" for each in seconds)
    print(f"| {source} | {len(model.nodes)} | {times} | {difference:.0e} |")
    return seconds[2] / seconds[3]


def main() -> int:
    print("| Model | Nodes | Load, ms | Load and solve, ms | Run, ms | OpenVINO's run, ms | Largest difference |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        ratios = {source: measure(source, Path(scratch)) for source in (MINILM, RESNET)}
    return 0 if report("ResNet-50 as IR, against OpenVINO", ratios[RESNET], 1.8) else 1


if __name__ == "__main__":
    sys.exit(main())

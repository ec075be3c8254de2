"""Measures how many exports with a baked size get a repair, and whether any repair is wrong.

    python -m benchmarks.repair

Each module of `baked_cases.py` is exported at two sizes, with both of PyTorch's exporters. The first export is
repaired, and onnxruntime must give it the results of the second at the second size. It needs torch and onnxscript.
"""

from __future__ import annotations

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime

import explorer
from benchmarks.baked_cases import CASES
from benchmarks.blame import EXPORTERS, exported, shape_at


def outcome(name: str, exporter: str, folder: Path) -> str:
    case = CASES[name]
    baked, reference = (exported(name, exporter, n) for n in case.sizes)
    inputs = {"x": np.random.default_rng(0).standard_normal(shape_at(case, case.sizes[1]), np.float32)}
    try:
        repair = explorer.load(baked).repair(inputs)
    except explorer.ExplorerError:
        return "not found"
    if repair.model is None:
        return "advice" if repair.stuck else "not found"
    if repair.stuck:
        return "partly repaired"
    repair.save(path := folder / "repaired.onnx")
    actual, expected = (onnxruntime.InferenceSession(each).run(None, inputs)[0] for each in (path, reference))
    return "repaired" if actual.shape == expected.shape and np.allclose(actual, expected, 1e-3, 1e-4) else "wrong"


def main() -> None:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for name in CASES:
            for exporter in EXPORTERS:
                counts[verdict := outcome(name, exporter, Path(folder))] += 1
                print(f"{name:28}{exporter:13}{verdict}")
    print(dict(counts))
    sys.exit(1 if counts["wrong"] else 0)


if __name__ == "__main__":
    main()

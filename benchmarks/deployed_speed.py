"""Both engines on deployed forms of models, against onnxruntime: `python -m benchmarks.deployed_speed`.

All use one thread and take turns in one process. The targets are multiples of onnxruntime's time with its
optimisations off. The exit status is not 0 if a ratio misses its target or an engine's outputs are too far off.
"""

from __future__ import annotations

import os

# BLAS reads these when NumPy is first imported.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

import argparse
import math
import sys
from typing import Any, NamedTuple

import numpy as np

import explorer
from benchmarks import deployed
from benchmarks.exports import SMOLLM2
from benchmarks.measuring import take_turns
from benchmarks.published import Published
from benchmarks.run_speed import one_thread_session

ROUNDED_CODES = 0.1
"""The tolerance for quantised activations: a last-bit difference can change a code, and later layers amplify it."""


class Case(NamedTuple):
    source: Published
    default_target: float | None
    onnxruntime_target: float | None
    tolerance: float = 1e-4
    """For the first output, relative to its largest magnitude."""


CASES = (
    Case(deployed.DECODER, 1.3, 1.5),
    Case(deployed.DECODER_FLOAT16, 1.3, 1.5, 1e-2),
    Case(deployed.DECODER_INT8, 4, 2.5, ROUNDED_CODES),
    Case(deployed.DECODER_4_BITS, 4, 1.7),
    Case(deployed.MOBILENET, 1.6, 1.5),
    Case(deployed.MOBILENET_QDQ, 2, 1.7, ROUNDED_CODES),
    Case(SMOLLM2, None, None, 1e-3),
)


def _difference(got: Any, expected: Any) -> float:
    return float(np.abs(got.astype(np.float64) - expected).max() / np.abs(expected).max())


def measure(case: Case, repeats: int) -> bool:
    """Prints the case's row, and returns whether it meets its targets."""
    path, inputs = case.source.path, case.source.inputs
    model, plain, optimised = explorer.load(path), one_thread_session(path), one_thread_session(path, optimised=True)
    stepped = model.with_engine("onnxruntime", threads=1)
    expected = plain.run(None, inputs)[0]
    differences = [_difference(next(iter(engine.run(inputs).values())), expected) for engine in (model, stepped)]
    baseline, fastest, *engines = take_turns(
        lambda: plain.run(None, inputs),
        lambda: optimised.run(None, inputs),
        lambda: model.run(inputs),
        lambda: stepped.run(inputs),
        repeats=repeats,
    )
    cells, passed = [f"{baseline * 1e3:.1f}", f"{fastest * 1e3:.1f}"], True
    targets = (case.default_target, case.onnxruntime_target)
    for seconds, target, difference in zip(engines, targets, differences, strict=True):
        is_fast, is_right = seconds / baseline <= (target or math.inf), difference <= case.tolerance
        passed &= is_fast and is_right
        cells += [
            f"{seconds / baseline:.2f}{' MISSED' * (not is_fast)}",
            f"{target or ''}",
            f"{seconds / fastest:.2f}",
            f"{difference:.0e}{' WRONG' * (not is_right)}",
        ]
    print(f"| {case.source} | {' | '.join(cells)} |", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--only", default="", help="run only the cases whose name has this text")
    arguments = parser.parse_args()
    columns = ["Form", "onnxruntime (ms)", "Optimised (ms)"]
    for engine in ("Default engine", "onnxruntime engine"):
        columns += [engine, "Target", "Against optimised", "Difference"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    passed = [measure(case, arguments.repeats) for case in CASES if arguments.only in case.source.name]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

"""What preparing weights costs in a first run, and saves in later ones: `python -m benchmarks.first_runs`.

The exit status is not 0 if the three kinds of run do not give the same bits.
"""

from __future__ import annotations

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy reads it once, on import

import sys

import numpy as np

import explorer
from benchmarks import deployed
from benchmarks.measuring import cpu_seconds
from benchmarks.published import Published

REPEATS = 5


def two_runs(source: Published, prepared_bytes: int) -> tuple[float, float, list[np.ndarray]]:
    """The times of a newly loaded model's first and second run under this budget, and the logits of both."""
    explorer.limits.prepared_bytes = prepared_bytes
    model, inputs, logits = explorer.load(source.path), source.inputs, []
    first, second = (cpu_seconds(lambda: logits.append(next(iter(model.run(inputs).values())))) for _ in range(2))
    return first, second, logits


def measure(source: Published, budget: int) -> bool:
    """Prints the model's row, and returns whether all its runs gave the same bits."""
    trials = [two_runs(source, each) for _ in range(REPEATS) for each in (budget, 1)]
    cells = [min(trial[run] for trial in trials[start::2]) for start in range(2) for run in range(2)]
    print(f"| {source} | {' | '.join(f'{seconds * 1e3:.0f}' for seconds in cells)} |")
    expected, *others = (each for *_, logits in trials for each in logits)
    return all(np.array_equal(each, expected) for each in others)


def main() -> int:
    print("| Form | First run (ms) | Later runs (ms) | Past the budget: first run (ms) | Later runs (ms) |")
    print("|---|---|---|---|---|")
    budget = explorer.limits.prepared_bytes
    sources = (deployed.DECODER_FLOAT16, deployed.DECODER_INT8, deployed.DECODER_4_BITS)
    are_same = [measure(source, budget) for source in sources]
    return 0 if all(are_same) else 1


if __name__ == "__main__":
    sys.exit(main())

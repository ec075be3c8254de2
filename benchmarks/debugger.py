"""What time travel costs: `python -m benchmarks.debugger`. The peer is `model.run`."""

from __future__ import annotations

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # read when NumPy is first imported

import random
import statistics
import sys
import tracemalloc

import numpy as np

import explorer
from benchmarks.measuring import cpu_seconds, report, take_turns
from benchmarks.published import MINILM
from tests.support.models import from_text

BUDGET = 64 * 2**20
LOOP = """g (float[1024] x, int64 trips) => (y) <float rate = {0.5}> {
    y = Loop<body = b (i, go, h) => (go, next) {
        a = Mul(h, rate)  b = Add(a, x)  c = Neg(b)  d = Abs(c)  next = Sub(d, a) }>(trips, "", x) }"""
INPUTS = {"x": np.linspace(-1, 1, 1024, dtype=np.float32), "trips": np.array(200_000)}


def main() -> int:
    loop, minilm, sentence = from_text(LOOP), explorer.load(MINILM.path), MINILM.inputs
    straight, debugged = take_turns(lambda: loop.run(INPUTS), lambda: loop.debug(INPUTS, memory=BUDGET).resume())
    plain, watched = take_turns(lambda: minilm.run(sentence), lambda: minilm.debug(sentence).resume(), repeats=15)

    debugger = loop.debug(INPUTS, memory=BUDGET)
    steps = debugger.resume().step
    targets = random.Random(0).sample(range(steps), 101)
    seek = statistics.median(cpu_seconds(lambda step=step: debugger.seek(step)) for step in targets)

    tracemalloc.start()
    traced = loop.debug(INPUTS, memory=BUDGET)
    traced.resume()
    for step in targets[:10]:
        traced.seek(step)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    verdicts = [
        report(f"Peak memory of {steps:,} steps with 4 kB tensors", peak / 2**20, 64, " MB"),
        report("Median seek, as a share of the straight run", 100 * seek / straight, 2, "%", f"{seek * 1e3:.1f} ms"),
        report("The loop under the debugger, against model.run", debugged / straight, 1.5, detail=f"{straight:.2f} s"),
        report("MiniLM under the debugger, against model.run", watched / plain, 1.5, detail=f"{plain * 1e3:.0f} ms"),
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

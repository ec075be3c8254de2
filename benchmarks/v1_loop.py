"""What a node of a TensorFlow v1 frame costs, against a node of an ONNX Loop that computes the same.

python -m benchmarks.v1_loop
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import onnx.parser

import explorer
from benchmarks.measuring import report, take_turns

TRIPS = 10_000
FRAME = Path(__file__).parent.parent / "tests/corpus/tensorflow/v1_counter_loop/model.pb"
LOOP = """
<ir_version: 10, opset_import: ["": 21]>
sum (int32 n) => (int32 count, int32 total) <int32 zero = {0}> {
    starts = Less(zero, n)
    count, total = Loop("", starts, zero, zero) <body = trip (int64 number, bool going, int32 i, int32 sum)
        => (bool again, int32 next, int32 more) {
        one = Constant<value = int32 {1}>()
        next = Add(i, one)
        more = Add(sum, i)
        again = Less(next, n)
    }>
}
"""


def steps(model: explorer.Model, inputs: dict[str, np.ndarray]) -> int:
    return model.debug(inputs).resume().step


def main() -> bool:
    n = np.array(TRIPS, np.int32)
    frame, loop = (explorer.load(FRAME), {"n:0": n}), (explorer.load(onnx.parser.parse_model(LOOP)), {"n": n})
    assert list(frame[0].run(frame[1]).values()) == list(loop[0].run(loop[1]).values())
    seconds = take_turns(lambda: frame[0].run(frame[1]), lambda: loop[0].run(loop[1]), repeats=9)
    counts = steps(*frame), steps(*loop)
    for name, time, count in zip(("v1 frame", "ONNX Loop"), seconds, counts, strict=True):
        print(f"{name:<10} {count:8,} nodes run {time * 1e3:7.1f} ms {time / count * 1e6:6.2f} µs a node")
    ratio = seconds[0] / counts[0] / (seconds[1] / counts[1])
    return report(f"A node of a v1 frame against an ONNX Loop's, {TRIPS:,} trips", ratio, 2)


if __name__ == "__main__":
    sys.exit(not main())

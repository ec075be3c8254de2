"""Measures whether SmolLM2, converted to float16 by `forecast`, is within its promised error in onnxruntime.

    python -m benchmarks.half_precision

The forecast sees one text. The saved model then runs in onnxruntime with its default options, on that text and on
others. The reference is the float32 model in onnxruntime, and the error is that of the worst output.
"""

from __future__ import annotations

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import explorer
from benchmarks.exports import SMOLLM2, smollm2_inputs, smollm2_tokenizer
from benchmarks.published import Inputs

SEEN = "The lighthouse keeper climbed the stairs every evening, lit the lamp and wrote the weather in his book."
UNSEEN = [
    "Hello",
    "Water boils at a lower temperature on a mountain because the air pressure is lower there.",
    "def mean(values):\n    return sum(values) / len(values)\n",
    "<|im_start|>user\nWhat is the capital of Peru?<|im_end|>\n<|im_start|>assistant\n",
    "17 + 25 = 42, 120 / 8 = 15, 9 * 13 =",
    "Der Zug nach Hamburg hat heute zwanzig Minuten Verspätung.",
    "Preheat the oven, rub the butter into the flour, add two eggs and bake for half an hour.",
    " ".join(f"On day {day} the river rose by {day * 7 % 11} centimetres." for day in range(1, 11)),
]


def outputs_of(path: Path, samples: list[Inputs]) -> list[list[Any]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    return [session.run(None, inputs) for inputs in samples]


def worst_error(actual: list[Any], expected: list[Any]) -> float:
    pairs = ((a.astype(np.float64), b.astype(np.float64)) for a, b in zip(actual, expected, strict=True))
    return float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]))


def main() -> None:
    tokenizer = smollm2_tokenizer().compile()
    samples = [smollm2_inputs(tokenizer.encode(text).ids) for text in (SEEN, *UNSEEN)]
    model, start = explorer.load(SMOLLM2.path), time.perf_counter()
    forecast = model.forecast(samples[0])
    promise = max(forecast.errors_if_kept.values())
    print(f"forecast: {time.perf_counter() - start:.0f} s, {len(forecast.keep)} of {len(model.nodes)} nodes kept")
    print(f"minimal: {forecast.minimal}, confirmed on {forecast.confirmed_on}, promise {promise:.2g}", *forecast.notes)
    print(f"{len(forecast.accumulator_overflows)} more sums would overflow in a float16 accumulator")
    with tempfile.TemporaryDirectory() as folder:
        forecast.convert().save(path := Path(folder, "half.onnx"))
        print(f"{SMOLLM2.path.stat().st_size / 1e6:.0f} MB become {path.stat().st_size / 1e6:.0f} MB")
        actual, expected = outputs_of(path, samples), outputs_of(SMOLLM2.path, samples)
    errors = list(map(worst_error, actual, expected))
    for at, (error, ours, theirs) in enumerate(zip(errors, actual, expected, strict=True)):
        same = ours[0].argmax(-1) == theirs[0].argmax(-1)
        print(f"{'unseen' if at else 'seen':8}error {error:.2g}, the same next token at {same.sum()} of {same.size}")
    sys.exit(0 if errors[0] <= promise and all(error <= forecast.tolerance for error in errors) else 1)


if __name__ == "__main__":
    main()

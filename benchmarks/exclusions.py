"""Follows a study's advice with onnxruntime's quantiser, and measures the result in onnxruntime on unseen inputs.

    python -m benchmarks.exclusions [smollm2] [resnet18]

The photographs are those that scikit-image and scikit-learn ship. A language model wrote the sentences.
"""

from __future__ import annotations

import logging
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.quantization import quantize_dynamic, quantize_static
from PIL import Image

import explorer
from benchmarks.exports import RESNET18, SMOLLM2, smollm2_inputs, smollm2_tokenizer
from benchmarks.measuring import report
from benchmarks.planted_cases import Reader
from benchmarks.published import Inputs

STUDIED_TEXTS = [
    "The harbour was empty by noon, because every boat had gone out before the storm warning arrived.",
    "To sort a list in Python, call the sorted function and pass a key if the items are records.",
    "Water expands when it freezes, which is why pipes in an unheated house may burst in winter.",
    "She asked the waiter for the bill, paid in cash, and walked back to the station in the rain.",
]
UNSEEN_TEXTS = [
    "The committee will meet again on Thursday to decide whether the old bridge should be repaired or replaced.",
    "Bees find their way home by the position of the sun, and they tell each other where the flowers are.",
    "If the train is late, take the bus from the corner and get off at the second stop after the river.",
    "A prime number has exactly two divisors, so the number one is not counted among the primes.",
    "Mix the flour with the butter, add a little cold water, and let the dough rest for half an hour.",
    "Why did prices rise so quickly last year, and what can a central bank do about it?",
    "My grandfather kept his letters in a wooden box under the stairs, and nobody was allowed to open it.",
    "The database refused the connection because the password had expired during the night.",
]
STUDIED_PHOTOS = ["astronaut.png", "coffee.png", "rocket.jpg", "china.jpg"]
UNSEEN_PHOTOS = ["chelsea.png", "motorcycle_left.png", "camera.png", "coins.png", "flower.jpg"]
COUNT = 10

Quantise = Callable[[Path, list[str]], None]


def crops(names: Sequence[str], each: int, seed: int) -> list[Inputs]:
    folders = [distribution("scikit-image").locate_file("skimage/data")]
    folders += [distribution("scikit-learn").locate_file("sklearn/datasets/images")]
    random, samples = np.random.default_rng(seed), []
    for name in names:
        photo = Image.open(next(path for folder in folders if (path := Path(str(folder), name)).exists())).convert(
            "RGB"
        )
        for _ in range(each):
            side = int(min(photo.size) * random.uniform(0.6, 1))
            x, y = (int(random.integers(size - side + 1)) for size in photo.size)
            pixels = np.asarray(photo.crop((x, y, x + side, y + side)).resize((224, 224))) / 255
            pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
            samples.append({"image": pixels.transpose(2, 0, 1)[None].astype(np.float32)})
    return samples


def log_probabilities(path: Path, samples: Sequence[Inputs]) -> np.ndarray:
    """One row for each prediction, from a whole-graph run with onnxruntime's default optimisations."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    logits = [session.run(["logits"], sample)[0] for sample in samples]
    rows = np.concatenate([each.reshape(-1, each.shape[-1]) for each in logits]).astype(np.float64)
    rows -= rows.max(1, keepdims=True)
    return np.asarray(rows - np.log(np.exp(rows).sum(1, keepdims=True)))


def share_left(plain: Path, quantise: Quantise, studied: Sequence[Inputs], unseen: Sequence[Inputs]) -> float:
    """The KL divergence with the advised nodes excluded, as a percentage of that with none."""
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "before.onnx"), Path(folder, "after.onnx")
        quantise(paths[0], [])
        began = time.process_time()
        study = explorer.sensitivity(plain, paths[0], studied)
        excluded = study.exclude(count=COUNT)
        print(f"{study}\nThe study and its list took {time.process_time() - began:.0f} s of CPU.")
        del study
        quantise(paths[1], excluded)
        expected, *found = (log_probabilities(path, unseen) for path in (plain, *paths))
    before, after = (float((np.exp(expected) * (expected - each)).sum(1).mean()) for each in found)
    agreement = " to ".join(f"{np.mean(each.argmax(1) == expected.argmax(1)):.1%}" for each in found)
    print(
        f"On {len(expected)} unseen predictions, KL goes from {before:.3g} to {after:.3g}, and top-1 from {agreement}."
    )
    return 100 * after / before


def smollm2() -> bool:
    def quantise(path: Path, excluded: list[str]) -> None:
        quantize_dynamic(SMOLLM2.path, path, op_types_to_quantize=["MatMul"], nodes_to_exclude=excluded)

    tokenizer = smollm2_tokenizer().compile()
    texts = ([smollm2_inputs(tokenizer.encode(text).ids) for text in each] for each in (STUDIED_TEXTS, UNSEEN_TEXTS))
    return report("KL left in SmolLM2, dynamic int8", share_left(SMOLLM2.path, quantise, *texts), 40, "%")


def resnet18() -> bool:
    def quantise(path: Path, excluded: list[str]) -> None:
        quantize_static(RESNET18.path, path, Reader(crops(STUDIED_PHOTOS, 4, seed=0)), nodes_to_exclude=excluded)

    share = share_left(RESNET18.path, quantise, crops(STUDIED_PHOTOS, 2, seed=1), crops(UNSEEN_PHOTOS, 12, seed=2))
    return report("KL left in ResNet-18, static int8", share, 99, "%")


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # the quantiser recommends preprocessing each time
    chosen = [each for each in (smollm2, resnet18) if each.__name__ in sys.argv[1:] or not sys.argv[1:]]
    sys.exit(0 if all([each() for each in chosen]) else 1)  # noqa: C419 - each one must run

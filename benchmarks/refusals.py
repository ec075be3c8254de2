"""Hostile files are refused at the default limits, under a cap on memory and time: `python -m benchmarks.refusals`.

Each is tried in a process of its own, which the system kills if it passes a cap. This needs Linux.
"""

from __future__ import annotations

import multiprocessing
import os
import re
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection

import numpy as np

import explorer
from benchmarks.measuring import report
from benchmarks.published import MODELS
from tests.io import hostile

MEMORY_CAP = 2**30
SECONDS_CAP = 10


def _hostile_file(name: str) -> Callable[[], object]:
    return partial(hostile.use, hostile.MODELS[name][0]())


def _noisy_piper(noise: float) -> Callable[[], object]:
    """The third scale is the noise of the durations, whose sum is the length of the speech."""
    piper = next(model for model in MODELS if model.name == "Piper")
    return partial(explorer.load(piper.path).run, piper.inputs | {"scales": np.float32([0.667, 1, noise])})


def _try(prepare: Callable[[], Callable[[], object]], answer: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (2 * SECONDS_CAP, 2 * SECONDS_CAP))
    action = prepare()
    began = time.process_time()
    try:
        action()
    except explorer.ExplorerError as error:
        answer.send((str(error), time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))


def is_refused(name: str, prepare: Callable[[], Callable[[], object]], words: str) -> bool:
    """The words show that a limit refused it, and not the cap."""
    context = multiprocessing.get_context("spawn")
    received, sent = context.Pipe(duplex=False)
    process = context.Process(target=_try, args=(prepare, sent))
    process.start()
    process.join()
    message, seconds, kilobytes = received.recv() if received.poll() else (f"exit code {process.exitcode}", 0, 0)
    if not re.search(words, message):
        print(f"{name:<58} MISSED: {message}")
        return False
    return report(name, seconds, SECONDS_CAP, " s", f"peak {kilobytes // 1024} MB")


def main() -> int:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each thread reserves memory that counts towards the cap
    verdicts = [is_refused(name, partial(_hostile_file, name), words) for name, (_, words) in hostile.MODELS.items()]
    verdicts += [
        is_refused(
            f"Piper with a noise scale of {noise}", partial(_noisy_piper, noise), "failed: .*limits.tensor_bytes"
        )
        for noise in (12, 15, 20)
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

"""What the benchmarks share: taking turns, and reporting against a target."""

from __future__ import annotations

import gc
import math
import time
from collections.abc import Callable


def cpu_seconds(action: Callable[[], object]) -> float:
    began = time.process_time()
    action()
    return time.process_time() - began


def take_turns(*actions: Callable[[], object], repeats: int = 5) -> list[float]:
    """The least CPU time of each, which is what other work on the machine disturbs least."""
    best = [math.inf] * len(actions)
    for _ in range(repeats):
        for at, action in enumerate(actions):
            gc.collect()
            best[at] = min(best[at], cpu_seconds(action))
    return best


def report(what: str, figure: float, at_most: float, unit: str = "×", detail: str = "") -> bool:
    is_met = figure <= at_most
    print(f"{what:<58} {figure:8.2f}{unit:<3} target {at_most:g}{unit}  {'met' if is_met else 'MISSED'}  {detail}")
    return is_met

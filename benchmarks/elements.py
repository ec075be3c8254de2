"""What it costs to explain an element, and to find a whole-model field: `python -m benchmarks.elements`."""

from __future__ import annotations

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # read when NumPy is first imported

import statistics
import sys

import numpy as np

import explorer
from benchmarks.measuring import cpu_seconds, report, take_turns
from benchmarks.published import MINILM, RESNET, Published
from benchmarks.widget import bare_round_trip_seconds

NODES = 25


def middle(array: np.ndarray) -> tuple[int, ...]:
    return tuple(size // 2 for size in array.shape)


def measure(published: Published, round_trip: float) -> list[bool]:
    model, inputs = explorer.load(published.path), published.inputs
    debugger, source = model.debug(inputs), next(iter(inputs))
    nodes = [node for node in model.network.nodes if node.inputs]
    seconds = []
    for node in nodes[:: len(nodes) // NODES]:
        debugger.goto(node)
        if (value := debugger[name := node.outputs[0]]).size:

            def explain(name: str = name, index: tuple[int, ...] = middle(value)) -> object:
                told = debugger.explain(name, index)
                return told._repr_html_(), told.reads

            seconds.append(cpu_seconds(explain))

    output, value = next(iter(model.run(inputs).items()))
    run, receptive, projective = take_turns(
        lambda: model.run(inputs),
        lambda: model.debug(inputs).receptive_field(output, middle(value), source),
        lambda: model.debug(inputs).projective_field(source, middle(inputs[source]), output),
    )
    detail = f"median {statistics.median(seconds) * 1e3:.1f} ms, slowest {max(seconds) * 1e3:.1f} ms"
    return [
        report(
            f"{published.name}: the slowest explain, in round trips",
            max(seconds) / round_trip,
            3,
            detail=detail,
        ),
        report(
            f"{published.name}: a receptive field, against model.run", receptive / run, 3, detail=f"{run * 1e3:.0f} ms"
        ),
        report(f"{published.name}: a projective field, against model.run", projective / run, 3),
    ]


if __name__ == "__main__":
    bare = bare_round_trip_seconds()
    print(f"A bare widget round trip in JupyterLab takes {bare * 1e3:.0f} ms.")
    sys.exit(0 if all([*measure(RESNET, bare), *measure(MINILM, bare)]) else 1)

"""Exports and eager runs of `real/net.py`, as `real/record.py` wrote them. They need no PyTorch."""

import json
from pathlib import Path

import numpy as np

import explorer
from explorer.analysis.compare.sides.module_side import ModuleSide
from explorer.formats.torch.eager_run import EagerRun, EagerTensor, ModuleCall
from explorer.graph.locations import SourceLine

FOLDER = Path(__file__).parent / "data"
SOURCE = (Path(__file__).parent / "real" / "net.py").read_text().splitlines()


def line_of(text):
    (number,) = (number for number, line in enumerate(SOURCE, start=1) if text in line)
    return number


def export(exporter, name):
    return explorer.load(FOLDER / f"{exporter}_{name}.onnx")


class RecordedModule:
    """Stands in for the EagerModule of a comparison."""

    def __init__(self, name):
        arrays = np.load(FOLDER / f"run_{name}.npz")
        fields = json.loads(arrays["run"].item())
        tensors = [
            EagerTensor(
                **each | {"data": arrays[f"arr_{at}"], "trace": tuple(SourceLine(*line) for line in each["trace"])}
            )
            for at, each in enumerate(fields["tensors"])
        ]
        self.record = EagerRun(
            **fields | {"tensors": tensors, "calls": [ModuleCall(*call) for call in fields["calls"]]}
        )
        self.x = tensors[0].data

    def graph_inputs(self, inputs):
        return inputs

    def run(self, given, inputs):
        np.testing.assert_array_equal(given["x"], self.x)
        return ModuleSide.of(self.record)

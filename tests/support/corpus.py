"""The project's own models, with what the real runtimes gave for them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent / "corpus"


@dataclass(frozen=True)
class Case:
    folder: Path

    @property
    def about(self):
        return json.loads((self.folder / "case.json").read_text())

    @property
    def path(self):
        return self.folder / self.about["model"]

    @property
    def runs(self):
        """For each run, its inputs and its expected outputs."""
        runs = []
        for file in self.about["runs"]:
            with np.load(self.folder / file) as arrays:
                runs.append(
                    tuple(
                        {key.removeprefix(side): arrays[key] for key in arrays if key.startswith(side)}
                        for side in ("in/", "out/")
                    )
                )
        return runs

    @property
    def inputs(self):
        return self.runs[0][0]

    def __str__(self):
        return self.folder.name


def cases(kind):
    return [Case(folder) for folder in sorted((ROOT / kind).iterdir())]


def case(name):
    (folder,) = ROOT.glob(f"*/{name}")
    return Case(folder)

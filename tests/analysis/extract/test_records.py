"""What is saved beside an extracted model must open in every later release."""

import json

import numpy as np
import pytest

import explorer
from tests.support.models import from_text

MODEL = from_text("g (float[2] version) => (y) { y = Neg(version) }")


def write(folder, suffix, version):
    given, made = ({"dtype": "float32", "shape": [2], "values": values} for values in ([1, 2], [-1, -2]))
    if suffix == "json":
        record = {"version": version, "inputs": {"version": given}, "outputs": {"y": made}}
        (folder / "bug.inputs.json").write_text(json.dumps(record))
    else:
        arrays = {"in/version": np.float32(given["values"]), "out/y": np.float32(made["values"])}
        np.savez(folder / "bug.inputs.npz", version=version, **arrays)
    return folder / f"bug.inputs.{suffix}"


@pytest.mark.parametrize("suffix", ["npz", "json"])
def test_version_1_opens_and_a_later_one_is_refused(suffix, tmp_path):
    path = write(tmp_path, suffix, 1)
    assert MODEL.run(path)["y"].tolist() == [-1, -2] and explorer.compare(MODEL, path, path).agrees
    with pytest.raises(explorer.ExplorerError, match=r"version 2.*Upgrade"):
        MODEL.run(write(tmp_path, suffix, 2))

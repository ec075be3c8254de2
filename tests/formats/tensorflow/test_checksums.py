"""A checkpoint that TensorFlow wrote passes its checksums, and one with a flipped bit does not."""

import shutil

import pytest

import explorer
from explorer.errors import ModelError
from explorer.formats.tensorflow.checkpoint import Checkpoint
from explorer.io.files import DiskFile
from tests.support.corpus import case

SAVED = case("saved_model_variables")
INDEX, DATA = "variables/variables.index", "variables/variables.data-00000-of-00001"
STRINGS = "_CHECKPOINTABLE_OBJECT_GRAPH"


def flipped(tmp_path, name, at):
    file = shutil.copytree(SAVED.path, tmp_path / "model") / name
    data = bytearray(file.read_bytes())
    data[at] ^= 1
    file.write_bytes(data)
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("name", "at", "message"),
    [
        (DATA, 0, f"do not match their checksum, so '{DATA}' is damaged"),
        (INDEX, 20, "block at byte 0 does not match its checksum"),
        (INDEX, -55, "does not match its checksum"),  # in the block that lists the others
    ],
)
def test_a_flipped_bit_stops_a_run(tmp_path, name, at, message):
    with pytest.raises(ModelError, match=message):
        explorer.load(flipped(tmp_path, name, at)).run(SAVED.inputs)


def test_strings_have_a_checksum_too(tmp_path):
    assert "VARIABLE_VALUE" in Checkpoint(DiskFile(SAVED.path / "saved_model.pb"), INDEX).read(STRINGS).item()
    with pytest.raises(ModelError, match="checksum"):
        Checkpoint(DiskFile(flipped(tmp_path, DATA, -2) / "saved_model.pb"), INDEX).read(STRINGS)

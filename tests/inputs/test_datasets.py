"""Data sets from iterables and folders."""

import numpy as np
import pytest

from explorer.errors import InputError
from explorer.inputs.datasets import Dataset
from tests.support.models import from_text

NETWORK = from_text("g (float[2] x) => (y) { y = Neg(x) }").network


def firsts(source):
    return [float(sample.inputs["x"][0]) for sample in list(Dataset(NETWORK, source))]


def test_a_folder_of_files_and_folders_in_natural_order(tmp_path):
    for folder in ("3", "cats"):
        (tmp_path / folder).mkdir()
    np.savez(tmp_path / "10.npz", x=np.float32([10, 0]))
    np.save(tmp_path / "2.npy", np.float32([2, 0]))
    np.save(tmp_path / "3/x.npy", np.float32([3, 0]))
    (tmp_path / "cats/a.json").write_text('{"x": [11, 0]}')
    (tmp_path / "cats/again").symlink_to(tmp_path)
    (tmp_path / ".DS_Store").write_text("")
    (tmp_path / "README.md").write_text("Samples")
    with pytest.warns(UserWarning, match="README.md"):
        assert firsts(tmp_path) == [2, 3, 10, 11]


def test_a_generator_may_reuse_its_buffer():
    def samples(buffer):
        for buffer[0] in range(3):
            yield buffer

    assert firsts(samples(np.zeros(2, np.float32))) == [0, 1, 2]


def test_a_calibration_reader():
    class Reader:
        def __init__(self):
            self.left = [None, {"x": [1, 0]}]

        def get_next(self):
            return self.left.pop()

    assert firsts(Reader()) == [1]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([], "no samples"),
        ("absent", "no folder"),
        ({"x": [1, 2]}, "one set of inputs"),
        (3, "of type int"),
        ([[1, 2], [1, 2, 3]], "In sample 1 "),
    ],
)
def test_bad_data_sets(source, cause):
    with pytest.raises(InputError, match=cause):
        firsts(source)


def test_a_damaged_file_is_named_and_an_empty_folder_refused(tmp_path):
    with pytest.raises(InputError, match="no samples"):
        firsts(tmp_path)
    (tmp_path / "bad.npz").write_bytes(b"PK")
    with pytest.raises(InputError, match=r"bad\.npz"):
        firsts(tmp_path)

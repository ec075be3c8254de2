"""Where the specification is silent, layers give what OpenVINO gives."""

import re

import numpy as np
import pytest

import explorer
from tests.formats.openvino.corner_cases import CORNERS, Corner
from tests.support.oracle import assert_facts_hold, assert_same


@pytest.mark.parametrize("corner", CORNERS, ids=str)
def test_gives_what_openvino_gives(corner, tmp_path):
    model = explorer.load(corner.save(tmp_path))
    assert_same(list(model.run(corner.inputs).values()), [corner.output])
    assert_facts_hold(model, corner.inputs)


@pytest.mark.parametrize("shape", [(), (0, 3), (600, 600), (300_000,)])
def test_relu_of_any_size(shape, tmp_path):
    x = np.resize(np.float32([np.nan, -1, 2]), shape)
    (y,) = explorer.load(Corner("ReLU-1", [x], []).save(tmp_path)).run({"x0": x}).values()
    assert_same(y, np.resize(np.float32([0, 0, 2]), shape))


def test_saturation_needs_no_declared_precision(tmp_path):
    path = Corner("Add-1", [np.int8([100, -100])] * 2, []).save(tmp_path)
    path.write_text(re.sub(r' precision="\w+"', "", path.read_text()))
    (y,) = explorer.load(path).run([np.int8([100, -100])] * 2).values()
    assert y.tolist() == [127, -128]

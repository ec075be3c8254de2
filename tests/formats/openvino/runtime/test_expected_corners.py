"""The expected values of the corner cases are real OpenVINO's."""

import pytest

from tests.formats.openvino.corner_cases import CORNERS
from tests.formats.openvino.runtime import real
from tests.support.oracle import assert_same


@pytest.mark.parametrize("corner", CORNERS, ids=str)
def test_openvino_gives_what_is_expected(corner, tmp_path):
    assert_same(real.run(corner.save(tmp_path), corner.inputs), [corner.output])

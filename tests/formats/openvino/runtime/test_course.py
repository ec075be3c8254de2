"""What the course says of OpenVINO."""

import numpy as np
import pytest

from explorer import examples
from explorer.course import check
from tests.course.lessons import graphs
from tests.formats.openvino.runtime import real


@pytest.fixture
def request_for(tmp_path):
    def make(text):
        (tmp_path / "model.xml").write_text(text, encoding="utf-8")
        return real.request(tmp_path / "model.xml")

    return make


def test_two_dtypes_are_refused(request_for):
    with pytest.raises(RuntimeError, match="same element type"):
        request_for(graphs()["in_openvino"])


def test_integer_division_rounds_down_by_default(request_for):
    text = graphs()["in_openvino"].replace("64", "32").replace('"Less"', '"Divide"').replace("BOOL", "I32")
    assert request_for(text).infer([np.int32(-7), np.int32(2)])[0] == -4


def test_a_trip_count_of_minus_one_sets_no_limit(request_for):
    text = examples.text("doubling_openvino")
    assert [request_for(text).infer([np.float32(x), np.float32(5), np.int64(-1)])[0] for x in (1, 7)] == [8, 7]


def test_a_read_value_uses_its_input_only_at_first(request_for):
    request = request_for(examples.text("tally_openvino"))
    results = [request.infer({"x": np.float32([1]), "opening": np.float32([opening])})[0] for opening in (100, 200)]
    assert check("state-initial", results[1])

import pytest

from tests.formats.tensorflow.real.model_cases import CASES, build
from tests.formats.tensorflow.verdicts import assert_saved_run_agrees


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_a_saved_model_gives_what_it_does_in_tensorflow(case, tmp_path):
    build(case, tmp_path / "model")
    assert_saved_run_agrees(tmp_path / "model")

import pytest

from tests.formats.tflite.op_cases import CASES
from tests.formats.tflite.real.litert import observed
from tests.formats.tflite.verdicts import assert_agrees


@pytest.mark.parametrize("name", CASES)
def test_an_operator_with_random_options_does_what_it_does_in_litert(name):
    for seed in range(12):
        assert_agrees(*observed(CASES[name](seed)))

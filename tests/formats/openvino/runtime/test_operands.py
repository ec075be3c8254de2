import pytest

from tests.formats.openvino.runtime import real
from tests.formats.openvino.test_operands import WRONG


@pytest.mark.parametrize("case", WRONG, ids=str)
def test_openvino_refuses_the_wrong_operands(case, tmp_path):
    with pytest.raises(RuntimeError, match="While validating node"):
        real.request(case.save(tmp_path))

"""Studies that involve other formats than ONNX, which run on the explorer's own kernels."""

import numpy as np
import pytest

import explorer
from tests.analysis.compare.matching.test_quantised_pairs import converted
from tests.formats.openvino.nets import Net
from tests.support.models import from_text

WEIGHT = np.float32([[9, -7], [4, 100], [-128, 31]]) * np.float32([0.01, 0.003])
DATASET = np.random.default_rng(0).uniform(-1, 1, (3, 4, 3)).astype(np.float32)


def float_model(format, folder):
    if format == "onnx":
        weight = ", ".join(map(str, WEIGHT.flat))
        return from_text(
            f"g (float[4, 3] x) => (y) <float[3, 2] w = {{{weight}}}> {{ [m] m = MatMul(x, w) y = Tanh(m) }}"
        )
    net = Net()
    product = net.layer("MatMul-1", net.parameter("x", shape=(4, 3)), net.const(WEIGHT, "w"), name="m")
    return net.load(folder, net.layer("Tanh-1", product, name="y"))


@pytest.mark.parametrize("format", ["onnx", "openvino"])
@pytest.mark.parametrize(("fault", "site"), [({"high": -0.5}, "m"), ({"scales": (0.01, 0.009)}, "w")])
def test_a_quantised_openvino_model(format, fault, site, tmp_path_factory):
    quantised = converted(tmp_path_factory.mktemp("quantised"), is_fused=True, **fault)
    study = explorer.sensitivity(float_model(format, tmp_path_factory.mktemp("float")), quantised, DATASET)
    assert study.ranking == ["m"] and site in study.ranking[0].sites and not study.notes
    assert study.simulated_error == pytest.approx(study.error, rel=0.01) and study.exclude(1) == ["m"]

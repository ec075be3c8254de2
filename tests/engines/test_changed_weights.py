"""Neither engine computes with a prepared or packed copy of a weight that has changed."""

import gc

import numpy as np
import pytest

import explorer
from explorer.engines.ort import session
from tests.engines.models import X, parse, whole_graph

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WEIGHTS = np.random.default_rng(0).integers(-3, 4, (2, 64, 1024))
WHOLE_X = np.rint(X)  # so that all sums are exact
ENGINES = pytest.mark.parametrize("engine", ["default", "onnxruntime"])


def layer(dtype, inputs=""):
    name = {"float16": "float16", "float32": "float"}[dtype]
    inputs = inputs and f", {name}[64, 1024] {inputs}"
    text = f"g ({name}[3, 64] x{inputs}) => ({name}[3, 1024] y) {{ [layer] y = MatMul(x, w) }}"
    return parse(text, w=WEIGHTS[0].astype(dtype))


@ENGINES
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_an_overriding_array_may_change_between_runs(engine, dtype):
    model = explorer.load(layer(dtype, "w")).with_engine(engine)
    x, weight = WHOLE_X.astype(dtype), np.empty((64, 1024), dtype)
    for run in (model.run, model.session().run):
        for numbers in WEIGHTS:
            weight[...] = numbers
            np.testing.assert_array_equal(run({"x": x, "w": weight})["y"], WHOLE_X @ numbers)
        np.testing.assert_array_equal(run({"x": x})["y"], WHOLE_X @ WEIGHTS[0])


@ENGINES
def test_a_replaced_weight_is_used_by_the_new_model_only(engine):
    model, x, weight = explorer.load(layer("float16")).with_engine(engine), np.float16(WHOLE_X), np.float16(WEIGHTS[1])
    model.run(x)
    changed = model.replace("w", weight)
    weight[...] = 0
    np.testing.assert_array_equal(changed.run(x)["y"], WHOLE_X @ WEIGHTS[1])
    np.testing.assert_array_equal(model.run(x)["y"], WHOLE_X @ WEIGHTS[0])
    assert changed.engine == engine


def test_sessions_that_repack_a_shared_weight_are_kept_only_within_the_budget(monkeypatch):
    layers = " ".join(f"y{at} = MatMul(x, w)" for at in range(6))
    proto = parse(
        f"g (float[3, 64] x) => (float[3, 1024] y) {{ {layers} y = Sum(y0, y1, y2, y3, y4, y5) }}",
        w=np.float32(WEIGHTS[0] / 7),
    )
    monkeypatch.setattr(explorer.limits, "prepared_bytes", 2 * 64 * 1024 * 4)
    model = explorer.load(proto).with_engine("onnxruntime")
    for _ in range(2):
        np.testing.assert_array_equal(model.run(X)["y"], whole_graph(proto).run(None, {"x": X})[0])
    sessions = [each for each in gc.get_objects() if type(each) is session.NodeSession]
    weight = model.network.values["w"].weight.array
    assert sum(array is weight for each in sessions for _, array in each.initializers) == 3

"""Ops against what TensorFlow gave for them, as recorded by real/op_cases.py."""

import json
from pathlib import Path

import numpy as np
import pytest

import explorer
from tests.formats.tensorflow.verdicts import assert_agrees, from_record
from tests.formats.tensorflow.writing import floats, graph

RECORDED = np.load(Path(__file__).with_name("recorded_ops.npz"))
INDEX = json.loads(str(RECORDED["index"]))


@pytest.mark.parametrize("op_type", sorted({op_type for op_type, _, _ in INDEX}))
def test_an_op_gives_and_refuses_what_it_does_in_tensorflow(op_type):
    for number, (own_type, *sides) in enumerate(INDEX):
        if own_type == op_type:
            inputs, expected = (
                names and {name: from_record(RECORDED[f"{number}/{name}"]) for name in names} for names in sides
            )
            is_coarse = any(array.dtype == np.float16 for array in dict(inputs).values())
            assert_agrees(RECORDED[f"{number}/graph"].tobytes(), dict(inputs), expected, 2e-3 if is_coarse else 1e-4)


@pytest.mark.parametrize("op_type", ["ReadFile", "WriteFile", "PyFunc", "FIFOQueueV2", "SaveV2", "RestoreV2"])
def test_an_op_that_touches_the_outside_is_drawn_but_never_run(op_type):
    model = graph(f"x = Placeholder() f[2] \n outside = {op_type}(x) \n y = Neg(x)")
    assert op_type in model.draw().svg
    assert model.outputs == ("y:0",)
    with pytest.raises(explorer.ExplorerError, match=r"'outside' failed: it touches what is outside the model"):
        model.run({"x:0": floats(1, 2)}, ["outside:0"])


def test_an_unknown_op_can_be_registered():
    model = graph("x = Placeholder() f[2] \n halves = Halves(x) \n y = Sub(halves:1, halves)")
    with pytest.raises(explorer.ExplorerError, match=r"register_op\('tensorflow', 'Halves'"):
        model.run({"x:0": floats(1, 4)})
    explorer.register_op("tensorflow", "Halves", lambda x: (x[:1], x[1:]))
    assert model.run({"x:0": floats(1, 4)})["y:0"] == 3


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Cast(x) DstT=DT_HALF Truncate=true", "truncates rather than rounds is not implemented"),
        ("MaxPool(x) data_format=NCHW_VECT_C", "NCHW_VECT_C is not implemented"),
        ("MaxPool(x) data_format=HWCN", "must be one of NHWC, NCHW"),
        ("Cast(x)", "lacks the attribute 'DstT'"),
        ("MatMul(x)", "it has 1 input, but MatMul takes 2"),
        ("Neg(x) T=DT_INT32", "'x:0' is float32"),
        ("Neg(x:1)", "it reads 'x:1', which no node"),
    ],
)
def test_a_node_that_cannot_run_says_why(node, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        graph(f"x = Placeholder() f[2] \n y = {node}").run({"x:0": floats(1, 2)}, ["y:0"])


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_batch_norm_needs_the_rank_of_its_data_format(layout):
    model = graph(
        "x = Placeholder() f[2,2,2] \n p = Placeholder() f[2] \n"
        f"y = FusedBatchNorm(x, p, p, p, p) data_format={layout} is_training=false"
    )
    assert [conflict.node for conflict in model.infer().conflicts] == ["y"]

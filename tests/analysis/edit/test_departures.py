"""Where onnxruntime departs from the specification, a saved or folded model gives what its source gives there."""

import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from tests.support.models import proto_from_text

IMAGE = "float[1, 1, 5] x = {1, 2, 3, 4, 5}"
STOPS_EARLY = """Loop<body = b (int64 i, bool go) => (bool again, int64 each) {
    again = Less(i, one)  each = Identity(i) }>(five, "")"""
CASES = {
    "loop without cond": ("int64 five = {5}, int64 one = {1}", STOPS_EARLY, 21),
    **{
        f"{pool} valid ceil": (
            IMAGE,
            f'{pool}<kernel_shape = [2], strides = [2], auto_pad = "VALID", ceil_mode = 1>(x)',
            21,
        )
        for pool in ("MaxPool", "AveragePool", "LpPool")
    },
    "dilated same": (IMAGE, 'MaxPool<kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER">(x)', 21),
    "pooled nan": ("float[1, 1, 4] x = {nan, 1, 2, nan}", "MaxPool<kernel_shape = [2]>(x)", 21),
    "conv stride": (
        f"{IMAGE}, float[1, 1, 1] w = {{1}}",
        'Conv<strides = [5], auto_pad = "SAME_UPPER">(x, w)',
        21,
    ),
    "transposed stride": (
        f"{IMAGE}, float[1, 1, 1] w = {{1}}",
        'ConvTranspose<strides = [3], auto_pad = "SAME_UPPER">(x, w)',
        21,
    ),
    "nonzero scalar": ("float x = {1}", "NonZero(x)", 21),
    "backward slice": (
        f"{IMAGE}, int64[1] back = {{-1}}, int64[1] end = {{{2**63 - 1}}}",
        "Slice(x, back, end, back, back)",
        21,
    ),
    "strings": ('string[2, 2] x = {"a", "b", "c", "d"}, int64[1] at = {1}', "Gather(x, at)", 21),
    "aspect ratio": (
        "float[2, 2] x = {1, 2, 3, 4}, int64[2] to = {4, 6}",
        'Resize<axes = [-2, -1], keep_aspect_ratio_policy = "not_larger">(x, "", "", to)',
        21,
    ),
    "dft": ("float[1, 5, 1] x = {1, 2, 3, 4, 5}", "DFT(x)", 17),
}


def in_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def written(model, folder):
    model.save(folder / "written.onnx")
    return onnx.load(folder / "written.onnx")


@pytest.mark.parametrize("fold", [False, True], ids=["saved", "folded"])
@pytest.mark.parametrize(("weights", "node", "opset"), CASES.values(), ids=CASES)
def test_results_and_their_sizes_stay_those_of_onnxruntime(weights, node, opset, fold, tmp_path):
    source = proto_from_text(f"g () => (y, sizes) <{weights}> {{ y = {node}  sizes = Shape(y) }}", opset)
    model = explorer.load(source)
    result, expected = written(model.fold() if fold else model, tmp_path), in_onnxruntime(source, {})
    np.testing.assert_equal(in_onnxruntime(result, {}), expected)
    for dim, size in zip(result.graph.output[0].type.tensor_type.shape.dim, expected[1], strict=True):
        assert not dim.HasField("dim_value") or dim.dim_value == size


def test_a_size_that_may_differ_is_not_named_after_the_input(tmp_path):
    pool = CASES["dilated same"][1]
    source = proto_from_text(f"g (float[1, 1, n] x) => (y) {{ y = {pool} }}")
    assert in_onnxruntime(source, {"x": np.ones((1, 1, 5), np.float32)})[0].shape != (1, 1, 5)
    assert written(explorer.load(source), tmp_path).graph.output[0].type.tensor_type.shape.dim[2].dim_param != "n"


def test_a_loop_whose_body_never_stops_it_keeps_its_sizes(tmp_path):
    loop = STOPS_EARLY.replace("Less(i, one)", "Identity(go)")
    source = proto_from_text(f"g () => (y) <int64 five = {{5}}> {{ y = {loop} }}")
    (dim,) = written(explorer.load(source), tmp_path).graph.output[0].type.tensor_type.shape.dim
    assert dim.dim_value == len(in_onnxruntime(source, {})[0])


def test_a_negative_index_that_onnxruntime_refuses_is_not_folded_away(tmp_path):
    weights = "int64[1] x = {1}, int64 depth = {3}, float[2] v = {0, 1}"
    source = proto_from_text(f"g () => (y) <{weights}> {{ i = Neg(x)  y = OneHot(i, depth, v) }}", 9)
    for model in (source, written(explorer.load(source).fold(), tmp_path)):
        with pytest.raises(Exception, match="must be non-negative"):
            in_onnxruntime(model, {})

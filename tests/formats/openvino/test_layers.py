"""Single layers against what OpenVINO gave for them, and against the specification where the two differ."""

from pathlib import Path

import numpy as np
import pytest

import explorer
from explorer.formats.openvino.tables import OPENVINO
from tests.formats.openvino.layer_cases import CASES
from tests.formats.openvino.nets import Net, numbers
from tests.support.oracle import assert_facts_hold, assert_same

RECORDED = Path(__file__).with_name("layer_outputs.npz")
"""Written by `python -m tests.formats.openvino.runtime.record`."""


@pytest.fixture(scope="module")
def recorded():
    with np.load(RECORDED) as arrays:
        yield arrays


@pytest.mark.parametrize("kind", dict.fromkeys(case.kind for case in CASES))
def test_gives_what_openvino_gave(kind, recorded, tmp_path):
    for case in (case for case in CASES if case.kind == kind):
        expected = [recorded[f"{case}.{at}"] for at in range(case.outputs)]
        for dynamic in (False, True):
            model = explorer.load(case.save(tmp_path, dynamic))
            assert_same(list(model.run(case.inputs).values()), expected, 1e-4, 1e-4, f"{case} {case.attributes}")
            assert_facts_hold(model, case.inputs)


def test_every_type_in_the_tables_has_a_case():
    assert set(OPENVINO.schemas) == {case.kind.partition("-")[0] for case in CASES}


def run(folder, kind, x, *operands, **attributes):
    net = Net()
    model = net.load(folder, net.layer(kind, net.const(x), *operands, name="y", **attributes))
    assert_facts_hold(model, {})
    return model.run()["y"]


def test_what_the_runtime_refuses_follows_the_specification(tmp_path):
    x = np.float32([[0, 1, 2], [3, 4, 5]])
    assert run(tmp_path, "CumSum-3", x).tolist() == [[0, 1, 2], [3, 5, 7]]
    assert run(tmp_path, "Roll-7", x, 1, [0, 1]).tolist() == [[5, 3, 4], [2, 0, 1]]
    assert run(tmp_path, "FakeQuantize-1", x, 2.0, 2.0, -1.0, 1.0, levels=2).tolist() == [[-1, -1, -1], [1, 1, 1]]
    assert run(tmp_path, "NormalizeL2-1", x, [], eps=1, eps_mode="add").tolist() == [[0, 1, 1], [1, 1, 1]]
    assert run(tmp_path, "Sqrt-1", np.int32([4, 7, 12])).tolist() == [2, 3, 3]


@pytest.mark.parametrize(("axes", "sizes"), [([1, 2], [6, 3]), ([2, 0, 1], [-1, 2, 7]), ([0, 2], [4, 8])])
def test_real_fourier_transforms_pad_and_cut_as_numpy_does(axes, sizes, tmp_path):
    x = numbers(3, 4, 5, 2)
    lengths = [x.shape[axis] if size == -1 else size for axis, size in zip(axes, sizes, strict=True)]
    spectrum = np.fft.rfftn(x[..., 0], lengths, axes)
    assert_same(run(tmp_path, "RDFT-9", x[..., 0], axes, sizes), np.stack([spectrum.real, spectrum.imag], -1))
    assert_same(run(tmp_path, "IRDFT-9", x, axes, sizes), np.fft.irfftn(x[..., 0] + 1j * x[..., 1], lengths, axes))


@pytest.mark.parametrize(
    ("name", "limits", "expected"),
    [
        ("i64", np.int64([-3, 50]), [49, 44, 28]),
        ("f64", np.float64([0, 1]), [0.608989218818762, 0.5144852007657355, 0.9355828939149167]),
        ("f16", np.float16([0, 1]), [0.6044921875, 0.806640625, 0.83203125]),
    ],
)
def test_seeded_random_numbers_are_those_of_tensorflow(name, limits, expected, tmp_path):
    y = run(tmp_path, "RandomUniform-8", [3], limits[:1], limits[1:], output_type=name, global_seed=150, op_seed=10)
    assert y.tolist() == expected


def test_a_multinomial_without_replacement_draws_each_class_once(tmp_path):
    how = {"convert_type": "i64", "with_replacement": False, "log_probs": False}
    y = run(tmp_path, "Multinomial-13", np.tile(np.float32([1, 6, 3]), (2000, 1)), 3, **how)
    assert (np.sort(y) == [0, 1, 2]).all()
    assert np.bincount(y[:, 0]) / 2000 == pytest.approx([0.1, 0.6, 0.3], abs=0.04)


def test_the_maximum_of_a_region_may_be_negative(tmp_path):
    how = {"pooled_h": 1, "pooled_w": 1, "sampling_ratio": 2, "spatial_scale": 1, "mode": "max"}
    x = -np.tile(np.float32([1, 2, 3]), (1, 1, 3, 1))
    assert run(tmp_path, "ROIAlign-3", x, np.float32([[0, 0, 2, 2]]), [0], **how).item() == -1.5


def test_lrn_keeps_the_fraction_of_its_bias(tmp_path):
    y = run(tmp_path, "LRN-1", np.full((1, 1, 1, 1), 2, np.float32), [1], alpha=3, beta=1, bias=0.5, size=3)
    assert y.item() == pytest.approx(2 / (0.5 + 3 / 3 * 4))


def test_a_computed_output_shape_keeps_its_symbols(tmp_path):
    net = Net()
    x = net.parameter("x", "f32", ["?", 1, "?"])
    sizes = net.layer("Gather-8", net.layer("ShapeOf-3", x), [2], 0)
    operands = x, np.ones((1, 2, 3), np.float32), net.layer("Multiply-1", sizes, [2])
    y = net.layer("ConvolutionBackpropData-1", *operands, name="y", strides=2, auto_pad="same_upper")
    model = net.load(tmp_path, y)
    assert str(model.infer()["y"]) == "float32[x_dim0, 2, 2 * x_dim2]"
    assert_facts_hold(model, {"x": numbers(3, 1, 4)})


def test_a_stated_output_shape_trims_both_ends_whatever_the_pads(tmp_path):
    x, filters, window = np.float32([[[1, 2]]]), np.float32([[[1, 10, 100]]]), {"pads_begin": 0, "pads_end": 2}
    y = run(tmp_path, "ConvolutionBackpropData-1", x, filters, [2], strides=1, dilations=1, **window)
    assert y.tolist() == [[[12, 120]]]  # of 1, 12, 120, 200


def test_squeeze_leaves_an_axis_that_is_known_not_to_be_1(tmp_path):
    assert run(tmp_path, "Squeeze-1", numbers(1, 2), [0, 1]).shape == (2,)


def test_a_later_opset_holds_the_older_versions(tmp_path):
    assert run(tmp_path, "Add-13", np.float32([1]), 2.0).tolist() == [3]


@pytest.mark.parametrize(
    ("kind", "operands", "attributes", "message"),
    [
        ("Add-1", [numbers(3)], {"auto_broadcast": "none"}, "rank"),
        ("Add-1", [numbers(3)], {"auto_broadcast": "sideways"}, "must be one of numpy, none"),
        ("Add-1", [numbers(5, 2, 3)], {"auto_broadcast": "pdpd"}, "does not broadcast to rank 2"),
        ("Add-1", [np.int32(1)], {}, "dtype"),
        ("Add-1", [], {}, "it has 1 input, but Add takes 2 in opset 1"),
        ("Broadcast-3", [[4, 3]], {"mode": "numpy"}, "must be 1 or match"),
        ("Concat-1", [], {}, "lacks the attribute 'axis'"),
        ("Concat-1", [], {"axis": "last"}, "must be a whole number"),
        ("Gather-8", [0.5, 0], {}, "operand indices must be one of"),
        ("Gather-8", [0, 5], {}, "axis 5 does not exist"),
        ("MatMul-1", [numbers(3, 4)], {"transpose_b": True}, "inner sizes"),
        ("Reshape-1", [[0, 2, -1]], {"special_zero": True}, "multiple of 2"),
        ("VariadicSplit-1", [1, [-1, -1]], {"outputs": 2}, "one may be -1"),
    ],
)
def test_a_layer_that_does_not_fit_is_a_conflict_and_fails(kind, operands, attributes, message, tmp_path):
    net = Net()
    net.layer(kind, net.parameter("x", shape=[2, 3]), *operands, name="y", **attributes)
    model = net.load(tmp_path)
    (conflict,) = model.infer().conflicts
    assert conflict.node == "y"
    assert message in str(conflict)
    with pytest.raises(explorer.ExplorerError, match="'y' failed"):
        model.session().run({"x": numbers(2, 3)}, targets=["y"])


@pytest.mark.parametrize(
    ("kind", "x", "operands", "attributes"),
    [
        ("Convert-1", numbers(2), [], {"destination_type": "nf4"}),
        ("Exp-1", np.int32([1]), [], {}),
        ("Interpolate-1", numbers(1, 1, 2, 2), [[1, 1]], {"mode": "area", "axes": [2, 3]}),
        ("LRN-1", numbers(1, 1, 3, 3), [[2, 3]], {"alpha": 1, "beta": 1, "bias": 1, "size": 3}),
        ("ScatterElementsUpdate-12", numbers(2), [[0], numbers(1), 0], {"reduction": "sum", "use_init_val": False}),
    ],
)
def test_what_is_not_implemented_says_so(kind, x, operands, attributes, tmp_path):
    net = Net()
    model = net.load(tmp_path, net.layer(kind, net.const(x), *operands, **attributes))
    assert not model.infer().conflicts
    with pytest.raises(explorer.ExplorerError, match="not implemented"):
        model.run()

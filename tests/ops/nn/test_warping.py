import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

from tests.support.layers import assert_dtypes_agree, assert_refused, normal, ours, randoms, sizes
from tests.support.models import one_node
from tests.support.oracle import assert_op_matches, assert_same

RANDOM = np.random.default_rng(0)


@given(randoms, st.integers(2, 3), st.sampled_from(["zeros", "border", "reflection"]), st.integers(0, 1), st.data())
def test_grid_sample(random, rank, edge, aligned, data):
    mode = data.draw(st.sampled_from(["nearest", "linear", "cubic"][: 5 - rank]))
    batch = data.draw(st.integers(0, 2))
    x = normal(random, batch, 2, *data.draw(sizes(rank, 2, 5)))
    grid = normal(random, batch, *data.draw(sizes(rank)), rank)
    assert_op_matches("GridSample", [x, grid], mode=mode, padding_mode=edge, align_corners=aligned, opset=20)


@given(randoms, st.integers(2, 3), st.integers(0, 1), st.data())
def test_affine_grid(random, rank, aligned, data):
    operands = [normal(random, 2, rank, rank + 1), np.array([2, 3, *data.draw(sizes(rank, 2, 5))])]
    assert_op_matches("AffineGrid", operands, align_corners=aligned, constants=[1])


@given(randoms, sizes(2), st.integers(0, 2), st.sampled_from(["avg", "max"]), st.sampled_from([10, 16]))
def test_roi_align(random, bins, samples, mode, opset):
    boxes = np.sort(random.uniform(-4, 18, (3, 2, 2)), 1).reshape(3, 4).astype(np.float32)
    options = {"output_height": bins[0], "output_width": bins[1], "sampling_ratio": samples, "spatial_scale": 0.5}
    operands = [normal(random, 2, 3, 6, 7), boxes, np.array([1, 0, 1])]
    assert_op_matches("RoiAlign", operands, mode=mode, opset=opset, **options)


@given(randoms, st.integers(1, 3), st.data(), st.booleans())
def test_max_unpool(random, rank, data, shaped):
    window = {"kernel_shape": data.draw(sizes(rank, 2, 3))}
    window["strides"] = window["kernel_shape"]
    x = normal(random, 2, 2, *(k * data.draw(st.integers(1, 3)) + shaped for k in window["strides"]))
    operands = ours("MaxPool", [x], outputs=2, **window) + [np.array(x.shape)] * shaped
    assert_op_matches("MaxUnpool", operands, constants=[2], **window)


@given(randoms, st.integers(2, 3), st.data())
def test_col2im(random, rank, data):
    taps, strides, dilations, counts = (np.array(data.draw(sizes(rank, 1, 5 - rank))) for _ in range(4))
    counts, pads = counts + 2, data.draw(sizes(2 * rank, 0, 1))
    image = (counts - 1) * strides + (taps - 1) * dilations + 1 - pads[:rank] - pads[rank:]
    operands = [normal(random, 2, 2 * taps.prod(), counts.prod()), image, taps]
    options = {"strides": strides.tolist(), "dilations": dilations.tolist(), "pads": pads}
    if rank == 2:  # with more axes, onnxruntime can misplace windows
        assert_op_matches("Col2Im", operands, constants=[1, 2], **options)
    proto, inputs = one_node("Col2Im", operands, **options)
    assert_same(ours("Col2Im", operands, **options), ReferenceEvaluator(proto).run(None, inputs))


def test_other_floats():
    assert_dtypes_agree("GridSample", [normal(RANDOM, 1, 2, 4, 4), normal(RANDOM, 1, 3, 3, 2)], opset=22)


def test_misfits():
    assert_refused("GridSample", [normal(RANDOM, 1, 2, 4, 4), normal(RANDOM, 1, 3, 3, 3)], "grid must have shape")
    assert_refused("Col2Im", [normal(RANDOM, 1, 4, 5), np.array([3, 3]), np.array([2, 2])], "hold", constants=[1, 2])

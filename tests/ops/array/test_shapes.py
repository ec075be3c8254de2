import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from onnx import numpy_helper

from tests.support.layers import ours
from tests.support.oracle import assert_op_matches, assert_same
from tests.support.tensors import (
    NUMBERS,
    axes_of,
    broadcastable,
    distinct_axes,
    filled,
    flags,
    int64s,
    one_of,
    randoms,
    shapes,
    tensors,
)

positions = st.integers(-6, 6) | one_of(2**63 - 1, -(2**63), 2**31 - 1)


@given(tensors(), st.integers(-6, 6), st.none() | st.integers(-6, 6))
def test_shape_and_size(x, start, end):
    assert_op_matches("Shape", [x], start=start, end=end)
    assert_op_matches("Size", [x.astype(bool)])


@given(shapes(), st.none() | tensors(NUMBERS, (1,)))
def test_constant_of_shape(shape, value):
    value = None if value is None else numpy_helper.from_array(value)
    assert_op_matches("ConstantOfShape", [int64s(shape)], constants=[0], value=value)


@given(tensors(NUMBERS, (3,), -9, 9), flags)
def test_range(numbers, constant):
    assume(abs(numbers[2]) > 0.1)
    assert_op_matches("Range", list(numbers), constants=range(3 * constant), resolved=constant, atol=1e-4)


@given(st.data(), tensors(), flags)
def test_reshape(data, x, allow_zero):
    target = list(data.draw(st.permutations([*x.shape, 1])))
    if x.size and data.draw(flags):
        target[data.draw(axes_of(len(target)))] = -1
    if not allow_zero:
        assume(x.size)
        target = [0 if x.shape[at : at + 1] == (size,) else size for at, size in enumerate(target)]
    assert_op_matches("Reshape", [x, int64s(target)], allowzero=allow_zero, constants=[1])


@given(st.data(), tensors(min_rank=1))
def test_flatten_and_transpose(data, x):
    assert_op_matches("Flatten", [x], axis=data.draw(st.integers(-x.ndim, x.ndim)))
    assert_op_matches("Transpose", [x], perm=data.draw(st.none() | st.permutations(range(x.ndim))))


@given(st.data(), tensors(max_rank=3), st.integers(1, 2), one_of(11, 21))
def test_unsqueeze_and_squeeze(data, x, count, opset):
    axes = data.draw(distinct_axes(x.ndim + count, at_least=count))[:count]
    for op_type, operand in (("Unsqueeze", x), ("Squeeze", np.expand_dims(x, axes))):
        if opset < 13:
            assert_op_matches(op_type, [operand], axes=axes, opset=opset)
        else:
            assert_op_matches(op_type, [operand, int64s(axes)], constants=[1])
    assert_op_matches("Squeeze", [x], opset=opset)


@given(broadcastable(2, NUMBERS), flags)
def test_expand(operands, constant):
    assert_op_matches("Expand", [operands[0], int64s(operands[1].shape)], constants=[1] * constant, resolved=constant)


@given(st.data(), tensors(NUMBERS, min_rank=1))
def test_tile(data, x):
    assert_op_matches("Tile", [x, data.draw(tensors(["int64"], (x.ndim,), 0, 3))], constants=[1])


@given(st.data(), tensors(min_rank=1), shapes(1, 3), one_of(11, 13, 18))
def test_concat_and_split(data, x, sizes, opset):
    axis = data.draw(axes_of(x.ndim))
    parts = [
        data.draw(tensors([x.dtype], (*x.shape[: axis % x.ndim], n, *x.shape[axis % x.ndim + 1 :]))) for n in sizes
    ]
    assert_op_matches("Concat", parts, axis=axis, opset=opset)
    whole, options = np.concatenate(parts, axis), {"axis": axis, "opset": opset, "outputs": len(sizes)}
    if opset < 13:
        assert_op_matches("Split", [whole], split=sizes, **options)
    else:
        assert_op_matches("Split", [whole, int64s(sizes)], constants=[1], **options)


@pytest.mark.parametrize(("size", "count"), [(6, 3), (7, 3), (7, 4), (1, 1)])
def test_split_evenly(size, count):
    assert_op_matches("Split", [np.arange(size)], outputs=count, num_outputs=count)


@given(st.data(), tensors(min_rank=1), flags)
def test_slice(data, x, constant):
    axes = data.draw(distinct_axes(x.ndim))
    starts, ends = ([data.draw(positions) for _ in axes] for _ in "se")
    steps = [data.draw(one_of(1, 1, 2, 3, -1, -2)) for _ in axes]
    # Going backwards, onnxruntime reads the largest end as "to the start"; the specification clamps it.
    assume(not any(step < 0 and end > 6 for step, end in zip(steps, ends, strict=True)))
    operands = [x, *map(int64s, (starts, ends, axes, steps))]
    assert_op_matches("Slice", operands, constants=[1, 2, 3, 4] if constant else [3], resolved=constant)
    assert_op_matches("Slice", [x], starts=starts, ends=ends, axes=[axis % x.ndim for axis in axes], opset=9)


@given(shapes(4, 4), st.integers(1, 3), one_of("DCR", "CRD"), randoms)
def test_depth_and_space(shape, block, mode, random):
    batch, channels, height, width = shape
    deep = filled(random, (batch, channels * block**2, height, width), "float32")
    assert_op_matches("DepthToSpace", [deep], blocksize=block, mode=mode)
    (wide,) = ours("DepthToSpace", [deep], blocksize=block, mode=mode)
    assert_op_matches("SpaceToDepth", [wide], blocksize=block)
    assert_same(ours("SpaceToDepth", [wide], blocksize=block, mode=mode, opset=28)[0], deep)


@given(st.data(), tensors(min_rank=2), flags)
def test_reverse_sequence(data, x, batch_axis):
    lengths = data.draw(tensors(["int64"], (x.shape[batch_axis],), 0, x.shape[1 - batch_axis]))
    assert_op_matches("ReverseSequence", [x, lengths], batch_axis=batch_axis, time_axis=1 - batch_axis)

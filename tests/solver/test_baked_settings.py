"""Sizes that are baked into a padding, a crop, a window, an attribute or arithmetic, and their innocent lookalikes."""

import pytest

import explorer
from tests.formats.tensorflow.writing import text_of
from tests.solver.test_baked_sizes import ints, zeros
from tests.support.models import from_text


def model(body, length="seq", opset=21):
    return from_text(f"g (float[batch, 2, {length}] x) => (y) {{ {body} }}", opset)


def number(value):
    return f"Constant<value = float {{{value}}}>()"


def table(length):
    return f"[table] t = {zeros(length)} [add] y = Add(r, t)"


def dense(inputs):
    return f"f = Flatten(r) w = {zeros(inputs, 3)} [dense] y = MatMul(f, w)"


def sliced(start, end):
    return f"a = {ints(start)} b = {ints(end)} k = {ints(2)} [it] r = Slice(x, a, b, k)"


def padded(before, after, result="r"):
    return f"p = {ints(0, 0, before, 0, 0, after)} [it] {result} = Pad(x, p)"


# Each is traced for a length of 12: the body, its opset, the baked number, and what that should be.
FITTED = {
    "padding": (f"{padded(0, 4)} {table(16)}", 21, 4, "16 - seq"),
    "padding in an attribute": (f"[it] r = Pad<pads = [0, 0, 4, 0, 0, 0]>(x) {table(16)}", 10, 4, "16 - seq"),
    "filler": (f"z = {zeros(1, 2, 4)} [it] r = Concat<axis = 2>(x, z) {table(16)}", 21, 4, "16 - seq"),
    "last steps": (f"{sliced(9, 2**62)} {dense(6)}", 21, 9, "seq - 3"),
    "window": (f"[it] r = AveragePool<kernel_shape = [6], strides = [6]>(x) {dense(4)}", 21, 6, "seq // 2"),
    "step": (
        f"a = {ints(0)} b = {ints(2**62)} k = {ints(2)} s = {ints(6)} [it] r = Slice(x, a, b, k, s) {dense(4)}",
        21,
        6,
        "seq // 2",
    ),
    "convolution": (f"c = {zeros(4, 2, 12)} [it] r = Conv(x, c) {dense(4)}", 21, 12, "seq"),
    "split": ("[it] y, z = Split<axis = 2, split = [10, 2]>(x)", 11, 10, "seq - 2"),
    "slice": ("[it] r = Slice<starts = [0], ends = [12], axes = [2]>(x) y = Add(r, x)", 9, 12, "seq"),
}


@pytest.mark.parametrize("kind", FITTED)
def test_the_node_that_was_set_for_one_length_is_blamed_and_not_the_one_that_fails(kind):
    body, opset, value, follows = FITTED[kind]
    found = [site for site in model(body, opset=opset).infer().baked_sizes if str(site.follows) != "batch"]
    assert [(site.node, site.value, str(site.follows)) for site in found] == [("it", value, follows)]
    for length in ("seq", 12):
        (conflict,) = model(body, length, opset).infer({"x": "float32[1, 2, 20]"}).conflicts
        assert "it" in conflict.suspects[: 2 if kind == "filler" else 1]  # the filler's own node comes first


def test_a_padding_is_not_stated_as_certain_since_the_table_may_be_baked_instead():
    (site,) = model(FITTED["padding"][0]).infer().baked_sizes
    assert not site.is_certain and "unless the size that 'add' expects" in str(site)


def test_a_tensorflow_window_is_found_in_its_attribute():
    text = text_of("""x = Placeholder() f[1,-1,1,2] \n w = Placeholder() f[2,3] \n s = Const() [1,-1]
        it = AvgPool(x) ksize=6 strides=6 padding=VALID \n f = Reshape(it, s) \n y = MatMul(f, w)""")
    pooled = explorer.load(text.replace("i: 6", "list { i: [1, 6, 1, 1] }").encode())
    assert [(site.node, site.attribute, site.element) for site in pooled.infer().baked_sizes] == [("it", "ksize", 1)]


TOKENS = "z = Constant<value = float[1, 2, 2] {1, 2, 3, 4}>()"
INNOCENT = {
    "centred padding": f"{padded(2, 2)} {table(16)}",
    "causal convolution": f"{padded(2, 0, 'q')} c = {zeros(2, 2, 3)} r = Conv(q, c) {table(12)}",
    "learned tokens": f"{TOKENS} r = Concat<axis = 2>(z, x) {table(14)}",
    "expanded tokens": f"{TOKENS} s = {ints(1, 2, 2)} e = Expand(z, s) r = Concat<axis = 2>(e, x) {table(14)}",
    "dropped token": f"{sliced(1, 2**62)} {table(11)}",
    "halving": f"r = MaxPool<kernel_shape = [2], strides = [2]>(x) {table(6)}",
}


@pytest.mark.parametrize("kind", INNOCENT)
def test_ordinary_paddings_slices_and_windows_leave_the_blame_on_the_table(kind):
    assert model(INNOCENT[kind]).infer({"x": "float32[1, 2, 20]"}).conflicts[0].suspects[0] == "table"


def test_a_padding_up_to_a_multiple_comes_before_the_reshape_into_windows():
    windows = model(f"{padded(0, 4)} s = {ints(0, 0, -1, 8)} y = Reshape(r, s)")
    assert windows.infer({"x": "float32[1, 2, 13]"}).conflicts[0].suspects[0] == "it"


HEADS = f"s = {ints(0, 2, 1, 12)} h = Reshape(x, s) last = {ints(3)}"
SUM = "m = ReduceSum(h, last)"
SILENT = {
    "divisor": f"{SUM} c = {number(12)} [it] y = Div(m, c)",
    "reciprocal": f"{SUM} c = {number(1 / 12)} [it] y = Mul(c, m)",
    "divisor first": f"c = {number(12)} [it] q = Div(h, c) y = ReduceSum(q, last)",
    "variance": f"q = Mul(h, h) m = ReduceSum(q, last) c = {number(11)} [it] y = Div(m, c)",
    "root": f"t = Transpose<perm = [0, 1, 3, 2]>(h) m = MatMul(h, t) c = {number(12**0.5)} [it] y = Div(m, c)",
    "coordinates": f"c = {number(12)} [it] y = Mul(h, c)",
    "last index": f"c = {ints(11)} [it] y = Gather<axis = 3>(h, c)",
    "slice": f"a = {ints(0)} b = {ints(12)} [it] y = Slice(h, a, b, last)",
    "padding": f"p = {ints(0, 0, 0, 0, 0, 0, 0, 4)} [it] y = Pad(h, p)",
    "part window": "[it] y = MaxPool<kernel_shape = [1, 6], strides = [1, 6]>(h)",
    "window": "[it] y = MaxPool<kernel_shape = [1, 12], strides = [1, 12]>(h)",
}


@pytest.mark.parametrize("kind", SILENT)
def test_a_length_in_arithmetic_or_an_index_is_listed_and_rules_a_repair_out(kind):
    baked = model(f"{HEADS} {SILENT[kind]}")
    (site,) = [site for site in baked.infer().baked_sizes if not site.is_certain]
    assert site.node == "it" and "wrong values" in str(site)
    repair = baked.repair()
    assert repair.model is None and repair.stuck == {"seq": 12} and "'it'" in repair.advice[0]


@pytest.mark.parametrize(
    "rest",
    [
        "y = ReduceMean(h, last)",
        f"a = {ints(0)} b = {ints(4)} y = Slice(h, a, b, last)",
        "y = MaxPool<kernel_shape = [1, 2], strides = [1, 2]>(h)",
        f"{SUM} c = {number(5)} y = Div(m, c)",
        f"{SUM} n = Shape<start = 3>(h) c = Cast<to = 1>(n) y = Div(m, c)",
        f"c = {ints(-1)} y = Gather<axis = 3>(h, c)",
    ],
)
def test_other_numbers_do_not_stand_in_the_way_of_a_repair(rest):
    assert model(f"{HEADS} {rest}").repair().freed == {"seq": 12}


@pytest.mark.parametrize("name", ["n", "b"])
def test_a_length_with_a_short_name_is_not_checked_as_a_batch(name):
    text = f"g (float[1, {name}, 6] x) => (y) {{ s = {ints(1, 5, 2, 3)} h = Reshape(x, s) y = Softmax<axis = 1>(h) }}"
    assert from_text(text.replace("[1, ", "[rows, ", 1)).repair().freed == {"rows": 1, name: 5}
    assert from_text(text).repair().freed == {name: 5}


def test_a_batch_after_the_time_axis_is_checked_as_one():
    text = f"g (float[time, b, 6] x) => (y) {{ s = {ints(0, 2, 2, 3)} y = Reshape(x, s) }}"
    assert "each sample" in from_text(text).repair().checks[1]

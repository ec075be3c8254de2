"""Sizes that an export baked into constants: they are the first suspects, and one pass lists them all."""

import numpy as np
import pytest

import explorer
from explorer.errors import NodeError
from tests.formats.openvino.nets import Net
from tests.formats.tensorflow.writing import graph, text_of
from tests.support.corpus import case
from tests.support.models import from_text


def ints(*numbers):
    return f"Constant<value = int64[{len(numbers)}] {{{', '.join(map(str, numbers))}}}>()"


def zeros(*shape):
    return f"Constant<value = float{list(shape)} {{{', '.join('0' * int(np.prod(shape)))}}}>()"


def model(body, shape="batch, seq, 4"):
    return from_text(f"g (float[{shape}] x) => (y) {{ {body} }}")


def sites(facts):
    return [(site.node, site.value, str(site.follows)) for site in facts.baked_sizes]


ATTENTION = f"""
    [mask] m = {zeros(5, 5)}
    kt = Transpose<perm = [0, 2, 1]>(x)
    s = MatMul(x, kt)
    [add_mask] masked = Add(s, m)
    [context] y = MatMul(masked, x)"""
SWAPPED = "t = Transpose<perm = [1, 0, 2]>(x)"

# Each is traced for x[2, 5, 4]: the body, the node to blame, and the size that it should follow.
BAKED = {
    "mask": (ATTENTION, "mask", "seq"),
    "table": (f"[table] c = {zeros(5, 1, 4)} {SWAPPED} y = Add(t, c)", "table", "seq"),
    "target": (f"c = {ints(5, 2, 2, 2)} {SWAPPED} [view] y = Reshape(t, c)", "view", "seq"),
    "merged axes": (f"c = {ints(10, 4)} [view] y = Reshape(x, c)", "view", "batch * seq"),
    "target with -1": (f"c = {ints(-1, 5, 4)} [view] r = Reshape(x, c) y = Add(r, x)", "view", "seq"),
    "slice bound": (
        f"a = {ints(0)} b = {ints(5)} k = {ints(1)} [cut] r = Slice(x, a, b, k) y = Add(r, x)",
        "cut",
        "seq",
    ),
    "split sizes": (f"c = {ints(3, 2)} [split] y, z = Split<axis = 1>(x, c)", "split", "seq - 2"),
    "repeats": (
        f"k = {ints(1)} m = ReduceMean(x, k) c = {ints(1, 5, 1)} [tile] r = Tile(m, c) y = Concat<axis = 2>(x, r)",
        "tile",
        "seq",
    ),
    "filled shape": (f"c = {ints(5, 1, 4)} [fill] r = ConstantOfShape(c) {SWAPPED} y = Add(t, r)", "fill", "seq"),
}


@pytest.mark.parametrize("declared", ["batch, seq, 4", "2, 5, 4"])
@pytest.mark.parametrize("kind", BAKED)
def test_the_baked_size_is_the_first_suspect(kind, declared):
    body, culprit, _ = BAKED[kind]
    assert model(body, declared).infer({"x": "float32[2, 15, 4]"}).conflicts[0].suspects[0] == culprit


@pytest.mark.parametrize("kind", BAKED)
def test_a_baked_size_is_listed_with_the_size_that_it_should_follow(kind):
    body, _, follows = BAKED[kind]
    assert follows in {str(site.follows) for site in model(body).infer().baked_sizes}


@pytest.mark.parametrize("traced", ["1, 5, 4", "5, 1, 4", "batch, seq, 4"])
def test_a_size_that_was_traced_as_one_is_found_among_merged_axes(traced):
    facts = model(f"c = {ints(5, 4)} [view] y = Reshape(x, c)", traced).infer({"x": "float32[batch, seq, 4]"})
    assert sites(facts) == [("view", 5, "batch * seq")]


def test_a_file_that_was_edited_to_another_size_blames_the_constant():
    assert model(ATTENTION, "2, 7, 4").infer().conflicts[0].suspects[0] == "mask"


def test_one_pass_lists_the_sites_that_hide_behind_the_first():
    layers = f"""
        heads = {ints(2, 5, 2, 2)} flat = {ints(2, -1, 4)} c = {zeros(5, 4)}
        [split] a = Reshape(x, heads) [merge] b = Reshape(a, flat) [add] d = Add(b, c) [again] y = Reshape(d, heads)"""
    assert sites(model(layers).infer()) == [
        ("split", 2, "batch"),
        ("split", 5, "seq"),
        ("merge", 2, "batch"),
        ("add", 5, "seq"),
        ("again", 2, "batch"),
        ("again", 5, "seq"),
    ]
    fixed = model(layers, "2, 5, 4")
    assert fixed.infer().baked_sizes == []
    tried = fixed.infer({"x": "float32[3, 5, 4]"})
    assert [(site.node, site.element, site.input_axis) for site in tried.baked_sizes] == [
        (node, 0, ("x", 0)) for node in ("split", "merge", "again")
    ]
    assert "'heads' fixes a size of 'again' to 2" in str(tried)


def test_a_target_that_swallows_the_batch_is_blamed_and_not_the_layer_that_fails():
    facts = explorer.load(case("baked_batch_minus_one").path).infer()
    assert [(site.node, site.fails_at) for site in facts.baked_sizes] == [("flatten", "dense")]


def test_a_table_that_is_cut_to_length_is_not_baked_but_is_blamed_when_too_short():
    cut = model(f"""[table] c = {zeros(8, 4)} a = {ints(0)} one = {ints(1)} n = Shape<start = 1, end = 2>(x)
        p = Slice(c, a, n, a, one) y = Add(x, p)""")
    assert cut.infer().baked_sizes == []
    assert cut.infer({"x": "float32[1, 9, 4]"}).conflicts[0].suspects[0] == "table"


@pytest.mark.parametrize("name", ["bert_legacy", "torch_tiny_bert", "keras_transformer_frozen"])
def test_a_model_that_takes_any_size_has_no_baked_size(name):
    assert explorer.load(case(name).path).infer().baked_sizes == []


def test_a_wrong_permutation_comes_before_the_weight_that_it_does_not_fit():
    wrong = model(f"w = {zeros(4, 3)} [swap] t = Transpose<perm = [0, 2, 1]>(x) y = MatMul(t, w)")
    (conflict,) = wrong.infer({"x": "float32[2, 7, 4]"}).conflicts
    assert (conflict.suspects[0], conflict.baked_sizes) == ("swap", ())


def test_a_pooling_window_of_the_traced_size_comes_before_the_classifier():
    pooled = f"w = {zeros(3, 2)} [pool] p = AveragePool<kernel_shape = [4], strides = [4]>(x) f = Flatten(p) y = MatMul(f, w)"
    assert model(pooled, "1, 3, n").infer({"x": "float32[1, 3, 8]"}).conflicts[0].suspects[0] == "pool"


def test_a_site_in_a_loop_body_is_found():
    looped = model(f"""three = Constant<value = int64 {{3}}>() c = {ints(2, 5, 4)}
        y = Loop(three, "", x) <body = b (int64 i, bool go, v) => (bool on, w) {{
            on = Identity(go) [view] w = Reshape(v, c) }}>""")
    assert [(site.node.split(">")[-1], str(site.follows)) for site in looped.infer().baked_sizes] == [
        ("view", "batch"),
        ("view", "seq"),
    ]


def test_sites_are_found_in_openvino(tmp_path):
    net = Net()
    x = net.parameter("x", shape=("?", 4))
    added = net.layer("Add-1", x, net.const(np.zeros((5, 4), np.float32), "table"), name="add")
    loaded = net.load(tmp_path, added)
    assert sites(loaded.infer()) == [("add", 5, "x_dim0")]
    assert loaded.infer({"x": "float32[7, 4]"}).conflicts[0].suspects[0] == "table"


def test_sites_are_found_in_tensorflow():
    loaded = graph("x = Placeholder() f[-1,4]\n c = Const() [2,2,2]\n view = Reshape(x, c)")
    assert [(site.node, site.element) for site in loaded.infer().baked_sizes] == [("view", 0)]


def test_a_requirement_is_on_the_node_where_a_run_fails():
    attention = model(ATTENTION)
    with pytest.raises(NodeError) as failed:
        attention.run({"x": np.zeros((1, 7, 4), np.float32)})
    facts = attention.infer()
    assert [(str(each), each.node) for each in facts.requirements] == [("seq == 5", failed.value.node)]
    assert [each.node for each in facts.pinned_sizes] == ["add_mask"]


def test_an_input_whose_rank_is_derived_backwards_keeps_its_requirements():
    text = text_of("""
        x = Placeholder() f
        zero = Const() 0
        image = ExpandDims(x, zero)
        w = Placeholder() f[1,1,40,2]
        y = Conv2D(image, w) T=DT_FLOAT strides=1 padding=VALID""")
    loaded = explorer.load(text.replace("{ i: 1 }", "{ list { i: [1, 1, 1, 1] } }").encode())
    assert [each.node for each in loaded.infer().requirements if "% 40" in str(each)] == ["y"]
    assert loaded.sample_inputs()["x:0"].shape[-1] == 40
